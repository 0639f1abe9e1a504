"""Stations: weather that is stored once, for any number of series."""

import asyncio
from collections import defaultdict
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import ValidationError

from .. import files, words
from ..engine import stations
from ..engine.engine import Engine
from ..engine.queries import stations as queries
from ..engine.stored.log import Table
from ..engine.stored.station import StationHead
from ..errors import Corrupt, Invalid, NotFound
from ..fields import explain
from ..files.weather import CONVENTIONS
from ..places.fetching import Fetcher
from ..times import END, Instant, format_stamp
from . import pieces, query, replies, requests, schemas, tables
from .series import Id

router = APIRouter(prefix="/stations", tags=["stations"])

_WEATHER = pieces.Form(b'{"weather":[', b"]}")


def _openapi() -> dict[str, Any]:
    """The route reads its own request, which may be large, or a file."""
    options = files.ReadOptions.model_json_schema()["properties"]
    json = {"schema": {"$ref": "#/components/schemas/Weather"}}
    csv = {
        "schema": {"type": "string"},
        "example": "timestamp,temperature\n2025-03-07T10:00Z,4.5\n",
    }
    return {
        "requestBody": {"required": True, "content": {"application/json": json, "text/csv": csv}},
        "parameters": [
            {
                "name": n,
                "in": "query",
                "description": f"CSV: {options[n]['description']}",
                "schema": options[n],
            }
            for n in CONVENTIONS
        ],
    }


@router.get("", response_model=schemas.Stations)
async def list_stations(
    request: Request,
    prefixes: query.Prefix,
    after: query.After = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
) -> Response:
    """A page of stations, in order of id, with how far ahead the weather of each reaches."""
    heads, following = await queries.listed(replies.engine_of(request), prefixes, after, limit)
    return replies.json(
        {"stations": [replies.station(*one) for one in heads.items()], "next": following}
    )


@router.get("/{id}", response_model=schemas.Station)
async def get_station(request: Request, name: Id) -> Response:
    """How far a station's weather reaches, and how fetching it has gone."""
    heads = await replies.engine_of(request).stations.heads([name])
    if name not in heads:
        raise NotFound(StationHead.absent(name))
    if heads[name] is None:
        raise Corrupt(name, "its head is damaged", "station")
    return replies.json(replies.station(name, heads[name]))


@router.put(
    "/{id}",
    response_model=schemas.Station,
    responses={201: {"model": schemas.Station, "description": "Created"}},
)
async def place_station(request: Request, name: Id, place: requests.Place) -> Response:
    """Give a station a place, whose weather the service then fetches from Open-Meteo.

    The reply does not wait for that. Null for both ends the fetching, and keeps the weather.
    """
    fetcher: Fetcher = request.state.fetcher
    head, created = await fetcher.place(name, place.coordinates)
    return replies.json(replies.station(name, head), 201 if created else 200)


@router.put("/{id}/weather", response_model=schemas.StationReceipt, openapi_extra=_openapi())
async def put_station_weather(request: Request, name: Id) -> Response:
    """Merge rows of the past and the future into a station's weather. The first creates it.

    A feature that a row leaves out keeps its value, and null clears it. An error stores nothing.
    """
    engine = replies.engine_of(request)
    body = await request.body()
    notes = list[str]()
    if request.headers.get("content-type", "").lower().startswith("text/csv"):
        options = query.validated(files.ReadOptions, dict(request.query_params))
        rows, notes = await _from_csv(engine, name, body, options)
    elif request.query_params:
        raise Invalid(f"{min(request.query_params)}: query parameters are for text/csv.")
    else:
        rows = await asyncio.to_thread(_from_json, body, engine.settings.max_rows)
    head, changed, expired = await stations.put(engine, name, rows)
    counts = {"rows": len(rows), "changed": changed, "expired": expired, "notes": notes}
    return replies.json(replies.station(name, head) | counts)


@router.get(
    "/{id}/weather",
    response_model=schemas.StationWeather,
    responses={200: {"content": {"text/csv": {}}}},
)
async def get_station_weather(
    request: Request,
    name: Id,
    start: query.Start = None,
    end: query.End = None,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 10_000,
    form: replies.Format = None,
) -> Response:
    """The latest weather for each time, oldest first. For the next page, pass `next` as `start`."""
    span = _absolute("start", start or 0), _absolute("end", END if end is None else end)
    head, table, following = await queries.weather(replies.engine_of(request), name, *span, limit)
    csv = replies.wants_csv(request, form)
    response = await asyncio.to_thread(_page, name, head, table, replies.stamp(following), csv)
    response.headers.update(query.link_to_next(request, start=replies.stamp(following)))
    return response


@router.delete("/{id}", status_code=204)
async def delete_station(request: Request, name: Id) -> Response:
    """Remove a station that no series uses."""
    await stations.delete(replies.engine_of(request), name)
    return Response(status_code=204)


def _absolute(field: str, stamp: Instant) -> float:
    if isinstance(stamp, datetime):
        raise Invalid(
            f"{field}: a station has no time zone. Add Z or an offset to {stamp.isoformat()}."
        )
    return stamp


def _from_json(body: bytes, max_rows: int) -> stations.Rows:
    rows = []
    for first_row, parsed in pieces.parse(body, _WEATHER, max_rows):
        try:
            weather = requests.StationWeather.model_validate(parsed).weather
        except ValidationError as error:
            findings = (one | {"loc": _shifted(one["loc"], first_row)} for one in error.errors())
            raise Invalid(explain(findings)) from None
        tables.check_rows(first_row + len(weather), max_rows)
        for position, row in enumerate(weather, first_row):
            rows.append((_absolute(f"weather.{position}.timestamp", row.timestamp), row.features))
    return rows


def _shifted(location: tuple[int | str, ...], first_row: int) -> tuple[int | str, ...]:
    return tuple(part + first_row if isinstance(part, int) else part for part in location)


async def _from_csv(
    engine: Engine, name: str, body: bytes, options: files.ReadOptions
) -> tuple[stations.Rows, list[str]]:
    tables.check_rows(max(body.count(b"\n"), body.count(b"\r")) - 1, engine.settings.max_rows)
    head = (await engine.stations.heads([name])).get(name)

    def read() -> tuple[stations.Rows, list[str]]:
        known = files.Known(
            engine.settings.timezone, features=words.features_of(head.columns if head else ())
        )
        table = files.read_weather(
            body, options, head.columns if head else (), known=known, every_word=True
        )
        if table.rejected:
            _, line, reason = table.rejected[0]
            reason = reason.replace("the series has no time zone", "no ?timezone= is given")
            raise Invalid(f"Line {line}: {reason} Nothing was stored.")
        rows: dict[float, dict[str, float]] = defaultdict(dict)
        for column, series in table.series.items():
            for at, value in zip(series.times.tolist(), series.loads.tolist(), strict=True):
                rows[at][column] = value
        query.validated(requests.FeatureNames, {"features": words.features_of(table.series)})
        return sorted(rows.items()), table.notes

    try:
        return await asyncio.to_thread(read)
    except files.FileError as error:
        raise Invalid(f"{error} (Here a flag is a query parameter: ?timezone=...)") from None


def _page(name: str, head: StationHead, table: Table, following: str | None, csv: bool) -> Response:
    rows = [
        (format_stamp(at), words.gathered(dict(zip(head.columns, values, strict=True))))
        for at, *values in table.tolist()
    ]
    if csv:
        names = words.features_of(head.columns)
        lines = ([at, *map(features.get, names)] for at, features in rows)
        return Response(replies.csv_of([["timestamp", *names], *lines]), media_type="text/csv")
    weather = [{"timestamp": at, "features": features} for at, features in rows]
    return replies.json({"station": name, "weather": weather, "next": following})

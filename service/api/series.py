"""The list of series, and each one's settings, exclusions and stored weather."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Query, Request, Response
from msgspec.structs import asdict

from .. import words
from ..engine import edits
from ..engine.queries import attention, fleet
from ..engine.queries import series as queries
from ..engine.stored.head import Exclusion, Like
from ..engine.stored.station import LEAST_REACH, StationHead
from ..engine.stored.weather import Features
from ..engine.totals import membership
from ..fields import SeriesId
from ..times import END, Stamp, format_duration, format_stamp
from . import query, replies, requests, schemas
from .access import key_of

router = APIRouter(prefix="/series", tags=["series"])

Id = Annotated[SeriesId, Path(alias="id")]


@router.get("", response_model=schemas.SeriesPage)
async def list_series(
    request: Request,
    prefixes: query.Prefix,
    search: Annotated[
        str, Query(max_length=200, description="Words, or parts of them, in id or description.")
    ] = "",
    status: schemas.Status | None = None,
    after: query.After = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """A page of series, in order of id. Read on while there is a `next`. `total` counts all."""
    engine = replies.engine_of(request)
    found, following = await fleet.search(engine, prefixes, search, status, after, limit)
    await attention.corrupt(engine, [series for series, _ in found])
    entries = [replies.entry(engine, series, head) for series, head in found]
    total = await fleet.count(engine, key_of(request.scope).prefixes)
    page = {"series": entries, "total": total, "next": following}
    if search:
        whole = not (status or after or following)
        page["matches"] = len(found) if whole else await fleet.count(engine, prefixes, search)
    return replies.json(page)


@router.put(
    "/{id}",
    response_model=schemas.SeriesDetail,
    responses={201: {"model": schemas.SeriesDetail, "description": "Created"}},
)
async def configure_series(
    request: Request,
    series: Id,
    settings: requests.SeriesSettings | None = None,
    relearn: Annotated[bool, Query(description="Rebuild the model, changed or not.")] = False,
) -> Response:
    """Create a series, or change the fields given. It relearns if a change calls for that."""
    engine = replies.engine_of(request)
    defaults = engine.new_head()
    changes = settings.model_dump(exclude_unset=True) if settings else {}
    if settings and settings.agent:
        changes["agent"] = settings.agent.model_dump_json()
    members = (changes.pop("sum") or {}) if "sum" in changes else None
    changes.pop("sum_from", None)
    key_of(request.scope).require(*members or (), *filter(None, [changes.get("station")]))
    if settings and settings.like:
        key_of(request.scope).require(settings.like.series)
        changes["like"] = Like(**changes["like"])
    changes |= {name: getattr(defaults, name) for name, value in changes.items() if value is None}
    created = await edits.configure(
        engine, series, changes, relearn, members, settings.sum_from if settings else None
    )
    return replies.json(await detail(request, series), 201 if created else 200)


@router.get("/{id}", response_model=schemas.SeriesDetail)
async def get_series(request: Request, series: Id) -> Response:
    """A series' settings, counts, recent accuracy and runlength weights."""
    return replies.json(await detail(request, series))


@router.delete("/{id}", status_code=204)
async def delete_series(request: Request, series: Id) -> Response:
    """Remove a series with its readings, model and metrics."""
    await membership.delete(replies.engine_of(request), series)
    return Response(status_code=204)


@router.get("/{id}/exclusions", response_model=schemas.Exclusions)
async def list_exclusions(request: Request, series: Id) -> Response:
    """The intervals that are not learnt from."""
    return _exclusions(series, (await queries.head(replies.engine_of(request), series)).exclusions)


@router.post("/{id}/exclusions", response_model=schemas.Exclusions)
async def exclude(request: Request, series: Id, interval: requests.NewExclusion) -> Response:
    """Make the series as if its readings from `start` to before `end` had never come."""
    engine = replies.engine_of(request)
    excluded = await edits.exclude(engine, series, interval.start, interval.end, interval.reason)
    return _exclusions(series, excluded)


@router.delete("/{id}/exclusions", response_model=schemas.Exclusions)
async def include(
    request: Request, series: Id, start: Annotated[Stamp, Query()], end: query.End = None
) -> Response:
    """Learn from the readings from `start` on again, or from those before `end`."""
    engine = replies.engine_of(request)
    return _exclusions(series, await edits.exclude(engine, series, start, end, reason=None))


@router.get("/{id}/weather", response_model=schemas.StoredWeather)
async def get_weather(request: Request, series: Id) -> Response:
    """The stored weather forecast, for the steps after the last reading."""
    return _weather(await queries.stored_weather(replies.engine_of(request), series))


@router.put("/{id}/weather", response_model=schemas.StoredWeather)
async def set_weather(request: Request, series: Id, body: requests.Weather) -> Response:
    """Replace the stored weather forecast, which every forecast of this series then uses."""
    rows = [(row.timestamp, row.features) for row in body.weather]
    return _weather(await edits.set_weather(replies.engine_of(request), series, rows))


async def detail(request: Request, series: str) -> dict[str, Any]:
    engine = replies.engine_of(request)
    key = key_of(request.scope)
    head, members, features, runlengths, station = await queries.describe(engine, series)
    await attention.corrupt(engine, [series])
    shown = head.station if head.station and key.reaches(head.station) else None
    spans = (
        (n, span) for n, of_member in members.spans.items() if key.reaches(n) for span in of_member
    )
    entry = replies.entry(engine, series, head)
    lacking = _about(head.station, station)
    return entry | {
        "conditions": [*entry["conditions"], *(["no_weather"] if lacking and shown else [])],
        "agent": orjson.loads(head.agent),
        "sensitivity": head.sensitivity,
        "measure": head.measure,
        "features": features,
        "first_timestamp": replies.stamp(head.first),
        "error": head.summary.error,
        "naive_error": head.summary.naive_error,
        "coverage": head.summary.coverage,
        "expected_runlength": head.summary.expected_runlength,
        "runlengths": [{"steps": steps, "weight": weight} for steps, weight in runlengths],
        "station": shown,
        "like": asdict(head.like) if head.like and key.reaches(head.like.series) else None,
        "stale_after": format_duration(head.stale_after or engine.settings.stale_after),
        "stale_after_is_default": head.stale_after is None,
        "sum": {n: w for n, w in members.latest.items() if key.reaches(n)}
        if head.members
        else None,
        "memberships": [
            {
                "series": name,
                "weight": weight,
                "start": replies.stamp(start or None),
                "end": replies.stamp(end if end < END else None),
            }
            for name, (start, end, weight) in spans
        ],
        "completeness": head.completeness,
        "totals": list(filter(key.reaches, head.totals)),
        "forecasts": sorted(head.kept),
        "warnings": [*head.forecaster.hints, *map(key.told, lacking)],
    }


def _about(name: str | None, station: StationHead | None) -> list[str]:
    if station and station.place and station.place.error:
        return [f"The weather of the station {name!r} was not fetched. {station.place.error}"]
    if not (name and station) or station.reach >= LEAST_REACH:
        return []
    if station.place:
        return [f"The weather of the station {name!r} has yet to be fetched."]
    if station.last is None:
        return [station.absent(name)]
    return [f"The weather of the station {name!r} ends at {format_stamp(station.last)}. Send more."]


def _exclusions(series: str, excluded: Sequence[Exclusion]) -> Response:
    intervals = [
        {
            "start": format_stamp(start),
            "end": format_stamp(end) if end < END else None,
            "reason": reason,
        }
        for start, end, reason in excluded
    ]
    return replies.json({"series": series, "exclusions": intervals})


def _weather(weather: Mapping[int, Features]) -> Response:
    rows = [
        {"timestamp": format_stamp(at), "features": words.gathered(row)}
        for at, row in weather.items()
    ]
    return replies.json({"weather": rows})

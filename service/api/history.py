"""A series' past: its readings with the forecasts issued for them, and its events."""

import asyncio
from collections.abc import Iterator
from math import isnan
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from .. import words
from ..engine.queries import series as queries
from ..engine.queries.series import Past
from ..engine.stored import log, tables
from ..engine.stored.head import COMPLETENESS, RESTATED
from ..times import format_stamp
from . import query, replies, schemas
from .series import Id

router = APIRouter(prefix="/series/{id}", tags=["history"])

_COLUMNS = ("timestamp", "load", "forecast", "q05", "q95", "changepoint_probability", "excluded")


@router.get(
    "/history", response_model=schemas.History, responses={200: {"content": {"text/csv": {}}}}
)
async def get_history(
    request: Request,
    series: Id,
    start: query.Start = None,
    end: query.End = None,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 1000,
    form: replies.Format = None,
    forecasts: Annotated[str, Query(max_length=600, description="Kept names, as a,b.")] = "",
) -> Response:
    """Retained readings, oldest first, each with the forecast issued an hour before it.

    For the next page, pass `next` as `start`, or follow the `Link` header.
    """
    engine = replies.engine_of(request)
    past = await queries.history(engine, series, start, end, limit, query.listed(forecasts))
    if replies.wants_csv(request, form):
        response = await asyncio.to_thread(_as_csv, past)
    else:
        response = await asyncio.to_thread(_as_json, series, past)
    response.headers.update(query.link_to_next(request, start=replies.stamp(past.following)))
    return response


@router.get("/events", response_model=schemas.Events)
async def list_events(
    request: Request,
    series: Id,
    start: query.Start = None,
    end: query.End = None,
    kind: schemas.EventKind | None = None,
) -> Response:
    """Regime changes and data faults, in order of detection."""
    found = await queries.found_events(replies.engine_of(request), series, start, end)
    events = [replies.event(event) for event in found if kind in (None, event["kind"])]
    return replies.json({"series": series, "events": events})


def _readings(past: Past) -> Iterator[dict[str, Any]]:
    head, table, forecasts, _ = past
    flags = tables.within(head.exclusions, table[:, log.TIME])
    for row, excluded in zip(table.tolist(), flags.tolist(), strict=True):
        at = int(row[log.TIME])
        values = [None if isnan(value) else value for value in row]
        fixed = [format_stamp(at), *values[log.LOAD : log.FEATURES], excluded]
        features = zip(head.columns, values[log.FEATURES :], strict=True)
        reading: dict[str, Any] = dict(zip(_COLUMNS, fixed, strict=True))
        reading["features"] = words.gathered(dict(features))
        reading["features"].pop(RESTATED, None)
        if COMPLETENESS in head.columns:
            reading["completeness"] = reading["features"].pop(COMPLETENESS, 1.0)
        if forecasts:
            at_this_time = {name: points[at] for name, points in forecasts.items() if at in points}
            reading["forecasts"] = {
                name: replies.kept(point) for name, point in at_this_time.items()
            }
        yield reading


def _as_json(series: str, past: Past) -> Response:
    following = replies.stamp(past.following)
    return replies.json({"series": series, "readings": list(_readings(past)), "next": following})


def _as_csv(past: Past) -> Response:
    head = past.head
    names = list(past.forecasts)
    columns = [*_COLUMNS, *(["completeness"] if COMPLETENESS in head.columns else [])]
    features = list(dict.fromkeys(map(words.feature_of, head.feature_columns)))
    rows = [[*columns, *(f"features.{n}" for n in features), *(f"forecasts.{n}" for n in names)]]
    for reading in _readings(past):
        reading["excluded"] = int(reading["excluded"])
        rows.append(
            [
                *(reading[column] for column in columns),
                *map(reading["features"].get, features),
                *(reading["forecasts"].get(name, {}).get("load") for name in names),
            ]
        )
    return Response(replies.csv_of(rows), media_type="text/csv")

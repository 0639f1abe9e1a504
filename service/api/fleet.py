"""Many series at once: their forecasts, their events, and which need attention."""

import asyncio
from collections.abc import AsyncIterator
from itertools import chain, pairwise, starmap
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from ..engine.engine import Engine
from ..engine.queries import attention as conditions
from ..engine.queries import fleet, forecasts
from ..engine.stored.head import Head
from ..errors import Corrupt, Invalid, NotFound
from ..fields import SeriesId
from . import query, replies, schemas
from .access import key_of
from .forecasts import described
from .requests import ForecastRequest

router = APIRouter(tags=["fleet"])

_PAGE = 1000
_BATCH = 16
"""Few enough that their state is still in the processor's cache when it is used."""

Replies = AsyncIterator[list[dict[str, Any]]]


@router.get(
    "/forecasts", response_model=schemas.Forecasts, responses={200: {"content": {"text/csv": {}}}}
)
async def get_forecasts(
    request: Request,
    series: Annotated[list[SeriesId], Query(default_factory=list, max_length=_PAGE)],
    prefixes: query.Prefix,
    horizon: Annotated[str | None, Query(examples=["24h"])] = None,
    day: Annotated[str | None, Query(examples=["tomorrow"])] = None,
    quantiles: str = "0.05,0.5,0.95",
    peaks: bool = False,
    form: replies.Format = None,
    limit: Annotated[int, Query(ge=1, le=_PAGE, description="Series in a page.")] = _PAGE,
    after: query.After = "",
) -> Response:
    """A forecast for each series, in order of id. Those that have none are listed as `skipped`.

    For the next page, pass `next` as `after`, or follow the `Link` header.
    """
    engine = replies.engine_of(request)
    given = {"horizon": horizon, "day": day, "quantiles": query.listed(quantiles), "peaks": peaks}
    asked = query.validated(ForecastRequest, {k: v for k, v in given.items() if v is not None})
    if series:
        key_of(request.scope).require(*series)
        names = sorted({name for name in series if name.startswith(prefixes) and name > after})
        names, following = fleet.page(names, limit)
    else:
        names, following = await fleet.names(engine, prefixes, after, limit)
    batches, headers = _replies(engine, names, asked), query.link_to_next(request, after=following)
    if not replies.wants_csv(request, form):
        return StreamingResponse(_as_json(batches, following), 200, headers, "application/json")
    if peaks:
        raise Invalid("peaks: a CSV has a row for each step, and none for days. Ask for JSON.")
    return StreamingResponse(_as_csv(batches, asked.quantiles), 200, headers, "text/csv")


@router.get("/events", response_model=schemas.FleetEvents)
async def list_fleet_events(
    request: Request,
    prefixes: query.Prefix,
    kind: schemas.EventKind | None = None,
    start: query.Start = None,
    end: query.End = None,
    limit: Annotated[
        int, Query(ge=1, le=10_000, description="Ends a page, with its series.")
    ] = 1000,
    after: query.After = "",
) -> Response:
    """Regime changes and data faults, by series. Read on while there is a `next`."""
    engine = replies.engine_of(request)
    events, following = await fleet.events(engine, prefixes, kind, start, end, after, limit)
    return replies.json({"events": list(map(replies.event, events)), "next": following})


@router.get("/attention", response_model=schemas.Attention)
async def get_attention(
    request: Request,
    prefixes: query.Prefix,
    limit: Annotated[int, Query(ge=1, le=_PAGE, description="Series for each condition.")] = 20,
    offset: Annotated[int, Query(ge=0, le=10**9, description="How many of the worst to skip.")] = 0,
    condition: Annotated[
        schemas.ConditionName | None, Query(description="List only its series. All are counted.")
    ] = None,
) -> Response:
    """For each condition that needs attention, how many series are in it, and the worst."""
    engine = replies.engine_of(request)

    def case(series: str, head: Head | None, event: dict[str, Any] | None) -> dict[str, Any]:
        return replies.entry(engine, series, head) | {"event": event and replies.event(event)}

    surveys = [
        {"condition": name, "count": count, "series": list(starmap(case, worst))}
        for name, count, worst in await conditions.attention(
            engine, prefixes, condition, slice(offset, offset + limit)
        )
    ]
    return replies.json({"conditions": surveys})


async def _replies(engine: Engine, names: list[str], asked: ForecastRequest) -> Replies:
    async def reply(series: str) -> dict[str, Any]:
        try:
            answer = await forecasts.forecast(engine, series, asked.day or asked.horizon)
        except (Corrupt, Invalid, NotFound) as error:
            return {"series": series, "reason": str(error)}
        return described(series, answer, asked)

    # A batch is read from the store while the one before it is computed.
    batches = (names[start : start + _BATCH] for start in range(0, len(names), _BATCH))
    started = (asyncio.gather(*map(reply, batch), return_exceptions=True) for batch in batches)
    for batch, _ in pairwise(chain[Any](started, [None])):
        made = await batch
        if failures := [one for one in made if isinstance(one, BaseException)]:
            raise failures[0]
        yield made


async def _as_json(batches: Replies, following: str | None) -> AsyncIterator[bytes]:
    skipped, comma = [], b""
    yield b'{"forecasts":['
    async for batch in batches:
        skipped += [reply for reply in batch if "reason" in reply]
        if made := [reply for reply in batch if "points" in reply]:
            yield comma + orjson.dumps(made)[1:-1]
            comma = b","
    yield b"]," + orjson.dumps({"skipped": skipped, "next": following})[1:]


async def _as_csv(batches: Replies, levels: tuple[float, ...]) -> AsyncIterator[str]:
    columns = [f"q{100 * level:02g}" for level in dict.fromkeys(levels)]
    yield replies.csv_of([["series", "timestamp", "load", *columns, "exceedance"]])
    async for batch in batches:
        yield replies.csv_of(
            [
                one["series"],
                p["timestamp"],
                p["load"],
                *p["quantiles"].values(),
                p.get("exceedance"),
            ]
            for one in batch
            for p in one.get("points", ())
        )

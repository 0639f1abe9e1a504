"""Many series at once: their forecasts, their events, and which need attention."""

import asyncio
from collections.abc import AsyncIterator, Callable
from itertools import pairwise, starmap
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from ..engine.engine import Engine
from ..engine.models import by_size
from ..engine.queries import attention, fleet, forecasts
from ..engine.stored.head import Head
from ..errors import Corrupt, Invalid, NotFound
from ..fields import SeriesId
from . import query, replies, schemas
from .access import key_of
from .forecasts import as_csv, as_json, size_of
from .requests import ForecastRequest

router = APIRouter(tags=["fleet"])

_PAGE = 1000
_BATCH = 16
"""Few enough that their state is still in the processor's cache when it is used."""

Render = Callable[[str, forecasts.Answer, ForecastRequest], bytes]
Replies = AsyncIterator[bytes | schemas.Skipped]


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
    headers = query.link_to_next(request, after=following)
    if not replies.wants_csv(request, form):
        body = _as_json(_replies(engine, names, asked, as_json), following)
        return StreamingResponse(body, 200, headers, "application/json")
    if peaks:
        raise Invalid("peaks: a CSV has a row for each step, and none for days. Ask for JSON.")
    body = _as_csv(_replies(engine, names, asked, as_csv), asked.quantiles)
    return StreamingResponse(body, 200, headers, "text/csv")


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
        for name, count, worst in await attention.attention(
            engine, prefixes, condition, slice(offset, offset + limit)
        )
    ]
    return replies.json({"conditions": surveys})


async def _replies(
    engine: Engine, names: list[str], asked: ForecastRequest, render: Render
) -> Replies:
    def start(batch: list[str]) -> asyncio.Future[list[forecasts.Answer | BaseException]]:
        asks = (forecasts.forecast(engine, name, asked.day or asked.horizon) for name in batch)
        return asyncio.gather(*asks, return_exceptions=True)

    # A batch is read from the store while the one before it is computed.
    batches = [names[at : at + _BATCH] for at in range(0, len(names), _BATCH)]
    started = pairwise(map(start, [*batches, []]))
    for batch, (answers, _) in zip(batches, started, strict=False):
        for series, answer in zip(batch, await answers, strict=True):
            if isinstance(answer, Corrupt | Invalid | NotFound):
                yield {"series": series, "reason": str(answer)}
            elif isinstance(answer, BaseException):
                raise answer
            else:
                yield await by_size(size_of(answer, asked), render, series, answer, asked)


async def _as_json(made: Replies, following: str | None) -> AsyncIterator[bytes]:
    skipped, comma = [], b""
    yield b'{"forecasts":['
    async for reply in made:
        if isinstance(reply, bytes):
            yield comma + reply
            comma = b","
        else:
            skipped.append(reply)
    yield b"]," + orjson.dumps({"skipped": skipped, "next": following})[1:]


async def _as_csv(made: Replies, levels: tuple[float, ...]) -> AsyncIterator[bytes]:
    columns = [f"q{100 * level:02g}" for level in dict.fromkeys(levels)]
    yield replies.csv_of([["series", "timestamp", "load", *columns, "exceedance"]]).encode()
    async for reply in made:
        if isinstance(reply, bytes):
            yield reply

"""Many series at once: their forecasts, their events, and which need attention."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from itertools import starmap
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from bone_core.forecasting import Unit

from ..engine.queries import attention, fleet, forecasts, stations
from ..engine.stored.head import Head
from ..engine.threads import by_size
from ..errors import Corrupt, Invalid, NotFound, TooLarge
from ..fields import ForecastName, SeriesId
from . import query, replies, schemas
from .access import key_of, require_write_key
from .forecasts import answer_to, delivered
from .rendering import as_csv, as_json, csv_header, size_of
from .requests import PAGE, FleetForecastRequest, ForecastRequest

router = APIRouter(tags=["fleet"])

_BATCH = 32
"""Series that are forecast together. More are no faster, and would delay other requests."""

_FOR_EACH_SERIES = ForecastRequest.model_fields.keys() - {"series", "limit"}
_OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}

Render = Callable[[str, forecasts.Answer, ForecastRequest], bytes]
Answering = Callable[[str], Awaitable[forecasts.Answer]]
Replies = AsyncIterator[bytes | schemas.Skipped]


async def _in_query(
    series: Annotated[list[SeriesId], Query(default_factory=list, max_length=PAGE)],
    prefix: Annotated[str, Query(max_length=128, description="Only ids that start so.")] = "",
    total: Annotated[SeriesId | None, Query(description="A total, with its members.")] = None,
    horizon: Annotated[str | None, Query(examples=["24h"])] = None,
    day: Annotated[str | None, Query(examples=["tomorrow"])] = None,
    quantiles: str = "0.05,0.5,0.95",
    peaks: bool = False,
    resolution: Annotated[str | None, Query(examples=["15min", "1d", "1mo"])] = None,
    unit: Unit | None = None,
    paths: int = 0,
    form: replies.Format = None,
    limit: Annotated[int, Query(ge=1, le=PAGE, description="Series in a page.")] = PAGE,
    after: query.After = "",
) -> FleetForecastRequest:
    given = {"series": series, "prefix": prefix, "horizon": horizon, "day": day, "peaks": peaks}
    page = {"format": form, "limit": limit, "after": after, "quantiles": query.listed(quantiles)}
    terms = {"resolution": resolution, "unit": unit, "paths": paths}
    return query.validated(FleetForecastRequest, given | page | terms | {"total": total})


InQuery = Annotated[FleetForecastRequest, Depends(_in_query)]


@router.post("/forecasts", response_model=schemas.Forecasts, responses=_OR_CSV)
async def keep_forecasts(
    request: Request,
    wanted: InQuery,
    keep: Annotated[ForecastName | None, Query(description="The name to keep them under.")] = None,
    body: FleetForecastRequest | None = None,
) -> Response:
    """As `GET /forecasts`, with a name to `keep` each forecast under, or with a `shift`."""
    given = body.model_dump(exclude_unset=True) if body else {}
    if twice := given.keys() & request.query_params.keys():
        raise Invalid(f"{min(twice)}: it is in both the query and the body. Give it once.")
    wanted = wanted.model_copy(update={"keep": keep} | given)
    if wanted.keep or not wanted.shift:  # a what-if alone changes nothing
        require_write_key(request.scope)
    if not (wanted.keep or wanted.shift):
        raise Invalid("keep: give the name to keep the forecasts under, or use GET.")
    return await get_forecasts(request, wanted)


@router.get("/forecasts", response_model=schemas.Forecasts, responses=_OR_CSV)
async def get_forecasts(request: Request, wanted: InQuery) -> Response:
    """A forecast for each series, in order of id. Those that have none are listed as `skipped`.

    For the next page, pass `next` as `after`, or follow the `Link` header.
    """
    engine = replies.engine_of(request)
    key = key_of(request.scope)
    given = wanted.model_dump(include=_FOR_EACH_SERIES, exclude_none=True)
    asked = query.validated(ForecastRequest, given)
    prefixes = key.within(wanted.prefix)
    answer: Answering = partial(answer_to, request, asked=asked)
    if wanted.total:
        names, answer = await _with_members(request, wanted, wanted.total, asked)
        following = None
    elif wanted.series:
        key.require(*wanted.series)
        names = sorted({n for n in wanted.series if n.startswith(prefixes) and n > wanted.after})
        names, following = fleet.page(names, wanted.limit)
    else:
        names, following = await fleet.names(engine, prefixes, wanted.after, wanted.limit)
    headers = query.link_to_next(request, after=following)
    if not replies.wants_csv(request, wanted.format):
        body = _as_json(_replies(names, answer, asked, as_json), following)
        return StreamingResponse(body, 200, headers, "application/json")
    if asked.peaks:
        raise Invalid("peaks: a CSV has a row for each step, and none for days. Ask for JSON.")
    body = _as_csv(_replies(names, answer, asked, as_csv), asked)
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
    events, following = await fleet.found_events(engine, prefixes, kind, start, end, after, limit)
    return replies.json({"events": list(map(replies.event, events)), "next": following})


@router.get("/attention", response_model=schemas.Attention)
async def get_attention(
    request: Request,
    prefixes: query.Prefix,
    limit: Annotated[int, Query(ge=1, le=PAGE, description="Series for each condition.")] = 20,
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
    places = slice(offset, offset + limit) if condition in (None, "no_weather") else slice(0)
    count, heads = await stations.running_out(engine, prefixes, places)
    short = list(starmap(replies.station, heads.items()))
    weather = {"condition": "no_weather", "count": count, "series": [], "stations": short}
    return replies.json({"conditions": [*surveys, weather]})


async def _with_members(
    request: Request, wanted: FleetForecastRequest, total: str, asked: ForecastRequest
) -> tuple[list[str], Answering]:
    """They are made together, and so come in one page. It has only those that the key reaches."""
    key = key_of(request.scope)
    key.require(total)
    if wanted.series or wanted.prefix or wanted.after or wanted.limit != PAGE:
        raise Invalid("total: it gives all its members. Leave out series, prefix, limit and after.")
    engine = replies.engine_of(request)
    made = await forecasts.with_members(engine, total, asked.day or asked.horizon, asked.terms)

    async def answer(series: str) -> forecasts.Answer:
        found = made.pop(series)
        if isinstance(found, Exception):
            raise found
        asked.terms.check(found.head.grid, len(found.forecast.times) * found.head.step)
        return await delivered(request, series, asked, found)

    return list(filter(key.reaches, made)), answer


async def _replies(
    names: list[str], answer_for: Answering, asked: ForecastRequest, render: Render
) -> Replies:
    # Reading one batch while another is computed is slower: the threads vie for the interpreter.
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        answers = await asyncio.gather(*map(answer_for, batch), return_exceptions=True)
        for series, answer in zip(batch, answers, strict=True):
            if isinstance(answer, Corrupt | Invalid | NotFound | TooLarge):
                yield {"series": series, "reason": str(answer)}
            elif isinstance(answer, BaseException):
                raise answer
            else:
                yield await by_size(size_of(answer, asked), render, series, answer, asked)


async def _as_json(made: Replies, following: str | None) -> AsyncIterator[bytes]:
    skipped = []
    comma = b""
    yield b'{"forecasts":['
    async for reply in made:
        if isinstance(reply, bytes):
            yield comma + reply
            comma = b","
        else:
            skipped.append(reply)
    yield b"]," + orjson.dumps({"skipped": skipped, "next": following})[1:]


async def _as_csv(made: Replies, asked: ForecastRequest) -> AsyncIterator[bytes]:
    """A series that is skipped has one row, without a time, which gives the reason."""
    columns = csv_header(asked)
    yield replies.csv_of([columns]).encode()
    async for reply in made:
        if isinstance(reply, bytes):
            yield reply
        else:
            row = {"series": reply["series"], "status": "skipped", "warnings": reply["reason"]}
            yield replies.csv_of([map(row.get, columns)]).encode()

"""Questions about a series. None writes."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...times import Instant
from ..engine import Engine
from ..stored import grid, kept, log, members, states
from ..stored.head import Head
from ..stored.members import Members
from ..stored.record import Record
from ..stored.station import StationHead
from ..stored.weather import Features
from ..update import replay


class Description(NamedTuple):
    head: Head
    members: Members
    runlengths: list[tuple[float, float]]
    """In steps, each with its weight."""
    station: StationHead | None


class Past(NamedTuple):
    """A page of the log with some kept forecasts, and the time at which the next page starts."""

    head: Head
    table: log.Table
    forecasts: dict[str, dict[int, kept.Point]]
    following: int | None


async def describe(engine: Engine, series: str) -> Description:
    async def look(record: Record) -> Description:
        await catch_up(engine, record)
        head, runlengths = record.head, list[tuple[float, float]]()
        if head.summary.last is not None:
            await record.fetch(states.fields(()))
            found = await asyncio.to_thread(head.forecaster.runlengths, states.get(record, ()))
            runlengths = sorted(zip(*(column.tolist() for column in found), strict=True))
        station = record.station.head if record.station else None
        return Description(head, await members.fetch(record), runlengths, station)

    return await engine.view(series, look)


async def history(
    engine: Engine,
    series: str,
    start: Instant | None,
    end: Instant | None,
    limit: int,
    forecasts: Sequence[str] = (),
) -> Past:
    async def look(record: Record) -> Past:
        async with engine.query_slots:
            first, stop = grid.interval(record.head, start, end)
            table = await log.fetch(record, first, stop, enough=limit + 1)
            following = int(table[limit, log.TIME]) if len(table) > limit else None
            named = {n: await kept.fetch(record, n, first, following or stop) for n in forecasts}
            return Past(record.head, table[:limit], named, following)

    return await engine.view(series, look)


async def events(
    engine: Engine, series: str, start: Instant | None, end: Instant | None
) -> list[dict[str, Any]]:
    async def look(record: Record) -> list[dict[str, Any]]:
        first, stop = grid.interval(record.head, start, end)
        if record.head.station:
            await catch_up(engine, record)
        await record.fetch(["events"])
        return [event for event in record.get_list("events") if first <= event["detected"] < stop]

    return await engine.view(series, look)


async def head(engine: Engine, series: str) -> Head:
    async def look(record: Record) -> Head:
        return record.head

    return await engine.view(series, look)


async def weather(engine: Engine, series: str) -> dict[int, Features]:
    async def look(record: Record) -> dict[int, Features]:
        await record.fetch(["weather"])
        last = record.head.summary.last or 0
        return {at: features for at, features in record.get_list("weather") if at > last}

    return await engine.view(series, look)


async def catch_up(engine: Engine, record: Record) -> None:
    """Call this before using a series' model. If it is outdated, this record alone relearns."""
    if await replay.replay(engine, record):
        engine.behind.add(record.series)

"""Questions about a series. None changes what it has learnt."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from service.engine import edits, grid, log
from service.engine.engine import Engine
from service.engine.head import Head
from service.engine.record import Record, state_fields
from service.engine.weather import Features
from service.times import Instant

T = TypeVar("T")


class _Outdated(Exception):
    """The series' model has another layout than this version's."""


async def describe(engine: Engine, series: str) -> tuple[Head, list[tuple[float, float]]]:
    """A series' head, and its runlengths in steps with their weights."""

    async def look(record: Record) -> tuple[Head, list[tuple[float, float]]]:
        head = record.head
        if head.summary.last is None:
            return head, []
        await check_model(engine, head)
        await record.fetch(state_fields(()))
        lengths, weights = await asyncio.to_thread(head.forecaster.runlengths, record.get_state(()))
        return head, sorted(zip(lengths.tolist(), weights.tolist(), strict=True))

    return await view_model(engine, series, look)


async def history(
    engine: Engine, series: str, start: Instant | None, end: Instant | None
) -> tuple[Head, log.Table]:
    async def look(record: Record) -> tuple[Head, log.Table]:
        async with engine.query_slots:
            return record.head, await log.fetch(record, *grid.interval(record.head, start, end))

    return await engine.view(series, look)


async def events(
    engine: Engine, series: str, start: Instant | None, end: Instant | None
) -> list[dict[str, Any]]:
    async def look(record: Record) -> list[dict[str, Any]]:
        first, stop = grid.interval(record.head, start, end)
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


async def view_model(engine: Engine, series: str, look: Callable[[Record], Awaitable[T]]) -> T:
    """Like `Engine.view`, for a `look` that calls `check_model` before it uses the model."""
    while True:
        try:
            return await engine.view(series, look)
        except _Outdated:
            await edits.upgrade(engine, series)


async def check_model(engine: Engine, head: Head) -> None:
    await engine.models.compiled(head)
    if head.layout != head.forecaster.layout:
        raise _Outdated

"""Changes to a series other than readings: settings, exclusions, calendar and weather."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from bone_core.forecasting import CalendarEvent, Forecaster
from service.engine import grid, log, replay, weather
from service.engine.engine import Engine
from service.engine.head import Exclusion, Head
from service.engine.record import Record
from service.errors import Incompatible, Invalid, TooLarge
from service.times import DAY, Instant, format_duration, format_stamp

MAX_EXCLUSIONS = 1000
MAX_CALENDAR_EVENTS = 1000
_HOLIDAY_REACH = 2 * DAY  # a day off changes the whole of its day, and the day before

Span = TypeVar("Span", Exclusion, CalendarEvent)


async def configure(engine: Engine, series: str, changes: Mapping[str, Any], relearn: bool) -> bool:
    """Create a series or change its settings, and say whether it was created."""

    async def edit(record: Record) -> bool:
        head = record.head
        step, before = head.step, head.forecaster
        for name, value in changes.items():
            setattr(head, name, value)
        if (_checked(head) != before or relearn) and head.first is not None:
            if head.step != step:
                await _change_step(record, step)
            replay.forget(record)
            await engine.replay(record, 0)
        await engine.commit(record)
        return not record.revision

    return await engine.change(series, edit, create={})


async def _change_step(record: Record, before: int) -> None:
    head = record.head
    times = (await log.fetch(record, 0))[:, log.TIME]
    if np.any(np.diff(times) % head.step):
        raise Incompatible(
            f"step: the stored readings do not all lie {format_duration(head.step)} apart, and "
            "would be lost. Make a new series, with `bone import --step ... --average`."
        )
    for page in range(DAY // before):
        record.put(f"page:{page}", None)
    record.put_list("weather", [])


async def upgrade(engine: Engine, series: str) -> None:
    """Relearn a series whose model was written by a version with another layout."""

    async def edit(record: Record) -> None:
        await engine.replay(record, grid.END)
        await engine.commit(record)

    await engine.change(series, edit)


async def exclude(
    engine: Engine, series: str, start: Instant, end: Instant, reason: str | None
) -> list[Exclusion]:
    """Exclude an interval from learning, or with no `reason` include it again."""

    async def edit(record: Record) -> list[Exclusion]:
        head = record.head
        first, stop = _interval(head, start, end)
        if reason is not None and head.floor and first < head.floor:
            raise Incompatible(
                f"start: readings before {format_stamp(head.floor)} have left the retention, and "
                "cannot be unlearnt. Start there or later."
            )
        table = await log.fetch(record, first, stop)
        before = log.learnable(head, table)
        added = [] if reason is None else [Exclusion(first, stop, reason)]
        head.exclusions = list(map(list, sorted(_outside(head.excluded, first, stop) + added)))
        if len(head.exclusions) > MAX_EXCLUSIONS:
            raise TooLarge(f"A series holds at most {MAX_EXCLUSIONS} exclusions. Merge some.")
        affected = table[before != log.learnable(head, table), log.TIME]
        if len(affected):
            await engine.replay(record, int(affected[0]))
        await engine.commit(record)
        return head.excluded

    return await engine.change(series, edit)


async def schedule(
    engine: Engine, series: str, start: Instant, end: Instant, name: str, factor: float | None
) -> list[CalendarEvent]:
    """Add an event to the calendar, in place of any of its name at the time."""

    async def edit(record: Record) -> list[CalendarEvent]:
        event = CalendarEvent(*_interval(record.head, start, end), name, factor)
        others = _cleared(record.head, event.start, event.end, name)
        return await _set_calendar(engine, record, [*others, event])

    return await engine.change(series, edit)


async def cancel(
    engine: Engine, series: str, start: Instant | None, end: Instant | None, name: str | None
) -> list[CalendarEvent]:
    """Clear an interval of the calendar of all events, or of those with a name."""

    async def edit(record: Record) -> list[CalendarEvent]:
        events = _cleared(record.head, *_interval(record.head, start, end), name)
        return await _set_calendar(engine, record, events)

    return await engine.change(series, edit)


def _cleared(head: Head, start: int, end: int, name: str | None) -> list[CalendarEvent]:
    named = [event for event in head.known_events if name in (None, event.name)]
    others = [event for event in head.known_events if name not in (None, event.name)]
    return others + _outside(named, start, end)


async def _set_calendar(
    engine: Engine, record: Record, events: list[CalendarEvent]
) -> list[CalendarEvent]:
    head = record.head
    if len(events) > MAX_CALENDAR_EVENTS:
        raise TooLarge(f"A calendar holds at most {MAX_CALENDAR_EVENTS} events. Remove old ones.")
    changed = set(events) ^ set(head.known_events)
    head.calendar = [list(event) for event in sorted(events, key=lambda event: event[:3])]
    _checked(head)
    since = min((event.start for event in changed), default=grid.END) - _HOLIDAY_REACH
    if head.summary.last is not None and since <= head.summary.last:
        if since < head.floor:
            replay.forget(record)
        await engine.replay(record, since)
    await engine.commit(record)
    return head.known_events


async def set_weather(
    engine: Engine, series: str, rows: weather.Rows
) -> dict[int, weather.Features]:
    """Replace the weather forecast that is stored with a series."""

    async def edit(record: Record) -> dict[int, weather.Features]:
        placed = weather.place(record.head, rows)
        await weather.replace(record, placed)
        await engine.commit(record)
        return placed

    return await engine.change(series, edit)


def _checked(head: Head) -> Forecaster:
    try:
        return head.forecaster
    except ValueError as error:
        raise Invalid(str(error)) from error


def _interval(head: Head, start: Instant | None, end: Instant | None) -> tuple[int, int]:
    first, stop = grid.interval(head, start, end)
    if first >= stop:
        raise Invalid("end: it must come after start, and is itself outside the interval.")
    return first, stop


def _outside(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    """What is left of some spans without an interval."""
    pieces = [span._replace(end=min(span.end, start)) for span in spans]
    pieces += [span._replace(start=max(span.start, end)) for span in spans]
    return [piece for piece in pieces if piece.start < piece.end]

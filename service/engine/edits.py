"""Changes to a series other than readings: settings, exclusions, calendar and weather."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from bone_core.forecasting import CalendarEvent, Forecaster

from ..errors import Incompatible, Invalid, TooLarge
from ..fields import check_limits
from ..measures.steps import LONGEST_HOLD
from ..times import DAY, END, Instant, format_duration, format_stamp
from .engine import Engine
from .stored import grid, log, states, weather
from .stored.head import Exclusion, Head
from .stored.record import Record
from .totals import following as totals
from .totals import members as membership
from .update import metering, replay

MAX_EXCLUSIONS = 1000
MAX_CALENDAR_EVENTS = 1000
_HOLIDAY_REACH = 2 * DAY  # a day off changes the whole of its day, and the day before

Span = TypeVar("Span", Exclusion, CalendarEvent)


async def configure(
    engine: Engine,
    series: str,
    changes: Mapping[str, Any],
    relearn: bool,
    members: Mapping[str, float] | None = None,
) -> bool:
    """Create a series or change its settings, and say whether it was created.

    With `members` it is a total, which is summed afresh; with an empty mapping it is one no more.
    """
    shared = await membership.check(engine, series, members) if members else {}
    if members and changes.get("step", shared["step"]) != shared["step"]:
        raise Invalid(f"step: a total has its members' step, {format_duration(shared['step'])}.")

    async def edit(record: Record) -> tuple[bool, Iterable[str]]:
        head = record.head
        step, measure, before = head.step, head.measure, head.forecaster
        former = () if members is None else await membership.define(record, members)
        for name, value in {"step": shared.get("step", step), **changes}.items():
            setattr(head, name, value)
        if head.measure not in (measure, head.method):
            metering.forget(record)
        if head.step != step:
            await membership.refuse_if_member(engine, series, head, "change its step")
            if head.members and not members:
                raise Incompatible(f"step: a total has its members' step, {format_duration(step)}.")
        if (_checked(head) != before or relearn) and head.first is not None:
            if head.step != step:
                await _change_step(record, step)
            replay.forget(record)
            await engine.replay(record, 0)
        await engine.commit(record)
        return not record.revision, former

    created, former = await engine.change(series, edit, create=shared)
    await totals.link(engine, series, former, linked=False)
    if members or relearn:
        await membership.mend(engine, series, sum_again=True)
    return created


async def _change_step(record: Record, before: int) -> None:
    head = record.head
    times = (await log.fetch(record, 0))[:, log.TIME]
    if np.any(np.diff(times) % head.step):
        raise Incompatible(
            f"step: the stored readings do not all lie {format_duration(head.step)} apart, and "
            "would be lost. Make a new series, with `bone import --step ... --average`."
        )
    states.drop(record, before)


async def upgrade(engine: Engine, series: str) -> bool:
    """Relearn a series if its model has another version's layout, and say whether it had."""

    async def edit(record: Record) -> bool:
        outdated = await engine.upgrade(record)
        if record.head.encode() != record.get("head") or outdated:
            await engine.commit(record)
        return outdated

    return await engine.change(series, edit)


async def exclude(
    engine: Engine, series: str, start: Instant, end: Instant, reason: str | None
) -> list[Exclusion]:
    """Exclude an interval from learning, or with no `reason` include it again."""
    news = totals.News()

    async def edit(record: Record) -> list[Exclusion]:
        head = record.head
        first, stop = _interval(head, start, end)
        if reason is not None and head.checkpoints and first < head.floor:
            raise Incompatible(
                f"start: readings before {format_stamp(head.floor)} have left the retention, and "
                "cannot be unlearnt. Start there or later."
            )
        table = await log.fetch(record, first, stop)
        was, before = head.excluded, log.learnable(head, table)
        added = [] if reason is None else [Exclusion(first, stop, reason)]
        head.exclusions = list(map(list, sorted(_outside(head.excluded, first, stop) + added)))
        if len(head.exclusions) > MAX_EXCLUSIONS:
            raise TooLarge(f"A series holds at most {MAX_EXCLUSIONS} exclusions. Merge some.")
        if affected := table[before != log.learnable(head, table), log.TIME].astype(int).tolist():
            await engine.replay(record, affected[0], True, affected)
        await metering.reconsider(engine, record, first, was)
        await engine.commit(record)
        reach = LONGEST_HOLD if head.method else 0
        news.add(record, first - reach, stop - 1 + reach, retracted=True)
        return head.excluded

    excluded = await engine.change(series, edit)
    await totals.follow(engine, news)
    return excluded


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
    since = min((event.start for event in changed), default=END) - _HOLIDAY_REACH
    if head.summary.last is not None and since <= head.summary.last:
        if since < head.floor:
            replay.forget(record)
        # An event that the calendar now explains is no longer one.
        times = (await log.fetch(record, since))[:, log.TIME]
        spans = [Exclusion(*event[:3]) for event in changed]
        explained = times[log.excluded(spans, times)].astype(int).tolist()
        await engine.replay(record, since, changed=explained)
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
        check_limits(*head.limits)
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

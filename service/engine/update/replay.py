"""Bringing a model in line with its log, from the latest state that a change leaves valid.

This one path serves backfills, late and corrected readings, exclusions, new settings and upgrades
of the model. It starts from the first of these that precedes the change: the live state; a restore
point; the `base` checkpoint, which stands for the readings that have left the log; a fresh state.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import structlog

from bone_core.forecasting import Event

from ... import words
from ...agents import own_name
from ...times import DAY, END, HOUR
from .. import feeds
from ..engine import Engine
from ..models import SHORT, by_size
from ..stored import events, kept, log, restore_points, runs, states, weather
from ..stored.record import Record
from ..stored.restore_points import LONG_PERIOD, PERIOD
from . import stepping

_TRIM_LAG = 48
"""The log is trimmed back from this many readings before the newest, so that a few wrong stamps
far ahead cost nothing that cannot be undone by excluding them."""


def is_current(record: Record) -> bool:
    """Whether a compiled model is of this version, and has the present features and weather."""
    head = record.head
    if head.station and not (record.station and feeds.changed_since(record) == END):
        return False
    return head.inputs == feeds.inputs(record) and head.layout == head.forecaster.layout


async def replay(
    engine: Engine,
    record: Record,
    since: int = END,
    changed: Sequence[int] = (),
    corrected: bool = False,
) -> bool:
    """Relearn after a change at `since` or later, to the readings at the times `changed`.

    With no change it brings an outdated model up to date. Returns whether there was work to do.
    """
    head = record.head
    await feeds.attach(engine, [record])
    weather_since = feeds.changed_since(record) if head.layout else END
    start, corrected = (
        min(since, weather_since, _take_inputs(record)),
        corrected or weather_since < since,
    )
    feeds.settle(record)
    if head.first is None and head.summary.last is None:
        return False
    await engine.models.compiled(head)
    if head.layout != head.forecaster.layout:
        if head.layout and (agent := own_name(head.agent)):
            news = "the shape of its agent's state has changed, so a series relearns"
            structlog.get_logger().warning(news, series=record.series, agent=agent)
        forget(record)
    elif start == END:
        return False
    live = head.layout is not None and head.summary.last is not None and head.summary.last < start
    point = None if live else restore_points.before(head, start)
    origin = (head.summary.last or 0) + 1 if live else point.last + 1 if point else head.floor
    newest = min(head.newest or 0, head.reached)
    long = newest - max(origin, head.first or 0) > SHORT * head.step
    async with engine.models.long_slots if long else engine.models.short_slots:
        with engine.instruments.replay_seconds.time():
            if point:
                await restore_points.rewind(record, point)
            elif not live:
                await _reset(record)
            likely = _likely(newest - start, newest, head.step) if corrected else (END, 0)
            found = await _learn(engine, record, origin, END, likely)
    head.layout = head.forecaster.layout
    await events.note(record, found, engine.settings.live_window, origin, start, changed)
    if trim_is_due(engine, record):
        async with engine.models.long_slots:
            await _trim(engine, record)
    restore_points.expire(record)
    return True


def forget(record: Record) -> None:
    """Discard the model, so that the next replay learns the log afresh."""
    head = record.head
    if head.has_base:
        record.put(states.BASE, None)
    restore_points.drop(record, head.restore_points)
    head.layout, head.has_base = None, False
    head.settled = max(head.settled, head.summary.last or 0)


def trim_is_due(engine: Engine, record: Record) -> bool:
    head, retention = record.head, engine.settings.retention
    if head.first is None or head.newest is None or head.newest - head.first <= retention:
        return False
    # Each series has its own slack, so that a fleet that began together does not trim together.
    slack = retention * (64 + zlib.crc32(record.series.encode()) % 64) // 1024
    return head.newest - head.first > retention + slack + (_TRIM_LAG * head.step + DAY)


def _take_inputs(record: Record) -> int:
    """Have the model read the series' present features. Returns from when that changes the past.

    A new word does: it was 0 wherever another held. If one loses its place, all is forgotten.
    """
    head = record.head
    if (wanted := feeds.inputs(record)) == head.inputs:
        return END
    before, head.inputs = head.forecaster.columns, wanted
    moved = [pair for pair in zip(before, head.forecaster.columns, strict=True) if len({*pair}) > 1]
    since = 0 if head.layout and any(old or words.is_worded(new) for old, new in moved) else END
    if any(old for old, _ in moved):
        forget(record)
    return since


def _likely(depth: int, newest: int, step: int) -> tuple[int, int]:
    """One correction makes another likely, and about as deep. This leaves room for twice that."""
    if not (0 <= depth < PERIOD // 4 or PERIOD < depth < LONG_PERIOD):
        return END, 0  # it is within the routine points' reach, or a rare one
    return newest - 2 * depth - step, newest + 2 * depth + 3 * HOUR


async def _reset(record: Record) -> None:
    await record.fetch([states.BASE] if record.head.has_base else [])
    restore_points.drop(record, record.head.restore_points)
    states.reset(record)


async def _learn(
    engine: Engine, record: Record, start: int, end: int, likely: tuple[int, int] = (END, 0)
) -> list[Event]:
    """Learn the log from `start` to before `end`, and log what is issued for new readings."""
    head = record.head
    table = await log.fetch(record, start // DAY * DAY, end)  # whole days, to be written back
    wanted = log.learnable(head, table) & (table[:, log.TIME] >= start)
    days = set(log.days_of(table[wanted & np.isnan(table[:, log.PROBABILITY])]))
    days |= {day for day in log.days_of(table) if not runs.has(head.days, day)}  # of format 1
    run = stepping.Run(record, table[wanted], likely)
    if wanted.any():
        await stepping.learn(engine, [run])
        table[wanted] = run.table
    await by_size(24 * len(days), log.put, record, table, days)
    return run.events


async def _trim(engine: Engine, record: Record) -> None:
    """Learn the days that have left the retention into `base`, and drop them."""
    head = record.head
    table = await log.fetch(record, 0)
    if len(table) <= _TRIM_LAG:
        return
    cutoff = (int(table[-_TRIM_LAG, log.TIME]) - engine.settings.retention) // DAY * DAY
    if not len(old := log.between(table, 0, cutoff)):
        return
    await _reset(scratch := record.scratch())
    await _learn(engine, scratch, 0, cutoff)
    states.put_base(record, scratch)
    log.put(record, table[:0], log.days_of(old))
    weather.trim(record, cutoff)
    for name in list(head.kept):
        kept.drop(record, name, cutoff)
    head.floor, head.first = cutoff, int(table[len(old), log.TIME])
    head.exclusions = [
        one._replace(start=max(one.start, cutoff)) for one in head.exclusions if one.end > cutoff
    ]

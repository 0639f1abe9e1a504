"""Bringing a model in line with its log, from the latest state that a change leaves valid.

This one path serves backfills, late and corrected readings, exclusions, new settings and upgrades
of the model. It starts from the first of these that precedes the change: the live state; a restore
point; the `base` checkpoint, which stands for the readings that have left the log; a fresh state.
"""

import asyncio
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import structlog

from bone_core.forecasting import Event, State

from ...agents import own_name
from ...times import DAY, END
from ..models import Models
from ..stored import kept, log, restore_points, states, weather
from ..stored.head import Head, Summary
from ..stored.log import Table
from ..stored.record import Record
from . import stepping

_ROWS_AT_ONCE = 4800  # which bounds the memory that learning takes
_SHORT = 500  # steps: a few hundredths of a second
_TRIM_LAG = 48
"""The log is trimmed back from this many readings before the newest, so that a few wrong stamps
far ahead cost nothing that cannot be undone by excluding them."""


class Replayer:
    """Short replays have threads of their own, so that none waits for a backfill."""

    def __init__(self, models: Models, retention: int, threads: int) -> None:
        self._models, self._retention = models, retention
        # The semaphores bound the memory of the replays that wait for the store or a thread.
        self._short = asyncio.Semaphore(32), ThreadPoolExecutor(2, "short replay")
        self._long = asyncio.Semaphore(threads + 1), ThreadPoolExecutor(threads, "long replay")

    def trim_is_due(self, record: Record) -> bool:
        head, retention = record.head, self._retention
        if head.first is None or head.newest is None or head.newest - head.first <= retention:
            return False
        # Each series has its own slack, so that a fleet that began together does not trim together.
        slack = retention * (64 + zlib.crc32(record.series.encode()) % 64) // 1024
        return head.newest - head.first > retention + slack + (_TRIM_LAG * head.step + DAY)

    async def replay(self, record: Record, since: int, corrected: bool) -> tuple[int, list[Event]]:
        """Relearn after a change to the log at `since` or later.

        Returns the time from which readings were learnt again, and the events found among them.
        """
        head = record.head
        if head.layout != head.forecaster.layout:
            if head.layout and (agent := own_name(head.agent)):
                structlog.get_logger().warning(
                    "the shape of its agent's state has changed, so a series relearns",
                    series=record.series,
                    agent=agent,
                )
            forget(record)
        if head.summary.last is not None and since <= head.summary.last:
            await restore_points.rewind(record, since)
        last, newest = head.summary.last, min(head.newest or 0, head.reached)
        live = head.layout is not None and last is not None and last < since
        origin = last + 1 if live and last is not None else head.checkpoints.get("base", head.floor)
        # One correction makes another likely, and about as late. This leaves room for twice that.
        again = corrected and newest - restore_points.REACH < since <= newest
        mark_at = (
            max(2 * since - newest - head.step, newest - restore_points.REACH) if again else END
        )
        steps = (newest - max(origin, head.first or 0)) // head.step + 1
        if live and steps <= stepping.MOST and not self.trim_is_due(record):
            return origin, await self._step(record, origin, mark_at)
        slots, threads = self._short if steps <= _SHORT else self._long
        async with slots:
            table, cutoff = await self._fetch(record, live, origin)
            events = await asyncio.get_running_loop().run_in_executor(
                threads, _replay, record, table, live, origin, cutoff, mark_at
            )
        head.layout = head.forecaster.layout
        return origin, events

    def close(self) -> None:
        for _, threads in (self._short, self._long):
            threads.shutdown(wait=False, cancel_futures=True)

    async def _step(self, record: Record, origin: int, mark_at: int) -> list[Event]:
        table = await log.fetch(record, origin // DAY * DAY)
        wanted = log.learnable(record.head, table) & (table[:, log.TIME] >= origin)
        if not (rows := table[wanted].tolist()):
            return []
        unlearnt = wanted & np.isnan(table[:, log.PROBABILITY])
        events = await stepping.learn(self._models, record, rows, mark_at)
        table[wanted] = rows
        log.put(record, table, log.days_of(table[unlearnt]))
        return events

    async def _fetch(self, record: Record, live: bool, origin: int) -> tuple[Table, int]:
        """All that `_replay` reads. Gives the log, and the start of the first day that stays."""
        head, trimming = record.head, self.trim_is_due(record)
        needed = states.fields(_all_pages(head), _all_pages(head)) if live else []
        # Whole days, because the days with new rows are written back.
        start = 0 if trimming else origin // DAY * DAY
        needed += log.fields(log.days_between(head, start))
        await record.fetch([*needed, "events", *([states.BASE] if trimming or not live else [])])
        table = await log.fetch(record, start)
        await weather.fetch(record, start, (head.newest or 0) + 1)
        if not trimming or len(table) <= _TRIM_LAG:
            return table, head.floor
        oldest = int(table[-_TRIM_LAG, log.TIME]) - self._retention
        return table, max(head.floor, oldest // DAY * DAY)


def forget(record: Record) -> None:
    """Discard the model, so that the next replay learns the log afresh."""
    head = record.head
    for name in head.checkpoints:
        record.put(name, None)
    restore_points.drop(record)
    head.layout, head.checkpoints = None, {}
    head.settled = max(head.settled, head.summary.last or 0)


def _replay(
    record: Record, table: Table, live: bool, origin: int, cutoff: int, mark_at: int
) -> list[Event]:
    head, events = record.head, list[Event]()
    # A log that an earlier version wrote is written anew, and so packed.
    rewritten = np.isnan(table[:, log.PROBABILITY]) | (head.layout is None)
    trimming = cutoff > head.floor
    if trimming and cutoff <= origin:
        old = log.between(table, 0, cutoff)
        states.put_base(record, cutoff, *_learn(record, *states.get_base(record), old, []))
    stored: State | None = None
    if live:
        state = stored = states.get(record, _all_pages(head), _all_pages(head))
    else:
        state, head.summary = states.get_base(record)
        states.drop(record, head.step)
    if trimming and cutoff > origin:
        old = log.between(table, origin, cutoff)
        state, head.summary = _learn(record, state, head.summary, old, events)
        states.put_base(record, cutoff, state, head.summary)
        origin = cutoff

    for until in [*_marks(head, log.between(table, origin), mark_at), END]:
        rows = log.between(table, origin, until)
        state, head.summary = _learn(record, state, head.summary, rows, events)
        states.put(record, state, stored)
        stored, origin = state, until
        if until != END:
            restore_points.mark(record)
    log.put(record, table, log.days_of(table[rewritten & (table[:, log.TIME] >= cutoff)]))
    if trimming:
        _trim(record, table, cutoff)
    restore_points.expire(record)
    return events


def _marks(head: Head, table: Table, mark_at: int) -> list[int]:
    """The times of the first and the last row that should have a restore point before it."""
    times = table[log.learnable(head, table), log.TIME]
    if not len(times):
        return []
    before = np.append(times[0] if head.summary.last is None else head.summary.last, times[:-1])
    after_gap = (times - before > head.step) & (before >= times[-1] - restore_points.REACH)
    wanted = sorted({*times[after_gap].tolist(), *times[times >= mark_at][:1].tolist()})
    return sorted({int(at) for at in wanted[:1] + wanted[-1:]})


def _learn(
    record: Record, state: State, summary: Summary, table: Table, events: list[Event]
) -> tuple[State, Summary]:
    """Learn the rows that are not excluded, and fill in the forecasts of those that are new."""
    head = record.head
    learnable = np.flatnonzero(log.learnable(head, table))
    for start in range(0, len(learnable), _ROWS_AT_ONCE):
        rows = learnable[start : start + _ROWS_AT_ONCE]
        state, trace = head.forecaster.learn(state, log.readings(record, table[rows]))
        issued = trace.forecast, trace.q05, trace.q95, trace.changepoint_probability
        new = np.isnan(table[rows, log.PROBABILITY])
        table[rows[new], log.ISSUED] = log.as_issued(issued).T[new]
        count, trouble = summary.observations + len(rows), head.forecaster.trouble(state)
        summary = stepping.summarise(count, trace.row(-1), trouble, table[rows[-1]].tolist())
        events += trace.events
    return state, summary


def _trim(record: Record, table: Table, cutoff: int) -> None:
    head = record.head
    log.put(record, table[:0], log.days_of(log.between(table, 0, cutoff)))
    weather.trim(record, cutoff)
    for name in list(head.kept):
        kept.drop(record, name, cutoff)
    head.floor = cutoff
    head.first = int(log.between(table, cutoff)[0, log.TIME])
    head.exclusions = [
        [max(start, cutoff), end, reason] for start, end, reason in head.excluded if end > cutoff
    ]


def _all_pages(head: Head) -> range:
    return range(DAY // head.step)

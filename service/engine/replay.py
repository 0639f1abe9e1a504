"""Bringing a model in line with its log, from the latest state that a change leaves valid.

This one path serves gaps, backfills, late and corrected readings, exclusions, new settings and
upgrades of the model. It starts from the first of these that precedes the change: the live state;
the `recent` checkpoint, which a replay leaves a week back for the next; the `base` checkpoint,
which stands for the readings that have left the log; a fresh state.
"""

import asyncio
import zlib
from collections.abc import Sequence
from concurrent.futures import Executor
from math import isfinite
from typing import Literal

import numpy as np

from bone_core.forecasting import Event, Result, State
from service.engine import log, weather
from service.engine.grid import END
from service.engine.head import Head, Summary
from service.engine.log import Table
from service.engine.record import Record, state_fields
from service.times import DAY

Source = Literal["live", "recent", "base"]
"""A state that learning can start from, or that it leaves."""

_RECENT = 7 * DAY
_ROWS_AT_ONCE = 4800  # which bounds the memory that learning takes
_TRIM_LAG = 48
"""The log is trimmed back from this many readings before the newest, so that a few wrong stamps
far ahead cost nothing that cannot be undone by excluding them."""


def forget(record: Record) -> None:
    """Discard the model, so that the next replay learns the log afresh."""
    head = record.head
    for name in list(head.checkpoints):
        record.drop_checkpoint(name)
    head.layout = None


def trim_is_due(record: Record, retention: int) -> bool:
    head = record.head
    if head.first is None or head.newest is None:
        return False
    # Each series has its own slack, so that a fleet that started together does not trim together.
    slack = retention * (64 + zlib.crc32(record.series.encode()) % 64) // 1024
    return head.newest - head.first > retention + slack + (_TRIM_LAG * head.step + DAY)


async def replay(
    record: Record, since: int, retention: int, threads: Executor
) -> tuple[int, list[Event]]:
    """Relearn after a change to the log at `since` or later.

    Returns the time from which readings were learnt again, and the events found among them.
    """
    head = record.head
    loop = asyncio.get_running_loop()
    layout = head.forecaster.layout
    if head.layout != layout:
        forget(record)
    if head.checkpoints.get("recent", 0) > since:
        record.drop_checkpoint("recent")

    last = head.summary.last
    source: Source
    if head.layout and last is not None and last < since:
        source, origin = "live", last + 1
    else:
        source = "recent" if "recent" in head.checkpoints else "base"
        origin = head.checkpoints.get(source, head.floor)
    trimming = trim_is_due(record, retention)
    needed = state_fields(_all_pages(head)) if source == "live" else [source]
    await record.fetch([*needed, "base"] if trimming else needed)
    # Whole days, because the days with new rows are written back.
    start = 0 if trimming else origin // DAY * DAY
    table = await log.fetch(record, start)
    await weather.fetch(record, start, (head.newest or 0) + 1)

    cutoff = _cutoff(head, table, retention) if trimming else head.floor
    events = await loop.run_in_executor(threads, _replay, record, table, source, origin, cutoff)
    head.layout = layout
    return origin, events


def summarise(
    observations: int, result: Result, trouble: str | None, row: Sequence[float]
) -> Summary:
    """The summary after the reading that has this result, and this row of the log."""
    return Summary(
        observations,
        int(row[log.TIME]),
        result.ready,
        row[log.LOAD],
        _known(row[log.FORECAST]),
        _known(row[log.Q05]),
        _known(row[log.Q95]),
        _known(result.changepoint_probability),
        _known(result.expected_runlength),
        _known(result.error),
        _known(result.naive_error),
        _known(result.coverage),
        result.ahead,
        trouble,
    )


def _replay(record: Record, table: Table, source: Source, origin: int, cutoff: int) -> list[Event]:
    head = record.head
    unlearnt = np.isnan(table[:, log.PROBABILITY])
    stops: dict[int, Source] = {END: "live"}
    if source != "live" and head.layout and head.newest is not None:
        until = head.newest - _RECENT
        if until > max(origin + _RECENT, cutoff):
            stops[until] = "recent"
    if cutoff > max(origin, head.floor):
        stops[cutoff] = "base"
    elif cutoff > head.floor:
        state, summary, _ = _learn(record, *_start(record, "base"), log.between(table, 0, cutoff))
        record.put_checkpoint("base", cutoff, state, summary)
        head.trimmed = summary.observations

    state, summary = _start(record, source)
    before = state if source == "live" else None
    events: list[Event] = []
    for until, name in sorted(stops.items()):
        state, summary, found = _learn(record, state, summary, log.between(table, origin, until))
        events += found
        origin = until
        if name != "live":
            record.put_checkpoint(name, until, state, summary)
        if name == "base":
            head.trimmed = summary.observations

    if before is None:
        for page in set(_all_pages(head)) - set(state.pages):
            record.put(f"page:{page}", None)
    record.put_state(state, before)
    head.summary = summary
    days = table[:, log.TIME] // DAY
    log.put(record, table[np.isin(days, days[unlearnt]) & (table[:, log.TIME] >= cutoff)])
    if cutoff > head.floor:
        _trim(record, table, cutoff)
    return events


def _start(record: Record, source: Source) -> tuple[State, Summary]:
    head = record.head
    if source == "live":
        return record.get_state(_all_pages(head)), head.summary
    if source in head.checkpoints:
        return record.get_checkpoint(source)
    return head.forecaster.init(), Summary(observations=head.trimmed)


def _learn(
    record: Record, state: State, summary: Summary, table: Table
) -> tuple[State, Summary, list[Event]]:
    """Learn the rows that are not excluded, and fill in the forecasts of those that are new."""
    head = record.head
    learnable, events = np.flatnonzero(log.learnable(head, table)), []
    for start in range(0, len(learnable), _ROWS_AT_ONCE):
        rows = learnable[start : start + _ROWS_AT_ONCE]
        state, trace = head.forecaster.learn(state, log.readings(record, table[rows]))
        issued = trace.forecast, trace.q05, trace.q95, trace.changepoint_probability
        new = np.isnan(table[rows, log.PROBABILITY])
        table[rows[new], log.ISSUED] = np.column_stack(issued)[new]
        count = summary.observations + len(rows)
        summary = summarise(
            count, trace.row(-1), head.forecaster.trouble(state), table[rows[-1]].tolist()
        )
        events += trace.events
    return state, summary, events


def _cutoff(head: Head, table: Table, retention: int) -> int:
    """The start of the first day that stays in the log."""
    if len(table) <= _TRIM_LAG:
        return head.floor
    return max(head.floor, (int(table[-_TRIM_LAG, log.TIME]) - retention) // DAY * DAY)


def _trim(record: Record, table: Table, cutoff: int) -> None:
    head = record.head
    days = np.unique(log.between(table, 0, cutoff)[:, log.TIME] // DAY)
    for name in log.fields(map(int, days)):
        record.put(name, None)
    if head.checkpoints.get("recent", cutoff) < cutoff:
        record.drop_checkpoint("recent")
    weather.trim(record, cutoff)
    head.floor = cutoff
    head.first = int(log.between(table, cutoff)[0, log.TIME])
    head.exclusions = [
        [max(start, cutoff), end, reason] for start, end, reason in head.excluded if end > cutoff
    ]


def _all_pages(head: Head) -> range:
    return range(DAY // head.step)


def _known(value: float) -> float | None:
    return value if isfinite(value) else None

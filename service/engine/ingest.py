"""Taking in readings: sorting out what is new, learning it, and committing each series once."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from math import isnan, nan
from typing import Any, NamedTuple, TypeVar

import numpy as np

from service.engine import grid, log, replay, stepping
from service.engine.engine import Engine
from service.engine.head import Head, Summary
from service.engine.record import Record
from service.errors import Corrupt, Invalid, TooLarge
from service.fields import MAX_FEATURES
from service.times import DAY, Instant

T = TypeVar("T")

_MAX_ON_LOOP = 500
_SERIES_AT_ONCE = 192


class Row(NamedTuple):
    position: int
    stamp: Instant
    load: float
    features: Mapping[str, float | None]


@dataclass(slots=True)
class Outcome:
    """What became of the rows of a request, or of one series' share of them."""

    applied: int = 0
    duplicates: int = 0
    corrected: int = 0
    expired: int = 0
    rejected: list[tuple[int, str]] = field(default_factory=list)
    series: dict[str, Summary] = field(default_factory=dict)

    def add(self, other: "Outcome") -> None:
        self.applied += other.applied
        self.duplicates += other.duplicates
        self.corrected += other.corrected
        self.expired += other.expired
        self.rejected += other.rejected
        self.series.update(other.series)


async def ingest(
    engine: Engine, rows: Mapping[str, Sequence[Row]], total: Outcome, **initial: Any
) -> None:
    """Store each series' rows, and add what became of them to `total`.

    A new series starts with the `initial` settings in place of the defaults.
    Raises `Unavailable`, once every other series is stored, if one's write was not confirmed.
    """
    failures: list[Exception] = []

    async def work(queue: Iterator[tuple[str, Sequence[Row]]]) -> None:
        for series, own in queue:
            try:
                few = len(own) <= stepping.MOST
                async with engine.step_slots if few else nullcontext():
                    likely = stepping.likely_fields(engine, own[0].stamp) if few else ()
                    update = partial(_update, engine, own)
                    total.add(await engine.change(series, update, initial, likely))
            except (Corrupt, TooLarge) as error:
                total.rejected += [(row.position, str(error)) for row in own]
            except Exception as error:
                # Only the first is kept: each holds its transaction's state, by its traceback.
                failures[:] = failures or [error]

    queue = iter(rows.items())
    if len(rows) == 1:
        await work(queue)
    else:
        await asyncio.gather(*(work(queue) for _ in range(min(len(rows), _SERIES_AT_ONCE))))
    engine.instruments.count_readings(
        total.applied, total.duplicates, total.corrected, total.expired, len(total.rejected)
    )
    if failures:
        raise failures[0]


async def _update(engine: Engine, rows: Sequence[Row], record: Record) -> Outcome:
    outcome = Outcome()
    call = asyncio.to_thread if len(rows) > _MAX_ON_LOOP else _call_here
    head, columns = record.head, record.head.forecaster.columns
    if accepted := await call(_accept, engine, head, rows, outcome):
        await engine.models.compiled(head)
        widened = head.first is not None and _widen(record, columns)
        if not widened and stepping.continues(engine, record, accepted):
            await stepping.step(engine, record, accepted)
            outcome.applied = len(accepted)
        else:
            days = sorted({int(row[log.TIME]) // DAY for row in accepted})
            await record.fetch(log.fields(days))
            since = await call(_merge, record, days, accepted, outcome)
            if (since := 0 if widened else since) is not None:
                await engine.replay(record, since)
        await engine.commit(record)
    if accepted or record.revision:
        outcome.series[record.series] = record.head.summary
    return outcome


def _widen(record: Record, before: tuple[str, ...]) -> bool:
    """Whether the model reads a new feature. If that displaces another, the model is forgotten."""
    after = record.head.forecaster.columns
    if after != before and any(
        old not in ("", new) for old, new in zip(before, after, strict=True)
    ):
        replay.forget(record)
    return after != before


async def _call_here(function: Callable[..., T], /, *arguments: Any) -> T:
    return function(*arguments)


def _accept(engine: Engine, head: Head, rows: Sequence[Row], outcome: Outcome) -> list[list[float]]:
    """The rows that may be stored, as rows of the log, in the order sent."""
    settings = engine.settings
    times = grid.place(head, [row.stamp for row in rows], time.time() + settings.max_future)
    oldest = max(head.floor, (head.summary.last or 0) - settings.retention)
    kept = []
    for row, at in zip(rows, times, strict=True):
        if isinstance(at, Invalid):
            outcome.rejected.append((row.position, str(at)))
        elif at < oldest:
            outcome.expired += 1
        elif not row.features or _add_columns(head, row.features):
            kept.append((at, row))
        else:
            reason = f"features: a series holds at most {MAX_FEATURES} names. Send fewer."
            outcome.rejected.append((row.position, reason))
    return [
        [at, row.load, nan, nan, nan, nan]
        + [nan if (value := row.features.get(name)) is None else value for name in head.columns]
        for at, row in kept
    ]


def _add_columns(head: Head, features: Mapping[str, float | None]) -> bool:
    new = [name for name in features if name not in head.columns]
    if len(head.columns) + len(new) > MAX_FEATURES:
        return False
    head.columns += new
    return True


def _merge(
    record: Record, days: list[int], rows: list[list[float]], outcome: Outcome
) -> int | None:
    """Put rows in the log, one after another. Returns the earliest time that changed, if any."""
    head = record.head
    stored = {row[log.TIME]: row for row in log.get(record, days).tolist()}
    merged = dict(stored)
    for row in rows:
        old = merged.get(row[log.TIME])
        if old is None:
            outcome.applied += 1
        elif _same(old, row):
            outcome.duplicates += 1
            continue
        else:
            outcome.corrected += 1
            row[log.ISSUED] = old[log.ISSUED]
        merged[row[log.TIME]] = row

    changed = [at for at, row in merged.items() if at not in stored or not _same(stored[at], row)]
    if not changed:
        return None
    table = np.array([merged[at] for at in sorted(merged)])
    log.put(record, table[np.isin(table[:, log.TIME] // DAY, np.array(changed) // DAY)])
    span = [*changed, *(end for end in (head.first, head.newest) if end is not None)]
    head.first, head.newest = int(min(span)), int(max(span))
    return int(min(changed))


def _same(old: list[float], new: list[float]) -> bool:
    features = zip(old[log.FEATURES :], new[log.FEATURES :], strict=True)
    return old[log.LOAD] == new[log.LOAD] and all(
        a == b or (isnan(a) and isnan(b)) for a, b in features
    )

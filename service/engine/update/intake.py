"""Taking one series' readings in: sorting out what is new, logging it, and learning it."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, isnan, nan
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ... import words
from ...errors import Invalid
from ...fields import MAX_FEATURES
from ...times import CLOCK_ERROR, DAY, END, Instant, format_stamp
from ..engine import Engine
from ..stored import events, grid, log
from ..stored.head import Head, Summary
from ..stored.record import Record
from . import replay, stepping

T = TypeVar("T")

MAX_ON_LOOP = 500
CLEARED = inf
"""In a row that is yet to be merged, a feature that was sent as null."""


class Row(NamedTuple):
    """A load of NaN takes a reading back. A feature that is None is cleared; NaN is not given."""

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
    notes: list[str] = field(default_factory=list)
    series: dict[str, Summary] = field(default_factory=dict)

    def add(self, other: "Outcome") -> None:
        self.applied += other.applied
        self.duplicates += other.duplicates
        self.corrected += other.corrected
        self.expired += other.expired
        self.rejected += other.rejected
        self.notes += other.notes
        self.series.update(other.series)


async def take(
    engine: Engine,
    record: Record,
    rows: Sequence[Row],
    outcome: Outcome,
    columns: tuple[str, ...] = (),
) -> tuple[int, int] | None:
    """Log and learn rows, for the caller to commit. Returns the span of those accepted, if any.

    `columns` are those that the model read before, if the caller has added features.
    """
    call = asyncio.to_thread if len(rows) > MAX_ON_LOOP else call_here
    head, columns = record.head, columns or record.head.forecaster.columns
    if not (accepted := await call(_accept, engine, head, rows, outcome)):
        if head.first is not None and _widen(record, columns):
            await engine.replay(record, 0)
        return None
    times = [int(row[log.TIME]) for row in accepted]
    now = time.time() + CLOCK_ERROR
    if ahead := [at for at in times if at > now]:
        outcome.notes.append(
            f"Rows of {record.series!r} from {format_stamp(min(ahead))} on lie in the future. They "
            "are stored, and not learnt before their time. Check the sender's clock and zone."
        )
    await engine.models.compiled(head)
    widened = head.first is not None and _widen(record, columns)
    if not (widened or ahead or engine.replayer.trim_is_due(record)) and stepping.continues(
        head, accepted
    ):
        await _append(engine, record, [merged(None, row) for row in accepted])
        outcome.applied += len(accepted)
        return min(times), max(times)

    days = sorted({at // DAY for at in times})
    await record.fetch(log.fields(days))
    earlier = outcome.corrected
    changed = await call(_merge, record, days, accepted, outcome)
    if changed and any(isnan(row[log.LOAD]) for row in accepted):
        await log.find_ends(record)
    if changed and changed[0] < head.floor:  # the retention was raised
        head.floor = head.trimmed = 0
    released = _reach(head, [at for at in times if at <= now], int(now))
    if (since := 0 if widened else min(*changed[:1], released, END)) < END:
        await engine.replay(record, since, outcome.corrected > earlier, changed)
    return min(*times, released), max(times)


def _reach(head: Head, begun: Sequence[int], now: int) -> int:
    """Let go of the readings that wait, once their step has ended. Returns from when, if any did.

    Until then the true reading may still take the place of one that had a wrong stamp.
    """
    before = head.reached
    reached = max(now - head.step, head.summary.last or 0, *begun, before if before < END else 0)
    head.reached = reached if (head.newest or 0) > reached else END
    return before + 1 if before < head.reached else END


async def _append(engine: Engine, record: Record, rows: list[list[float]]) -> None:
    head = record.head
    engine.last_stepped = head.forecaster
    found = await stepping.learn(engine.models, record, rows)
    for row in rows:
        log.append(record, row)
    head.first = int(rows[0][log.TIME]) if head.first is None else head.first
    head.newest = head.summary.last
    if found:
        first = min(event.detected for event in found)
        await events.note(record, found, engine.settings.live_window, first, first)


def _widen(record: Record, before: tuple[str, ...]) -> bool:
    """Whether new columns change the past. A new word does: it was 0 wherever another held.

    If a column has lost its place, the model is forgotten.
    """
    if (after := record.head.forecaster.columns) == before:
        return False
    moved = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
    if displaced := any(old for old, _ in moved):
        replay.forget(record)
    return displaced or any(words.is_worded(new) for _, new in moved)


async def call_here(function: Callable[..., T], /, *arguments: Any) -> T:
    return function(*arguments)


def _accept(engine: Engine, head: Head, rows: Sequence[Row], outcome: Outcome) -> list[list[float]]:
    """The rows that may be stored, as rows of the log, in the order sent."""
    return [
        [at, row.load, nan, nan, nan, nan, *features(head, row)]
        for at, row in screen(engine, head, rows, grid.place, outcome)
    ]


def features(head: Head, row: Row) -> list[float]:
    given = words.spread(row.features, head.columns)
    return [CLEARED if (value := given.get(name, nan)) is None else value for name in head.columns]


def merged(old: Sequence[float] | None, new: Sequence[float]) -> list[float]:
    """A row laid over the one stored for its time. What it leaves out keeps its value."""
    pairs = zip(old or [nan] * len(new), new, strict=True)
    return [kept if isnan(value) else nan if value == CLEARED else value for kept, value in pairs]


def screen(
    engine: Engine,
    head: Head,
    rows: Sequence[Row],
    place: Callable[[Head, Sequence[Instant], float], Sequence[float | Invalid]],
    outcome: Outcome,
) -> list[tuple[float, Row]]:
    """Count the rows that are refused or expired. Gives the others, with the times of `place`."""
    times = place(head, [row.stamp for row in rows], time.time() + engine.settings.max_future)
    kept, since = [], oldest(engine, head)
    for row, at in zip(rows, times, strict=True):
        if isinstance(at, Invalid):
            outcome.rejected.append((row.position, str(at)))
        elif at < since:
            outcome.expired += 1
        elif not row.features or _add_columns(head, at, row, outcome):
            kept.append((at, row))
    return kept


def oldest(engine: Engine, head: Head) -> int:
    """Rows before this time have expired."""
    floor = head.floor if head.checkpoints else 0
    return max(floor, (head.summary.last or 0) - engine.settings.retention)


def _add_columns(head: Head, at: float, row: Row, outcome: Outcome) -> bool:
    """Make room for the features that a row has a value for, or refuse the row."""
    earliest = [
        name
        for name, value in row.features.items()
        if (name not in head.columns or at < head.began.get(name, 0))
        and words.has_value(name, value)
    ]
    new = [name for name in earliest if name not in head.columns]
    if new and (reason := words.refusal([*head.columns, *new], MAX_FEATURES)):
        outcome.rejected.append((row.position, reason))
        return False
    head.columns += new
    head.began |= dict.fromkeys(earliest, at)
    return True


def _merge(record: Record, days: list[int], rows: list[list[float]], outcome: Outcome) -> list[int]:
    """Put rows in the log, one after another. Returns the times that changed, in order."""
    head = record.head
    stored = {row[log.TIME]: row for row in log.get(record, days).tolist()}
    table = dict(stored)
    for row in rows:
        old = table.pop(row[log.TIME], None)
        if isnan(row[log.LOAD]):
            continue
        new = table[row[log.TIME]] = merged(old, row)
        if old is None:
            outcome.applied += 1
        elif same(old, new):
            outcome.duplicates += 1
        else:
            outcome.corrected += 1

    changed = [at for at, row in table.items() if at not in stored or not same(stored[at], row)]
    if changed := changed + list(stored.keys() - table.keys()):
        ordered = np.array([table[at] for at in sorted(table)]).reshape(-1, len(rows[0]))
        log.put(record, ordered, {int(at) // DAY for at in changed})
        span = [*table, *(end for end in (head.first, head.newest) if end is not None)]
        head.first, head.newest = int(min(span)), int(max(span))
    return sorted(map(int, changed))


def same(old: Sequence[float], new: Sequence[float]) -> bool:
    return all(a == b or (isnan(a) and isnan(b)) for a, b in zip(old, new, strict=True))

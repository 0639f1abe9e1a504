"""The log of a series: every retained reading, with what was forecast for it.

A table is a float64 array with one row per reading, in order of time: the columns named below,
then one for each of `Head.columns`, NaN where absent. Each UTC day is a field, so that an
update rewrites little.

While a day grows it holds its number of columns and then its rows; otherwise a zero, and
the packed table.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bone_core.forecasting import CalendarEvent

from ... import words
from ...errors import Corrupt
from ...times import DAY, END, format_stamp
from . import packing, runs
from .head import COMPLETENESS, RESTATED, Exclusion, Head
from .record import Record

TIME, LOAD, FORECAST, Q05, Q95, PROBABILITY, FEATURES = range(7)
ISSUED = slice(FORECAST, FEATURES)
"""Filled when a reading is first learnt, and never again: a replay does not rewrite the past."""

_PACKED = b"\0"

Table = NDArray[np.float64]


def fields(days: Iterable[int]) -> list[str]:
    return [f"log:{day}" for day in days]


def days_between(head: Head, start: int, end: int = END) -> list[int]:
    """The days on which the log may have readings from `start` to before `end`."""
    if head.first is None or head.newest is None:
        return []
    low, high = max(start, head.first) // DAY, min(end - 1, head.newest) // DAY
    stored = head.days if head.layout else [[low, high]]  # format 1 lists none until it relearns
    return [day for first, last in stored for day in range(max(first, low), min(last, high) + 1)]


async def fetch(record: Record, start: int, end: int = END, enough: int | None = None) -> Table:
    """The rows from `start` to before `end`; or the first of them, once there are `enough`."""
    days, tables = days_between(record.head, start, end), [get(record, ())]
    at_once = len(days) if enough is None else enough * record.head.step // DAY + 2
    while days and (enough is None or sum(map(len, tables)) < enough):
        await record.fetch(fields(days[:at_once]))
        tables.append(between(get(record, days[:at_once]), start, end))
        days, at_once = days[at_once:], 2 * at_once
    return np.concatenate(tables)


async def find_ends(record: Record) -> None:
    """Set `first` and `newest`, after rows were taken out."""
    head = record.head
    ends = [head.days[0][0], head.days[-1][1]] if head.days else []
    await record.fetch(fields(ends))
    times = get(record, ends)[:, TIME]
    head.first, head.newest = (int(times.min()), int(times.max())) if ends else (None, None)


def get(record: Record, days: Iterable[int]) -> Table:
    columns = record.head.columns
    tables = [decode(data, columns) for day in days if (data := _stored(record, day))]
    return np.concatenate(tables) if tables else np.empty((0, FEATURES + len(columns)))


def put(record: Record, table: Table, days: Collection[int]) -> None:
    """Replace some days by the rows that `table` has for them."""
    empty, times = [], np.ascontiguousarray(table[:, TIME])
    for day in days:
        rows = table[slice(*np.searchsorted(times, [day * DAY, (day + 1) * DAY]))]
        record.put(f"log:{day}", pack(rows))
        empty += [] if len(rows) else [day]
    if empty or not all(runs.has(record.head.days, day) for day in days):
        record.head.days = runs.changed(record.head.days, days, empty)


def append(record: Record, table: Table) -> None:
    """Add rows after the newest, on days that were fetched."""
    head, (count, width) = record.head, table.shape
    day, newest = int(table.item(0, TIME)) // DAY, int(table.item(count - 1, TIME))
    if newest // DAY > day:
        split = np.searchsorted(table[:, TIME], (day + 1) * DAY)
        append(record, table[:split])
        return append(record, table[split:])
    head.newest = newest
    if not (data := _stored(record, day)):
        data, head.days = bytes([width]), runs.changed(head.days, [day])
    elif data[0] != width:
        data = encode(decode(data, head.columns))
    data += table.astype("<f8", copy=False).tobytes()
    if (newest + head.step) // DAY > day:
        return record.put(f"log:{day}", pack(decode(data, head.columns)))
    return record.put(f"log:{day}", data)


def as_issued(forecasts: ArrayLike) -> NDArray[np.float64]:
    """With the precision of the model's state, which is all that they have."""
    return np.array(forecasts, np.float32).astype(float)


def days_of(table: Table) -> list[int]:
    return sorted({int(at) // DAY for at in table[:, TIME].tolist()})


def between(table: Table, start: int, end: int = END) -> Table:
    first, stop = np.searchsorted(table[:, TIME], [start, end])
    return table[first:stop]


def learnable(head: Head, table: Table) -> NDArray[np.bool_]:
    """Which rows are neither excluded nor waiting for their time."""
    return ~within(head.exclusions, table[:, TIME]) & (table[:, TIME] <= head.reached)


def within(
    spans: Iterable[Exclusion | CalendarEvent], times: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Which of some rising times lie in one of the spans."""
    mask = np.zeros(len(times), bool)
    for start, end, *_ in spans:
        mask[slice(*np.searchsorted(times, [start, end]))] = True
    return mask


def completeness(head: Head, table: Table) -> NDArray[np.float64]:
    """The share of each row that was measured: all of it, except in a total."""
    if COMPLETENESS not in head.columns:
        return np.ones(len(table))
    return np.nan_to_num(table[:, FEATURES + head.columns.index(COMPLETENESS)], nan=1)


def restated(head: Head, table: Table) -> NDArray[np.float64]:
    """What the model learns beyond each row's load: nothing, except in a total."""
    if RESTATED not in head.columns:
        return np.zeros(len(table))
    return np.nan_to_num(table[:, FEATURES + head.columns.index(RESTATED)])


def pack(rows: Table) -> bytes | None:
    return _PACKED + packing.pack_table(rows) if len(rows) else None


def encode(rows: Table) -> bytes:
    return bytes([rows.shape[1]]) + rows.astype("<f8").tobytes()


def decode(data: bytes, columns: Sequence[str], leading: int = FEATURES) -> Table:
    """With all the `columns`, which come after some `leading` ones. It may have had fewer."""
    if data.startswith(_PACKED):
        rows = packing.unpack_table(data[1:])
    else:
        rows = np.frombuffer(data, "<f8", offset=1).reshape(-1, data[0])
    if (had := rows.shape[1] - leading) == len(columns):
        return rows
    return np.hstack([rows[:, :leading], widened(rows[:, leading:], columns[:had], columns)])


def widened(values: Table, had: Sequence[str], names: Sequence[str]) -> Table:
    """Under other names. A new one is NaN, but a new word is 0 wherever another word held."""
    table = np.full((len(values), len(names)), np.nan)
    for column, name in zip(table.T, names, strict=True):
        if name in had:
            column[:] = values[:, had.index(name)]
        elif words.is_worded(name):
            others = [other.startswith(f"{words.feature_of(name)}=") for other in had]
            column[np.isfinite(values[:, np.flatnonzero(others)]).any(1)] = 0
    return table


def _stored(record: Record, day: int) -> bytes | None:
    data = record.get(f"log:{day}")
    if data is None and runs.has(record.head.days, day):
        raise Corrupt(record.series, f"its readings of {format_stamp(day * DAY)[:10]} are missing")
    return data

"""The log of a series: every retained reading, with what was forecast for it.

A table is a float64 array with one row per reading, in order of time: the columns named below,
then one for each of `Head.columns`, NaN where absent. Each UTC day is a field, which holds its
number of columns and then its rows, so that an update rewrites little.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import Readings
from service.engine import weather
from service.engine.grid import END
from service.engine.head import Head
from service.engine.record import Record
from service.times import DAY

TIME, LOAD, FORECAST, Q05, Q95, PROBABILITY, FEATURES = range(7)
ISSUED = slice(FORECAST, FEATURES)
"""Filled when a reading is first learnt, and never again: a replay does not rewrite the past."""

Table = NDArray[np.float64]


def fields(days: Iterable[int]) -> list[str]:
    return [f"log:{day}" for day in days]


def days_between(head: Head, start: int, end: int = END) -> range:
    """The days on which the log may have readings from `start` to before `end`."""
    if head.first is None or head.newest is None:
        return range(0)
    return range(max(start, head.first) // DAY, min(end - 1, head.newest) // DAY + 1)


async def fetch(record: Record, start: int, end: int = END) -> Table:
    days = days_between(record.head, start, end)
    await record.fetch(fields(days))
    return between(get(record, days), start, end)


def get(record: Record, days: Iterable[int]) -> Table:
    width = FEATURES + len(record.head.columns)
    tables = [_decode(data, width) for name in fields(days) if (data := record.get(name))]
    return np.concatenate(tables) if tables else np.empty((0, width))


def put(record: Record, table: Table) -> None:
    """Replace each day that `table` has rows for."""
    days = table[:, TIME] // DAY
    for rows in np.split(table, np.flatnonzero(np.diff(days)) + 1) if len(table) else ():
        record.put(f"log:{int(rows[0, TIME]) // DAY}", _encode(rows))


def append(record: Record, row: Sequence[float]) -> None:
    """Add a row after the newest, on a day that was fetched."""
    name = f"log:{int(row[TIME]) // DAY}"
    data = record.get(name) or bytes([len(row)])
    if data[0] != len(row):
        data = _encode(_decode(data, len(row)))
    record.put(name, data + np.array(row, "<f8").tobytes())


def between(table: Table, start: int, end: int = END) -> Table:
    first, stop = np.searchsorted(table[:, TIME], [start, end])
    return table[first:stop]


def learnable(head: Head, table: Table) -> NDArray[np.bool_]:
    """Which rows lie outside every exclusion."""
    mask = np.ones(len(table), bool)
    for start, end, _ in head.excluded:
        mask[slice(*np.searchsorted(table[:, TIME], [start, end]))] = False
    return mask


def readings(record: Record, table: Table) -> Readings:
    """With the weather that was expected for them, which must have been fetched."""
    times = table[:, TIME].astype(np.int64)
    features = {name: table[:, FEATURES + n] for n, name in enumerate(record.head.columns)}
    return Readings(times, table[:, LOAD], features, weather.expected(record, times))


def _encode(rows: Table) -> bytes:
    return bytes([rows.shape[1]]) + rows.astype("<f8").tobytes()


def _decode(data: bytes, width: int) -> Table:
    rows = np.frombuffer(data, "<f8", offset=1).reshape(-1, data[0])
    if data[0] == width:
        return rows
    return np.hstack([rows, np.full((len(rows), width - data[0]), np.nan)])

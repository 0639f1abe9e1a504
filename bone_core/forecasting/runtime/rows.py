"""Between readings and the kernels: rows on the grid going in, traces coming out."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.features.weather import COLUMNS
from bone_core.forecasting.results import REASONS, Event, Trace
from bone_core.forecasting.timeline.calendar import Calendar, page_of
from bone_core.forecasting.timeline.grid import HOUR

Times = NDArray[np.int64]


def bridged(times: Times, last: int | None, step: int) -> tuple[Times, NDArray[np.bool_]]:
    """The times with short gaps filled in, and which of them start the lags afresh."""
    gaps = np.diff(times, prepend=times[:1] if last is None else last) // step
    fresh = (gaps == 0) | (gaps * step > tuned.LONGEST_BRIDGED_GAP_HOURS * HOUR)
    counts = np.where(fresh, 1, gaps)
    early = np.repeat(np.cumsum(counts), counts) - 1 - np.arange(counts.sum())
    return np.repeat(times, counts) - early * step, np.repeat(fresh, counts)


def slots(calendar: Calendar, times: Times) -> NDArray[np.float32]:
    """For each time, its slot, the next step's, and that of an hour later."""
    offsets = np.array([0, calendar.step, HOUR])
    distinct, which = np.unique(times[:, None] + offsets, return_inverse=True)
    return calendar.slots(distinct)[which]


@lru_cache(maxsize=4096)
def slots_at(calendar: Calendar, time: int) -> tuple[NDArray[np.float32], list[int]]:
    """One time's slots and their pages: a fleet asks for the same few, over and over."""
    own = slots(calendar, np.array([time]))[0]
    return own, page_of(own).tolist()


@lru_cache(maxsize=64)
def slots_from(calendar: Calendar, time: int, count: int) -> NDArray[np.float32]:
    """Those of consecutive steps, which a fleet's forecasts share. They must not be changed."""
    return calendar.slots(time + calendar.step * np.arange(count))


def weather(
    names: tuple[str, ...], features: Mapping[str, NDArray[np.float64]], count: int
) -> NDArray[np.float64]:
    """`count` rows of the features that the model reads."""
    table = np.full((count, COLUMNS), np.nan)
    for column, name in zip(table.T, names, strict=False):
        column[:] = features.get(name, np.nan)
    return table


def looked_up(table: NDArray[Any], times: Times, wanted: Times) -> NDArray[Any]:
    """The table's row for each wanted time, or NaN."""
    rows = np.full((len(wanted), *table.shape[1:]), np.nan)
    _, found, index = np.intersect1d(wanted, times, assume_unique=True, return_indices=True)
    rows[found] = table[index]
    return rows


def trace(times: Times, outputs: NDArray[np.void], events: list[Event]) -> Trace:
    low, median, high = outputs["issued"].T
    probability, runlength, error, naive, coverage, ready = outputs["gauges"].T
    ahead = outputs["ahead"]
    return Trace(
        times,
        low,
        median,
        high,
        ahead,
        probability,
        runlength,
        error,
        naive,
        coverage,
        ready > 0,
        events,
        outputs["trouble"] > 0,
    )


def events(times: Times, outputs: NDArray[np.void], step: int) -> dict[int, list[Event]]:
    """By their rows."""
    signals, found = outputs["signals"], dict[int, list[Event]]()
    for row, which in np.argwhere(signals[:, :, 0]).tolist():
        code, age, size, probability = np.nan_to_num(signals[row, which]).tolist()
        reason, time = REASONS[int(code) - 1], int(times[row])
        kind: Any = "regime_change" if reason in ("level", "pattern") else "data_fault"
        event = Event(kind, reason, time - int(age) * step, time, size, min(probability, 1))
        found.setdefault(row, []).append(event)
    return found

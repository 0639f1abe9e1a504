"""Between readings and the kernels: rows on the grid going in, traces coming out."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import jax
import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.features.weather import COLUMNS
from bone_core.forecasting.results import REASONS, Event, Result, Trace
from bone_core.forecasting.timeline.calendar import Calendar, page_of
from bone_core.forecasting.timeline.grid import Grid

T = TypeVar("T")
Times = NDArray[np.int64]


def bridged(times: Times, last: int | None, grid: Grid) -> tuple[Times, NDArray[np.bool_]]:
    """The times with short gaps filled in, and which of them start the lags afresh."""
    gaps = np.diff(times, prepend=times[:1] if last is None else last) // grid.step
    fresh = (gaps == 0) | (gaps > grid.steps(tuned.LONGEST_BRIDGED_GAP_HOURS))
    counts = np.where(fresh, 1, gaps)
    early = np.repeat(np.cumsum(counts), counts) - 1 - np.arange(counts.sum())
    return np.repeat(times, counts) - early * grid.step, np.repeat(fresh, counts)


def slots(calendar: Calendar, times: Times) -> NDArray[np.float32]:
    """For each time, the slots of a `Row`."""
    offsets = calendar.step * np.array(Grid(calendar.step).offsets)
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


def window(tree: T, start: int, size: int) -> T:
    """`size` rows of every leaf, padded with zeros, so that a kernel sees one shape."""

    def of_leaf(leaf: NDArray[Any]) -> NDArray[Any]:
        rows = np.zeros((size, *leaf.shape[1:]), leaf.dtype)
        rows[: len(leaf) - start] = leaf[start : start + size]
        return rows

    result: T = jax.tree.map(of_leaf, tree)
    return result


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


def results(times: Sequence[int], outputs: NDArray[np.void], step: int) -> list[Result]:
    """For rows that belong to different series."""
    found = {
        row: events(np.array([times[row]]), outputs[row : row + 1], step)
        for row in outputs["signals"][:, :, 0].nonzero()[0].tolist()
    }
    columns = (outputs[name].tolist() for name in ("issued", "ahead", "gauges"))
    return [
        Result._make((*issued, ahead, *gauges, ready > 0, found.get(row, ())))
        for row, (issued, ahead, (*gauges, ready)) in enumerate(zip(*columns, strict=True))
    ]


def events(times: Times, outputs: NDArray[np.void], step: int) -> list[Event]:
    signals, found = outputs["signals"], []
    for row, monitor in np.argwhere(signals[:, :, 0]):
        code, age, size, probability = np.nan_to_num(signals[row, monitor]).tolist()
        reason, time = REASONS[int(code) - 1], int(times[row])
        kind: Any = "regime_change" if reason in ("level", "pattern") else "data_fault"
        found.append(Event(kind, reason, time - int(age) * step, time, size, min(probability, 1)))
    return found

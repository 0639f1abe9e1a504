"""What the forecaster learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.timeline.grid import EARLY, HOUR

# State is kept in single precision, where the square of anything larger would overflow.
MAX_LOAD = 1e15

_REACH = tuned.LONGEST_INTERPOLATION_HOURS * HOUR


class Reading(NamedTuple):
    """One row of `Readings`, as plain numbers. A feature that is absent or None is missing."""

    time: int
    load: float
    features: Mapping[str, float | None] = MappingProxyType({})
    expected: Mapping[str, float | None] = MappingProxyType({})
    expected_early: Mapping[str, float | None] = MappingProxyType({})


@dataclass(frozen=True, eq=False)
class Readings:
    """Loads by the start of their interval, in seconds since the epoch. NaN is a missing value.

    `expected` holds features as they had last been forecast, and `expected_early` as they had been
    `EARLY` or more ahead. From these the forecaster learns the bias and the error, by lead, of the
    weather forecasts that it is given.
    """

    times: NDArray[np.int64]
    loads: NDArray[np.float64]
    features: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    expected: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    expected_early: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        columns = self.loads, *(column for table in self.tables for column in table.values())
        if any(len(column) != len(self) for column in columns):
            raise ValueError("loads and features must have one value for each of the times")

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Readings":
        tables = ({name: column[rows] for name, column in own.items()} for own in self.tables)
        return Readings(self.times[rows], self.loads[rows], *tables)

    @property
    def tables(self) -> tuple[Mapping[str, NDArray[np.float64]], ...]:
        return self.features, self.expected, self.expected_early

    def as_foreseen(self, horizon: int = 0) -> "Readings":
        """With the features as known so far ahead: as expected if there are any, else exactly."""
        early = self.expected_early if horizon >= EARLY else {}
        return Readings(self.times, self.loads, {**(self.expected or self.features), **early})

    def features_at(self, times: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
        """Each feature at other times, interpolated across gaps of up to six hours; else NaN.

        One that is only ever 0 or 1 holds its value instead.
        """
        early, late = times.min(initial=2**62) - _REACH, times.max(initial=0) + 2 * _REACH
        near = np.flatnonzero((early <= self.times) & (self.times <= late))
        rows = near[np.argsort(self.times[near])]
        return {
            name: _interpolated(self.times[rows], column[rows], times)
            for name, column in self.features.items()
        }


def _interpolated(
    times: NDArray[np.int64], values: NDArray[np.float64], wanted: NDArray[np.int64]
) -> NDArray[np.float64]:
    times, values = times[~np.isnan(values)], values[~np.isnan(values)]
    if not len(times):
        return np.full(len(wanted), np.nan)
    if np.isin(values, (0, 1)).all():
        between, early = values[np.searchsorted(times, wanted, side="right") - 1], False
    else:
        between, early = np.interp(wanted, times, values), True
    # A run of values reaches to its last, and back from its first by less than its spacing.
    gaps = np.diff(times, prepend=-np.inf, append=np.inf)
    gaps[gaps > _REACH] = 0
    after = np.minimum(np.searchsorted(times, wanted), len(times) - 1)
    wait = times[after] - wanted
    inside, leading = (wait >= 0) & (wait <= gaps[after]), (wait > 0) & (wait < gaps[after + 1])
    return np.select([inside, leading & early], [between, values[after]], np.nan)


def check_sizes(*arrays: NDArray[np.float64]) -> None:
    if any((abs(array) > MAX_LOAD).any() for array in arrays):
        raise ValueError(f"loads and features must lie within ±{MAX_LOAD:g}")

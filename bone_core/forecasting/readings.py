"""What the forecaster learns from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.timeline.grid import HOUR

Columns: TypeAlias = Mapping[str, NDArray[np.float64]]

MAX_FEATURES = 32
# State is kept in single precision, where the square of anything larger would overflow.
MAX_LOAD = 1e15

_REACH = tuned.BRIDGED_HOURS * HOUR


class Reading(NamedTuple):
    """One row of `Readings`, as plain numbers. A feature that is absent or None is missing."""

    time: int
    load: float
    features: Mapping[str, float | None] = MappingProxyType({})
    expected: Mapping[str, float | None] = MappingProxyType({})


@dataclass(frozen=True, eq=False)
class Readings:
    """Loads by the start of their interval, in seconds since the epoch. NaN is a missing value.

    `expected` holds features as they had last been forecast. Where it has a value, the forecaster
    learns from that, and so allows for the bias and the error of your weather forecasts.
    """

    times: NDArray[np.int64]
    loads: NDArray[np.float64]
    features: Columns = field(default_factory=dict)
    expected: Columns = field(default_factory=dict)

    def __post_init__(self) -> None:
        if any(len(column) != len(self) for column in self.columns):
            raise ValueError("loads and features must have one value for each of the times")

    @staticmethod
    def of(reading: Reading) -> "Readings":
        def columns(values: Mapping[str, float | None]) -> Columns:
            return {name: np.array([value], float) for name, value in values.items()}

        times = np.array([reading.time], np.int64)
        loads = np.array([reading.load], float)
        return Readings(times, loads, columns(reading.features), columns(reading.expected))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Readings":
        features = {name: column[rows] for name, column in self.features.items()}
        expected = {name: column[rows] for name, column in self.expected.items()}
        return Readings(self.times[rows], self.loads[rows], features, expected)

    @property
    def columns(self) -> list[NDArray[np.float64]]:
        return [self.loads, *self.features.values(), *self.expected.values()]

    def between(self, start: int, end: int) -> "Readings":
        """From `start` to before `end`. The times must rise."""
        return self[slice(*np.searchsorted(self.times, [start, end]))]

    def followed_by(self, later: "Readings") -> "Readings":
        def joined(first: Columns, second: Columns) -> Columns:
            return {
                name: np.concatenate([self._filled(first, name), later._filled(second, name)])
                for name in {*first, *second}
            }

        return Readings(
            np.concatenate([self.times, later.times]),
            np.concatenate([self.loads, later.loads]),
            joined(self.features, later.features),
            joined(self.expected, later.expected),
        )

    def as_foreseen(self) -> "Readings":
        """With the features as known ahead: as expected if there are any, else exactly."""
        return Readings(self.times, self.loads, self.expected or self.features)

    def to_learn_from(self, name: str) -> NDArray[np.float64]:
        """A feature as it was expected, or else as it came."""
        observed = self._filled(self.features, name)
        expected = self.expected.get(name)
        return observed if expected is None else np.where(np.isnan(expected), observed, expected)

    def _filled(self, columns: Columns, name: str) -> NDArray[np.float64]:
        return columns[name] if name in columns else np.full(len(self), np.nan)

    def features_at(
        self, times: NDArray[np.int64], names: Collection[str] | None = None
    ) -> dict[str, NDArray[np.float64]]:
        """Each feature at other times, interpolated across gaps of up to six hours; else NaN.

        One that is only ever 0 or 1 holds its value instead.
        """
        earliest = times.min(initial=2**62) - _REACH
        latest = times.max(initial=0) + 2 * _REACH
        near = np.flatnonzero((earliest <= self.times) & (self.times <= latest))
        rows = near[np.argsort(self.times[near])]
        return {
            name: _interpolated(self.times[rows], column[rows], times)
            for name, column in self.features.items()
            if names is None or name in names
        }


def _interpolated(
    times: NDArray[np.int64], values: NDArray[np.float64], wanted: NDArray[np.int64]
) -> NDArray[np.float64]:
    times = times[~np.isnan(values)]
    values = values[~np.isnan(values)]
    if not len(times):
        return np.full(len(wanted), np.nan)
    gaps = np.diff(np.concatenate([[-np.inf], times, [np.inf]]))
    gaps[gaps > _REACH] = 0
    after = np.minimum(np.searchsorted(times, wanted), len(times) - 1)
    wait = times[after] - wanted
    inside = (wait >= 0) & (wait <= gaps[after])
    if ((values == 0) | (values == 1)).all():
        return np.where(inside, values[after - (wait > 0)], np.nan)
    # A run of values also reaches back from its first, by less than its spacing.
    leading = np.where((wait > 0) & (wait < gaps[after + 1]), values[after], np.nan)
    return np.where(inside, np.interp(wanted, times, values), leading)


def check_sizes(*arrays: NDArray[np.float64]) -> None:
    if any((abs(array) > MAX_LOAD).any() for array in arrays):
        raise ValueError(f"loads and features must lie within ±{MAX_LOAD:g}")

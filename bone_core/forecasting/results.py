"""What the forecaster gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, Protocol, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Reason: TypeAlias = Literal["level", "pattern", "spike", "stuck", "unit", "sign"]
Trouble: TypeAlias = Literal["stuck", "implausible", "inaccurate"]
REASONS: tuple[Reason, ...] = get_args(Reason)

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
MEDIAN = LEVELS.index(0.5)
# The knots of a Laplace distribution whose mean absolute deviation is 1.
LAPLACE = np.array([np.sign(0.5 - level) * np.log(2 * min(level, 1 - level)) for level in LEVELS])
BAND = np.array([LEVELS.index(level) for level in (0.05, 0.5, 0.95)])
ENSEMBLE_SIZE = 1000


@dataclass(frozen=True)
class Event:
    """A change of regime, or a fault in the data. Times are in seconds since the epoch.

    `size` is relative: −0.2 is a level, or a workday's swing, that has shrunk by about a fifth.
    `end` is the first reading with which the load was back, or None while the event lasts.
    """

    kind: Literal["regime_change", "data_fault"]
    reason: Reason
    onset: int
    detected: int
    size: float
    probability: float
    end: int | None = None


class Ending(NamedTuple):
    """The load came back at `end`. That ends the events detected since `onset`."""

    onset: int
    end: int
    detected: int


def with_ends(events: Sequence[Event], endings: Sequence[Ending]) -> list[Event]:
    """Each event that had no end, with that of the first ending that covers it."""

    def ended(event: Event) -> Event:
        ends = (
            ending.end
            for ending in endings
            if ending.onset <= event.detected < ending.detected and event.reason != "pattern"
        )
        return replace(event, end=next(ends, None)) if event.end is None else event

    return list(map(ended, events))


class Dependence(Protocol):
    """How the errors of a forecast's steps move together."""

    @property
    def ensemble_size(self) -> int: ...

    def scores(self, times: NDArray[np.int64], count: int) -> NDArray[np.float32]:
        """[times, count]: at each time, the path with the higher score has the higher load."""


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each coming step's quantiles at `LEVELS`. `warnings` tell of weather that was left out.

    `dependence` joins the steps into paths. Without one, they all err as one. `given_means` take
    the place of the quantiles' own, as when they must add up to another forecast's.
    """

    times: NDArray[np.int64]
    knots: Floats
    warnings: tuple[str, ...] = ()
    dependence: Dependence | None = None
    given_means: Floats | None = None

    @property
    def medians(self) -> Floats:
        return np.asarray(self.knots)[:, MEDIAN]

    @property
    def means(self) -> Floats:
        """The expected loads. Unlike medians, they add up over time and over meters."""
        if self.given_means is not None:
            return self.given_means
        knots = np.asarray(self.knots)
        slices = np.einsum("sk,kq->sq", knots, _SLICES_FROM_KNOTS)
        np.maximum(slices, 0, out=slices, where=knots[:, :1] >= 0)
        means: Floats = np.einsum("sq,q->s", slices, _SLICE_WEIGHTS)
        return means

    def quantiles(self, levels: Sequence[float]) -> Floats:
        """A row for each step. They are linear in the level's log-odds, and so never cross."""
        if not all(0 < level < 1 for level in levels):
            raise ValueError(f"quantile levels must lie between 0 and 1, unlike {list(levels)}")
        return self.at_log_odds(_log_odds(levels)[None])

    def at_log_odds(self, wanted: Floats) -> Floats:
        """Quantiles by the log-odds of their levels: one row of those, or a row for each step."""
        left = np.searchsorted(_KNOTS[1:-1], wanted, side="right")
        along = (wanted - _KNOTS[left]) / (_KNOTS[left + 1] - _KNOTS[left])
        knots = np.asarray(self.knots)
        steps = np.arange(len(knots))[:, None]
        low = knots[steps, left]
        quantiles: Floats = low + along * (knots[steps, left + 1] - low)
        # Extrapolation does not take a load below zero that has not been there.
        return np.where(knots[:, :1] >= 0, np.maximum(quantiles, 0), quantiles)

    def exceedance(self, limit: float | None = None, lower_limit: float | None = None) -> Floats:
        """For each step, the probability of a load above `limit` or below `lower_limit`."""
        knots = np.asarray(self.knots)
        probability = np.zeros(len(knots))
        if limit is not None:
            probability += np.where((knots[:, 0] >= 0) & (limit < 0), 1, _above(knots, limit))
        if lower_limit is not None:
            below = _above(-knots[:, ::-1], -lower_limit)  # the levels are symmetric
            probability += np.where((knots[:, 0] >= 0) & (lower_limit <= 0), 0, below)
        return np.minimum(probability, 1)

    def paths(self, count: int) -> Floats:
        """[steps, count]: possible courses of the load. The same forecast gives the same ones.

        They are the first of an ensemble that has each step's quantiles exactly, in the order that
        `dependence` gives them (ensemble copula coupling; Schefzik and others, 2013).
        """
        if count <= self.ensemble_size:
            return self.ensemble[:, :count]
        return self._coupled(count)

    @property
    def ensemble_size(self) -> int:
        return self.dependence.ensemble_size if self.dependence else ENSEMBLE_SIZE

    @cached_property
    def ensemble(self) -> Floats:
        """The paths that peaks, troughs and the bands of longer periods are read from."""
        return self._coupled(self.ensemble_size)

    def _coupled(self, count: int) -> Floats:
        knots = np.asarray(self.knots)
        rising = knots @ _from_knots(count)
        np.maximum(rising, 0, out=rising, where=knots[:, :1] >= 0)
        if self.dependence is None:
            return np.asarray(rising[:, np.random.default_rng(0).permutation(count)])
        paths = np.empty_like(rising)
        np.put_along_axis(paths, self.dependence.scores(self.times, count).argsort(1), rising, 1)
        return paths

    def scaled(self, factor: float | Floats) -> "Forecast":
        """For a load so many times as large: by one factor, or by one for each step."""
        means = None if self.given_means is None else factor * self.given_means
        knots = np.sort(np.asarray(factor)[..., None] * self.knots)
        return replace(self, knots=knots, given_means=means)

    def moved(self, by: Floats, stays_positive: NDArray[np.bool_]) -> "Forecast":
        """Each step by an amount. Where a load `stays_positive`, no quantile crosses zero."""
        knots = self.knots + by[:, None]
        is_floored = (self.knots[:, :1] >= 0) & stays_positive[:, None]
        return replace(self, knots=np.where(is_floored, np.maximum(knots, 0), knots))

    def __getitem__(self, steps: slice | NDArray[np.bool_]) -> "Forecast":
        means = None if self.given_means is None else self.given_means[steps]
        return replace(self, times=self.times[steps], knots=self.knots[steps], given_means=means)


class Result(NamedTuple):
    """One row of a `Trace`, as plain numbers, with the events detected at that reading."""

    q05: float
    forecast: float
    q95: float
    ahead: list[float]
    changepoint_probability: float
    expected_runlength: float
    error: float
    naive_error: float
    coverage: float
    ready: bool
    events: Sequence[Event]


@dataclass(frozen=True, eq=False)
class Trace:
    """A row for each reading: what had been forecast for it, and the state after it."""

    times: NDArray[np.int64]
    q05: Floats  # these three were issued one horizon earlier; NaN if none was
    forecast: Floats
    q95: Floats
    ahead: Floats  # the knots of the forecast for an hour after the reading
    changepoint_probability: Floats
    expected_runlength: Floats  # in steps
    error: Floats  # an hour ahead, mean absolute, over about a week
    naive_error: Floats  # likewise, of repeating the reading of an hour before
    coverage: Floats  # likewise, of the 5-95 % band
    ready: NDArray[np.bool_]  # a week of readings has been seen
    events: list[Event]
    degraded: NDArray[np.bool_] | None = None  # as by `Forecaster.trouble`
    endings: list[Ending] = field(default_factory=list)  # they can end events of earlier traces

    @staticmethod
    def joined(traces: Sequence["Trace"]) -> "Trace":
        columns = {
            name: np.concatenate([getattr(trace, name) for trace in traces]) for name in _COLUMNS
        }
        events = [event for trace in traces for event in trace.events]
        endings = [ending for trace in traces for ending in trace.endings]
        return Trace(**columns, events=with_ends(events, endings), endings=endings)

    def rows(self, which: NDArray[np.intp]) -> "Trace":
        return replace(self, **{name: getattr(self, name)[which] for name in _COLUMNS})

    def row(self, index: int) -> Result:
        columns = {name: getattr(self, name)[index].tolist() for name in Result._fields[:-1]}
        events = [event for event in self.events if event.detected == self.times[index]]
        return Result(**columns, events=events)


_COLUMNS = {column.name for column in fields(Trace)} - {"events", "endings"}


def widened(knots: Floats, errors: Floats) -> Floats:
    """With an independent error of this mean absolute size added to each step."""
    medians = knots[:, [MEDIAN]]
    offsets = np.hypot(knots - medians, errors[:, None] * LAPLACE)
    return np.asarray(medians + np.sign(LAPLACE) * offsets)


def _above(knots: Floats, value: float) -> Floats:
    """The inverse of `Forecast.quantiles`: each row's probability of a load above a value."""
    left = (knots[:, 1:-1] <= value).sum(1)
    low, high = np.take_along_axis(knots, np.c_[left, left + 1], 1).T
    outside = np.where(value < low, -np.inf, np.inf)
    along = np.divide(value - low, high - low, out=outside, where=high > low)
    log_odds = _KNOTS[left] + along * (_KNOTS[left + 1] - _KNOTS[left])
    probability: Floats = np.exp(-np.logaddexp(0, log_odds))
    return probability


def _log_odds(levels: Sequence[float]) -> Floats:
    array = np.asarray(levels, float)
    log_odds: Floats = np.log(array / (1 - array))
    return log_odds


def _linear_map(log_odds: Floats) -> Floats:
    """Quantiles are linear in the knots. These are below zero, so that none is cut off there."""
    return Forecast(np.empty(0, np.int64), np.eye(len(LEVELS)) - 2).at_log_odds(log_odds) + 2


@lru_cache(8)
def _from_knots(count: int) -> Floats:
    """To so many evenly spaced quantiles."""
    return _linear_map(_log_odds(((np.arange(count) + 0.5) / count).tolist()))


_KNOTS = _log_odds(LEVELS)
# A mean is the integral of the quantiles over their levels, taken in thin slices of log-odds.
_SLICES = np.linspace(-9, 9, 73)
_SLICE_WEIGHTS = 1 / np.cosh(_SLICES / 2) ** 2
_SLICE_WEIGHTS /= _SLICE_WEIGHTS.sum()
_SLICES_FROM_KNOTS = _linear_map(_SLICES)

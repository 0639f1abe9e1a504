"""What the regressions make of one feature: its scale, its gaps, and its curves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.outlook.table import Cells, decayed_sums
from bone_core.forecasting.timeline.grid import DAYS_A_WEEK

EVENT = "event\n"  # begins the name of a known event's column. No feature's has a line break.


def _knots(count: int) -> NDArray[np.float32]:
    """The middles of so many equal parts of the range."""
    edges = np.linspace(-tuned.KNOT_REACH, tuned.KNOT_REACH, count + 1, dtype=np.float32)
    return (edges[1:] + edges[:-1]) / 2


_KNOTS = tuple(map(_knots, tuned.KNOTS))
_BEND_WIDTH = tuned.KNOT_REACH / max(tuned.KNOTS)  # half the distance between two, so it is smooth

# A column's inputs fall into groups, and the evidence gives each group a prior of its own.
_VALUE, _MEANS, _BENDS = range(3)


class Column(NamedTuple):
    """A feature as a regression has come to know it. Outside `low` to `high` a value is wrong."""

    name: str
    centre: float
    scale: float
    low: float
    high: float
    flag: bool  # it is on or off, as a known event or a word is

    @staticmethod
    def of(name: str, cells: Cells) -> "Column | None":
        """None for one that has never varied."""
        days = cells[np.isfinite(cells).any(1)]
        values = days[np.isfinite(days)]
        if not len(values) or values.min() == values.max():
            return None
        in_between = (values > 0) & (values < 1)  # as in an hour in which a flag changes
        if values.min() == 0 and values.max() <= 1 and in_between.mean() < tuned.STRAY_SHARE:
            # A user announces an event for its large effect, so one is enough to learn from.
            scale = 1 / tuned.WEATHER_LIMIT if name.startswith(EVENT) else 1.0
            return Column(name, 0.0, scale, -np.inf, np.inf, flag=True)
        low, high = _plausible_range(days)
        values = values[(low <= values) & (values <= high)]
        if values.min() == values.max():
            return None
        return Column(name, float(values.mean()), float(values.std()), low, high, flag=False)

    @property
    def groups(self) -> list[int]:
        """That of each of its `inputs`."""
        if self.flag:
            return [_VALUE, _MEANS]
        return [_VALUE, _MEANS, _MEANS] + [_BENDS] * (3 + sum(map(len, _KNOTS)))

    def plausible(self, cells: Cells) -> Cells:
        return np.where((self.low <= cells) & (cells <= self.high), cells, np.nan)

    def inputs(self, cells: Cells, day_off: NDArray[np.bool_]) -> NDArray[np.float32]:
        """[inputs, hours]: straight lines and bends, in the value and in its recent means."""
        standard = (self.plausible(cells) - self.centre) / self.scale
        value = filled(standard).clip(-tuned.WEATHER_LIMIT, tuned.WEATHER_LIMIT)
        on_days_off = (value * day_off[:, None]).ravel().astype(np.float32)
        hourly = value.ravel().astype(np.float32)
        if self.flag:
            return np.stack([hourly, np.float32(self.scale) * on_days_off])
        means = [_recent_mean(hourly, hours) for hours in tuned.SMOOTHING_HALF_LIVES]
        bends = [_bends(mean, knots) for mean, knots in zip(means, _KNOTS, strict=True)]
        # Sun and wind generate at once, and mostly when they are a deviation above their means.
        generation = _bends(hourly, np.ones(1, np.float32))
        return np.vstack([hourly, *means, on_days_off, generation, *bends])


def interpolated(cells: Cells) -> Cells:
    """Across short gaps."""
    values = cells.ravel()
    known = np.flatnonzero(np.isfinite(values))
    if not len(known) or known[-1] - known[0] < len(known):
        return cells
    gaps = np.diff(known)
    inner = np.arange(known[0], known[-1])
    wanted = inner[np.repeat(gaps <= tuned.BRIDGED_HOURS, gaps)]
    result = values.copy()
    result[wanted] = np.interp(wanted, known, values[known])
    return result.reshape(cells.shape)


def _plausible_range(days: Cells) -> tuple[float, float]:
    """Around the last weeks' median, so that a column that changes its unit is learnt again."""
    last_weeks = slice(-2 * tuned.RECENT_DAYS, None)  # a new unit then needs half of those
    recent = days[last_weeks]
    centre = np.median(recent[np.isfinite(recent)])
    highs = np.fmax.reduce(days, axis=1)
    lows = np.fmin.reduce(days, axis=1)
    ranges = np.maximum(highs - lows, abs(np.diff(highs, prepend=highs[0])))
    usual_range = max(np.median(ranges), np.median(ranges[last_weeks]))
    if len(days) < DAYS_A_WEEK or not usual_range:
        return -np.inf, np.inf
    reach = tuned.WILD_WEATHER * usual_range
    return float(centre - reach), float(centre + reach)


def filled(cells: Cells) -> Cells:
    """A missing value is the usual one of its hour, plus what is left of the last anomaly."""
    known = np.isfinite(cells)
    if known.all():
        return cells
    sums = decayed_sums(np.where(known, cells, 0), tuned.LEVEL_HALF_LIFE_DAYS)
    weights = decayed_sums(known.astype(float), tuned.LEVEL_HALF_LIFE_DAYS)
    usual = np.divide(sums, weights, out=np.zeros(cells.shape), where=weights > 0)
    anomalies = np.where(known, cells - usual, 0).ravel()
    hours = np.arange(cells.size)
    last_known = np.maximum.accumulate(hours * known.ravel())
    fading = np.exp2((last_known - hours) / tuned.ANOMALY_HALF_LIFE_HOURS)
    return np.asarray(usual + (fading * anomalies[last_known]).reshape(cells.shape))


def _recent_mean(hourly: NDArray[np.float32], half_life: float) -> NDArray[np.floating]:
    return decayed_sums(hourly, half_life) * np.float32(1 - 0.5 ** (1 / half_life))


def _bends(values: NDArray[np.floating], knots: NDArray[np.float32]) -> NDArray[np.floating]:
    """Smooth hinges. Each is flat on the side of the mean, and rises beyond its knot."""
    outwards = np.where(knots < 0, np.float32(-1), np.float32(1))
    beyond = outwards[:, None] * (values - knots[:, None])
    return np.asarray((beyond + np.sqrt(beyond**2 + np.float32(_BEND_WIDTH**2))) / 2)

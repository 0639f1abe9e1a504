"""How the errors of a forecast's steps move together: as the series' own have in the last weeks.

A path's errors for a day are a sum of the past days' errors, with random weights. The next day has
the same weights, each moved on by a day. So the paths have the correlations that those errors had,
between any two times of day and from one day to the next. To that is added an error of the level.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bone_core.forecasting.outlook import within_hours
from bone_core.forecasting.outlook.far import Drift
from bone_core.forecasting.outlook.program import TODAY
from bone_core.forecasting.outlook.regression import LASTING
from bone_core.forecasting.outlook.sheet import Basis, sheet_of
from bone_core.forecasting.results import ENSEMBLE_SIZE
from bone_core.forecasting.timeline.calendar import Dates
from bone_core.forecasting.timeline.grid import DAY, HOUR

Scores = NDArray[np.float32]

_FAR_ENSEMBLE_SIZE = 200  # each path has many more steps


@dataclass(frozen=True, eq=False)
class PastErrors:
    """A `results.Dependence`. Most forecasts are asked for no paths, so it works only when asked.

    The draws are fixed. So a path does not depend on the span that is asked for, and the paths of
    series that have erred together do so too.
    """

    basis: Basis
    drift: Drift | None = None

    @property
    def ensemble_size(self) -> int:
        return _FAR_ENSEMBLE_SIZE if self.drift else ENSEMBLE_SIZE

    def scores(self, times: NDArray[np.int64], count: int) -> Scores:
        series = self.basis.series
        today = series.today(self.basis.present.last)
        seconds = np.maximum(series.calendar.clock(times) - DAY * today, 0)
        days = seconds // DAY
        draws = _draws(0, 1 + TODAY + days.max(), count)
        weights = sliding_window_view(draws[1 + days.min() :], TODAY, axis=0)
        errors = self._errors @ weights.swapaxes(1, 2)

        # The window's mean is as unsure as one day's error is, over the number of days.
        errors += draws[0]
        errors /= np.sqrt(1 + (self._errors**2).sum(1, keepdims=True))
        scores: Scores = errors[days - days.min(), seconds % DAY // series.step]
        if self.drift is None:
            return scores
        share = self.drift.share.take(seconds[:, None] // HOUR, mode="clip").astype(np.float32)
        level = _walk(self.drift.variance.take(np.arange(days.max() + 1), mode="clip"), count)
        return np.asarray(np.sqrt(1 - share) * scores + np.sqrt(share) * level[days])

    @cached_property
    def _errors(self) -> Scores:
        """[steps of a day, past days from the newest], as ranks with a variance of 1.

        An error is what neither the regression nor the other days of its kind account for.
        """
        step = self.basis.series.step
        next_step = np.array([self.basis.present.last + step])
        sheet = sheet_of(self.basis, next_step, next_step)
        effects = self.basis.fit.effects(sheet.table)[..., LASTING].reshape(-1, 1).astype(float)
        explained = within_hours.smooth(effects, sheet.past_seconds, step)[:, 0]
        residuals = np.full((TODAY + 2, DAY // step), np.nan)
        residuals.flat[sheet.past_seconds // step] = sheet.past_loads - explained
        residuals = residuals[:TODAY]

        known = np.isfinite(residuals)
        day_off = Dates.of(sheet.table.dates[:TODAY]).day_off
        alike = (day_off[:, None] == day_off).astype(float)
        errors = residuals - alike @ np.nan_to_num(residuals) / np.maximum(alike @ known, 1)
        ranks = np.nansum(np.sign(errors[:, None] - errors), axis=1)
        size = np.sqrt((ranks**2).sum(0) / np.maximum(known.sum(0), 1))
        return np.asarray((ranks / np.maximum(size, 1))[::-1].T, np.float32)


def _draws(seed: int, rows: int, count: int) -> Scores:
    """More rows leave the first ones as they were."""
    return np.random.default_rng(seed).standard_normal((rows, count), np.float32)


def _walk(variance: NDArray[np.float64], count: int) -> Scores:
    """[days, count]: random walks whose variance grows like this, scaled to a variance of 1."""
    moves = np.sqrt(np.diff(variance, prepend=0))[:, None] * _draws(1, len(variance), count)
    deviation = np.sqrt(np.where(variance > 0, variance, 1))
    return np.asarray(moves.cumsum(0) / deviation[:, None], np.float32)

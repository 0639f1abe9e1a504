"""Bids, as the tests score them: each UTC day's forecast from 08:00 the day before."""

from typing import NamedTuple

import numpy as np

from bone_core.forecasting import Forecaster
from bone_core.forecasting.replaying import Span

HOUR = 3600
DAY = 86400
WEEK = 168  # hours


class Bids(NamedTuple):
    """A value for each reading that was bid for."""

    times: np.ndarray
    loads: np.ndarray
    knots: np.ndarray
    means: np.ndarray

    @property
    def medians(self):
        return self.knots[:, 4]

    @property
    def error(self):
        return abs(self.medians - self.loads).mean()

    @property
    def width(self):
        return (self.knots[:, 7] - self.knots[:, 1]).mean()

    @property
    def coverage(self):
        return ((self.knots[:, 1] <= self.loads) & (self.loads <= self.knots[:, 7])).mean()

    def where(self, chosen):
        return Bids._make(column[chosen] for column in self)


def bids(readings, first_day, forecaster=None, foresee=True, state=None, every=1):
    """From so many days after the first reading's. By default every feature is read."""
    step = int(np.diff(readings.times).min())
    forecaster = forecaster or Forecaster(step, features=tuple(readings.features))
    replay = forecaster.replay(state or forecaster.init(), readings, foresee)
    start = (readings.times[0] // DAY + first_day) * DAY
    midnights = range(start, readings.times[-1], every * DAY)
    made = list(replay.forecasts(Span(at - 16 * HOUR, at + DAY - 1, at) for at in midnights))
    times, knots, means = (
        np.concatenate([getattr(bid, name) for bid in made]) for name in ("times", "knots", "means")
    )
    known = readings[~np.isnan(readings.loads)]
    times, rows, read = np.intersect1d(times, known.times, return_indices=True)
    return Bids(times, known.loads[read], knots[rows], means[rows])


def reasons(trace):
    return [event.reason for event in trace.events]

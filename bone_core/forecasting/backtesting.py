"""Replaying a history, with each forecast made before its reading is learnt."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from bone_core.forecasting.forecaster import Forecaster
from bone_core.forecasting.readings import Readings
from bone_core.forecasting.replaying import Span
from bone_core.forecasting.results import BAND, Floats, Forecast, Trace
from bone_core.forecasting.timeline.grid import DAY, HOUR


def backtest(
    forecaster: Forecaster, readings: Readings, horizon: int = HOUR, future_features: bool = False
) -> Trace:
    """`Forecaster.learn`, from nothing."""
    return forecaster.learn(forecaster.init(), readings, horizon, future_features)[1]


def backtest_bids(
    forecaster: Forecaster,
    readings: Readings,
    issue_at: time,
    delay: int = 0,
    future_features: bool = False,
) -> Trace:
    """Each day at a local time, forecast all of the next local day.

    A forecast sees the readings that had ended `delay` seconds before its issue.
    """
    replay = forecaster.replay(forecaster.init(), readings, future_features)
    calendar = forecaster.local_calendar
    times = replay.times

    def span_of(day: int) -> Span:
        eve = date(1970, 1, 1) + timedelta(day - 1)
        issue = int(datetime.combine(eve, issue_at, ZoneInfo(forecaster.timezone)).timestamp())
        return Span(issue - delay, calendar.midnight(day + 1) - 1, calendar.midnight(day))

    days = np.unique(calendar.clock(times) // DAY).tolist()
    bands = np.full((len(times), len(BAND)), np.nan)
    for bid in replay.forecasts(map(span_of, days)):
        rows = np.searchsorted(times, bid.times).clip(max=len(times) - 1)
        read = times[rows] == bid.times
        bands[rows[read]] = bid.knots[read][:, BAND]
    return replace(replay.trace(), q05=bands[:, 0], forecast=bands[:, 1], q95=bands[:, 2])


def reforecast(
    forecaster: Forecaster,
    readings: Readings,
    spans: Iterable[tuple[int, int]],
    future_features: bool = False,
) -> Iterator[Forecast]:
    """For each (issue, until), the forecast from the readings that had ended by `issue`.

    A forecast has the steps to `until` that it can reach, which may be none.
    """
    replay = forecaster.replay(forecaster.init(), readings, future_features)
    return replay.forecasts(Span(issue, until) for issue, until in spans)


def design(forecaster: Forecaster, readings: Readings) -> tuple[Floats, Floats]:
    """The regression that a series' agent faces: x and y for each reading; y is NaN if unsound."""
    replay = forecaster.replay(forecaster.init(), readings)
    examples = forecaster.learner.unpacked(replay.reports).example.astype(float)
    return np.nan_to_num(examples[:, :-1]), examples[:, -1]

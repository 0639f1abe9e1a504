"""Replaying a history, with each forecast made before its reading is learnt."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.forecaster import Forecaster
from bone_core.forecasting.readings import Readings
from bone_core.forecasting.results import BAND, LEVELS, Floats, Forecast, Trace
from bone_core.forecasting.timeline.grid import HOUR, MAX_HORIZON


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
    zone, trace = ZoneInfo(forecaster.timezone), backtest(forecaster, readings)
    dates = np.array([datetime.fromtimestamp(at, zone).toordinal() for at in trace.times.tolist()])
    order = np.argsort(dates, kind="stable")
    days, starts = np.unique(dates[order], return_index=True)
    groups = np.split(order, starts[1:]) if len(days) else []
    eves = (datetime.fromordinal(day) - timedelta(1) for day in days.tolist())
    issues = [int(datetime.combine(eve, issue_at, zone).timestamp()) - delay for eve in eves]
    spans = [(issue, trace.times[own].max()) for issue, own in zip(issues, groups, strict=True)]

    bands = np.full((len(trace.times), len(BAND)), np.nan)
    for own, made in zip(
        groups, reforecast(forecaster, readings, spans, future_features), strict=True
    ):
        _, wanted, found = np.intersect1d(trace.times[own], made.times, return_indices=True)
        bands[own[wanted]] = made.knots[found][:, BAND]
    return replace(trace, q05=bands[:, 0], forecast=bands[:, 1], q95=bands[:, 2])


def reforecast(
    forecaster: Forecaster,
    readings: Readings,
    spans: Iterable[tuple[int, int]],
    future_features: bool = False,
) -> Iterator[Forecast]:
    """For each (issue, until), the forecast from the readings that had ended by `issue`.

    Issues must rise. A forecast has the steps to `until` that it can reach, which may be none.
    """
    future = readings.as_foreseen() if future_features else None
    state, seen = forecaster.init(), 0
    for issue, until in spans:
        ended = int(np.searchsorted(readings.times, issue - forecaster.step, side="right"))
        state, seen = forecaster.learn(state, readings[seen:ended])[0], ended
        steps = 0 if state.last is None else min(until - state.last, MAX_HORIZON) // forecaster.step
        if steps > 0:
            yield forecaster.forecast(state, steps * forecaster.step, future)
        else:
            yield Forecast(readings.times[:0], np.empty((0, len(LEVELS))))


def design(forecaster: Forecaster, readings: Readings) -> tuple[Floats, Floats]:
    """The regression that a series' agent faces: x and y for each step, y being NaN in a gap."""
    lessons = forecaster._run(forecaster.init(), readings[~np.isnan(readings.loads)])[2]["lesson"]
    return lessons[:, :-1], np.clip(lessons[:, -1], -tuned.INPUT_LIMIT, tuned.INPUT_LIMIT)

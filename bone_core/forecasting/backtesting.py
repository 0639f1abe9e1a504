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
    zone, times = ZoneInfo(forecaster.timezone), readings.times[~np.isnan(readings.loads)]
    dates = np.array([datetime.fromtimestamp(at, zone).toordinal() for at in times.tolist()])
    order = np.argsort(dates, kind="stable")
    days, starts = np.unique(dates[order], return_index=True)
    groups = np.split(order, starts[1:]) if len(days) else []
    eves = (datetime.fromordinal(day) - timedelta(1) for day in days.tolist())
    issues = [int(datetime.combine(eve, issue_at, zone).timestamp()) - delay for eve in eves]
    spans = [(issue, times[own].max()) for issue, own in zip(issues, groups, strict=True)]

    to_the_end = int(times.max(initial=0)) + forecaster.step, 0
    traces, bids = zip(
        *_replay(forecaster, readings, [*spans, to_the_end], future_features), strict=True
    )

    bands = np.full((len(times), len(BAND)), np.nan)
    for own, made in zip(groups, bids, strict=False):
        _, wanted, found = np.intersect1d(times[own], made.times, return_indices=True)
        bands[own[wanted]] = made.knots[found][:, BAND]
    return replace(Trace.joined(traces), q05=bands[:, 0], forecast=bands[:, 1], q95=bands[:, 2])


def reforecast(
    forecaster: Forecaster,
    readings: Readings,
    spans: Iterable[tuple[int, int]],
    future_features: bool = False,
) -> Iterator[Forecast]:
    """For each (issue, until), the forecast from the readings that had ended by `issue`.

    Issues must rise. A forecast has the steps to `until` that it can reach, which may be none.
    """
    return (made for _, made in _replay(forecaster, readings, spans, future_features))


def _replay(
    forecaster: Forecaster,
    readings: Readings,
    spans: Iterable[tuple[int, int]],
    future_features: bool,
) -> Iterator[tuple[Trace, Forecast]]:
    """For each span, the trace of the readings since the last, and then the forecast."""
    future = readings.as_foreseen() if future_features else None
    state, seen = forecaster.init(), 0
    for issue, until in spans:
        ended = int(np.searchsorted(readings.times, issue - forecaster.step, side="right"))
        (state, trace), seen = forecaster.learn(state, readings[seen:ended]), ended
        steps = 0 if state.last is None else min(until - state.last, MAX_HORIZON) // forecaster.step
        if steps > 0:
            yield trace, forecaster.forecast(state, steps * forecaster.step, future)
        else:
            yield trace, Forecast(readings.times[:0], np.empty((0, len(LEVELS))))


def design(forecaster: Forecaster, readings: Readings) -> tuple[Floats, Floats]:
    """The regression that a series' agent faces: x and y for each step, y being NaN in a gap."""
    rows = forecaster._run(forecaster.init(), readings[~np.isnan(readings.loads)])[2]["example"]
    return rows[:, :-1], np.clip(rows[:, -1], -tuned.INPUT_LIMIT, tuned.INPUT_LIMIT)

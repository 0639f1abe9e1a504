"""Change events on measured load: planted steps, zeros and habits, and the data as it is.

python -m benchmarks.detection DATA_FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._data import Series, markdown, read
from bone_core.forecasting import Readings, State, Trace, backtest
from tests.forecasting.homes import away, bids, charging

TRIALS = 40
GRACE = 6  # hours
STEPS = {"-20 %": 0.8, "+25 %": 1.25}


def changes(trace: Trace) -> list[int]:
    return [event.detected for event in trace.events if event.kind == "regime_change"]


def trial(series: Series, state: State, week: Readings, factors: np.ndarray) -> tuple[float, ...]:
    """Whether an event came within the grace, and within 3 days; and the error after the grace."""
    _, trace = series.forecaster.learn(state, replace(week, loads=week.loads * factors))
    errors = np.abs(trace.forecast[GRACE:] / factors[GRACE:] - week.loads[GRACE:])
    wait = (min(changes(trace), default=np.inf) - week.times[0]) / 3600
    return wait <= GRACE, wait <= 72, np.nansum(errors)


def planted(series: Series) -> dict[str, float]:
    """Each trial branches from the untouched series, at a random hour after its first 8 weeks."""
    readings, hours = series.readings, GRACE + 168
    starts = np.random.default_rng(0).integers(56 * 24, len(readings) - hours, TRIALS)
    edits = {name: np.full(hours, factor) for name, factor in {"none": 1.0, **STEPS}.items()}
    edits["zero"] = np.r_[0, np.ones(hours - 1)]
    state, seen, results = series.forecaster.init(), 0, []
    for start in np.sort(starts):
        (state, _), seen = series.forecaster.learn(state, readings[seen:start]), start
        week = readings[start : start + hours]
        results.append([trial(series, state, week, factors) for factors in edits.values()])
    raised, later, errors = np.sum(results, axis=0).T
    names = list(edits)[1:]
    return {
        **{f"events, {name}": n / TRIALS for name, n in zip(names, raised[1:], strict=True)},
        **{f"in 3 days, {name}": n / TRIALS for name, n in zip(STEPS, later[1:3], strict=True)},
        **{f"error, {name}": e / errors[0] for name, e in zip(names, errors[1:], strict=True)},
    }


def untouched(series: Series) -> dict[str, object]:
    times = series.readings.times
    detected = pd.to_datetime(changes(backtest(series.forecaster, series.readings)), unit="s")
    return {
        "a year": len(detected) / ((times[-1] - times[0]) / 86400 / 365.25),
        "most in a calendar year": max(detected.year.value_counts(), default=0),
        "detected (UTC)": ", ".join(detected.strftime("%Y-%m-%d %Hh")),
    }


def habits(home: Series) -> dict[str, dict[str, float]]:
    """A car, and two weeks away, from day 60 of five stretches that begin on different weekdays."""
    loads, cars, absences = home.loads.interpolate(), [], []
    for start in range(0, 150, 30):
        own = loads[loads.index[0].ceil("D") :].iloc[24 * start :][: 24 * 86]
        readings = Readings(own.index.as_unit("s").asi8, own.to_numpy())
        forecasts, actual = bids(charging(readings, 60))
        errors = (abs(guess - actual).sum(1) for guess in (forecasts, np.roll(actual, 2, 0)))
        cars.append([error[62:76] for error in errors])
        absences.append([table.sum(1)[62:] for table in bids(away(readings, 60, 14))])
    car, absence = (np.divide(*np.sum(runs, axis=0)) for runs in (cars, absences))
    rows = {"car, error ÷ two days ago": car, "away, forecast ÷ load": absence}
    rows["back, forecast ÷ load"] = absence[14:]
    return {name: {f"day {n + 3}": row[n] for n in range(10)} for name, row in rows.items()}


def main(folder: Path) -> None:
    hourly = list(read(folder))
    print(markdown(pd.DataFrame({series.name: planted(series) for series in hourly}).T, 2))
    print(markdown(pd.DataFrame({series.name: untouched(series) for series in hourly}).T, 1))
    [home] = (series for series in hourly if series.name == "household")
    print(markdown(pd.DataFrame(habits(home)).T, 2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

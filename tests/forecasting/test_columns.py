"""Any columns, under any names, coming and going. The meter and its weather are simulated."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

from bone_core.forecasting import Forecaster, Readings, backtest, simulate
from bone_core.forecasting.features.selection import forward_selection

DAY, WEEK = 86400, 168


def unrelated(meter, seed):
    """As smooth as weather, with no daily or yearly cycle."""
    first, second = (simulate(meter.times[0], len(meter), seed=n) for n in (seed, seed + 100))
    return first.features["temperature"] - second.features["temperature"]


def day_ahead(readings, features=None):
    readings = replace(readings, features=readings.features if features is None else features)
    return backtest(Forecaster(features=tuple(readings.features)), readings, DAY, True)


def errors(readings, features=None):
    return abs(day_ahead(readings, features).forecast - readings.loads)


@pytest.fixture(scope="module")
def windy(meter):
    wind = 8 + unrelated(meter, 1)
    return Readings(meter.times, meter.loads - wind, {**meter.features, "wind": wind})


def test_names_and_order_change_nothing(windy):
    readings = windy[: 6 * WEEK]
    features = {**readings.features, "noise": unrelated(readings, 2)}
    renamed = {f"x{n}": column for n, column in enumerate(reversed(features.values()))}
    first, second = day_ahead(readings, features), day_ahead(readings, renamed)
    for field in ("q05", "forecast", "q95", "ahead"):
        np.testing.assert_array_equal(getattr(first, field), getattr(second, field))


def test_two_columns_are_found_among_thirty_two(windy):
    feed = {f"x{n}": unrelated(windy, n) for n in range(2, 32)} | dict(windy.features)
    forecaster, readings = Forecaster(features=tuple(feed)), replace(windy, features=feed)
    state, trace = forecaster.learn(forecaster.init(), readings, DAY, True)
    assert (
        abs(trace.forecast - windy.loads)[10 * WEEK :].mean()
        < 1.05 * errors(windy)[10 * WEEK :].mean()
    )
    influence = forecaster.influence(state)
    assert influence["wind"] + influence["temperature"] > 0.95
    assert sum(influence.values()) == pytest.approx(1)


def test_a_like_column_that_comes_and_goes_costs_nothing(meter):
    weeks = np.arange(len(meter)) // WEEK
    felt = meter.features["temperature"] - 2 + 0.3 * unrelated(meter, 3)
    felt[(weeks < 8) | (weeks >= 14)] = np.nan
    alone, both = errors(meter), errors(meter, {"felt": felt, **meter.features})
    for span in ((weeks >= 8) & (weeks < 14), weeks >= 14):
        assert both[span].mean() < 1.02 * alone[span].mean()


def test_a_column_that_comes_late_is_taken_up(windy):
    wind = np.where(np.arange(len(windy)) < 10 * WEEK, np.nan, windy.features["wind"])
    late, never = (errors(windy, {**windy.features, "wind": w}) for w in (wind, np.nan * wind))
    np.testing.assert_array_equal(late[: 10 * WEEK], never[: 10 * WEEK])
    assert late[14 * WEEK :].mean() < 0.6 * never[14 * WEEK :].mean()


def test_a_forecast_names_the_missing_column_that_matters(meter):
    readings = replace(meter, features={**meter.features, "noise": unrelated(meter, 2)})
    forecaster = Forecaster(features=tuple(readings.features))
    state, _ = forecaster.learn(forecaster.init(), readings[: 10 * WEEK])
    [warning] = forecaster.forecast(state, DAY).warnings
    assert "No coming temperature was given for 24 of 24 steps" in warning
    assert not forecaster.forecast(state, DAY, meter).warnings
    assert not forecaster.forecast(state).warnings


@pytest.mark.parametrize("told_by", ["words", "flag"])
def test_planned_shifts_are_forecast(meter, told_by):
    random, hour = np.random.default_rng(0), np.arange(len(meter)) % 24
    shifts = np.repeat(random.integers(3, size=len(meter) // 24), 24)
    working = (hour >= 6) & (hour < 6 + 8 * shifts)
    loads = (100 + 400 * working) * random.normal(1, 0.03, len(meter))
    words = {f"plan={n}": 1.0 * (shifts == n) for n in range(3)}
    features = words if told_by == "words" else {"working": 1.0 * working}
    assert errors(Readings(meter.times, loads, features))[10 * WEEK :].mean() < 0.1 * loads.mean()


def test_a_plan_that_idles_at_zero_is_no_stuck_meter(meter):
    random, hour = np.random.default_rng(0), np.arange(len(meter)) % 24
    shifts = np.repeat(random.integers(3, size=len(meter) // 24), 24)
    working = 1.0 * ((hour >= 6) & (hour < 6 + 8 * shifts))
    loads = 500 * working * random.normal(1, 0.03, len(meter))
    planned = Readings(meter.times, loads, {"working": working})
    assert errors(planned)[10 * WEEK :].mean() < 0.1 * loads.mean()


def test_a_cold_snap_widens_the_band_and_is_no_event(forecaster, trained):
    state, coming = trained
    drop = 20 * np.sin(np.pi * np.clip(np.arange(len(coming)) / 24 - 3, 0, 5) / 5) ** 0.5
    usual, snap = coming.features["temperature"], drop > 10
    heating = 0.9 * (np.logaddexp(0, 14 - usual + drop) - np.logaddexp(0, 14 - usual))
    cold = Readings(coming.times, coming.loads + heating, {"temperature": usual - drop})
    mild, trace = (forecaster.learn(state, r, DAY, True)[1] for r in (coming, cold))
    assert not trace.events
    assert (trace.q95 - trace.q05)[snap].mean() > 1.5 * (mild.q95 - mild.q05)[snap].mean()
    assert ((trace.q05 < cold.loads) & (cold.loads < trace.q95))[snap].mean() > 0.8


def test_an_early_weather_forecast_has_its_own_bias_and_error(forecaster):
    meter = simulate(1_704_067_200, 40 * WEEK)  # errors a week ahead take months to measure
    true = meter.features["temperature"]

    def week_ahead(early):
        readings = replace(meter, expected=meter.features, expected_early={"temperature": early})
        trace = backtest(forecaster, readings, 7 * DAY, True)
        covered = (trace.q05 <= meter.loads) & (meter.loads <= trace.q95)
        measures = abs(trace.forecast - meter.loads), trace.q95 - trace.q05, covered
        state, _ = forecaster.learn(forecaster.init(), readings[:-24])
        tomorrow = forecaster.forecast(state, DAY, meter).knots
        return *(measure[20 * WEEK :].mean() for measure in measures), tomorrow

    exact, biased, poor = map(week_ahead, (true, true + 3, true + unrelated(meter, 4)))
    assert biased[0] < 1.15 * exact[0]
    assert poor[1] > 1.2 * exact[1]
    assert 0.82 < poor[2] < 0.97
    np.testing.assert_array_equal(poor[3], exact[3])


def test_forward_selection_is_that_of_least_squares():
    random = np.random.default_rng(0)
    xs = random.normal(size=(500, 12)) + random.normal(size=(500, 1))
    ys = xs[:, :4] @ [0.5, -2, 1, 0.3] + random.normal(size=500)

    def left(columns):
        return np.sum((ys - xs[:, columns] @ np.linalg.lstsq(xs[:, columns], ys)[0]) ** 2)

    taken, expected = [], np.zeros(12)
    for _ in range(4):
        best = min(set(range(12)) - set(taken), key=lambda column: left([*taken, column]))
        expected[best] = (left(taken) - left([*taken, best])) / (ys @ ys)
        taken.append(best)
    gains = forward_selection(xs.T @ xs, xs.T @ ys, ys @ ys, jnp.ones(12), 0.0)
    np.testing.assert_allclose(gains, expected, atol=0.015)

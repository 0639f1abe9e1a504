"""No bad reading does lasting harm; and loads that switch off are no fault. All are simulated."""

from dataclasses import replace

import numpy as np
import pytest

from bone_core.forecasting import Forecaster, Readings, backtest, simulate
from tests.forecasting.faults import DAY, HOUR, NAMED, WEEK, Fault, cost, planted, random_fault

MONDAY = 1_704_067_200
AT = 20 * WEEK


@pytest.fixture(scope="module")
def long_meter():
    return simulate(MONDAY, 26 * WEEK)


def reasons(trace):
    return [event.reason for event in trace.events]


@pytest.mark.parametrize("name", NAMED)
def test_a_known_fault_is_forgotten_within_a_week(forecaster, long_meter, name):
    assert cost(forecaster, long_meter, NAMED[name]).max() < 1.15


@pytest.mark.parametrize(("step", "count"), [(3600, 40), (900, 10)])
def test_so_is_a_random_one(step, count):
    forecaster, random = Forecaster(step, features=("temperature",)), np.random.default_rng(step)
    readings = simulate(MONDAY, 14 * 7 * DAY // step, step)
    faults = [random_fault(random, 8 * WEEK, with_features=True) for _ in range(count)]
    costs = {fault[:3]: cost(forecaster, readings, fault).max() for fault in faults}
    assert np.median(list(costs.values())) < 1.03, costs
    assert max(costs.values()) < 1.5, costs


def test_after_leading_zeros_it_is_as_if_the_series_began_with_its_first_load(forecaster, meter):
    trace = backtest(forecaster, planted(meter[:400], NAMED["48 zeros at the start"]))
    np.testing.assert_array_equal(trace.ahead[48:], backtest(forecaster, meter[48:400]).ahead)
    assert not trace.events


@pytest.mark.parametrize(
    ("name", "events", "hours"),
    [
        ("999999 at hour 30", ["spike"], 24),
        ("999999 three times", ["spike"], 1),
        ("4294967295 twice", ["spike"], 1),
        ("96 hours of zeros", ["stuck"], 24),
        ("the sign flips for good", ["sign"], 6),
    ],
)
def test_a_fault_is_named_and_forecasts_are_soon_normal(
    forecaster, long_meter, name, events, hours
):
    fault = NAMED[name]
    readings = planted(long_meter, fault)
    trace = backtest(forecaster, readings)
    assert reasons(trace) == events
    assert {event.kind for event in trace.events} == {"data_fault"}
    after = slice(fault.hour + fault.hours + hours, fault.hour + fault.hours + hours + 24)
    assert abs(trace.forecast[after] / readings.loads[after] - 1).mean() < 0.03
    assert not trace.degraded[after].any()


def test_a_flat_line_that_lasts_is_followed_with_a_warning_and_a_wide_band(forecaster, long_meter):
    readings = planted(long_meter, NAMED["96 hours of zeros"])
    state, trace = forecaster.learn(forecaster.init(), readings[: AT + 96])
    assert np.flatnonzero(trace.degraded)[0] == AT + 2
    assert forecaster.trouble(state) == "stuck"
    low, median, high = forecaster.forecast(state, DAY).quantiles([0.05, 0.5, 0.95]).T
    assert (low == 0).all()
    assert (median == 0).all()
    assert (high > 0.9 * long_meter.loads[AT + 96 : AT + 120]).all()
    state, _ = forecaster.learn(state, readings[AT + 96 : AT + 97])
    assert forecaster.trouble(state) is None


def test_a_model_that_is_lost_for_days_says_so_and_starts_afresh(forecaster, meter, trained):
    """Whatever the cause: here its pages are those of a meter that is all noise, and far larger."""
    state, coming = trained
    noise = replace(meter, loads=np.random.default_rng(0).uniform(0, 1e4, len(meter)))
    other, _ = forecaster.learn(forecaster.init(), noise[: 16 * WEEK])
    fronts = {n: state.pages[n][:4] + other.pages[n][4:] for n in forecaster.pages(state.last, DAY)}
    spoilt = state._replace(pages=other.pages | fronts)  # with its own count of restarts
    whole, trace = forecaster.learn(spoilt, coming)
    [reset] = [event for event in trace.events if event.reason == "reset"]
    row = np.searchsorted(coming.times, reset.detected)
    assert row < WEEK
    assert trace.degraded[row - 1]
    assert not trace.ready[row]
    np.testing.assert_array_equal(trace.ahead[row:], backtest(forecaster, coming[row:]).ahead)
    early, _ = forecaster.learn(spoilt, coming[: row + 5])
    assert forecaster.learn(early, coming[row + 5 :])[0] == whole


def factory(step, noise=0.02):
    times = MONDAY + step * np.arange(200 * DAY // step)
    day, hour = np.divmod(times // HOUR, 24)
    working = ((day + 3) % 7 < 5) & (hour >= 6) & (hour < 18)
    return Readings(times, 500 * working * np.random.default_rng(0).normal(1, noise, len(times)))


@pytest.mark.parametrize(("step", "horizon"), [(3600, HOUR), (3600, DAY), (900, DAY)])
def test_a_factorys_zeros_are_a_habit(step, horizon):
    readings, week = factory(step), 7 * DAY // step
    trace = backtest(Forecaster(step), readings, horizon)
    last_week = abs(np.roll(readings.loads, week) - readings.loads)
    assert abs(trace.forecast - readings.loads)[8 * week :].mean() < last_week[8 * week :].mean()
    assert len(trace.events) <= 4
    assert not trace.degraded[4 * week :].any()


def test_a_factory_with_no_noise_is_forecast_exactly():
    readings = factory(HOUR, noise=0)
    trace = backtest(Forecaster(), readings)
    assert abs(trace.forecast - readings.loads)[8 * WEEK :].mean() < 0.5
    assert len(trace.events) <= 4


def test_a_chargers_sessions_come_to_be_believed(meter):
    random = np.random.default_rng(0)
    hour = np.arange(len(meter))
    charging = (hour % 24 >= 18) & (hour % 24 < 22) & (hour > 2 * WEEK)
    loads = np.where(charging, 11, 0.01) * random.normal(1, 0.03, len(meter))
    trace = backtest(Forecaster(), Readings(meter.times, loads))
    assert abs(trace.forecast - loads)[8 * WEEK :].mean() < 0.1 * loads.mean()


@pytest.mark.parametrize("site", ["shop", "solar"])
def test_a_load_that_was_never_negative_gets_no_negative_quantile(meter, site):
    open_ = (meter.times // DAY + 3) % 7 < 5
    sun = np.maximum(0, -np.cos(2 * np.pi * meter.times / DAY))
    readings = Readings(meter.times, meter.loads * (open_ if site == "shop" else sun))
    state, trace = Forecaster().learn(Forecaster().init(), readings)
    assert trace.ahead.min() == 0
    assert Forecaster().forecast(state, 8 * DAY).quantiles([1e-6]).min() == 0


def test_a_past_that_stood_still_still_gets_a_band(forecaster, meter):
    state, _ = forecaster.learn(forecaster.init(), Readings(meter.times, 0 * meter.loads + 7))
    low, high = forecaster.forecast(state, DAY).quantiles([0.05, 0.95]).T
    assert (high - low > 0.07).all()


@pytest.mark.parametrize(
    "wrong", [lambda t: t * 0 - 9999, lambda t: t * 1.8 + 45, lambda t: t + 273.15],
    ids=["a code", "Fahrenheit", "kelvins"],
)  # fmt: skip
def test_implausible_coming_weather_is_left_out_with_a_warning(forecaster, trained, wrong):
    state, coming = trained
    future = replace(coming, features={"temperature": wrong(coming.features["temperature"])})
    told, blind = (forecaster.forecast(state, DAY, given) for given in (future, None))
    np.testing.assert_array_equal(told.knots, blind.knots)
    assert "temperature was left out for 24 of 24 steps" in told.warnings[0]
    assert not forecaster.forecast(state, DAY, coming).warnings


def test_an_implausible_observed_temperature_is_as_if_missing(forecaster, trained):
    state, coming = trained
    fault = NAMED["a temperature of -9999"]._replace(hour=5)
    missing = fault._replace(edit=lambda values: values * np.nan)
    traces = [forecaster.learn(state, planted(coming, f), DAY)[1] for f in (fault, missing)]
    np.testing.assert_array_equal(traces[0].forecast, traces[1].forecast)


def test_a_temperature_that_changes_its_unit_for_good_is_learnt_again(forecaster, meter):
    readings = planted(meter, Fault("kelvins", 4 * WEEK, 0, lambda t: t + 273.15, feature=True))
    errors = [
        abs(backtest(forecaster, readings, DAY, foresee).forecast - meter.loads)[-4 * WEEK :].mean()
        for foresee in (True, False)
    ]
    assert errors[0] < errors[1]


@pytest.mark.parametrize("factor", [0.8, 1.25])
def test_a_step_in_a_noisy_series_is_found_within_three_days(meter, factor):
    loads = meter.loads * np.random.default_rng(0).lognormal(0, 0.08, len(meter))
    assert not backtest(Forecaster(), Readings(meter.times, loads)).events
    loads[2000:] *= factor
    [event] = backtest(Forecaster(), Readings(meter.times, loads)).events
    assert (event.kind, event.reason) == ("regime_change", "level")
    assert meter.times[2000] < event.detected < meter.times[2072]
    assert event.size == pytest.approx(factor - 1, abs=0.09)


def test_christmas_is_no_regime_change():
    """Workdays are like Sundays from 24 December to 2 January; a month earlier, it is news."""
    meter = simulate(1_725_235_200, 20 * WEEK)  # from 2 September 2024
    hour, day = meter.times % DAY / HOUR, meter.times // DAY
    work = 12 * np.exp(-(((hour - 8) / 2) ** 2)) + 16 * np.exp(-(((hour - 13) / 4) ** 2))
    for first, events in [(20_081, []), (20_053, ["pattern"])]:
        resting = (day >= first) & (day < first + 10) & ((day + 3) % 7 < 5)
        readings = Readings(meter.times, meter.loads - 0.6 * work * resting)
        assert reasons(backtest(Forecaster(), readings)) == events

"""No bad reading does lasting harm; and loads that switch off are no fault. All are simulated."""

from dataclasses import replace

import numpy as np
import pytest

from bone_core.forecasting import Forecaster, Readings, backtest, simulate
from tests.forecasting.faults import NAMED, Fault, cost, planted, random_fault
from tests.forecasting.scoring import DAY, HOUR, WEEK, bids, reasons

MONDAY = 1_704_067_200
AT = 20 * WEEK


@pytest.fixture(scope="module")
def long_meter():
    return simulate(MONDAY, 26 * WEEK)


@pytest.mark.parametrize("name", NAMED)
def test_a_known_fault_is_forgotten_within_a_week(forecaster, long_meter, name):
    assert cost(forecaster, long_meter, NAMED[name]).max() < 1.15


@pytest.mark.parametrize(("step", "count"), [(3600, 24), (900, 6)])
def test_so_is_a_random_one(step, count):
    forecaster, random = Forecaster(step, features=("temperature",)), np.random.default_rng(step)
    readings = simulate(MONDAY, 14 * 7 * DAY // step, step)
    faults = [random_fault(random, 8 * WEEK, with_features=True) for _ in range(count)]
    costs = {fault[:3]: cost(forecaster, readings, fault).max() for fault in faults}
    assert np.median(list(costs.values())) < 1.03, costs
    assert max(costs.values()) < 1.5, costs


def test_after_leading_zeros_the_forecasts_are_those_of_a_series_that_began_later(meter):
    late = bids(planted(meter[:400], NAMED["48 zeros at the start"]), 5)
    assert late.error < 1.05 * bids(meter[48:400], 3).error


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
    readings = planted(long_meter, fault)[: fault.hour + fault.hours + hours + 24]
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


def test_hours_of_garbage_degrade_a_series(forecaster, trained):
    state, coming = trained
    assert forecaster.trouble(state) is None
    garbage = np.random.default_rng(0).normal(0, 1e6, 8)
    state, trace = forecaster.learn(state, replace(coming[:8], loads=garbage))
    assert trace.degraded[-1]
    assert forecaster.trouble(state) == "implausible"


def times_factors(readings, factors):
    """The first readings, each times its factor. The others stay as they are."""
    ones = np.ones(len(readings) - len(factors))
    return replace(readings, loads=readings.loads * np.append(factors, ones))


def test_wild_readings_are_no_new_level_because_the_last_one_fits(forecaster, trained):
    state, coming = trained
    _, trace = forecaster.learn(state, times_factors(coming[:24], [5, -5, -5, 5]))
    assert reasons(trace) == ["spike"]


def test_wild_readings_just_before_a_return_are_held_out_too(forecaster, trained):
    state, coming = trained
    faulty, _ = forecaster.learn(state, times_factors(coming[:48], [6] * 10 + [-4, -12]))
    missing, _ = forecaster.learn(state, coming[12:48])
    made, expected = (forecaster.forecast(one, DAY).knots for one in (faulty, missing))
    np.testing.assert_allclose(made, expected, rtol=0.02)


def factory(step, noise=0.02):
    times = MONDAY + step * np.arange((200 if step == HOUR else 80) * DAY // step)
    day, hour = np.divmod(times // HOUR, 24)
    working = ((day + 3) % 7 < 5) & (hour >= 6) & (hour < 18)
    return Readings(times, 500 * working * np.random.default_rng(0).normal(1, noise, len(times)))


@pytest.mark.parametrize("step", [3600, 900])
def test_a_factorys_zeros_are_a_habit(step):
    readings, week = factory(step), 7 * DAY // step
    trace = backtest(Forecaster(step), readings)
    assert bids(readings, 56, every=3).error < 0.05 * readings.loads.mean()
    assert len(trace.events) <= 4
    assert not trace.degraded[4 * week :].any()


def test_a_factory_is_forecast_better_than_by_last_week():
    readings = factory(HOUR)
    errors = abs(backtest(Forecaster(), readings).forecast - readings.loads)[8 * WEEK :]
    last_week = abs(np.roll(readings.loads, WEEK) - readings.loads)[8 * WEEK :]
    assert errors.mean() < last_week.mean()
    assert bids(readings, 56, every=3).error < last_week.mean()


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


@pytest.mark.parametrize(
    "wrong", [lambda t: t * 0 - 9999, lambda t: t + 273.15],
    ids=["a code", "kelvins"],
)  # fmt: skip
def test_implausible_coming_weather_is_left_out_with_a_warning(forecaster, trained, wrong):
    state, coming = trained
    future = replace(coming, features={"temperature": wrong(coming.features["temperature"])})
    told, blind = (forecaster.forecast(state, DAY, given) for given in (future, None))
    np.testing.assert_array_equal(told.knots, blind.knots)
    assert "temperature was left out for 24 of 24 steps" in told.warnings[0]
    assert not forecaster.forecast(state, DAY, coming).warnings


def test_an_implausible_observed_temperature_is_as_if_missing(meter):
    fault = NAMED["a temperature of -9999"]._replace(hour=100 * 24)
    assert bids(planted(meter, fault), 100).error < 1.01 * bids(meter, 100).error


def test_a_temperature_that_changes_its_unit_for_good_is_learnt_again(forecaster, meter):
    readings = planted(meter, Fault("kelvins", 4 * WEEK, 0, lambda t: t + 273.15, feature=True))
    assert bids(readings, 112).error < bids(readings, 112, foresee=False).error


@pytest.mark.parametrize("factor", [0.8, 1.25])
def test_a_step_in_a_noisy_series_is_in_the_bids_within_three_days(meter, factor):
    loads = meter.loads * np.random.default_rng(0).lognormal(0, 0.08, len(meter))
    assert not backtest(Forecaster(), Readings(meter.times, loads)).events
    loads[2000:] *= factor
    made = bids(Readings(meter.times, loads)[: 90 * 24], 87)
    assert made.medians.sum() == pytest.approx(made.loads.sum(), rel=0.05)


def test_christmas_is_no_regime_change():
    """Workdays are like Sundays from 24 December to 2 January; a month earlier, it is news."""
    meter = simulate(1_725_235_200, 20 * WEEK)  # from 2 September 2024
    hour, day = meter.times % DAY / HOUR, meter.times // DAY
    work = 12 * np.exp(-(((hour - 8) / 2) ** 2)) + 16 * np.exp(-(((hour - 13) / 4) ** 2))
    for first, events in [(20_081, []), (20_053, ["pattern"])]:
        resting = (day >= first) & (day < first + 10) & ((day + 3) % 7 < 5)
        readings = Readings(meter.times, meter.loads - 0.6 * work * resting)
        assert reasons(backtest(Forecaster(), readings)) == events

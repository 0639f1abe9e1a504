"""Accuracy, bands and awkward series, on a simulated meter."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from bone_core.forecasting import LEVELS, Forecast, Forecaster, Readings, backtest, design, simulate

SETTLED = slice(8 * 168, None)


def error(trace, readings):
    return np.abs(trace.forecast - readings.loads)[SETTLED].mean()


def width(trace):
    return trace.ahead[:, 7] - trace.ahead[:, 1]


def test_an_hour_ahead_it_beats_last_weeks_step(forecaster, meter):
    loads = meter.loads
    naive = np.roll(loads, 1) + np.roll(loads, 168) - np.roll(loads, 169)
    assert error(backtest(forecaster, meter), meter) < 0.8 * np.abs(naive - loads)[SETTLED].mean()


def test_a_day_ahead_it_beats_last_week_and_a_weather_forecast_helps(forecaster, meter):
    naive = np.abs(np.roll(meter.loads, 168) - meter.loads)[SETTLED].mean()
    blind = error(backtest(forecaster, meter, 86400), meter)
    assert blind < 0.85 * naive
    assert error(backtest(forecaster, meter, 86400, future_features=True), meter) < 0.7 * blind


@pytest.mark.parametrize("hours", [1, 3, 12, 18, 24, 36, 48, 120, 192])
def test_the_band_covers_nine_readings_in_ten(forecaster, hours):
    year = simulate(1_704_067_200, 8760, seed=1)
    trace = backtest(forecaster, year, hours * 3600)
    covered = (trace.q05 <= year.loads) & (year.loads <= trace.q95)
    assert 0.85 < covered[SETTLED].mean() < 0.94


def test_the_error_rises_smoothly_with_the_lead(forecaster, meter):
    hours = np.array([1, 2, 3, 4, 6, 9, 13, 18, 24, 25, 32, 48, 49, 72, 120, 192])
    errors = np.array([error(backtest(forecaster, meter, h * 3600), meter) for h in hours])
    rises = errors[1:] / errors[:-1]
    assert (rises > 0.96).all()
    assert (rises < 1.1 * hours[1:] / hours[:-1]).all()


def test_quantiles_never_cross_and_spread_with_the_lead(forecaster, trained):
    quantiles = forecaster.forecast(trained[0], 48 * 3600).quantiles(np.linspace(0.001, 0.999, 99))
    assert (np.diff(quantiles) >= 0).all()
    assert np.ptp(quantiles[24]) > 2 * np.ptp(quantiles[0])


def test_quantiles_between_and_beyond_the_knots_are_exact_for_a_logistic():
    levels, wanted = np.array(LEVELS), np.array([0.001, 0.05, 0.33, 0.999])
    forecast = Forecast(np.zeros(1), np.log(levels / (1 - levels))[None])
    np.testing.assert_allclose(forecast.quantiles(wanted)[0], np.log(wanted / (1 - wanted)))


def test_a_leading_feature_is_used(meter):
    orders = np.random.default_rng(0).normal(size=len(meter))
    readings = Readings(meter.times, meter.loads + 2 * np.roll(orders, 1), {"orders": orders})
    informed, blind = (backtest(Forecaster(features=f), readings) for f in [("orders",), ()])
    assert error(informed, readings) < 0.8 * error(blind, readings)


def test_a_gap_widens_the_band_and_leaves_the_lags_aligned(forecaster, trained):
    state, coming = trained
    kept = ~np.isin(np.arange(100), [50, 51, 52])
    whole, holed = (forecaster.learn(state, r)[1] for r in (coming[:100], coming[:100][kept]))
    assert holed.q95[50] - holed.q05[50] > 2 * (whole.q95[53] - whole.q05[53])
    assert width(holed)[50] > width(whole)[53]
    np.testing.assert_allclose(holed.forecast[55:], whole.forecast[58:], rtol=0.01)


def test_no_filter_is_spoilt_by_a_forecast_that_has_no_origin(forecaster, meter):
    state, _ = forecaster.learn(forecaster.init(), meter[np.r_[:50, 120:400]])
    with jax.enable_x64(True):
        words = jax.numpy.asarray(forecaster._reader(state).words)
        shared = forecaster._kernels.shared.unpack(words)
    stackers, regression = shared.leads.learnt.stacker, shared.regression.pooled.filter
    for filters in (stackers, shared.next_step.pooled, regression):
        assert np.isfinite(filters.mean).all()
        assert np.any(filters.mean)


def test_after_decades_of_silence_the_lags_start_afresh(forecaster, meter):
    readings = Readings(np.array([0, meter.times[0]]), np.array([5.0, 80.0]))
    state, trace = forecaster.learn(forecaster.init(), readings)
    assert np.isnan(trace.forecast).all()
    np.testing.assert_allclose(forecaster.forecast(state, 86400).knots[:, 4], 80, rtol=1e-3)


def test_it_forecasts_from_one_reading_and_is_ready_after_a_week(forecaster, meter):
    trace = backtest(forecaster, meter[:200])
    assert trace.ahead[0, 1] < trace.ahead[0, 4] == pytest.approx(meter.loads[0])
    assert np.flatnonzero(trace.ready)[0] == 167
    assert trace.changepoint_probability.max() < 0.05


@pytest.mark.parametrize("level", [0.0, 7.0, -300.0, 1e15])
def test_a_constant_load_is_forecast_as_itself(forecaster, meter, level):
    state, trace = forecaster.learn(
        forecaster.init(), Readings(meter.times, 0 * meter.loads + level)
    )
    knots = forecaster.forecast(state, 48 * 3600).knots
    np.testing.assert_allclose(knots, level, rtol=1e-2, atol=1e-12)
    assert not trace.events


@pytest.mark.parametrize("seed", range(3))
def test_nonsense_never_makes_a_forecast_infinite(forecaster, meter, seed):
    random = np.random.default_rng(seed)
    sizes = np.repeat(10.0 ** random.integers(-15, 14, 100), 10) * random.integers(0, 2, 1000)
    values = (sizes * random.normal(size=(2, 1000))).clip(-1e15, 1e15)
    readings = Readings(meter.times[:1000], values[0], {"temperature": values[1]})
    state, trace = forecaster.learn(forecaster.init(), readings)
    assert np.isfinite(trace.ahead).all()
    assert np.isfinite(trace.changepoint_probability).all()
    assert np.isfinite(forecaster.forecast(state, 48 * 3600, simulate(state.last, 48)).knots).all()


def test_the_pattern_follows_the_local_clock_and_its_holidays():
    """An office in Berlin, open from 8 to 18. The clocks go forward before Easter Monday."""
    times = 1_704_067_200 + 3600 * np.arange(91 * 24)
    local = times + 3600 * (1 + (times >= 1_711_846_800))
    day, hour = np.divmod(local // 3600, 24)
    working = ((day + 3) % 7 < 5) & ~np.isin(day, [19723, 19811])  # New Year and Good Friday
    loads = 10.0 + 5 * (working & (hour >= 8) & (hour < 18))
    forecaster = Forecaster(timezone="Europe/Berlin", country="DE")
    state, _ = forecaster.learn(forecaster.init(), Readings(times, loads))
    median = forecaster.forecast(state, 48 * 3600).knots[:, 4]  # from Monday 00:00 UTC
    assert np.flatnonzero(median > 12.5).tolist() == list(range(24 + 6, 24 + 16))


def test_an_hour_is_twelve_points_of_five_minutes():
    forecaster, readings = Forecaster(300), simulate(1_704_067_200, 21 * 288 + 12, 300)
    state, trace = forecaster.learn(forecaster.init(), readings[:-12])
    forecast = forecaster.forecast(state)
    np.testing.assert_array_equal(forecast.times, readings.times[-12:])
    np.testing.assert_allclose(forecast.knots[-1], trace.ahead[-1], rtol=1e-6)
    assert trace.error[-1] < 0.4 * trace.naive_error[-1]
    week = simulate(state.last + 300, 8 * 288, 300)
    medians = forecaster.forecast(state, 8 * 86400, week[::12]).medians
    assert np.abs(medians / week.loads - 1).mean() < 0.03


def test_a_configured_agent_drives_every_lead(forecaster, meter, quick_kernels):
    own, other = (
        f.forecast(f.learn(f.init(), meter[:1000])[0], 8 * 86400, meter).medians
        for f in (forecaster, replace(forecaster, agent="paper"))
    )
    assert (np.abs(own - other).reshape(8, 24).mean(axis=1) > 0.002 * own.mean()).all()


def test_the_papers_preset_forecasts_but_worse_than_the_default(forecaster, meter):
    meter = meter[: SETTLED.start + 168]
    paper = error(backtest(replace(forecaster, agent="paper"), meter), meter)
    assert 2 * error(backtest(forecaster, meter), meter) < paper < 2 * meter.loads.std()


def test_the_design_is_a_regression_that_can_be_learnt(forecaster, meter):
    xs, ys = design(forecaster, meter)
    assert np.isnan(ys[0])
    residuals = ys[1:] - xs[1:] @ np.linalg.lstsq(xs[1:], ys[1:])[0]
    assert 0.2 * ys[1:].std() < residuals.std() < 0.9 * ys[1:].std()


def test_state_stays_within_the_fleets_budget(trained):
    state, _ = trained
    assert len(state.shared) + len(state.pages[0]) + len(state.pages[1]) < 19_500
    assert len(state.shared) + sum(map(len, state.pages.values())) < 210_000


@pytest.mark.parametrize(
    "wrong",
    [{"step": 7}, {"timezone": "Mars/Base"}, {"country": "XX"}, {"agent": "x"}, {"sensitivity": 0}],
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Forecaster(**wrong)


@pytest.mark.parametrize(
    ("times", "loads", "message"),
    [([3600, 0], [1, 1], "rise"), ([0, 900], [1, 1], "whole steps"), ([0], [np.inf], "within")],
)
def test_wrong_readings_are_refused(forecaster, times, loads, message):
    with pytest.raises(ValueError, match=message):
        backtest(forecaster, Readings(np.array(times), np.array(loads, float)))

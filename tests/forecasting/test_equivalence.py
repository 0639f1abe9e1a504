"""However the readings arrive, the numbers are the same, and none depends on its future."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from bone_core.forecasting import (
    STEPS,
    Forecaster,
    Reading,
    Readings,
    Steps,
    backtest,
    learn_steps,
    learn_together,
    simulate,
    warm_up,
)
from bone_core.forecasting.runtime import xla
from bone_core.forecasting.runtime.kernels import Kernels
from bone_core.forecasting.stages.next_step import Ensemble

AUTUMN = 1_729_555_200  # 2024-10-22, five days before Europe's clocks go back


def one(readings, row):
    features = {name: column[row] for name, column in readings.features.items()}
    return Reading(int(readings.times[row]), readings.loads[row], features)


def only_next_pages(forecaster, state):
    wanted = forecaster.next_pages(state.last) if state.last else []
    return state._replace(pages={n: page for n, page in state.pages.items() if n in wanted})


@pytest.mark.parametrize("step", [3600, 300])
def test_one_pass_equals_chunks_equals_single_readings(step):
    forecaster = Forecaster(step, "Europe/Paris", "FR", features=("temperature",))
    readings = simulate(AUTUMN, 7 * 86400 // step, step)
    readings.loads[-30] = 0  # an event
    whole, trace = forecaster.learn(forecaster.init(), readings)

    chunked = forecaster.init()
    for start in range(0, len(readings), 37):
        chunked, _ = forecaster.learn(chunked, readings[start : start + 37])
    single, results = forecaster.init(), []
    for row in range(len(readings)):
        job = forecaster, only_next_pages(forecaster, single), one(readings, row)
        [(after, result)] = learn_together([job])
        single = after._replace(pages={**single.pages, **after.pages})
        results.append(result)

    assert chunked == whole
    assert single == whole
    for row, result in enumerate(results):
        np.testing.assert_equal(tuple(result[:-1]), trace.row(row)[:-1])
    assert [event for result in results for event in result.events] == trace.events != []


@pytest.mark.parametrize("on_cpu", [True, False], ids=["one kernel", "vmap, under plain jit"])
def test_a_fleet_steps_as_its_series_would_alone(on_cpu, monkeypatch):
    """With steps of several sizes, several counts of them, a gap, and the clocks going back."""
    forecasters, states, coming = [], [], []
    for seed, zone in enumerate(["UTC", "Europe/Paris", "Asia/Tokyo"] * 5):
        step, count = (3600, 3600, 900, 3600)[seed % 4], (1, 30, 3, 1, 2)[seed % 5]
        forecaster = Forecaster(step, zone, features=("temperature",))
        readings = simulate(AUTUMN, 110 * 3600 // step + count, step, seed)
        readings.loads[-2] = np.nan if count > 2 else readings.loads[-2]
        forecasters.append(forecaster)
        states.append(forecaster.learn(forecaster.init(), readings[:-count])[0])
        coming.append(readings[-count:])
    if on_cpu:
        forecasters, states, coming = 4 * forecasters, 4 * states, 4 * coming
    alone = list(map(Forecaster.learn, forecasters, states, coming))
    times, loads = (np.concatenate([getattr(own, n) for own in coming]) for n in ("times", "loads"))
    weather = np.full((len(times), 3, 1), np.nan)
    weather[:, 0, 0] = np.concatenate([own.features["temperature"] for own in coming]) + 0 * loads
    steps = Steps(np.array(list(map(len, coming))), times, loads, weather)

    with monkeypatch.context() as patch:
        if not on_cpu:
            patch.setattr(xla, "on_cpu", lambda: False)
            plain = Kernels(Ensemble())
            plain.blank = forecaster._kernels.blank
            patch.setattr(forecaster._kernels, "parallel", plain.parallel)
        learnt, trace, _ = learn_steps(forecasters, states, steps)
    ahead = np.concatenate([own.ahead for _, own in alone])
    np.testing.assert_allclose(trace.ahead[np.isfinite(loads)], ahead, rtol=1e-6)
    for forecaster, state, (own, _) in zip(forecasters, learnt, alone, strict=True):
        days = (forecaster.forecast(each, 86400).knots for each in (state, own))
        np.testing.assert_allclose(*days, rtol=1e-6)
        assert state == own or not on_cpu


def test_a_step_reads_only_its_next_pages_and_changes_only_its_own(forecaster, trained):
    state, coming = trained
    [(after, _)] = learn_together([(forecaster, state, one(coming, 0))])
    changed = {n for n, page in after.pages.items() if page is not state.pages[n]}
    assert len(changed) == 2
    assert changed < set(forecaster.next_pages(state.last))


def test_a_damaged_state_is_refused(forecaster, trained):
    with pytest.raises(ValueError, match="damaged"):
        forecaster.forecast(trained[0]._replace(shared=trained[0].shared[32:]))


@pytest.mark.parametrize("hours", [1, 5, 18, 24, 36, 48, 192])
def test_later_rows_change_no_earlier_forecast(forecaster, meter, hours):
    readings, cut = meter[:700], 500
    later = np.arange(700) >= cut
    features = {"temperature": readings.features["temperature"] + 9 * later}
    changed = Readings(readings.times, readings.loads * (1 + 0.05 * later), features)
    first, second = (backtest(forecaster, r, hours * 3600) for r in (readings, changed))
    for field in ("forecast", "q05", "q95"):
        old, new = getattr(first, field), getattr(second, field)
        np.testing.assert_array_equal(old[: cut + hours], new[: cut + hours])
        assert old[cut + hours] != new[cut + hours]


@pytest.mark.parametrize("foresee", [False, True])
@pytest.mark.parametrize("hours", [1, 7, 24, 49, 192])
def test_a_backtest_scores_what_would_have_been_served(forecaster, trained, hours, foresee):
    state, coming = trained
    state_after, _ = forecaster.learn(state, coming[:1])
    served = forecaster.forecast(state_after, hours * 3600, coming if foresee else None)
    served = served.quantiles([0.05, 0.5, 0.95])[-1]
    _, trace = forecaster.learn(state, coming[: hours + 1], hours * 3600, foresee)
    np.testing.assert_allclose(
        [trace.q05[-1], trace.forecast[-1], trace.q95[-1]], served, rtol=1e-6
    )


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_unit_of_the_load_only_scales_the_forecast(forecaster, meter, unit):
    readings = meter[:1000]
    scaled = backtest(forecaster, replace(readings, loads=readings.loads * unit))
    np.testing.assert_allclose(scaled.ahead / unit, backtest(forecaster, readings).ahead, rtol=1e-4)


def test_naming_another_feature_changes_nothing_until_it_has_values(forecaster, meter):
    wider = replace(forecaster, features=("temperature", "wind"))
    states = [f.learn(f.init(), meter[:200])[0] for f in (forecaster, wider)]
    assert states[0] == states[1]


def test_no_step_size_horizon_or_fleet_compiles_anything_more(forecaster, caplog):
    warm_up(forecaster)
    with jax.log_compiles():
        for step, size in zip(STEPS, (1, 5, 300, 1, 5, 30), strict=True):
            other = Forecaster(step, "Asia/Kolkata", "IN", sensitivity=2, features=("temperature",))
            meter = simulate(AUTUMN, size + 200, step)
            state, _ = other.learn(other.init(), meter[:size], np.int64(size * step), True)
            learn_together([(other, state, one(meter, size))] * size)
            other.forecast(state, np.int64(min(size, 192) * 3600), meter[size:])
            other.explain(state)
            other.runlengths(state)
        assert not caplog.records
        jax.jit(lambda x: x + 1)(1)
    assert caplog.records


def test_the_library_leaves_jax_in_single_precision(forecaster, meter):
    with jax.enable_x64(False):
        backtest(forecaster, meter[:5])
        assert jax.numpy.ones(1).dtype == np.float32

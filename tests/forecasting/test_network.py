"""The learnt prior: its arithmetic, what it may read, and what it does for a new series."""

import jax
import numpy as np
import pytest

from bone_core.forecasting import Forecaster, Readings, backtest, simulate
from bone_core.forecasting.averages import only_if
from bone_core.forecasting.features.history import Day, Moment
from bone_core.forecasting.features.similar_days import Views
from bone_core.forecasting.features.tokens import DAYS, Query, Tokens
from bone_core.forecasting.stages import network
from bone_core.forecasting.timeline.calendar import AGES, Calendar, Slot
from bone_core.forecasting.timeline.grid import Grid

MONDAY, HOUR, DAY = 1_704_067_200, 3600, 86400


@jax.jit
def inputs(loads, days, origin):
    """For 60 hours ahead, so that the last two days are still to come."""
    slot = Slot.of(Calendar(HOUR, "UTC", None).slots(np.array([MONDAY]))[0])
    levels = Views.means(slot, only_if(AGES >= 3, loads))
    tokens = Tokens.of(loads, levels, days, 3, Moment(*origin), slot)
    return tokens, Query.of(tokens, Moment(*origin), slot, 60, origin[:2], True, Grid.of(HOUR))


@pytest.fixture
def past():
    shapes = len(AGES), (len(DAYS), len(Day._fields)), len(Moment._fields)
    return [np.random.default_rng(0).uniform(1, 2, shape) for shape in shapes]


def test_it_is_the_attention_that_it_describes(past):
    weights, (tokens, query) = network.shipped(), jax.device_get(inputs(*past))

    def layer(name, x, least=0):
        return np.maximum(np.c_[x, np.ones(len(x))] @ weights[name], least)

    values, keys = tokens.values[2:], layer("keys", layer("tokens", tokens.features[2:]))
    context = layer("query", query.features[None])
    asked = layer("attention", context, -np.inf).reshape(network.HEADS, -1)
    apart = abs(values[:, 1] - query.values[0])
    attention = np.exp(asked[:, 1:] @ keys.T - np.outer(asked[:, 0], apart / (1 + apart)))
    attention /= attention.sum(1, keepdims=True)
    means = attention @ values
    summary = np.r_[means.ravel(), (attention * abs(values[:, 0] - means[:, :1])).sum(1)]
    read = np.r_[context[0], (attention @ keys).ravel(), 4 * summary / (2 + abs(summary))]
    [output] = layer("output", layer("deep", layer("hidden", read[None])), -np.inf)
    mixture, shares = np.exp(output[:5]), output[5:-1]
    change = np.average([*means[:, 0], query.values[1]], weights=mixture)
    change += shares @ np.r_[means[:, 1:].ravel(), query.values]

    load, scale = network.predict(weights, tokens, network.encode(weights, tokens), query)
    assert load == pytest.approx(tokens.base + tokens.unit * change, rel=1e-4)
    assert scale == pytest.approx(tokens.unit * np.exp(output[-1]), rel=1e-4)


def test_it_reads_no_day_from_after_its_origin(past):
    before = inputs(*past)
    past[0][:2], past[1][:2] = 1e6, -1e6
    jax.tree.map(np.testing.assert_array_equal, before, inputs(*past))


def test_its_weights_are_small():
    assert sum(layer.nbytes for layer in network.shipped().values()) < 200_000


def test_a_new_meter_beats_yesterday_and_has_an_honest_band_in_its_first_week():
    errors, covered = [], []
    for seed in range(14):
        town = simulate(MONDAY + 25 * seed * DAY, 8 * 24, seed=seed)
        loads = town.loads * np.random.default_rng(seed).normal(1, 0.04, len(town))
        trace = backtest(Forecaster(), Readings(town.times, loads), DAY)
        errors.append(abs(np.stack([trace.forecast, np.roll(loads, 24)]) - loads)[:, 48:].mean(1))
        covered.append(((trace.q05 <= loads) & (loads <= trace.q95))[48:].mean())
    own, yesterday = np.mean(errors, 0)
    assert own < 0.85 * yesterday
    assert 0.85 < np.mean(covered) < 0.97

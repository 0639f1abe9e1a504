"""Drawing forecasts to make from the replayed corpus, and fitting the network to them."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax  # type: ignore[import-untyped]
import pandas as pd
from jaxtyping import Array
from numpy.random import Generator

from bone_core.forecasting.averages import only_if
from bone_core.forecasting.features.history import Moment
from bone_core.forecasting.features.similar_days import Views
from bone_core.forecasting.features.tokens import DAYS, Query, Tokens
from bone_core.forecasting.stages import network
from bone_core.forecasting.stages.network import HEADS, Prior, Weights
from bone_core.forecasting.timeline.calendar import AGES, Slot
from training.replay import GRID, Replayed

TOKEN_WIDTHS, QUERY_WIDTH, HIDDEN_WIDTHS = (32, 16), 48, (64, 64)  # every reading pays for these
BATCH = 256
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.05
OUTLIER = 20  # usual errors, at which one counts half
SCALE_LOSS = 0.1  # the weight of the error's size, beside the error
AGE_SHARES = {(0, 2): 0.03, (2, 8): 0.25, (8, 30): 0.22, (30, 9999): 0.5}  # by days of history
LEAD_SHARES = {(2, 6): 0.12, (6, 16): 0.13, (16, 41): 0.55, (41, 193): 0.2}  # by hours
_ON_ONE_CORE = {"xla_cpu_multi_thread_eigen": False, "xla_cpu_experimental_ynn_fusion_type": ""}


class Examples(NamedTuple):
    rows: Any  # of the hour to forecast
    leads: Any
    informed: Any
    yardsticks: Any  # a plain forecast's error around then, so that every series counts alike


class Sampler:
    def __init__(self, data: Replayed) -> None:
        self._data = data
        errors = pd.DataFrame(abs(data.loads - np.stack([data.usual, data.regression[:, 0, 1]])).T)
        by_run = errors.groupby(np.cumsum(data.ages == 0))
        means = by_run.rolling(15 * 24, min_periods=1, center=True).mean().min(axis=1).to_numpy()
        self._yardsticks = (means + 0.002 * abs(Moment(*data.moments.T).day_mean)).astype("f4")
        usable, days = np.isfinite(data.loads) & (means > 0) & (data.ages > 1), data.ages // 24
        self._pools = [np.flatnonzero(usable & (a <= days) & (days < b)) for a, b in AGE_SHARES]

    def draw(self, count: int, random: Generator) -> Examples:
        counts = random.multinomial(count, list(AGE_SHARES.values()))
        rows = random.permutation(np.concatenate(list(map(random.choice, self._pools, counts))))
        leads = random.integers(
            *random.choice(list(LEAD_SHARES), count, p=[*LEAD_SHARES.values()]).T
        )
        leads = 2 + (leads - 2) % (self._data.ages[rows] - 1)  # the origin is within the run
        informed = (self._data.informed[rows] > 0) & (random.random(count) < 0.8)
        return Examples(rows, leads, informed, self._yardsticks[rows])


def read(data: Replayed, row: Array, lead: Array, informed: Array) -> tuple[Tokens, Query]:
    """What the forecaster would give the network, `lead` hours before a row."""
    slot, first = Slot.of(data.slots[row // 24])._replace(page=row % 24), -(-lead // 24)
    origin, lived = Moment(*data.moments[row - lead]), data.ages[row] // 24
    loads = only_if((lived >= AGES) & (first <= AGES), data.loads[row - 24 * AGES])
    days = only_if((lived >= DAYS)[:, None], data.days[row - 24 * DAYS])
    tokens = Tokens.of(loads, Views.means(slot, loads), days, first, origin, slot)
    regression = data.regression[row, first - 1]
    return tokens, Query.of(tokens, origin, slot, lead, regression, informed, GRID)


def forecast(weights: Weights, data: Replayed, row: Array, lead: Array, informed: Array) -> Prior:
    tokens, query = read(data, row, lead, informed)
    keys = network.encode(weights, tokens, jax.vmap)
    return network.predict(weights, tokens, keys, query, jax.vmap)


def errors(weights: Weights, data: Replayed, examples: Examples) -> tuple[Array, Array]:
    """Each forecast's absolute error, and the one that it expected, in yardsticks."""
    load, scale = jax.vmap(partial(forecast, weights, data))(*examples[:3])
    return abs(data.loads[examples.rows] - load) / examples.yardsticks, scale / examples.yardsticks


def scored(weights: Weights, data: Replayed, count: int) -> tuple[Any, Any]:
    """Some rows, always the same, and the errors there."""
    examples = Sampler(data).draw(count, np.random.default_rng(0))
    return examples.rows, np.minimum(jax.jit(errors)(weights, data, examples)[0], OUTLIER)


def initial(data: Replayed, random: Generator) -> Weights:
    tokens, query = jax.eval_shape(read, data, 0, 2, True)
    values, (token, key), (hidden, deep) = tokens.values.shape[1], TOKEN_WIDTHS, HIDDEN_WIDTHS
    shapes = {
        "tokens": (tokens.features.shape[1], token),
        "keys": (token, key),
        "query": (len(query.features), QUERY_WIDTH),
        "attention": (QUERY_WIDTH, HEADS * (key + 1)),
        "hidden": (QUERY_WIDTH + HEADS * (key + values + 1), hidden),
        "deep": (hidden, deep),
        "output": (deep, HEADS * values + len(query.values) + 2),
    }
    gains = {"attention": 0.3, "output": 0.01}
    return {
        name: np.r_[
            random.normal(0, gains.get(name, 1) / inputs**0.5, (inputs, outputs)),
            np.zeros((1, outputs)),
        ].astype(np.float32)
        for name, (inputs, outputs) in shapes.items()
    }


def fit(data: Replayed, steps: int, random: Generator) -> Weights:
    sampler, weights = Sampler(data), initial(data, random)
    rate = optax.linear_schedule(LEARNING_RATE, 0, steps)
    muon = optax.contrib.muon(rate, weight_decay=WEIGHT_DECAY, consistent_rms=0.2)
    optimiser = optax.chain(optax.clip_by_global_norm(1), muon)

    def loss(weights: Weights, data: Replayed, examples: Examples) -> Array:
        error, scale = errors(weights, data, examples)
        scale += 1e-3
        size = jnp.log(scale) + OUTLIER * jnp.log1p(jax.lax.stop_gradient(error) / scale / OUTLIER)
        return jnp.mean(OUTLIER * jnp.log1p(error / OUTLIER) + SCALE_LOSS * size)

    @partial(jax.jit, compiler_options=_ON_ONE_CORE)
    def step(weights: Weights, state: Any, data: Replayed, examples: Examples) -> tuple[Any, Any]:
        updates, state = optimiser.update(jax.grad(loss)(weights, data, examples), state, weights)
        return optax.apply_updates(weights, updates), state

    state, data = optimiser.init(weights), jax.device_put(data)
    for _ in range(10):
        drawn = sampler.draw(steps // 10 * BATCH, random)
        for batch in zip(*(field.reshape(-1, BATCH) for field in drawn), strict=True):
            weights, state = step(weights, state, data, Examples(*batch))
    return weights

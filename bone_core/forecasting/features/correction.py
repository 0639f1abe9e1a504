"""The correction of a user's forecasts of one column, learnt from the weather that then came.

A filter regresses the last forecast's error on how unusual the forecast was, which shrinks one that
overstates, and on its recent bias at this time of day. A second does the same for what that leaves
of an early forecast's error, and counts for more as the lead grows.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from bone_core._arrays import choose, repeat
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import Average, bounded, clipped, filled, only_if
from bone_core.forecasting.bank import CORRECTION, Filter
from bone_core.forecasting.features.weather import Climate
from bone_core.forecasting.timeline.grid import Grid

Forecasts = Float[Array, "*columns 2"]  # the last, and an early one


class UsualWeather(NamedTuple):
    """At one time of day: of one column, or with a leading axis of all."""

    value: Average
    bias: Average  # of the user's forecasts


def init() -> Filter:
    return repeat(CORRECTION.init(), 2)


def corrected(
    filters: Filter, forecast: Array, earliness: ArrayLike, usual: UsualWeather, climate: Climate
) -> Array:
    """The weather to expect. `earliness` is 0 for a last forecast, and 1 for an early one."""
    unit, x = _design(forecast, usual, climate)
    last, early = filters.mean
    return forecast + filled(unit * (jnp.sum(last * x, -1) + earliness * jnp.sum(early * x, -1)))


def learn(
    filters: Filter,
    forecasts: Forecasts,
    observed: Scalar,
    usual: UsualWeather,
    climate: Climate,
    grid: Grid,
) -> tuple[Filter, Average]:
    """The next filters and bias."""
    unit, xs = _design(forecasts, usual, climate)
    told = forecasts.at[1].set(corrected(filters, forecasts, 0, usual, climate)[1])
    errors = clipped((observed - told) / unit)

    def step(own: Filter, x: Array, error: Scalar) -> Filter:
        learnt, _ = CORRECTION.step(own, x, error, elapsed=1 / grid.hour, overlap=grid.hour)
        return choose(jnp.isfinite(error), learnt, own)

    bias = usual.bias.add(errors[0] * unit, tuned.MEMORY_DAYS)
    return jax.vmap(step)(filters, xs, errors), bias


def _design(forecast: Array, usual: UsualWeather, climate: Climate) -> tuple[Scalar, Array]:
    unit = only_if(~climate.binary & (climate.spread.value > 0), climate.spread.value)
    x = jnp.broadcast_arrays(unit, forecast - usual.value.known, usual.bias.value)
    return unit, bounded(jnp.stack(x, -1) / unit)

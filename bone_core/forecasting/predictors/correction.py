"""The correction of a user's weather forecasts, learnt from the weather that then came.

For each column, a filter regresses the forecast's error on how unusual the forecast was, which
shrinks one that overstates, and on its recent bias at this time of day.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bone_core import Agent, State
from bone_core._arrays import repeat
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import Average, bounded, clipped, filled, only_if
from bone_core.forecasting.features.weather import COLUMNS, Climate, Weather
from bone_core.forecasting.predictors.filters import drifting
from bone_core.forecasting.timeline.grid import Grid


def init(grid: Grid) -> State:
    return repeat(_agent(grid).init(), COLUMNS)


def corrected(
    filters: State, forecast: Weather, usual: Average, bias: Average, climate: Climate, grid: Grid
) -> Weather:
    """The weather to expect. `usual` and `bias` are those of the forecast's time of day."""
    unit, xs = _design(forecast, usual, bias, climate)
    errors = jax.vmap(lambda state, x: _agent(grid).predict(state, x).mean)(filters, xs)
    return forecast + filled(unit * errors)


def learn(
    filters: State,
    forecast: Weather,
    observed: Weather,
    usual: Average,
    bias: Average,
    climate: Climate,
    grid: Grid,
) -> tuple[State, Average]:
    """The next filters and bias."""
    unit, xs = _design(forecast, usual, bias, climate)
    errors = clipped((observed - forecast) / unit)
    filters, _ = jax.vmap(_agent(grid).step)(filters, xs, errors)
    return filters, bias.add(errors * unit, tuned.CORRECTION_BIAS_DAYS)


def _design(
    forecast: Weather, usual: Average, bias: Average, climate: Climate
) -> tuple[Weather, Float[Array, "columns 3"]]:
    unit = only_if(~climate.binary & (climate.spread.value > 0), climate.spread.value)
    return unit, bounded(jnp.stack([unit, forecast - usual.known, bias.value], 1) / unit[:, None])


def _agent(grid: Grid) -> Agent:
    prior, drift = tuned.CORRECTION
    return drifting(3, prior / grid.hour, drift / grid.hour**2)

"""The inputs of the regression on calendar and weather, in named blocks.

To give it another input, write a function of a `Context`, and list it in `BLOCKS`.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.features.weather import TEMPERATURE, Weather
from bone_core.forecasting.timeline.calendar import FRIDAY, MONDAY, SATURDAY, SUNDAY, Slot

Inputs = Float[Array, " inputs"]


class Context(NamedTuple):
    """What is known of a step before its load. The weather is standardised, or NaN."""

    slot: Slot
    weather: Weather
    smoothed: Float[Array, "half_lives columns"]


class Block(NamedTuple):
    """Inputs of order 1, where NaN counts as 0, and how freely their weights move."""

    inputs: Callable[[Context], Inputs]
    weights: tuned.Filter
    columns: int | tuple[int, ...] | None = None  # of the weather, that each input stems from
    pooled: bool = False  # a young series also learns it across all times of day
    for_lags: bool = False  # the lag model, which cannot see such days coming, borrows its effect


def level(context: Context) -> Inputs:
    return jnp.ones(1)


def weekdays(context: Context) -> Inputs:
    return context.slot.weekday == np.array([MONDAY, FRIDAY, SATURDAY, SUNDAY])


def holidays(context: Context) -> Inputs:
    slot = context.slot
    weekend = slot.weekday >= SATURDAY
    on_workdays = jnp.stack([slot.before_holiday, slot.after_holiday, slot.year_end])
    others = jnp.stack([slot.holiday * ~weekend, slot.holiday * weekend, slot.year_end])
    return jnp.append(on_workdays * ~slot.day_off, others)


def bridges(context: Context) -> Inputs:
    return context.slot.bridge[None]


def seasons(context: Context) -> Inputs:
    """Two yearly harmonics, and days off that differ by the season."""
    cos, sin = jnp.cos(context.slot.season), jnp.sin(context.slot.season)
    return jnp.stack([cos, sin, cos**2 - sin**2, 2 * sin * cos, context.slot.day_off * cos])


def temperature(context: Context) -> Inputs:
    """A line through each smoothing; the bends are in `temperature_curves`."""
    return jnp.append(context.weather[TEMPERATURE], context.smoothed[:, TEMPERATURE])


def temperature_curves(context: Context) -> Inputs:
    """Heating and cooling set in by degrees, and differently on days off and in each season."""
    slot, smoothed = context.slot, context.smoothed[:, TEMPERATURE]
    knots = np.concatenate(tuned.TEMPERATURE_KNOTS)
    along = jnp.repeat(smoothed, np.array(list(map(len, tuned.TEMPERATURE_KNOTS))))
    bends = _hinge((along - knots) * np.sign(knots))
    on_days_off = slot.day_off * _hinge(jnp.array([1, -1]) * smoothed[0])
    by_season = smoothed[0] * jnp.stack([jnp.cos(slot.season), jnp.sin(slot.season)])
    return jnp.concatenate([bends, on_days_off, by_season])


_COVARIATES, _TERMS = zip(
    *((1 + c, term) for c, terms in enumerate(tuned.COVARIATE_TERMS) for term in range(terms)),
    strict=True,
)


def covariates(context: Context) -> Inputs:
    """Each other feature; and for the first few, a bend for generation and two smoothings."""
    quick, slow, _ = context.smoothed
    terms = jnp.stack([context.weather, _hinge(quick - tuned.GENERATION_KNOT), quick, slow])
    return terms[np.array(_TERMS), np.array(_COVARIATES)]


def _hinge(x: Array) -> Array:
    return jax.nn.softplus(tuned.HINGE_SHARPNESS * x) / tuned.HINGE_SHARPNESS


BLOCKS = (
    Block(level, tuned.LEVEL, pooled=True),
    Block(weekdays, tuned.DAY_TYPES, pooled=True),
    Block(holidays, tuned.DAY_TYPES),
    Block(bridges, tuned.BRIDGES, for_lags=True),
    Block(seasons, tuned.SEASONS),
    Block(temperature, tuned.TEMPERATURE, TEMPERATURE, pooled=True),
    Block(temperature_curves, tuned.TEMPERATURE, TEMPERATURE),
    Block(covariates, tuned.COVARIATES, _COVARIATES, pooled=True),
)

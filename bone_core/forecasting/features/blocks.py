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
from bone_core.forecasting.features.selection import LEADING, SELECTED
from bone_core.forecasting.timeline.calendar import FRIDAY, MONDAY, SATURDAY, SUNDAY, Slot

Inputs = Float[Array, " inputs"]


class Context(NamedTuple):
    """What is known of a step before its load. The selected columns are standardised, or NaN."""

    slot: Slot
    weather: Float[Array, " selected"]
    smoothed: Float[Array, "half_lives selected"]


class Block(NamedTuple):
    """Inputs of order 1, where NaN counts as 0, and how freely their weights move."""

    inputs: Callable[[Context], Inputs]
    weights: tuned.Walk
    columns: int | tuple[int, ...] | None = None  # among the selected, of each input
    pooled: bool = False  # a young series also learns it across all times of day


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


def curves(context: Context) -> Inputs:
    """Of the leading column. Heating sets in by degrees, and differently on days off, say."""
    slot, smoothed = context.slot, context.smoothed[:, LEADING]
    bent = smoothed.at[0].set(context.weather[LEADING])
    knots = np.concatenate(tuned.CURVE_KNOTS)
    along = jnp.repeat(bent, np.array(list(map(len, tuned.CURVE_KNOTS))))
    bends = _hinge((along - knots) * np.sign(knots))
    on_days_off = slot.day_off * _hinge(jnp.array([1, -1]) * smoothed[0])
    by_season = smoothed[0] * jnp.stack([jnp.cos(slot.season), jnp.sin(slot.season)])
    return jnp.concatenate([smoothed[2:], bends, on_days_off, by_season])


def lines(context: Context) -> Inputs:
    """Each selected column, its means over the last hours, and a bend for generation."""
    value, (quick, slow, _) = context.weather[1:], context.smoothed[:, 1:]
    return jnp.stack([value, quick, slow, _hinge(value - tuned.GENERATION_KNOT)], 1).ravel()


def _hinge(x: Array) -> Array:
    return jax.nn.softplus(tuned.HINGE_SHARPNESS * x) / tuned.HINGE_SHARPNESS


BLOCKS = (
    Block(level, tuned.LEVEL, pooled=True),
    Block(weekdays, tuned.DAY_TYPES, pooled=True),
    Block(holidays, tuned.DAY_TYPES),
    Block(bridges, tuned.BRIDGES),
    Block(seasons, tuned.SEASONS),
    Block(curves, tuned.CURVES, LEADING, pooled=True),
    Block(lines, tuned.LINES, tuple(np.repeat(range(1, SELECTED), 4)), pooled=True),
)

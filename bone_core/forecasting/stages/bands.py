"""Quantiles that keep their promise: the size and the shape of the error, tracked for each lead.

error ≈ unit · size[lead] · volatility^p[lead] · knots[lead, level]

The unit is the error that the network expects. For the next step, it is a usual change times a
profile over the times of day.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION, Average, filled, smoothed
from bone_core.forecasting.results import LEVELS
from bone_core.forecasting.timeline.grid import Grid

_LEVELS = np.array(LEVELS)
_LOGISTIC = np.log(_LEVELS / (1 - _LEVELS)) / np.log(4)  # the quantiles, for a mean size of 1


def flat_profile() -> Average:
    return Average.of(1, tuned.FIRST_PROFILE_WEIGHT)


class Band(NamedTuple):
    """Of one lead; or with a leading axis, of all."""

    size: Average
    knots: Float[Array, "*leads levels"]

    @staticmethod
    def wide(next_step: bool) -> "Band":
        seen = tuned.FIRST_SIZE_HOURS[not next_step]
        return Band(Average.of(tuned.FIRST_SIZE, seen), jnp.asarray(_LOGISTIC))

    def scale(self, volatility: Array, hours: Array) -> Array:
        """The mean absolute error to expect so far ahead, in units, at the origin's volatility."""
        power = jnp.minimum(1, jax.lax.rsqrt(hours))
        return (self.size.value + tuned.LEAST_SIZE) * _factor(filled(volatility, 1)) ** power

    def learn(self, miss: Scalar, hours: Scalar, elapsed: Scalar) -> "Band":
        """From an error over its scale, `elapsed` hours after the last.

        A knot climbs by its level when the error lies above it, and else sinks by the rest.
        """
        pace = tuned.KNOT_PACE * elapsed / jnp.maximum(hours, 1) ** tuned.KNOT_SLOWING
        steps = (_LEVELS - (miss < self.knots)) * (tuned.MEDIAN_PACE + abs(_LOGISTIC))
        size = (self.size.value + tuned.LEAST_SIZE) * jnp.minimum(abs(miss), tuned.ERROR_LIMIT)
        memory = 24 * tuned.ERROR_MEMORY_DAYS + tuned.MEMORY_PER_LEAD * hours
        knots = self.knots + jnp.isfinite(miss) * pace * steps
        return Band(self.size.add(size, memory, elapsed), knots)


def profile_after(profile: Average, miss: Array) -> Average:
    share = profile.value * jnp.minimum(abs(miss), tuned.ERROR_LIMIT)
    return profile.add(jnp.maximum(share, tuned.LEAST_PROFILE), tuned.ERROR_MEMORY_DAYS)


class Turbulence(NamedTuple):
    """What the last few steps add to the error of every forecast."""

    volatility: Scalar  # the size of the last few errors, 1 being usual
    inflation: Scalar  # extra variance from stand-ins and changes, in one step's variances

    def widened(self, scales: Array, one_step: Scalar) -> Array:
        return jnp.hypot(scales, jnp.sqrt(self.inflation) * one_step)

    def after(
        self, miss: Scalar, measured: Bool[Array, ""], changed: Bool[Array, ""], grid: Grid
    ) -> "Turbulence":
        """`miss` is the next step's error over its scale."""
        size = jnp.minimum(abs(miss), tuned.ERROR_LIMIT) * _factor(self.volatility)
        volatility = smoothed(self.volatility, size, 4 + grid.steps(tuned.VOLATILITY_HOURS))
        inflation = jnp.where(
            measured,
            tuned.INFLATION_DECAY * self.inflation,
            self.inflation + tuned.INFLATION_PER_GAP,
        )
        return Turbulence(
            jnp.minimum(filled(volatility, self.volatility), tuned.VOLATILITY_LIMIT),
            inflation + tuned.INFLATION_PER_CHANGE * changed,
        )


def _factor(volatility: Array) -> Array:
    return 1 + tuned.VOLATILITY_SHARE * (volatility - 1)


def at_least(offsets: Float[Array, " levels"], error: Scalar) -> Float[Array, " levels"]:
    """Quantiles as wide as those of this mean absolute error, or wider."""
    median = offsets[LEVELS.index(0.5)]
    return median + jnp.sign(_LOGISTIC) * jnp.maximum(abs(offsets - median), abs(_LOGISTIC) * error)


def around_flat_line(knots: Float[Array, " levels"], flat: Scalar) -> Float[Array, " levels"]:
    """It most likely goes on; but the tails reach to where the load would be if it ended."""
    low, high = _LEVELS < 0.25, _LEVELS > 0.75
    return jnp.select([low, high], [jnp.minimum(knots, flat), jnp.maximum(knots, flat)], flat)


def with_error(offsets: Float[Array, " levels"], deviation: Scalar) -> Float[Array, " levels"]:
    """Quantiles of an error to which another, with this standard deviation, is added."""
    median = offsets[LEVELS.index(0.5)]
    return median + jnp.sign(_LOGISTIC) * jnp.hypot(
        offsets - median, _LOGISTIC * deviation / DEVIATION
    )

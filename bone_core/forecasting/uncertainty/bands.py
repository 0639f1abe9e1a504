"""Quantiles that keep their promise: the size and the shape of the error, tracked for each lead.

error ≈ unit · size[lead] · volatility^p[lead] · knots[lead, level]

The unit is the error that the network expects. For the next step, it is a usual change times a
profile over the times of day.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION, Average, filled, smoothed
from bone_core.forecasting.results import LEVELS
from bone_core.forecasting.timeline.grid import Grid

PerLead = Float[Array, " leads"]

_LEVELS = np.array(LEVELS)
_LOGISTIC = np.log(_LEVELS / (1 - _LEVELS)) / np.log(4)  # the quantiles, for a mean size of 1


def flat_profile() -> Average:
    return Average.of(1, tuned.FIRST_PROFILE_WEIGHT)


class Bands(NamedTuple):
    size: Average
    knots: Float[Array, "leads levels"]

    @staticmethod
    def wide(grid: Grid) -> "Bands":
        first, later = tuned.FIRST_SIZE_WEIGHTS
        seen = np.where(np.equal(grid.leads, 1), first, later * grid.hour / grid.periods)
        size = Average(jnp.full(len(seen), tuned.FIRST_SIZE), jnp.asarray(seen))
        return Bands(size, jnp.tile(_LOGISTIC, (len(seen), 1)))

    def scales(self, volatility: Array, grid: Grid) -> PerLead:
        """The mean absolute error to expect, in units, given the volatility at the origin."""
        power = np.minimum(1, (np.array(grid.leads) / grid.hour) ** -0.5)
        factor: PerLead = _factor(filled(volatility, 1)) ** power
        return (self.size.value + tuned.LEAST_SIZE) * factor

    def learn(
        self, profile: Average, due: Array, misses: Array, grid: Grid
    ) -> tuple["Bands", Average]:
        """From the error over its scale, at the leads that are `due`.

        A knot climbs by its level when the error lies above it, and else sinks by the rest.
        """
        misses = grid.placed(misses, due, jnp.full(len(grid.leads), jnp.nan))
        ratios = jnp.minimum(abs(misses), tuned.ERROR_LIMIT)
        hours, per_hour = np.array(grid.leads) / grid.hour, grid.hour / grid.periods
        pace = tuned.KNOT_PACE / np.maximum(hours, 1) ** tuned.KNOT_SLOWING / per_hour
        memory = (tuned.SIZE_MEMORY_HOURS + tuned.MEMORY_PER_LEAD * hours) * per_hour
        steps = (_LEVELS - (misses[:, None] < self.knots)) * (tuned.MEDIAN_PACE + abs(_LOGISTIC))
        knots = self.knots + (jnp.isfinite(misses) * pace)[:, None] * steps
        size = (self.size.value + tuned.LEAST_SIZE) * ratios
        share = jnp.maximum(profile.value * ratios[0], tuned.LEAST_PROFILE)
        return (
            Bands(self.size.add(size, memory), knots),
            profile.add(share, tuned.PROFILE_MEMORY_DAYS),
        )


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

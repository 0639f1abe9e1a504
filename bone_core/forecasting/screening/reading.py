"""A reading beside what was expected of it: all that the hypotheses are scored on.

Loads are over the meter's multiplier. Differences between them are relative, as in logs, except
near zero, so that one scale serves a grid, a home and a net load.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax.scipy import stats
from jaxtyping import Array, ArrayLike, Bool, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY
from bone_core.forecasting.features.history import History
from bone_core.forecasting.features.similar_days import PerDay
from bone_core.forecasting.timeline.calendar import Slot
from bone_core.forecasting.timeline.grid import Grid


class Reading(NamedTuple):
    load: Scalar  # NaN if missing
    forecast: Scalar  # from the step before
    error: Scalar  # the mean absolute one of such a forecast
    day_ahead: Scalar  # the forecast from a day before
    day_error: Scalar  # likewise
    past_loads: PerDay
    history: History
    slot: Slot
    peak: Scalar  # the largest load that has been believed
    implausible: Bool[Array, ""]  # it is far outside the range of those
    foretold: Bool[Array, ""]  # the features explain how it differs from the usual
    sensitivity: Scalar
    grid: Grid

    def relative(self, load: ArrayLike, other: ArrayLike) -> Array:
        """log(load / other), bent near zero so that it is finite for any two."""
        return jnp.arcsinh(load / self._knee) - jnp.arcsinh(other / self._knee)

    def share(self, amount: ArrayLike, of: ArrayLike) -> Array:
        """A small amount added to a load, as a `relative` difference."""
        return jnp.divide(amount, jnp.hypot(of, self._knee))

    def is_tiny(self, load: Array) -> Array:
        return abs(load) <= tuned.STILL_ZERO * self.history.magnitude.value

    @property
    def miss(self) -> Scalar:
        return self.relative(self.load, self.forecast)

    @property
    def days(self) -> Int[Array, ""]:
        """On which its time of day has had a load."""
        return jnp.isfinite(self.past_loads).sum()

    @property
    def least_noise(self) -> Scalar:
        """Under which no change is worth an event. A young series' shape is still unknown."""
        young = tuned.FIRST_NOISE / (1 + self.days) ** 2
        return tuned.LEAST_NOISE / jnp.sqrt(self.sensitivity) + young

    @property
    def _knee(self) -> Scalar:
        return tuned.LINEAR_BELOW * self.history.magnitude.value + TINY


def normal(error: ArrayLike, deviation: ArrayLike) -> Array:
    """A log-density."""
    return stats.norm.logpdf(error, scale=deviation)


def heavy_tailed(error: Array, scale: Array) -> Array:
    """Student's log-density, less a constant. No one error counts for much under it."""
    return -jnp.log(scale) - (tuned.FREEDOM + 1) / 2 * jnp.log1p(
        (error / scale) ** 2 / tuned.FREEDOM
    )

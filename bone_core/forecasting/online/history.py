"""The last weeks of a series at its own step, and how a revision changes them.

An age counts steps back from the newest reading, whose age is 0.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from bone_core.forecasting import hyperparameters as tuned

DAYS = 35  # that the next step is compared with
ERROR_DAYS = tuned.RECENT_DAYS  # for which the forecasts are kept too
# What is read of each day, in leads from its counterpart of the newest reading.
OFFSETS = np.array([-23, -11, -6, -4, -3, -2, -1, 0, 1, 2], np.int32)
LAST = 7  # the place of that counterpart
CLOCK_SHIFT_HOURS = 2  # the most by which a change of the clock moves a past day

FOREVER = np.float32(np.inf)


class Revision(NamedTuple):
    """The loads whose ages are from `newest` to below `oldest`, times a factor. NaN hides them."""

    oldest: Any
    newest: Any
    factor: Any

    def only_if(self, condition: ArrayLike) -> "Revision":
        return self._replace(factor=jnp.where(condition, self.factor, 1.0))

    def factors(self, ages: ArrayLike) -> Array:
        return jnp.where((self.newest <= ages) & (ages < self.oldest), self.factor, 1.0)


class History(NamedTuple):
    """Newest last, with NaN where there is none. Each is a day longer than what is read of it."""

    loads: Float[Array, " steps"]
    forecasts: Float[Array, " fewer_steps"]  # the network's, from a step before

    @staticmethod
    def lengths(hour: int) -> tuple[int, int]:
        """For so many steps in an hour."""
        loads = 24 * (DAYS + 2) + CLOCK_SHIFT_HOURS
        forecasts = 24 * (ERROR_DAYS + 1) + CLOCK_SHIFT_HOURS + 1
        return hour * loads, hour * forecasts

    def after(self, elapsed: Int[Array, ""], load: Array, forecast: Array) -> "History":
        """With a reading that comes so many steps after the last."""

        def shifted(values: Array, newest: Array) -> Array:
            padded = jnp.concatenate([values, jnp.full_like(values, jnp.nan)])
            moved = jax.lax.dynamic_slice_in_dim(padded, elapsed, len(values) - 1)
            return jnp.concatenate([moved, newest[None]])

        return History(shifted(self.loads, load), shifted(self.forecasts, forecast))

    def revised(self, *revisions: Revision) -> "History":
        ages = np.arange(len(self.loads), dtype=np.float32)[::-1]
        factors = revisions[0].factors(ages)
        for revision in revisions[1:]:
            factors *= revision.factors(ages)
        return History(self.loads * factors, self.forecasts * factors[-len(self.forecasts) :])


def at_ages(values: Array, ages: Int[Array, "*n"]) -> Float[Array, "*n"]:
    """NaN for what is still to come."""
    places = len(values) - 1 - ages
    return jnp.where(ages < 0, jnp.nan, jnp.take(values, places, mode="clip"))

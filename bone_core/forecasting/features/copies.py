"""Finding the features that are the load again: in another unit, or as its running sum.

Such a column is not known ahead, and a backtest that read it would be told the answer. A copy u
keeps its ratio to the load y from one reading to the next, so u'y = uy' but for rounding. Even a
good forecast of the load misses by far more than that.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bone_core._types import Scalar
from bone_core.forecasting.averages import Average, only_if

_MEMORY = 100  # readings: too many for a feature to keep its ratio by chance
_PRIOR_READINGS = 2  # a column counts as a copy at first, so that a true one is never learnt
_LEAST_SHARE = 0.6  # of the readings, which leaves room for resets, gaps and corrected loads
_MOST_ROUNDING = 0.25  # of the load's change. A constant misses by a half.
_STORED_PRECISION = 1e-6
_PLACES = 10.0 ** -np.arange(7)
# A column's value against the load; its rise against the load; its rise against the load before.
_ROUNDINGS = np.array([1, 2, 2])[:, None]


class Copies(NamedTuple):
    last: Float[Array, "2 columns"]  # in two parts, as a register outgrows single precision
    pairs: Float[Array, "2 forms columns"]  # u and y, when each column last had a value
    proportional: Average  # the share of readings at which each form kept its ratio
    graded: Bool[Array, " columns"]  # it is no flag: it has been other than 0 and 1

    @staticmethod
    def unknown(columns: int) -> "Copies":
        forms = len(_ROUNDINGS), columns
        return Copies(
            jnp.full((2, columns), jnp.nan),
            jnp.full((2, *forms), jnp.nan),
            Average.of(jnp.ones(forms), _PRIOR_READINGS),
            jnp.zeros(columns, bool),
        )

    def without(self, values: Float[Array, " columns"]) -> Float[Array, " columns"]:
        """With NaN in the columns that are copies, or have yet to show that they are not."""
        return only_if(~self.graded | (self.proportional.value.max(0) < _LEAST_SHARE), values)

    def observe(self, values: Float[Array, " columns"], load: Scalar) -> "Copies":
        (u_before, y_before), rise = self.pairs, values - self.last.sum(0)
        loads = jnp.full_like(values, load)
        u, y = jnp.stack([values, rise, rise]), jnp.stack([loads, loads, y_before[0]])

        u_size, y_size, change = abs(u) + abs(u_before), abs(y) + abs(y_before), abs(y - y_before)
        miss = abs(u_before * y - u * y_before)
        rounding = (_last_place(load) * u_size + _ROUNDINGS * _last_place(values) * y_size) / 2
        allowed = rounding + _STORED_PRECISION * u_size * y_size
        kept = miss < jnp.minimum(allowed, _MOST_ROUNDING * change * u_size)
        telling = jnp.isfinite(miss) & (change > _STORED_PRECISION * y_size)

        given, single = jnp.isfinite(values + load), jax.lax.reduce_precision(values, 8, 23)
        return Copies(
            jnp.where(given, jnp.stack([single, values - single]), self.last),
            jnp.where(given, jnp.stack([u, y]), self.pairs),
            self.proportional.add(only_if(telling, 1.0 * kept), _MEMORY),
            self.graded | (abs(values * (1 - values)) > 0),
        )


def _last_place(values: Array) -> Array:
    """The unit of each value's last decimal, such as 0.01 for 3.25."""
    counts = values[..., None] / _PLACES
    return jnp.max(_PLACES * (abs(counts - jnp.round(counts)) < 1e-4), axis=-1)

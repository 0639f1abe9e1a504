"""The range of the values believed so far, outside of which none is let in.

It bounds what one value can do to any scale, lag or covariance. As the first values may be the
wrong ones, it also tells when the values that stray from it have outlasted those that formed it.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import filled, only_if


class Envelope(NamedTuple):
    """Every field has the shape of the values. Only those that differ from the last are counted."""

    low: Array  # NaN before any value
    high: Array
    previous: Array
    support: Array  # values that were believed
    strays: Array  # values in a row that were far outside, or far smaller than the largest

    @staticmethod
    def empty(*shape: int) -> "Envelope":
        nothing, zeros = jnp.full(shape, jnp.nan), jnp.zeros(shape)
        return Envelope(nothing, nothing, nothing, zeros, zeros)

    @property
    def peak(self) -> Array:
        return jnp.maximum(abs(self.low), abs(self.high))

    def excludes(self, values: Array, margin: ArrayLike) -> Array:
        return (values < self.low - margin) | (values > self.high + margin)

    def nearest(self, values: Array) -> Array:
        return jnp.clip(values, filled(self.low, -jnp.inf), filled(self.high, jnp.inf))

    def is_outlasted(self, values: Array, outside: Array, enough: ArrayLike) -> Array:
        """Whether, with these values, strays outnumber the support or are `enough`."""
        return self._strays(values, outside) > jnp.minimum(self.support, enough)

    def add(self, values: Array, outside: Array, believed: Array) -> "Envelope":
        strays, inside = self._strays(values, outside), only_if(believed, values)
        return Envelope(
            jnp.fmin(self.low, inside),
            jnp.fmax(self.high, inside),
            filled(values, self.previous),
            self.support + (believed & self._moves(values) & (strays == 0)),
            strays,
        )

    def _strays(self, values: Array, outside: Array) -> Array:
        dwarfed = abs(values) * tuned.DWARFED < self.peak
        counted = self.strays + (self._moves(values) & (values != 0))
        return jnp.where(outside | dwarfed | jnp.isnan(values), counted, 0)

    def _moves(self, values: Array) -> Array:
        return abs(values - self.previous) > tuned.ROUNDING * abs(values)

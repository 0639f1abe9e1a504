"""One number for each workday: how much flatter, and more like a Sunday, it was than usual.

It is the slope of the day's unusual changes on `Expectation.flattening`. A closure or a lockdown
moves it for days on end, where no single reading is odd.
"""

from math import pi, sqrt
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online.expectation import Expectation

DEVIATION = sqrt(pi / 2)  # of a normal variable, over its mean absolute value


class Pattern(NamedTuple):
    sums: Float[Array, " 3"]  # for the day so far: Σxy, Σx², and its share of a day's readings
    usual_size: Scalar  # of a day's slope
    workdays: Scalar  # that this has been learnt from

    @staticmethod
    def none() -> "Pattern":
        return Pattern(jnp.zeros(3), jnp.zeros(()), jnp.zeros(()))

    def after(
        self, change: Scalar, expected: Expectation, day_ends: Bool[Array, ""], day: int
    ) -> tuple["Pattern", Scalar]:
        """Also gives the slope of a workday that ends, in deviations; else NaN."""
        unusual = change - expected.usual_change
        terms = jnp.stack([unusual * expected.flattening, expected.flattening**2, 1 / day])
        sums = self.sums + jnp.where(jnp.isfinite(terms).all(), terms, 0)
        complete = day_ends & (sums[2] > 1 - tuned.STRAY_SHARE) & (sums[1] > 0)
        slope = sums[0] / sums[1]

        deviation = DEVIATION * jnp.maximum(self.usual_size, tuned.LEAST_NOISE)
        settled = self.workdays >= tuned.RECENT_DAYS
        size = jnp.minimum(abs(slope), jnp.where(settled, tuned.OUTLIER_THRESHOLD * deviation, 1))
        workdays = jnp.minimum(self.workdays + complete, tuned.PATTERN_WORKDAYS)
        usual_size = self.usual_size + jnp.where(complete, (size - self.usual_size) / workdays, 0)
        pattern = Pattern(jnp.where(day_ends, 0, sums), usual_size, workdays)
        return pattern, jnp.where(complete & settled, slope / deviation, jnp.nan)

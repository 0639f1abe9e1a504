"""Stuck meters: readings that stand still, or at zero, where the similar days moved."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import filled, only_if
from bone_core.forecasting.features.history import History
from bone_core.forecasting.features.similar_days import PerDay, mean
from bone_core.forecasting.timeline.grid import Grid


class FlatLine(NamedTuple):
    """The present run of still readings. A solar site's nights are one, but no surprise."""

    length: Int[Array, ""]
    surprise: Scalar  # −log of the chance of such a run, going by the similar days

    def is_stuck(self, grid: Grid) -> Bool[Array, ""]:
        long_enough = self.length >= grid.steps(tuned.FLAT_LEAST_HOURS)
        return long_enough & (self.surprise > tuned.FLAT_EVIDENCE)

    def is_followed(self, grid: Grid) -> Bool[Array, ""]:
        return self.is_stuck(grid) & (self.length >= grid.steps(tuned.FLAT_FOLLOWED_HOURS))

    def add(
        self,
        load: Scalar,
        change: Scalar,
        past_loads: PerDay,
        weights: PerDay,
        habitual: Array,
        history: History,
    ) -> "FlatLine":
        """A missing reading neither extends the run nor ends it."""

        def is_still(load: Array, change: Array) -> Array:
            near_zero = abs(load) <= tuned.FLAT_ZERO * history.magnitude.value
            return near_zero | (abs(change) <= tuned.FLAT_CHANGE * history.step_unit)

        changes = past_loads - history.past_loads
        were_still = only_if(jnp.isfinite(changes), is_still(past_loads, changes))
        chance = jnp.maximum(filled(mean(weights, were_still), 1.0), tuned.FLAT_LEAST_CHANCE)
        chance = jnp.where(habitual | (chance > tuned.FLAT_UNUSUAL), 1, chance)
        still, missing = is_still(load, change), jnp.isnan(load)
        return FlatLine(
            jnp.where(still, self.length + 1, self.length * missing),
            jnp.where(still, self.surprise - jnp.log(chance), self.surprise * missing),
        )

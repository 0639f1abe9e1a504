"""One number for each workday: how far its changes lean towards a flatter, Sunday-like day."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION, Average, clipped, only_if
from bone_core.forecasting.features.similar_days import Views, baseline, mean
from bone_core.forecasting.screening.reading import Reading


class Shape(NamedTuple):
    sums: Float[Array, " 4"]  # of the terms in `add`, for the day so far
    size: Average  # of a day's lean

    @staticmethod
    def none() -> "Shape":
        return Shape(jnp.zeros(4), Average.of())

    @property
    def deviation(self) -> Scalar:
        return DEVIATION * jnp.maximum(self.size.value, tuned.LEAST_NOISE)

    def lean(self, reading: Reading) -> Scalar:
        """In deviations, of a workday that has just ended; else NaN.

        Half of a like lean a year ago is the season's, and unusual weather makes it less sure.
        """
        (lean, last_year), history = self._leans(reading), reading.history
        seasonal = jnp.clip(last_year / 2, jnp.minimum(lean, 0), jnp.maximum(lean, 0))
        weather = history.newest.day_weather_effect / history.day_unit
        lean = (lean - seasonal) / (self.deviation * jnp.hypot(1, weather))
        return only_if(self._is_known, clipped(lean))

    def add(self, reading: Reading) -> "Shape":
        slot, history, last = reading.slot, reading.history, reading.history.newest
        change = only_if(last.measured > 0, reading.load - last.load) / history.step_unit
        past_changes = (reading.past_loads - history.past_loads) / history.step_unit
        weights = *baseline(slot), Views.of(slot).year
        usual, sunday, workday, last_year = (mean(own, past_changes) for own in weights)
        direction = sunday - workday - tuned.SHAPE_FLATTENING * usual
        terms = jnp.append(jnp.stack([change - usual, last_year - usual, direction]) * direction, 1)
        counts = ~slot.day_off & jnp.isfinite(terms).all()
        size = abs(self._leans(reading)[0])
        size = jnp.where(self._is_known, jnp.minimum(size, 3 * self.deviation), size)
        return Shape(
            self.sums * (slot.page > 0) + jnp.where(counts, terms, 0),
            self.size.add(size, tuned.SHAPE_WORKDAYS[1]),
        )

    def _leans(self, reading: Reading) -> Float[Array, " 2"]:
        """That day's and a year before's, if it had over two thirds of its readings."""
        ended = (reading.slot.page == 0) & (3 * self.sums[3] > 2 * reading.grid.day)
        return only_if(ended, self.sums[:2] / self.sums[2])

    @property
    def _is_known(self) -> Array:
        return self.size.seen >= tuned.SHAPE_WORKDAYS[0]

"""How far a sound reading may miss its forecast: the standard deviation of a relative miss."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION, filled
from bone_core.forecasting.features.similar_days import Daily, Views, mean
from bone_core.forecasting.screening.reading import Reading

_AGES = np.array([1, 7, 14])  # yesterday, and the same weekday


class Tails(NamedTuple):
    """Widens the noise of a series whose readings are often odd."""

    width: Scalar

    def noise(self, reading: Reading) -> Scalar:
        # A fall is large in logs, so the error counts against the middle of it.
        forecast = abs(reading.forecast)
        middle = jnp.fmin(forecast, jnp.sqrt(forecast * abs(reading.load)))
        noise = DEVIATION * self.width * reading.share(reading.error, middle)
        # A forecast that is far from the usual load cannot make the usual load odd.
        usual = mean(Views.of(reading.slot).usual, reading.past_loads)
        strayed = filled(abs(reading.relative(reading.forecast, usual)))
        strayed = (strayed - np.log(tuned.PEAK_FACTOR)) / 2
        noise = jnp.maximum(noise / jnp.sqrt(reading.sensitivity), strayed)
        return jnp.clip(noise, reading.least_noise, tuned.MOST_NOISE)

    def after(self, reading: Reading, began: Bool[Array, ""]) -> "Tails":
        """A quantile tracker. `began` says that this reading is the first of an odd run."""
        surprise = (began & ~reading.implausible) - tuned.ODD_SHARE / reading.grid.hour
        return Tails(jnp.maximum(self.width * jnp.exp(tuned.TAILS_PACE * surprise), 1))


class Misses(NamedTuple):
    """The sizes of the odd ones at one time of day. One that recurs is a habit, and no fault."""

    days: Daily

    @staticmethod
    def none() -> "Misses":
        return Misses(Daily.empty(_AGES.max()))

    def excused(self, reading: Reading, odd_steps: Int[Array, ""]) -> Scalar:
        """The largest miss that would be no fault now, or 0.

        A run that is still going on is no habit, however long it has been. A reading that the
        features foretold is sound, and so is a peak that is much like yesterday's.
        """
        ended = _AGES * reading.grid.day > odd_steps
        recurring = jnp.max(ended * filled(self.days.before(reading.slot.day, _AGES)))
        apart = abs(reading.relative(reading.load, reading.past_loads[0]))
        peak = reading.miss > jnp.maximum(tuned.FORETOLD * apart, np.log(tuned.PEAK_FACTOR))
        return jnp.fmax(recurring, (reading.foretold | peak) * abs(reading.miss))

    def add(self, reading: Reading, odd: Bool[Array, ""]) -> "Misses":
        size = jnp.where(odd & ~reading.implausible, abs(reading.miss), 0)
        return Misses(self.days.add(reading.slot.day, size))

"""A feature from outside, here all called weather: its scale, and its course over time."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION, Average, bounded, clipped, filled, only_if
from bone_core.forecasting.timeline.grid import Grid

COLUMNS = 32
Weather = Float[Array, " columns"]
_HALF_LIVES = np.array(tuned.SMOOTHING_HALF_LIVES)


class Conditions(NamedTuple):
    """One column at a step and leading up to it, in its own unit. NaN before any value."""

    value: Scalar  # a missing one is the usual, plus what is left of the last departure
    departure: Scalar
    smoothed: Float[Array, " half_lives"]
    known: Scalar  # 1 for a value that was given, fading to 0 after the last

    @staticmethod
    def unknown(*shape: int) -> "Conditions":
        """In NumPy, so that it costs nothing outside a compiled function."""
        nothing, zeros = np.full(shape, np.nan), np.zeros(shape)
        return Conditions._make((nothing, zeros, nothing[..., None] + _HALF_LIVES, zeros))

    def advance(self, given: Scalar, usual: Scalar, grid: Grid) -> "Conditions":
        """A step later, at a time of day that has this `usual` value."""

        def kept(half_life: ArrayLike) -> Array:
            return jnp.exp2(-1 / jnp.multiply(half_life, grid.hour))

        fading = kept(tuned.ANOMALY_HALF_LIFE_HOURS) * self.departure
        value = filled(given, filled(usual + fading, self.value))
        return Conditions(
            value,
            filled(value - usual),
            filled(value + kept(_HALF_LIVES) * (self.smoothed - value), value),
            jnp.where(jnp.isfinite(given), 1, kept(tuned.KNOWN_HALF_LIFE_HOURS) * self.known),
        )


class Described(NamedTuple):
    """Conditions as the model reads them. With a leading axis, those of every column."""

    standardised: Float[Array, "*columns 1+half_lives"]  # the value, then its smoothings
    known: Array
    on: Array  # 1 for a flag that marks an event, and is on
    rarity: Array  # how far beyond common values it lies, in usual departures
    value: Array
    distance: Array  # of such values from the load, or infinity if this one is not known

    @staticmethod
    def unknown(*shape: int) -> "Described":
        nothing, zeros = jnp.full((*shape, 1 + len(_HALF_LIVES)), jnp.nan), jnp.zeros(shape)
        return Described(nothing, zeros, zeros, zeros, zeros, zeros + jnp.inf)

    def external(self, within: Scalar) -> Scalar:
        """The column that keeps nearest to the load, if `within` that of it on average; or NaN."""
        nearest = jnp.argmin(self.distance)
        return only_if(self.distance[nearest] < within, self.value[nearest])


class Climate(NamedTuple):
    """What has been learnt of a column, to make it free of units."""

    centre: Average
    spread: Average
    variability: Average  # around the usual for the time of day
    distance: Average  # from the load: small for another party's forecast of it
    binary: Bool[Array, ""]  # it has only ever been 0 or 1
    common: Bool[Array, ""]  # as a flag, it has been on too often to be an event

    @staticmethod
    def unknown() -> "Climate":
        none = Average.of()
        return Climate(none, none, none, none, jnp.array(True), jnp.array(False))

    def observe(self, value: Scalar, usual: Average, load: Scalar, grid: Grid) -> "Climate":
        memory, early = tuned.CLIMATE_DAYS * grid.day, only_if(self.is_settling(grid), value)
        centre = self.centre.add(early, memory)
        return Climate(
            centre,
            self.spread.add(abs(early - centre.value), memory),
            self.variability.add(abs(value - usual.known), tuned.MEMORY_DAYS * grid.day),
            self.distance.add(abs(value - load), tuned.MEMORY_DAYS * grid.day),
            self.binary & (filled(value * (1 - value)) == 0),
            (self.common & (centre.seen > tuned.MEMORY_DAYS * grid.day))
            | (centre.value > tuned.COMMON_FLAG),
        )

    def is_settling(self, grid: Grid) -> Bool[Array, ""]:
        return self.centre.seen < tuned.CLIMATE_DAYS * grid.day

    def anomaly(self, value: Scalar, usual: Average) -> Scalar:
        """The departure from the usual for the time of day, of order 1; or NaN."""
        departure = value - usual.known
        return only_if(jnp.isfinite(departure), bounded(departure / (2 * self.variability.value)))

    def described(self, now: Conditions) -> Described:
        """In standard deviations from the mean, or NaN if the column has not varied."""
        deviation = only_if(self.spread.value > 0, DEVIATION * self.spread.value)
        standardised = (jnp.append(now.value, now.smoothed) - self.centre.value) / deviation
        beyond = jnp.maximum(abs(standardised[1]) - tuned.RARE_WEATHER, 0) * ~self.binary
        return Described(
            clipped(standardised, tuned.WEATHER_LIMIT),
            now.known,
            1.0 * (self.binary & ~self.common & (abs(now.value - 1) < 0.5)),
            bounded(beyond * deviation / self.variability.value),
            now.value,
            filled(only_if(now.known > 0.5, self.distance.known), jnp.inf),
        )

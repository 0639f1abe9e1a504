"""Features from outside, here all called weather: their scales, and their course over time."""

from functools import lru_cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION, Average, bounded, clipped, filled, only_if
from bone_core.forecasting.timeline.grid import Grid

COLUMNS = 1 + len(tuned.COVARIATE_TERMS)  # the temperature, then any others
TEMPERATURE = 0
Weather = Float[Array, " columns"]


@lru_cache(maxsize=4096)
def columns(names: tuple[str, ...]) -> tuple[str, ...]:
    """The feature in each column, or "". A name keeps its column when more are appended."""
    temperature = next((name for name in names if "temp" in name.lower()), "")
    others = (name for name in names if name != temperature)
    return (temperature, *others, *[""] * COLUMNS)[:COLUMNS]


class Conditions(NamedTuple):
    """The weather at a step and leading up to it, in its own units. NaN before any value."""

    values: Weather  # a missing one is the usual, plus what is left of the last departure
    departures: Weather
    smoothed: Float[Array, "half_lives columns"]
    known: Weather  # 1 for a value that was given, fading to 0 after the last

    @staticmethod
    def unknown() -> "Conditions":
        """In NumPy, so that it costs nothing outside a compiled function."""
        nothing, zeros = np.full(COLUMNS, np.nan), np.zeros(COLUMNS)
        return Conditions._make((nothing, zeros, np.tile(nothing, (len(_HALF_LIVES), 1)), zeros))

    def advance(self, given: Weather, usual: Weather, grid: Grid) -> "Conditions":
        """A step later, at a time of day that has this `usual` weather."""

        def kept(half_life: ArrayLike) -> Array:
            return jnp.asarray(0.5 ** (1 / np.multiply(half_life, grid.hour)))

        fading = kept(tuned.ANOMALY_HALF_LIFE_HOURS) * self.departures
        values = filled(given, filled(usual + fading, self.values))
        return Conditions(
            values,
            filled(values - usual),
            filled(values + kept(_HALF_LIVES) * (self.smoothed - values), values),
            jnp.where(jnp.isfinite(given), 1, kept(tuned.KNOWN_HALF_LIFE_HOURS) * self.known),
        )


class Climate(NamedTuple):
    """What has been learnt of each column, to make it free of units."""

    centre: Average
    spread: Average
    variability: Average  # around the usual for the time of day
    distance: Average  # from the load: small for another party's forecast of it
    binary: Bool[Array, " columns"]  # it has only ever been 0 or 1

    @staticmethod
    def unknown() -> "Climate":
        none = Average.of(jnp.zeros(COLUMNS))
        return Climate(none, none, none, none, jnp.ones(COLUMNS, bool))

    def observe(self, values: Weather, usual: Average, load: Scalar, grid: Grid) -> "Climate":
        memory, early = tuned.CLIMATE_DAYS * grid.day, only_if(self.is_settling(grid), values)
        centre = self.centre.add(early, memory)
        return Climate(
            centre,
            self.spread.add(abs(early - centre.value), memory),
            self.variability.add(abs(values - usual.known), grid.steps(tuned.ANOMALY_MEMORY_HOURS)),
            self.distance.add(abs(values - load), grid.steps(tuned.RIVAL_MEMORY_HOURS)),
            self.binary & (filled(values * (1 - values)) == 0),
        )

    def is_settling(self, grid: Grid) -> Bool[Array, " columns"]:
        return self.centre.seen < tuned.CLIMATE_DAYS * grid.day

    def standardised(self, values: Float[Array, "*n columns"]) -> Float[Array, "*n columns"]:
        """In standard deviations from the mean. NaN in a column that has not varied."""
        deviation = only_if(self.spread.value > 0, DEVIATION * self.spread.value)
        return clipped((values - self.centre.value) / deviation, tuned.WEATHER_LIMIT)

    def anomalies(self, values: Weather, usual: Average) -> Weather:
        """Departures from the usual for the time of day, of order 1."""
        return bounded((values - usual.known) / (2 * self.variability.value))

    def flags(self, now: Conditions) -> Bool[Array, " columns"]:
        """Which 0/1 features are on."""
        return self.binary & (abs(now.values - 1) < 0.5)

    def rival(self, now: Conditions, within: Scalar) -> Scalar:
        """The column that keeps nearest to the load, if `within` that of it on average; or NaN."""
        distances = filled(self.distance.known, jnp.inf)
        value = only_if(now.known > 0.5, now.values)[jnp.argmin(distances)]
        return only_if(distances.min() < within, value)


_HALF_LIVES = np.array(tuned.SMOOTHING_HALF_LIVES)[:, None]

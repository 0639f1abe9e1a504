"""A series' weather: as it came, as it had been forecast, and as it is to be expected."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from bone_core import State
from bone_core._arrays import choose
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import Average, filled, only_if
from bone_core.forecasting.features.copies import Copies
from bone_core.forecasting.features.lags import Temperature
from bone_core.forecasting.features.weather import (
    COLUMNS,
    TEMPERATURE,
    Climate,
    Conditions,
    Weather,
)
from bone_core.forecasting.monitors.envelope import Envelope
from bone_core.forecasting.predictors import correction
from bone_core.forecasting.timeline.grid import Grid


class UsualWeather(NamedTuple):
    """At one time of day."""

    values: Average
    bias: Average  # of the user's forecasts

    @staticmethod
    def empty() -> "UsualWeather":
        return UsualWeather(Average.of(jnp.zeros(COLUMNS)), Average.of(jnp.zeros(COLUMNS)))


class Station(NamedTuple):
    copies: Copies
    envelope: Envelope
    climate: Climate
    correction: State
    observed: Conditions
    expected: Conditions  # the user's forecasts, corrected; where there was none, as observed
    anomalies: Weather
    warming: Scalar  # the last change in the temperature's anomaly

    @staticmethod
    def empty(grid: Grid) -> "Station":
        unknown, zeros = Conditions.unknown(), jnp.zeros(COLUMNS)
        return Station(
            Copies.unknown(COLUMNS),
            Envelope.empty(COLUMNS),
            Climate.unknown(),
            correction.init(grid),
            unknown,
            unknown,
            zeros,
            zeros[0],
        )

    @property
    def temperature(self) -> Temperature:
        standardised = self.climate.standardised(self.observed.values)[TEMPERATURE]
        return Temperature(self.anomalies[TEMPERATURE], self.warming, standardised)

    def margins(self, grid: Grid) -> Weather:
        """How far outside its envelope a value may lie. A column of zeros has no scale to go by."""
        envelope, shares = (
            self.envelope,
            np.where(np.arange(COLUMNS) == TEMPERATURE, *tuned.WEATHER_MARGINS),
        )
        early = tuned.WEATHER_MARGIN_DAYS * grid.day / (1 + envelope.support)
        by_range = only_if(envelope.support > 0, (envelope.high - envelope.low) * (shares + early))
        return only_if(envelope.peak > 0, jnp.fmin(by_range, tuned.DWARFED * envelope.peak))

    def bounds(self, grid: Grid) -> tuple[Weather, Weather]:
        """The least and the greatest plausible values, or NaN."""
        return self.envelope.low - self.margins(grid), self.envelope.high + self.margins(grid)

    def screen(
        self, values: Weather, load: Scalar, usual: UsualWeather, grid: Grid
    ) -> tuple["Station", UsualWeather, Weather]:
        """The values, with NaN for any that is implausible or is the load again.

        A column starts afresh if its first values were wrong, or if it has a new unit.
        """
        copies = self.copies.observe(values, load)
        values = copies.without(values)
        envelope, enough = self.envelope, tuned.NEW_UNIT_DAYS * grid.day
        outside = envelope.excludes(values, self.margins(grid))
        # Small values are ordinary in a column that has been seen for long enough.
        afresh = envelope.is_outlasted(values, outside, enough) & (
            outside | (envelope.support < enough)
        )
        blank, outside = Station.empty(grid), outside & ~afresh
        kept = {
            name: choose(afresh, getattr(blank, name), getattr(self, name))
            for name in ("envelope", "climate", "observed", "expected")
        }
        kept["envelope"] = kept["envelope"].add(values, outside, ~outside)
        station = self._replace(copies=copies, **kept)
        return station, station._within(usual), only_if(~outside, values)

    def _within(self, usual: UsualWeather) -> UsualWeather:
        """A time of day may still hold weather from before its column started afresh."""
        nearest = self.envelope.nearest(usual.values.value)
        return usual._replace(values=usual.values._replace(value=nearest))

    def _corrected(self, forecast: Weather, usual: UsualWeather, grid: Grid) -> Weather:
        return correction.corrected(self.correction, forecast, *usual, self.climate, grid)

    def _plausible(self, forecast: Weather, grid: Grid) -> Weather:
        outside = self.envelope.excludes(forecast, self.margins(grid))
        return only_if(~outside, self.copies.without(forecast))

    def observe(
        self, values: Weather, forecast: Weather, usual: UsualWeather, load: Scalar, grid: Grid
    ) -> tuple["Station", UsualWeather]:
        """A step's weather, and what the user had forecast for it. Either may be NaN."""
        forecast = self._plausible(forecast, grid)
        expected = self._corrected(forecast, usual, grid)
        filters, bias = correction.learn(
            self.correction, forecast, values, *usual, self.climate, grid
        )
        climate = self.climate.observe(values, usual.values, load, grid)
        anomalies = climate.anomalies(values, usual.values)
        station = Station(
            self.copies,
            self.envelope,
            climate,
            filters,
            self.observed.advance(filled(values, expected), usual.values.known, grid),
            self.expected.advance(filled(expected, values), usual.values.known, grid),
            anomalies,
            (anomalies - self.anomalies)[TEMPERATURE],
        )
        return station, UsualWeather(usual.values.add(values, tuned.USUAL_WEATHER_DAYS), bias)

    def now(self) -> Conditions:
        """Where a forecast starts from. Nothing is known of the coming weather yet."""
        return self.observed._replace(known=jnp.zeros(COLUMNS))

    def foresee(
        self,
        before: Conditions,
        forecast: Weather,
        as_usual: Bool[Array, " columns"],
        usual: UsualWeather,
        grid: Grid,
    ) -> Conditions:
        """The step after `before`. In columns `as_usual`, the forecast is for the usual weather."""
        forecast, usual = self._plausible(forecast, grid), self._within(usual)
        expected = self._corrected(forecast, usual, grid)
        expected = jnp.where(as_usual & jnp.isfinite(forecast), usual.values.known, expected)
        return before.advance(expected, usual.values.known, grid)

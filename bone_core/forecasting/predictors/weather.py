"""A series' weather: as it came, as it had been forecast, and as it is to be expected."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool

from bone_core import State
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import Average, filled
from bone_core.forecasting.features.lags import Temperature
from bone_core.forecasting.features.weather import (
    COLUMNS,
    TEMPERATURE,
    Climate,
    Conditions,
    Weather,
)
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
    climate: Climate
    correction: State
    observed: Conditions
    expected: Conditions  # the user's forecasts, corrected; where there was none, as observed
    anomalies: Weather
    warming: Scalar  # the last change in the temperature's anomaly

    @staticmethod
    def empty(grid: Grid) -> "Station":
        unknown, zeros = Conditions.unknown(), jnp.zeros(COLUMNS)
        return Station(Climate.unknown(), correction.init(grid), unknown, unknown, zeros, zeros[0])

    @property
    def temperature(self) -> Temperature:
        standardised = self.climate.standardised(self.observed.values)[TEMPERATURE]
        return Temperature(self.anomalies[TEMPERATURE], self.warming, standardised)

    def observe(
        self, values: Weather, forecast: Weather, usual: UsualWeather, load: Scalar, grid: Grid
    ) -> tuple["Station", UsualWeather]:
        """A step's weather, and what the user had forecast for it. Either may be NaN."""
        expected = correction.corrected(self.correction, forecast, *usual, self.climate, grid)
        filters, bias = correction.learn(
            self.correction, forecast, values, *usual, self.climate, grid
        )
        climate = self.climate.observe(values, usual.values, load, grid)
        anomalies = climate.anomalies(values, usual.values)
        station = Station(
            climate,
            filters,
            self.observed.advance(filled(values, expected), usual.values, grid),
            self.expected.advance(filled(expected, values), usual.values, grid),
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
        expected = correction.corrected(self.correction, forecast, *usual, self.climate, grid)
        expected = jnp.where(as_usual & jnp.isfinite(forecast), usual.values.known, expected)
        return before.advance(expected, usual.values, grid)

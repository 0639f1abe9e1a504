"""One column of a series' weather: as it came, as it had been forecast, and as to be expected."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from bone_core._arrays import choose, repeat, take
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import filled, only_if
from bone_core.forecasting.bank import Filter
from bone_core.forecasting.envelope import Envelope
from bone_core.forecasting.features import correction
from bone_core.forecasting.features.copies import Copies
from bone_core.forecasting.features.correction import Forecasts, UsualWeather
from bone_core.forecasting.features.weather import Climate, Conditions
from bone_core.forecasting.timeline.grid import DAY, EARLY, HOUR, Grid

LAST, EARLIER, OBSERVED = 0, 1, 2  # the axis `tracks`


class Column(NamedTuple):
    copies: Copies
    envelope: Envelope
    climate: Climate
    correction: Filter
    tracks: Conditions  # the user's two forecasts, corrected, or else as observed; and as observed
    value: Scalar  # the last, or NaN if there was none to believe
    anomaly: Scalar  # likewise
    warming: Scalar  # the last change in that

    @staticmethod
    def empty() -> "Column":
        nothing, tracks = jnp.array(jnp.nan), repeat(Conditions.unknown(), 3)
        parts = Copies.unknown(1), Envelope.empty(), Climate.unknown(), correction.init()
        return Column(*parts, tracks, nothing, nothing, jnp.zeros(()))

    def bounds(self, grid: Grid) -> tuple[Array, Array]:
        """The least and the greatest plausible value. A column of zeros has no scale, so NaN."""
        envelope, span = self.envelope, self.envelope.high - self.envelope.low
        share = filled(span / self.climate.spread.value / tuned.SPREADS_PER_MARGIN)
        share = jnp.clip(share, *tuned.WEATHER_MARGINS)
        early = tuned.WEATHER_MARGIN_DAYS * grid.day / (1 + envelope.support)
        margin = only_if(envelope.support > 0, span * (share + early))
        margin = only_if(envelope.peak > 0, jnp.fmin(margin, tuned.DWARFED * envelope.peak))
        return envelope.low - margin, envelope.high + margin

    def screen(self, value: Scalar, load: Scalar, grid: Grid) -> "Column":
        """Believe a value, unless it is implausible or is the load again.

        The column starts afresh if its first values were wrong, or if it has a new unit.
        """
        copies = self.copies.observe(value[None], load)
        value, enough = copies.without(value)[0], tuned.NEW_UNIT_DAYS * grid.day
        outside = self._excludes(value, grid)
        # Small values are ordinary in a column that has been seen for long enough.
        afresh = self.envelope.is_outlasted(value, outside, enough) & (
            outside | (self.envelope.support < enough)
        )
        kept, outside = choose(afresh, Column.empty(), self), outside & ~afresh
        envelope = kept.envelope.add(value, outside, ~outside)
        return kept._replace(copies=copies, envelope=envelope, value=only_if(~outside, value))

    def observe(
        self, forecasts: Forecasts, usual: UsualWeather, load: Scalar, grid: Grid
    ) -> tuple["Column", UsualWeather]:
        """Learn from the value that was screened, and from what had been forecast for it."""
        value, forecasts, usual = self.value, self._plausible(forecasts, grid), self._within(usual)
        last, early = correction.corrected(
            self.correction, forecasts, np.arange(2), usual, self.climate
        )
        filters, bias = correction.learn(
            self.correction, forecasts, value, usual, self.climate, grid
        )
        climate = self.climate.observe(value, usual.value, load, grid)
        anomaly = climate.anomaly(value, usual.value)
        given = filled(jnp.stack([last, early, value]), filled(last, value))
        advance = jax.vmap(partial(Conditions.advance, usual=usual.value.known, grid=grid))
        column = self._replace(
            climate=climate,
            correction=filters,
            tracks=advance(self.tracks, given),
            anomaly=anomaly,
            warming=filled(anomaly) - filled(self.anomaly),
        )
        return column, UsualWeather(usual.value.add(value, tuned.USUAL_WEATHER_DAYS), bias)

    def now(self) -> Conditions:
        """Where a forecast starts from. Nothing is known of the coming weather yet."""
        return take(self.tracks, OBSERVED)._replace(known=jnp.zeros(()))

    def foresee(
        self,
        before: Conditions,
        forecast: Scalar,
        as_usual: Bool[Array, ""],
        usual: UsualWeather,
        lead: Array,
        grid: Grid,
    ) -> Conditions:
        """The step after `before`. If `as_usual`, the forecast is for the usual weather."""
        forecast, usual = self._plausible(forecast, grid)[0], self._within(usual)
        earliness = jnp.clip((lead * HOUR / grid.hour - DAY) / EARLY, 0, 1)
        expected = correction.corrected(self.correction, forecast, earliness, usual, self.climate)
        as_usual &= jnp.isfinite(forecast)
        return before.advance(
            jnp.where(as_usual, usual.value.known, expected), usual.value.known, grid
        )

    def _within(self, usual: UsualWeather) -> UsualWeather:
        """A time of day may still hold weather from before its column started afresh."""
        nearest = self.envelope.nearest(usual.value.value)
        return usual._replace(value=usual.value._replace(value=nearest))

    def _excludes(self, values: Array, grid: Grid) -> Array:
        low, high = self.bounds(grid)
        return (values < low) | (values > high)

    def _plausible(self, forecasts: Array, grid: Grid) -> Array:
        return only_if(~self._excludes(forecasts, grid), self.copies.without(forecasts))

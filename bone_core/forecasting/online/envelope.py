"""What a series has shown in the last weeks: its range, and how much it can surprise."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online.history import DAYS, ERROR_DAYS, History
from bone_core.forecasting.timeline.grid import DAYS_A_WEEK

# So many days of readings can rule out the first ones: a day of the weekend is always among them.
RULING_OUT_DAYS = DAYS_A_WEEK - 1


class Envelope(NamedTuple):
    days: Scalar  # of readings
    low: Scalar
    high: Scalar
    mean: Scalar
    surprise: Scalar  # the network's largest miss on its second worst day
    idle: Bool[Array, ""]  # it is no more than noise about a constant
    capped: Bool[Array, ""]
    implausible_start: Bool[Array, ""]  # it is young, and its last days exclude an earlier reading

    @staticmethod
    def of(history: History, unsettled: Scalar, hour: int) -> "Envelope":
        """Without the newest readings, of which so many are `unsettled`."""
        loads = history.loads
        day = 24 * hour
        ages = np.arange(DAYS * day, dtype=np.float32)[::-1].reshape(DAYS, day)

        def by_day(lag: int) -> Array:
            table = loads[len(loads) - lag - ages.size :][: ages.size].reshape(ages.shape)
            return jnp.where(ages < unsettled, jnp.nan, table)

        table = by_day(0)
        known = jnp.isfinite(table)
        count = known.sum()
        highs = jnp.where(known, table, -jnp.inf).max(1)
        lows = jnp.where(known, table, jnp.inf).min(1)
        mean = _mean(table)
        forecasts = history.forecasts[-ERROR_DAYS * day :].reshape(ERROR_DAYS, day)
        surprises = jnp.fmax(abs(table[-ERROR_DAYS:] - forecasts), 0).max(1)
        whole = Envelope(
            days=count / day,
            low=lows.min(),
            high=highs.max(),
            mean=mean,
            surprise=jnp.where(surprises < surprises.max(), surprises, 0).max(),
            idle=_mean(abs(table - by_day(hour))) >= _mean(abs(table - mean)) - 1e-4 * abs(mean),
            capped=(table == highs.max()).sum() > tuned.CAP_SHARE * DAYS * day,
            implausible_start=count < tuned.RECENT_DAYS * day,
        )
        late = slice(-RULING_OUT_DAYS, None)
        lately = whole._replace(low=lows[late].min(), high=highs[late].max())
        ruled_out = lately.excludes(whole.low) | lately.excludes(whole.high)
        each_day_read = known[late].any(1).all()
        return whole._replace(implausible_start=whole.implausible_start & each_day_read & ruled_out)

    @property
    def peak(self) -> Scalar:
        return jnp.maximum(self.high, -self.low)

    @property
    def one_signed(self) -> Bool[Array, ""]:
        return (self.low >= 0) | (self.high <= 0)

    def dwarfed_by(self, load: Scalar) -> Bool[Array, ""]:
        return abs(load) > tuned.PLAUSIBLE_FACTOR * self.peak

    def is_dead_at(self, load: Scalar) -> Bool[Array, ""]:
        """Whether a load is next to nothing, where this one never is."""
        return self.excludes(load) & (tuned.UNIT_FACTOR * abs(load) < self.peak)

    def excludes(self, load: Scalar) -> Bool[Array, ""]:
        """Whether a load is far beyond its peak, or far nearer to zero than it has ever come."""
        too_low = (self.low > 0) & (tuned.PLAUSIBLE_FACTOR * load < self.low)
        too_high = (self.high < 0) & (tuned.PLAUSIBLE_FACTOR * load > self.high)
        return self.dwarfed_by(load) | too_low | too_high


def _mean(values: Array, axis: int | None = None) -> Array:
    """Of those that are known; else 0."""
    known = jnp.isfinite(values)
    return jnp.where(known, values, 0).sum(axis) / jnp.maximum(known.sum(axis), 1)

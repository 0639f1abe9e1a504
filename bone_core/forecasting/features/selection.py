"""Which columns the regression reads: forward selection, on running covariances.

Every column's departure from its usual is set against the load's. Several times a day the columns
are taken in turn, each for what it explains that the others before it have not. Over a few weeks
even heating and cooling are straight lines, so the covariances are recent, and the scores are what
lasts. Names and places play no part.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, Average, filled, only_if, whitened
from bone_core.forecasting.features.weather import COLUMNS, Climate, Weather
from bone_core.forecasting.timeline.grid import Grid

# A column for each, or NONE. The first, which gets curves, is also among the others.
Selected = Int[Array, " selected"]
NONE, LEADING = -1, 0
SELECTED = 1 + tuned.SELECTED_COLUMNS


class Selection(NamedTuple):
    selected: Selected
    relevance: Average  # the share of the load's variance that each column adds
    absence: Weather  # steps since its last value
    products: Float[Array, "columns columns"]  # these four are sums that fade
    with_load: Weather
    variance: Scalar
    steps: Scalar
    recent: Weather  # the departures of the last hour
    recent_load: Scalar

    @staticmethod
    def empty() -> "Selection":
        zeros, zero = jnp.zeros(COLUMNS), jnp.zeros(())
        none, nothing = jnp.full(SELECTED, NONE, jnp.int32), jnp.full(COLUMNS, jnp.nan)
        square = jnp.outer(zeros, zeros)
        return Selection(none, Average.of(zeros), nothing, square, zeros, zero, zero, zeros, zero)

    def observe(
        self, anomalies: Weather, deviation: Scalar, climate: Climate, page: Array, grid: Grid
    ) -> "Selection":
        """From the columns' departures and the load's, each of order 1, or NaN."""
        counts, given = jnp.isfinite(deviation), jnp.isfinite(anomalies)
        x, recent = whitened(anomalies, self.recent, grid.hour)
        y, recent_load = whitened(deviation, self.recent_load, grid.hour)
        x, y = counts * filled(x), filled(y)
        kept = 1 - counts / (tuned.MEMORY_DAYS * grid.day)
        self = self._replace(
            absence=jnp.where(given, 0, self.absence + 1),
            products=kept * self.products + jnp.outer(x, x),
            with_load=kept * self.with_load + x * y,
            variance=kept * self.variance + y * y,
            steps=kept * self.steps + counts,
            recent=recent,
            recent_load=recent_load,
        )
        due = (page % grid.steps(tuned.SELECTION_HOURS) == 0) & (self.relevance.seen + given).any()
        result: Selection = jax.lax.cond(due, lambda: self._revised(climate, grid), lambda: self)
        return result

    def _revised(self, climate: Climate, grid: Grid) -> "Selection":
        """Drop the columns that have stopped or no longer help, and take in the best other."""
        present = self.absence < tuned.ABSENT_DAYS * grid.day
        columns, places = np.arange(COLUMNS), np.arange(SELECTED)
        leading, chosen = self.selected[LEADING] == columns, self.selected[:, None] == columns
        favour = jnp.where(chosen.any(0), tuned.INCUMBENCY, 1.0)
        # Of two columns that say the same, such as a flag and its opposite, the lower wins.
        favour *= 1 - tuned.ROUNDING * filled(climate.centre.value / climate.spread.value)
        by_chance = tuned.CHANCE_HOURS * grid.hour / (self.steps + tuned.CHANCE_HOURS * grid.hour)
        moments = self.products, self.with_load, self.variance
        gains = forward_selection(*moments, favour * present, by_chance)
        relevance = self.relevance.add(
            only_if(self.absence < grid.day, gains),
            tuned.CLIMATE_DAYS * 24 / tuned.SELECTION_HOURS,
        )
        # A flag's effect may cancel over the hours of a day, and it was sent on purpose.
        flag = climate.binary & (climate.spread.value > 0)
        merit = (relevance.value + tuned.LEAST_RELEVANCE * flag * (1 + favour)) * present
        merit *= jnp.where(chosen.any(0), tuned.TENURE, 1)
        merit = jnp.where(merit > tuned.LEAST_RELEVANCE, merit, 0)

        held = jnp.where(places == LEADING, jnp.inf, chosen @ merit)
        others = merit * ~chosen.any(0)
        replaced = (places == jnp.argmin(held)) & (others.max() > held)
        selected = jnp.where(replaced, jnp.argmax(others), jnp.where(held > 0, self.selected, NONE))
        curved = merit * (selected[1:, None] == columns).any(0) * ~climate.binary
        curved *= jnp.where(leading, tuned.TENURE, 1)
        selected = selected.at[LEADING].set(jnp.where(curved.any(), jnp.argmax(curved), NONE))
        return self._replace(selected=selected.astype(jnp.int32), relevance=relevance)


def forward_selection(
    covariance: Array, with_load: Array, variance: Scalar, favour: Array, by_chance: Scalar
) -> Array:
    """The share of the variance that each column removes, if it is among the first to be taken.

    The next is the one with the greatest gain times `favour`. Of the variance that is left, it is
    expected to remove the share `by_chance` in any case, which does not count.
    """
    ridge = tuned.SELECTION_RIDGE * jnp.sum(covariance * np.eye(len(favour)), 1) + TINY

    def take(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        covariance, with_load, left, gains, taken = carry
        own = jnp.sum(covariance * np.eye(len(favour)), 1) + ridge
        removed = with_load**2 / own * ~taken * (favour > 0)
        best = jnp.argmax(removed * favour)
        slopes = covariance[best] / own[best] * (removed[best] > 0)
        is_best = (np.arange(len(favour)) == best) & (removed > 0)
        return (
            covariance - jnp.outer(slopes, covariance[best]),
            with_load - slopes * with_load[best],
            left - removed[best],
            gains + is_best * jnp.maximum(removed - by_chance * left, 0),
            taken | is_best,
        )

    start = covariance, with_load, variance, 0 * with_load, jnp.zeros(len(favour), bool)
    gains: Array = jax.lax.fori_loop(0, SELECTED, take, start)[3]
    return gains / (variance + TINY)


def picked(values: Float[Array, "*n columns"], selected: Array) -> Float[Array, "*n selected"]:
    """NaN where no column is selected."""
    return only_if(selected != NONE, values[..., jnp.maximum(selected, 0)])

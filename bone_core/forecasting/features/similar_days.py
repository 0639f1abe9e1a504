"""The past days at one time of day, and what those like a given day did."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from bone_core._arrays import push
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import filled
from bone_core.forecasting.timeline.calendar import AGES, FRIDAY, SUNDAY, YEAR, Slot

PerDay = Float[Array, " ages"]  # one value for each of AGES

_RECENT = np.less(AGES, YEAR / 2)
_FELT_AGE = np.where(_RECENT, AGES, tuned.YEAR_AGO_DAYS + abs(AGES - YEAR))
_UNTIL_A_YEAR = np.where(_RECENT, 1e-6, 1)  # recent days stand in while there are no others


class Daily(NamedTuple):
    """A value for each of the last days: `values[i]` is that of i days before `day`, or NaN."""

    values: Float[Array, "depth ..."]
    day: Int[Array, ""]

    @staticmethod
    def empty(*shape: int) -> "Daily":
        return Daily(jnp.full(shape, jnp.nan), jnp.int32(0))

    def before(self, day: Array, ages: ArrayLike) -> Array:
        index = ages - (day - self.day)
        return self.values.at[index].get(
            mode="fill", fill_value=jnp.nan, wrap_negative_indices=False
        )

    def until(self, day: Array) -> Float[Array, "depth ..."]:
        """The values as they would lie on that day. This is far quicker than `before`."""
        nothing, days = jnp.full(self.values.shape[1:], jnp.nan), day - self.day
        values: Array = jax.lax.fori_loop(
            0, jnp.minimum(days, len(self.values)), lambda _, own: push(own, nothing), self.values
        )
        return values

    def add(self, day: Array, value: Array) -> "Daily":
        return Daily(self.until(day).at[0].set(value), day)


class Views(NamedTuple):
    """Five ways to choose the days like a given day: as weights, or as the means under them."""

    latest: Array  # the last few days, of whatever type
    fast: Array  # the last few of its type: workday, Saturday or Sunday
    usual: Array  # weeks of its type
    weekday: Array
    year: Array  # its type, a year ago

    @staticmethod
    def of(slot: Slot) -> "Views":
        same_weekday, same_type = likeness(slot)
        by_type = same_type + tuned.OTHER_TYPE_WEIGHT
        return Views(
            latest=_recent(tuned.LATEST_DECAY),
            fast=_recent(tuned.FAST_DECAY) * by_type,
            usual=_recent(tuned.USUAL_DECAY) * by_type,
            weekday=_recent(tuned.WEEKDAY_DECAY) * (same_weekday + tuned.OTHER_WEEKDAY_WEIGHT),
            year=_UNTIL_A_YEAR * tuned.YEAR_DECAY**_FELT_AGE * (by_type + same_weekday),
        )

    def means(self, values: Float[Array, " ages"]) -> "Views":
        """Of values for the first few of AGES, or for all."""
        return Views(*mean(jnp.stack(self)[:, : len(values)], values))


def nearest(slot: Slot, distance: PerDay) -> PerDay:
    """Weights on the days whose last hours ran most like today's."""
    same_weekday, same_type = likeness(slot)
    any_day, for_type, for_weekday = tuned.NEAREST_KIND_WEIGHTS
    by_age = np.where(_RECENT, 1, tuned.NEAREST_YEAR_WEIGHT) / (_FELT_AGE + tuned.NEAREST_AGE_DAYS)
    prior = (any_day + for_type * same_type + for_weekday * same_weekday) * by_age
    return filled(prior / (distance + tuned.NEAREST_DISTANCES[0]) ** 2)


def baseline(slot: Slot) -> tuple[PerDay, PerDay, PerDay]:
    """Weights on a long past but its year's end: of this day's type, of Sundays, of workdays."""
    slow = _recent(tuned.BASELINE_DECAY) * ~slot.past_year_end
    own = slow * np.greater(AGES, tuned.BASELINE_GAP_DAYS)
    by_type = likeness(slot)[1] + tuned.OTHER_TYPE_WEIGHT
    return own * by_type, slow * (slot.past_kinds == SUNDAY), slow * (slot.past_kinds <= FRIDAY)


def mean(weights: Float[Array, "*views ages"], values: PerDay) -> Float[Array, " *views"]:
    """The weighted mean of the values that are known, or NaN."""
    known = jnp.isfinite(values)
    return jnp.sum(weights * filled(values), axis=-1) / jnp.sum(weights * known, axis=-1)


def _recent(decay: float) -> PerDay:
    return jnp.asarray(_RECENT * decay**_FELT_AGE)


def likeness(slot: Slot) -> tuple[PerDay, PerDay]:
    same_weekday = slot.past_kinds == slot.kind
    same_type = jnp.maximum(slot.past_kinds, FRIDAY) == jnp.maximum(slot.kind, FRIDAY)
    return same_weekday.astype(float), same_type.astype(float)

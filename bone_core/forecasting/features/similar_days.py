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
_NEGLIGIBLE = 1e-6
_UNTIL_A_YEAR = np.where(_RECENT, _NEGLIGIBLE, 1)  # recent days stand in while there are no others

# For each of `Views`, a day's weight for being any day, of the same type, and of the same weekday.
_LIKENESS = np.array(
    [
        [1, 0, 0],
        [tuned.OTHER_TYPE_WEIGHT, 1, 0],
        [tuned.OTHER_TYPE_WEIGHT, 1, 0],
        [_NEGLIGIBLE, 0, 1],  # so that a habitual zero stays zero
        [tuned.OTHER_TYPE_WEIGHT, 1, 1],
    ]
)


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
        return Views(*Views.weights(slot))

    @staticmethod
    def weights(slot: Slot) -> Float[Array, "views ages"]:
        same_weekday, same_type = likeness(slot)
        any_day, by_type, by_weekday = _LIKENESS.T[..., None]
        by_age = np.c_[list(tuned.VIEW_DECAYS)] ** _FELT_AGE * [*[_RECENT] * 4, _UNTIL_A_YEAR]
        return jnp.asarray(by_age * (any_day + by_type * same_type + by_weekday * same_weekday))

    @staticmethod
    def means(slot: Slot, values: PerDay) -> "Views":
        return Views(*mean(Views.weights(slot), values))


def nearest(slot: Slot, distance: PerDay) -> PerDay:
    """Weights on the days whose last hours ran most like today's."""
    same_weekday, same_type = likeness(slot)
    any_day, for_type, for_weekday = tuned.NEAREST_KIND_WEIGHTS
    by_age = np.where(_RECENT, 1, tuned.NEAREST_YEAR_WEIGHT) / (_FELT_AGE + tuned.NEAREST_AGE_DAYS)
    prior = (any_day + for_type * same_type + for_weekday * same_weekday) * by_age
    return filled(prior / (distance + tuned.NEAREST_DISTANCES[0]) ** 2)


def baseline(slot: Slot) -> tuple[PerDay, PerDay, PerDay]:
    """Weights on a long past but its year's end: of this day's type, of Sundays, of workdays."""
    slow = ~slot.past_year_end * (_RECENT * tuned.BASELINE_DECAY**_FELT_AGE)
    own = slow * np.greater(AGES, tuned.BASELINE_GAP_DAYS)
    by_type = likeness(slot)[1] + tuned.OTHER_TYPE_WEIGHT
    return own * by_type, slow * (slot.past_kinds == SUNDAY), slow * (slot.past_kinds <= FRIDAY)


def mean(weights: Float[Array, "*views ages"], values: PerDay) -> Float[Array, " *views"]:
    """The weighted mean of the values that are known, or NaN."""
    known = jnp.isfinite(values)
    return jnp.sum(weights * filled(values), axis=-1) / jnp.sum(weights * known, axis=-1)


def likeness(slot: Slot) -> tuple[PerDay, PerDay]:
    same_weekday = slot.past_kinds == slot.kind
    same_type = jnp.maximum(slot.past_kinds, FRIDAY) == jnp.maximum(slot.kind, FRIDAY)
    return same_weekday.astype(float), same_type.astype(float)

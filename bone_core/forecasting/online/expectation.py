"""What the coming reading will be judged against."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting import layers
from bone_core.forecasting.online.history import DAYS, LAST
from bone_core.forecasting.timeline.calendar import SUNDAY, Dates
from bone_core.forecasting.timeline.grid import DAYS_A_WEEK

_BASELINE = np.arange(1, DAYS + 1) >= DAYS_A_WEEK  # days too old to hold a new pattern


class Expectation(NamedTuple):
    """All are in the unit of the usual regime."""

    load: Scalar  # the network's forecast; NaN if there is nothing to go by
    error: Scalar  # its mean absolute error
    former_load: Scalar  # at this time on like days, from before the last change of level
    former_error: Scalar
    stillness: Scalar  # how often the past days repeated their last reading at this time
    usual_change: Scalar  # in this step
    flattening: Scalar  # how a closure would alter that; NaN unless this is an ordinary workday

    @staticmethod
    def none() -> "Expectation":
        return Expectation._make(jnp.full(len(Expectation._fields), jnp.nan))

    @staticmethod
    def of(
        load: Scalar,
        error: Scalar,
        past: Float[Array, "days offsets"],
        table: Int[Array, "days+1 columns"],
        former: Bool[Array, " days"],
    ) -> "Expectation":
        """`past` has the loads around this time on each past day."""
        dates = Dates.of(table)
        changes = past[:, LAST + 1] - past[:, LAST]
        known = jnp.isfinite(changes)
        changes = jnp.where(known, changes, 0)
        loads = jnp.where(known, past[:, LAST + 1], 0)
        alike = known * (dates.day_off[1:] == dates.day_off[0])
        alike *= 1.0 + (dates.kind[1:] == dates.kind[0])
        former_load = layers.mean(loads, alike * former)
        stillness = (tuned.STILLNESS_PRIOR + jnp.sum(alike * (changes == 0))) / (1 + alike.sum())

        baseline = _BASELINE & known & (dates.year_end[1:] == 0)
        usual_change, _ = layers.robust_mean(changes, baseline * alike)
        sundays = baseline & (dates.kind[1:] == SUNDAY)
        flattening = layers.mean(changes, sundays) - (1 + tuned.FLATTENING_SHARE) * usual_change
        ordinary = ~dates.day_off[0] & (dates.year_end[0] == 0) & sundays.any()
        return Expectation(
            load=load,
            error=error,
            former_load=former_load,
            former_error=layers.mean(abs(loads - former_load), alike * former),
            stillness=jnp.maximum(stillness, tuned.LEAST_STILLNESS),
            usual_change=usual_change,
            flattening=jnp.where(ordinary, flattening, jnp.nan),
        )

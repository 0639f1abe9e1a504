"""The last stage: a mixture of experts, each weighted by a power of its recent error."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, Average, filled
from bone_core.forecasting.timeline.grid import Grid


class Experts(NamedTuple):
    """Forecasts of one load. One that is NaN sits out."""

    stacker: Scalar
    same_weekday: Scalar  # a load that repeats itself exactly is beyond any learnt weights
    rival: Scalar


def init(grid: Grid) -> Average:
    """Each expert's error at each lead, in expected errors."""
    first = np.r_[1.0, [tuned.MIXTURE_HANDICAP] * (len(Experts._fields) - 1)]
    seen = np.outer(grid.steps(tuned.MIXTURE_FIRST_HOURS) / grid.periods, np.ones_like(first))
    return Average(jnp.tile(first, (len(seen), 1)), jnp.asarray(seen))


def predict(errors: Average, experts: Experts, shares: Float[Array, " leads"]) -> Scalar:
    forecasts, own = jnp.stack(experts), shares @ errors.value + TINY
    own = jnp.where(jnp.isfinite(forecasts), own, jnp.inf)
    weights = (own.min() / own) ** tuned.MIXTURE_POWER
    return jnp.sum(weights * filled(forecasts)) / weights.sum()


def learn(errors: Average, due: Array, misses: Float[Array, "due experts"], grid: Grid) -> Average:
    """From each expert's latest error, in expected errors."""
    misses = grid.placed(misses, due, jnp.nan * errors.value)
    sizes = jnp.minimum(abs(misses), tuned.ERROR_LIMIT * jnp.maximum(errors.value, 1))
    return errors.add(sizes, grid.steps(tuned.MIXTURE_MEMORY_HOURS) / grid.periods[:, None])

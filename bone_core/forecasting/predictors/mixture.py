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
    lags: Scalar
    same_weekday: Scalar  # these two are naive means: they bound the harm that the others can do
    same_type: Scalar
    rival: Scalar


def init(grid: Grid) -> Average:
    """Each expert's error at each scored lead, in expected errors."""
    first = np.r_[1, [tuned.MIXTURE_HANDICAP] * (len(Experts._fields) - 1)]
    return Average.of(jnp.tile(first, (len(grid.scored_leads), 1)), seen=grid.day)


def predict(errors: Average, experts: Experts, shares: Float[Array, " leads"]) -> Scalar:
    """`shares` place the lead among the scored ones."""
    forecasts, own = jnp.stack(experts), shares @ errors.value + TINY
    own = jnp.where(jnp.isfinite(forecasts), own, jnp.inf)
    weights = (own.min() / own) ** tuned.MIXTURE_POWER
    return jnp.sum(weights * filled(forecasts)) / weights.sum()


def learn(errors: Average, misses: Float[Array, "leads experts"], grid: Grid) -> Average:
    """From each expert's latest error, in expected errors."""
    sizes = jnp.minimum(abs(misses), tuned.ERROR_LIMIT * jnp.maximum(errors.value, 1))
    return errors.add(sizes, grid.steps(tuned.MIXTURE_MEMORY_HOURS))

"""The last stage: a mixture of experts, each weighted by a power of its recent error."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, Average, filled


class Experts(NamedTuple):
    """Forecasts of one load. One that is NaN sits out."""

    stacker: Scalar
    same_weekday: Scalar  # a load that repeats itself exactly is beyond any learnt weights
    external: Scalar


def init() -> Average:
    """Each expert's error at one lead, in expected errors."""
    first = np.r_[1.0, [tuned.MIXTURE_HANDICAP] * (len(Experts._fields) - 1)]
    return Average.of(first, tuned.WARM_UP_HOURS)


def predict(errors: Float[Array, " experts"], experts: Experts) -> Scalar:
    forecasts = jnp.stack(experts)
    errors = jnp.where(jnp.isfinite(forecasts), errors + TINY, jnp.inf)
    weights = (errors.min() / errors) ** tuned.MIXTURE_POWER
    return jnp.sum(weights * filled(forecasts)) / weights.sum()


def learn(errors: Average, misses: Float[Array, " experts"], elapsed: Scalar) -> Average:
    """From each expert's latest error, in expected errors, so many hours after the last."""
    sizes = jnp.minimum(abs(misses), tuned.ERROR_LIMIT * jnp.maximum(errors.value, 1))
    return errors.add(sizes, 24 * tuned.ERROR_MEMORY_DAYS, elapsed)

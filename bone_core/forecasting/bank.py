"""The bank of filters. Every weight that the default forecaster learns is in one of these.

Each is the library's robust C-ACI: a Kalman filter for linear weights on a random walk. They differ
only in their inputs, their priors and their drifts, which the table at the end gives.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int16
from numpy.typing import NDArray

from bone_core import State, methods, models, posteriors
from bone_core._arrays import repeat, take
from bone_core._types import Number, Scalar
from bone_core.beliefs import CompactGaussian
from bone_core.forecasting import hyperparameters as tuned
from bone_core.likelihoods import Evidence

Inputs = Float[Array, " inputs"]

_CERTAIN = 1e12  # a precision


class Filter(NamedTuple):
    """A `CompactGaussian` after an update."""

    mean: Inputs
    variances: Inputs
    correlations: Int16[Array, " pairs"]

    @staticmethod
    def of(belief: CompactGaussian) -> "Filter":
        return Filter(*belief[:3])

    @property
    def belief(self) -> CompactGaussian:
        return CompactGaussian(*self)


class Kind(NamedTuple):
    """For each weight, its first variance, and what that gains in a unit of time."""

    prior: NDArray[np.float64]
    drift: NDArray[np.float64] | Array

    @staticmethod
    def of(*groups: tuple[int, tuned.Walk]) -> "Kind":
        """From so many inputs of each sort."""
        counts, walks = zip(*groups, strict=True)
        return Kind(*np.repeat(walks, counts, axis=0).T)

    def init(self) -> Filter:
        return Filter.of(CompactGaussian.of(jnp.asarray(self.prior)))

    def step(
        self,
        own: Filter,
        x: Inputs,
        y: Scalar,
        noise: Number = 1.0,
        elapsed: ArrayLike = 1.0,
        overlap: ArrayLike = 1.0,
        dropped: Bool[Array, " inputs"] | None = None,
    ) -> tuple[Filter, Scalar]:
        """Drift, then learn from y unless it is NaN. Also gives the error that was due to noise.

        `noise` is a standard deviation. So many observations in a row as `overlap` say much the
        same, and count as one. A variance drifts up to its prior, and no further: an input that
        is never used is never stored. `dropped` weights are freed for other inputs first.
        """
        belief = (own if dropped is None else self._without(own, dropped)).belief
        drift = jnp.clip(self.prior - belief.variances, 0, self.drift * elapsed)
        variance, threshold = noise**2 * overlap, tuned.OUTLIER_THRESHOLD / jnp.sqrt(overlap)
        agent = methods.c_aci(
            models.linear(len(x), noise=variance),
            drift=drift,
            posterior=posteriors.Robust(posteriors.Conjugate(), threshold),
        )
        state, info = agent.step(State(repeat(belief, 1), jnp.zeros(1), None, None, None), x, y)
        error = (y - info.mean) * jnp.sqrt(variance / info.variance)
        return Filter.of(take(state.beliefs, 0)), error

    def _without(self, own: Filter, dropped: Bool[Array, " inputs"]) -> Filter:
        """Given that a weight is zero, the inputs that went with its own take over its work."""

        def drop(carry: tuple[Filter, Array]) -> tuple[Filter, Array]:
            (own, left), index = carry, jnp.argmax(carry[1])
            row = np.arange(len(left)) == index
            zero = Evidence(1.0 * row[None], -own.mean[index][None], jnp.full(1, _CERTAIN))
            return Filter.of(own.belief.condition(zero).reset(index, row @ self.prior)), left & ~row

        return jax.lax.while_loop(lambda carry: carry[1].any(), drop, (own, dropped))[0]


NEXT_STEP_INPUTS = 40

# The regression's two kinds follow from its blocks of inputs.  There is one for each:
NEXT_POOLED = Kind.of((NEXT_STEP_INPUTS, tuned.NEXT_POOLED))  # series
NEXT_LOCAL = Kind.of((NEXT_STEP_INPUTS, tuned.NEXT_LOCAL))  # time of day
NEXT_STACKER = Kind.of((5 + tuned.SELECTED_COLUMNS, tuned.NEXT_STACKER))  # series
STACKER = Kind.of(  # lead, with and without weather
    (1, tuned.STACKED_REGRESSION), (2, tuned.STACKED_RARELY), (9, tuned.STACKER)
)
CORRECTION = Kind.of((3, tuned.CORRECTION))  # column, for its last and its early forecasts
EFFECT = Kind.of((1, tuned.EFFECT_FACTOR), (1, tuned.EFFECT_OFFSET))  # known event and flag

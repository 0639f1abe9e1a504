"""The Kalman update on one triangle of a covariance, which is the form in which it is stored.

To fill in the other half for each update, and cut it off again, would be much of a step's work.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bone_core import part, posteriors
from bone_core._types import Jacobian, MaybeKey, OutputCovariance, Parameters, Scalar, Square
from bone_core.forecasting.runtime.packing import taken, triangle
from bone_core.likelihoods import Evidence
from bone_core.models import Model


class TriangularGaussian(NamedTuple):
    """The part of `beliefs.Gaussian` that a random walk with a scalar y needs."""

    mean: Parameters
    upper: Float[Array, " entries"]

    def evolve(
        self, transition: Square, offset: Square, drift: Square, key: MaybeKey = None
    ) -> "TriangularGaussian":
        """N(μ, Σ + Q), for a diagonal Q. The transition must be 1 and the offset 0."""
        return self._replace(upper=self.upper + _diagonal(drift, len(self.mean)))

    def project(self, jacobian: Jacobian) -> OutputCovariance:
        return self._along(jacobian[0])[1].reshape(1, 1)

    def condition(self, evidence: Evidence) -> "TriangularGaussian":
        """S = hᵀΣh + R, μ += Σh e / S, Σ −= Σh hᵀΣ / S."""
        row, residual, precision = (field[0] for field in evidence)
        direction, variance = self._along(row)
        gain = precision / (1 + precision * variance)
        left, right = (taken(direction, index) for index in np.triu_indices(len(row)))
        return TriangularGaussian(
            self.mean + gain * residual * direction, self.upper - gain * left * right
        )

    def _along(self, row: Parameters) -> tuple[Parameters, Scalar]:
        """Σh and hᵀΣh."""
        places = triangle((len(row), len(row)))[1].reshape(len(row), -1)
        direction = jnp.sum(taken(self.upper, places) * row, axis=1)
        return direction, jnp.maximum(jnp.sum(row * direction), 0.0)


@part
class TriangularConjugate(posteriors.Conjugate):
    """`Conjugate`, for a diagonal prior."""

    def init(self, model: Model, key: MaybeKey) -> TriangularGaussian:
        return TriangularGaussian(model.initial_mean, _diagonal(model.prior_variance, model.size))


def _diagonal(variances: Square, size: int) -> Float[Array, " entries"]:
    values, (rows, columns) = jnp.asarray(variances, float), np.triu_indices(size)
    return jnp.where(rows == columns, taken(values, rows) if values.ndim else values, 0)

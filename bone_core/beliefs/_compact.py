"""A Gaussian that takes a quarter of the room, for those who keep many."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int16
from numpy.typing import NDArray

from bone_core._arrays import taken, triangle
from bone_core._types import Jacobian, MaybeKey, OutputCovariance, Parameters, Scalar, Square
from bone_core.likelihoods import Evidence

_ONE = np.iinfo(np.int16).max  # a correlation of 1
_SHRUNK = _ONE - 2  # by more than rounding adds along any row, so that no variance turns negative


class CompactGaussian(NamedTuple):
    """The part of `Gaussian` that a random walk with a scalar y needs. Σ = D C D + Q.

    D holds the standard deviations as of the last update, and Q the drift since. One triangle of
    the correlations C is kept, in 16 bits. Each update shrinks them by 6 parts in 100,000, which
    acts as a drift of that share of each variance.
    """

    mean: Parameters
    variances: Parameters  # D²
    correlations: Int16[Array, " pairs"]  # the lower triangle by rows, padded to an even count
    drift: Square = 0.0

    @staticmethod
    def of(variances: Parameters) -> "CompactGaussian":
        """Independent weights, with a mean of 0."""
        correlations = jnp.zeros(_pairs(len(variances)).shape[1], jnp.int16)
        return CompactGaussian(jnp.zeros(len(variances)), jnp.asarray(variances), correlations)

    def evolve(
        self, transition: Square, offset: Square, drift: Square, key: MaybeKey = None
    ) -> "CompactGaussian":
        """N(μ, Σ + Q), for a diagonal Q. The transition must be 1 and the offset 0."""
        return self._replace(drift=self.drift + drift)

    def project(self, jacobian: Jacobian) -> OutputCovariance:
        return self._along(jacobian[0])[1].reshape(1, 1)

    def condition(self, evidence: Evidence) -> "CompactGaussian":
        """S = hᵀΣh + R, μ += Σh e / S, Σ −= Σh hᵀΣ / S."""
        row, residual, precision = (field[0] for field in evidence)
        direction, variance = self._along(row)
        gain = precision / (1 + precision * variance)
        variances = self.variances + self.drift - gain * direction**2
        variances = jnp.maximum(variances, np.finfo(np.float32).eps * self.variances)
        units = jnp.sqrt(variances / _SHRUNK)
        kept = _products(self._units, units)
        learnt = _products(direction * jnp.sqrt(gain), units)
        correlations = _rounded(self.correlations * kept - learnt)
        return CompactGaussian(self.mean + gain * residual * direction, variances, correlations)

    def reset(self, index: Array, variance: Scalar) -> "CompactGaussian":
        """With one weight independent of the others, and of mean 0."""
        chosen = np.arange(len(self.mean)) == index
        others = (_pairs(len(self.mean)) != index).all(0)
        variances = jnp.where(chosen, variance, self.variances)
        return CompactGaussian(
            self.mean * ~chosen, variances, self.correlations * others, self.drift
        )

    @property
    def _units(self) -> Parameters:
        return jnp.sqrt(self.variances / _ONE)

    def _along(self, row: Parameters) -> tuple[Parameters, Scalar]:
        """Σh and hᵀΣh."""
        scaled = self._units * row
        square = taken(self.correlations, triangle(len(row), -1))
        others = (
            jnp.sum(square * scaled, axis=1) - self.correlations[0] * scaled
        )  # not on the diagonal
        direction = self._units * others + (self.variances + self.drift) * row
        return direction, jnp.maximum(jnp.sum(row * direction), 0.0)


def _pairs(size: int) -> NDArray[np.intp]:
    pairs = np.array(np.tril_indices(size, -1))
    return np.pad(pairs, [(0, 0), (0, pairs.shape[1] % 2)], "edge")


def _products(values: Parameters, units: Parameters) -> Array:
    """Of each pair of the ratios. Single precision is ample, and quicker."""
    ratios = values.astype(jnp.float32) / units.astype(jnp.float32)
    left, right = (taken(ratios, indices) for indices in _pairs(len(values)))
    return left * right


def _rounded(values: Array) -> Int16[Array, " pairs"]:
    """Beside 1.5 × 2²³, a single's last bits are the nearest integer. A cast is far slower."""
    shifted = jnp.clip(values, -_SHRUNK, _SHRUNK) + np.float32(1.5 * 2**23)
    return jax.lax.bitcast_convert_type(shifted, jnp.int32).astype(jnp.int16)

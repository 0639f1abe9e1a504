"""Gaussians with a dense covariance."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bone_core._arrays import dense, diagonal, noise, take, transform
from bone_core._types import (
    Jacobian,
    MaybeKey,
    OutputCovariance,
    Parameters,
    PerHypothesis,
    Scalar,
    Square,
)
from bone_core.likelihoods import Evidence


class Gaussian(NamedTuple):
    """N(mean, covariance)."""

    mean: Parameters
    covariance: Float[Array, "d d"]

    @property
    def variance(self) -> Parameters:
        return diagonal(self.covariance)

    def sample(self, key: PRNGKeyArray) -> Parameters:
        return self.mean + noise(key, self.covariance, self.mean.shape)

    def evolve(
        self, transition: Square, offset: Square, drift: Square, key: MaybeKey = None
    ) -> "Gaussian":
        """N(Fμ + b, FΣFᵀ + Q)."""
        transition = jnp.asarray(transition, float)
        if transition.ndim == 2:
            moved = transition @ self.covariance @ transition.T
            moved = (moved + moved.T) / 2
        else:
            moved = self.covariance * jnp.outer(transition, transition)
        mean = transform(transition, self.mean) + offset
        return Gaussian(mean, moved + dense(drift, len(mean)))

    def widen(self, factors: Parameters) -> "Gaussian":
        scales = jnp.sqrt(factors)
        return Gaussian(self.mean, self.covariance * jnp.outer(scales, scales))

    def pool(self, weights: PerHypothesis) -> "Gaussian":
        """μ = Σₖ νₖ μₖ and Σ = Σₖ νₖ (Σₖ + (μₖ − μ)(μₖ − μ)ᵀ), with the ν normalised."""
        weights = weights / weights.sum()
        mean = weights @ self.mean
        offsets = self.mean - mean
        spread = self.covariance + offsets[:, :, None] * offsets[:, None, :]
        covariance = jnp.tensordot(weights, spread, 1)
        return Gaussian(mean, (covariance + covariance.T) / 2)

    def project(self, jacobian: Jacobian) -> OutputCovariance:
        """JΣJᵀ."""
        if len(jacobian) > 1:
            return jacobian @ self.covariance @ jacobian.T
        return self._along(jacobian[0])[1].reshape(1, 1)

    def condition(self, evidence: Evidence) -> "Gaussian":
        """The Kalman update, one row at a time: O(d²) a row, with nothing to factorise."""
        if len(evidence.rows) == 1:
            return self._condition_on(*take(evidence, 0))

        def one_row(belief: Gaussian, reading: Evidence) -> tuple[Gaussian, None]:
            row, residual, precision = reading
            explained = row @ (belief.mean - self.mean)
            return belief._condition_on(row, residual - explained, precision), None

        return jax.lax.scan(one_row, self, evidence)[0]

    def _along(self, row: Parameters) -> tuple[Parameters, Scalar]:
        """Σh and hᵀΣh."""
        direction = self.covariance @ row
        return direction, jnp.maximum(jnp.sum(row * direction), 0.0)

    def _condition_on(self, row: Parameters, residual: Scalar, precision: Scalar) -> "Gaussian":
        """S = hᵀΣh + R, μ += Σh e / S, Σ −= Σh hᵀΣ / S.

        Σ stops shrinking along h where hᵀΣh would sink into the rounding error of its own
        terms. That keeps Σ positive, and changes nothing in a well-conditioned problem.
        """
        direction, variance = self._along(row)
        gain = precision / (1 + precision * variance)
        resolution = 4 * len(row) * np.finfo(row.dtype).eps * jnp.sum(row**2 * self.variance)
        resolved = variance > resolution
        divisor = jnp.where(resolved, variance, 1.0)
        shrink = jnp.where(resolved, jnp.minimum(gain, (1 - resolution / divisor) / divisor), 0.0)
        return Gaussian(
            self.mean + gain * residual * direction,
            self.covariance - shrink * jnp.outer(direction, direction),
        )


class NormalInverseGamma(NamedTuple):
    """σ² ~ InverseGamma(shape, shape · noise), and θ | σ² ~ N(μ, Σ σ² / noise).

    Σ is kept in the units of θ, at the present estimate `noise` of σ², so that a prior's drift
    means the same here as it does for a Gaussian.
    """

    gaussian: Gaussian
    shape: Scalar
    noise: Scalar

    @property
    def mean(self) -> Parameters:
        return self.gaussian.mean

    @property
    def variance(self) -> Parameters:
        """The variance at the present estimate of the noise."""
        return self.gaussian.variance

    def sample(self, key: PRNGKeyArray) -> Parameters:
        for_noise, for_theta = jax.random.split(key)
        ratio = self.shape / jax.random.gamma(for_noise, self.shape)
        return Gaussian(self.mean, self.gaussian.covariance * ratio).sample(for_theta)

    def evolve(
        self, transition: Square, offset: Square, drift: Square, key: MaybeKey = None
    ) -> "NormalInverseGamma":
        return self._replace(gaussian=self.gaussian.evolve(transition, offset, drift))

    def widen(self, factors: Parameters) -> "NormalInverseGamma":
        return self._replace(gaussian=self.gaussian.widen(factors))

    def pool(self, weights: PerHypothesis) -> "NormalInverseGamma":
        """The mixture's mean precision, held no more firmly than by its typical hypothesis."""
        weights = weights / weights.sum()
        shape = 1 / (weights @ (1 / self.shape))
        noise = 1 / (weights @ (1 / self.noise))
        return NormalInverseGamma(self.gaussian.pool(weights), shape, noise)

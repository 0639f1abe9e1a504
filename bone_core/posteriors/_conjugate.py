"""Exact updates."""

import jax.numpy as jnp

from bone_core import distributions, likelihoods
from bone_core._arrays import dense
from bone_core._part import part, require
from bone_core._types import Input, MaybeKey, Number, Scalar
from bone_core.beliefs import Beta, Gaussian, NormalInverseGamma
from bone_core.models import Model
from bone_core.posteriors._base import Posterior, Traits
from bone_core.posteriors._linearised import Linearised


@part
class Conjugate(Linearised):
    """The Kalman update, for known noise: the linearised update, on a model where it is exact."""

    def objection(self, model: Model) -> str | None:
        return _unless_linear_gaussian(self, model)


@part
class UnknownNoise(Posterior):
    """Normal-inverse-gamma: a linear model with a scalar y learns its noise variance too.

    The model's noise is the first estimate s, and counts as `strength` observations. With
    S = xᵀΣx + s, each step has a' = a + ½ and a's' = as + s e² / 2S. The prediction is Student's t.
    """

    strength: Number = 4.0

    def __post_init__(self) -> None:
        require(self, strength="(2, inf)")

    @property
    def traits(self) -> Traits:
        return Traits(NormalInverseGamma)

    def objection(self, model: Model) -> str | None:
        if model.output_shape:
            return "UnknownNoise learns one variance, so it needs a scalar y: use Conjugate"
        return _unless_linear_gaussian(self, model)

    def init(self, model: Model, key: MaybeKey) -> NormalInverseGamma:
        assert isinstance(model.likelihood, likelihoods.Gaussian)
        return NormalInverseGamma(
            Gaussian(model.initial_mean, dense(model.prior_variance, model.size)),
            jnp.asarray(self.strength, float) / 2,
            jnp.asarray(model.likelihood.variance, float),
        )

    def predict(self, model: Model, belief: NormalInverseGamma, x: Input) -> distributions.StudentT:
        output, jacobian = model.linearise(belief.mean, x)
        scale = jnp.sqrt(belief.gaussian.project(jacobian)[0, 0] + belief.noise)
        return distributions.StudentT(output, scale, 2 * belief.shape)

    def update(
        self,
        model: Model,
        belief: NormalInverseGamma,
        x: Input,
        y: Scalar,
        weight: Scalar,
        key: MaybeKey,
    ) -> NormalInverseGamma:
        output, jacobian = model.linearise(belief.mean, x)
        error = y - output
        variance = belief.gaussian.project(jacobian)[0, 0]
        evidence = likelihoods.Evidence(jacobian, error[None], (weight / belief.noise)[None])
        mean, covariance = belief.gaussian.condition(evidence)
        shape = belief.shape + weight / 2
        surprise = weight * error**2 / (belief.noise + weight * variance)
        ratio = (belief.shape + surprise / 2) / shape
        return NormalInverseGamma(Gaussian(mean, covariance * ratio), shape, belief.noise * ratio)


@part
class BetaBernoulli(Posterior):
    """Counts for each arm of `models.bernoulli`, from the prior Beta(successes, failures)."""

    successes: Number = 1.0
    failures: Number = 1.0

    def __post_init__(self) -> None:
        require(self, successes="(0, inf)", failures="(0, inf)")

    @property
    def traits(self) -> Traits:
        return Traits(Beta)

    def objection(self, model: Model) -> str | None:
        if model.form != "arms":
            return "BetaBernoulli counts successes, so it needs models.bernoulli: use Linearised"
        return None

    def init(self, model: Model, key: MaybeKey) -> Beta:
        return Beta(jnp.ones(model.size) * self.successes, jnp.ones(model.size) * self.failures)

    def predict(self, model: Model, belief: Beta, x: Input) -> distributions.Bernoulli:
        return distributions.Bernoulli(x @ jnp.log(belief.successes / belief.failures))

    def update(
        self, model: Model, belief: Beta, x: Input, y: Scalar, weight: Scalar, key: MaybeKey
    ) -> Beta:
        return Beta(belief.successes + weight * y * x, belief.failures + weight * (1 - y) * x)


def _unless_linear_gaussian(posterior: Posterior, model: Model) -> str | None:
    if model.form == "linear" and isinstance(model.likelihood, likelihoods.Gaussian):
        return None
    return (
        f"{type(posterior).__name__} is exact only for a linear model with Gaussian noise: "
        "use Linearised, LowRank or Variational"
    )

"""What the detectors share: a score that allows for outliers, and the form of an event."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy import stats
from jaxtyping import Array, ArrayLike

from bone_core import Agent, auxiliary, models, part, posteriors, priors, weighting
from bone_core._types import Number, Scalar
from bone_core.distributions import Distribution
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.results import REASONS, Reason


class Signal(NamedTuple):
    """An event, or none, as arrays."""

    reason: Scalar  # 0, or 1 + its index in REASONS
    age: Scalar  # steps since its onset
    size: Scalar
    probability: Scalar


def code(reason: Reason) -> int:
    return 1 + REASONS.index(reason)


def signal(*candidates: tuple[Reason, Array, ArrayLike, ArrayLike, ArrayLike]) -> Signal:
    """The first that holds, of some (reason, whether it holds, age, size, probability)."""
    chosen = jnp.zeros(4)
    for reason, holds, *details in reversed(candidates):
        chosen = jnp.where(holds, jnp.array([code(reason), *details], float), chosen)
    return Signal(*chosen)


def watcher(noise: Number, breadth: float, hazard: Number, outliers: float, size: int) -> Agent:
    """RL-PR on the mean of a signal. A new mean is drawn with standard deviation `breadth`."""
    model = models.linear(1, noise=noise**2, prior_variance=breadth**2)
    posterior = _Contaminated(posteriors.Conjugate(), tuned.WATCHER_THRESHOLD, outliers, breadth)
    return Agent(model, auxiliary.RL(size, hazard), priors.PR(), posterior, _DropLightest())


@part
class _DropLightest(weighting.TopK):
    """Top-K for one branch too many, with no sort. The newest is spared, to prove itself."""

    def prune(self, branches: auxiliary.Branches, size: int) -> auxiliary.Branches:
        lightest = jnp.argmin(jnp.where(branches.keep == 0, jnp.inf, branches.log_weight))
        early = jnp.arange(size) < lightest
        survivors: auxiliary.Branches = jax.tree.map(
            lambda leaf: jnp.where(early, leaf[:-1], leaf[1:]), branches
        )
        return survivors


@part
class _Contaminated(posteriors.Robust):
    """Under every runlength, a `share` of the values are outliers, as broad as a new mean.

    So one odd value is a change only by the odds hazard : share. A second that agrees with it
    is likely under the new runlength alone, and one that returns under the old alone.
    """

    share: float = 0.01
    breadth: float = 1.0

    def score(self, predicted: Distribution, y: Scalar) -> Scalar:
        outlier = jnp.log(self.share) + stats.norm.logpdf(y, scale=self.breadth)
        return jnp.logaddexp(jnp.log1p(-self.share) + predicted.log_prob(y), outlier)

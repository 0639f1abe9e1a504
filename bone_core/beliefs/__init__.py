"""What one hypothesis believes about θ. Each form owns its algebra.

Every belief has `mean` and `sample(key)`. Priors ask for more, and work with the beliefs that
have it:

- `evolve(transition, offset, drift, key)`: the belief about Fθ + b + N(0, Q).
- `variance` and `widen(factors)`: each parameter's variance, and that times a factor.
- `pool(weights)`: on a bank, the one belief with the mixture's mean and covariance.
"""

from typing import Protocol

from jaxtyping import PRNGKeyArray

from bone_core._types import Parameters
from bone_core.beliefs._beta import Beta
from bone_core.beliefs._compact import CompactGaussian
from bone_core.beliefs._gaussian import Gaussian, NormalInverseGamma
from bone_core.beliefs._low_rank import LowRankGaussian
from bone_core.beliefs._particles import Particles
from bone_core.beliefs._point import Point, Window

__all__ = [
    "Belief",
    "Beta",
    "CompactGaussian",
    "Gaussian",
    "LowRankGaussian",
    "NormalInverseGamma",
    "Particles",
    "Point",
    "Window",
]


class Belief(Protocol):
    """A distribution over θ."""

    @property
    def mean(self) -> Parameters: ...
    def sample(self, key: PRNGKeyArray) -> Parameters: ...

"""The agent that most stages are made of."""

from bone_core import Agent, methods, models, posteriors
from bone_core._types import Number, Square
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.runtime.triangle import TriangularConjugate


def drifting(inputs: int, prior: Square, drift: Square, noise: Number = 1.0) -> Agent:
    """Robust C-ACI: linear weights on a random walk. `noise` is a standard deviation."""
    model = models.linear(inputs, noise=noise**2, prior_variance=prior)
    robust = posteriors.Robust(TriangularConjugate(), tuned.OUTLIER_THRESHOLD)
    return methods.c_aci(model, drift=drift, posterior=robust)

"""The agent that most stages are made of, and banks of agents with one for each of some leads."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bone_core import Agent, State, methods, models, posteriors
from bone_core._types import Number, Scalar, Square
from bone_core.forecasting import hyperparameters as tuned


def drifting(inputs: int, prior: Square, drift: Square, noise: Number = 1.0) -> Agent:
    """Robust C-ACI: linear weights on a random walk. `noise` is a standard deviation."""
    model = models.linear(inputs, noise=noise**2, prior_variance=prior)
    robust = posteriors.Robust(posteriors.Conjugate(), tuned.OUTLIER_THRESHOLD)
    return methods.c_aci(model, drift=drift, posterior=robust)


def blended(agent: Agent, bank: State, x: Array, shares: Float[Array, " bank"]) -> Scalar:
    """The predictions of a bank of states, weighted by their shares."""
    return jnp.sum(shares * jax.vmap(lambda state: agent.predict(state, x).mean)(bank))

"""The lag model: for each time of day and a few leads, a filter on the load's own past."""

import jax.numpy as jnp
from jaxtyping import Array

from bone_core import Agent, State
from bone_core._types import Number, Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION
from bone_core.forecasting.features.lags import LATER_INPUTS, Design
from bone_core.forecasting.predictors.filters import drifting
from bone_core.forecasting.timeline.grid import Grid

Filters = tuple[State, ...]  # one for each of `lag_leads`; apart, they are quicker to store


def init(grid: Grid) -> Filters:
    return tuple(_agent().init() for _ in grid.lag_leads)


def predict(filters: Filters, design: Design, lead: Array, grid: Grid) -> Scalar:
    outputs = jnp.stack([_agent().predict(state, design.x).mean for state in filters])
    return design.load(jnp.sum(grid.shares(lead, grid.lag_leads) * outputs))


def learn(state: State, design: Design, load: Scalar, scale: Scalar) -> State:
    """One lead's filter. `scale` is the error to expect."""
    return _agent(DEVIATION * scale / design.unit).step(state, design.x, design.target(load))[0]


def _agent(noise: Number = 1.0) -> Agent:
    return drifting(LATER_INPUTS, *tuned.LAG_FILTER, noise)

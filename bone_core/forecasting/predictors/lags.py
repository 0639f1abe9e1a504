"""The lag model: for each time of day and a few leads, a filter on the load's own past."""

import jax
from jaxtyping import Array, Float

from bone_core import Agent, State
from bone_core._arrays import repeat
from bone_core._types import Number, Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION
from bone_core.forecasting.features.lags import LATER_INPUTS, Design
from bone_core.forecasting.predictors.filters import blended, drifting
from bone_core.forecasting.timeline.grid import Grid


def init(grid: Grid) -> State:
    return repeat(_agent().init(), len(grid.lag_leads))


def predict(filters: State, design: Design, lead: Array, grid: Grid) -> Scalar:
    return design.load(blended(_agent(), filters, design.x, grid.shares(lead, grid.lag_leads)))


def learn(
    filters: State, designs: Design, loads: Float[Array, " leads"], scales: Float[Array, " leads"]
) -> State:
    """Each argument has a row for each of `lag_leads`. `scales` are the errors to expect."""

    def step(state: State, design: Design, load: Scalar, scale: Scalar) -> State:
        return _agent(DEVIATION * scale / design.unit).step(state, design.x, design.target(load))[0]

    return jax.vmap(step)(filters, designs, loads, scales)


def _agent(noise: Number = 1.0) -> Agent:
    return drifting(LATER_INPUTS, *tuned.LAG_FILTER, noise)

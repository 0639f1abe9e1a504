"""The stackers: for a few leads, an agent that learns what the prior misses in this series."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from bone_core import Agent, State
from bone_core._arrays import take
from bone_core._types import Number, Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, bounded, clipped, filled
from bone_core.forecasting.features.history import Moment
from bone_core.forecasting.features.lags import Design
from bone_core.forecasting.features.similar_days import Views
from bone_core.forecasting.predictors.filters import drifting
from bone_core.forecasting.predictors.next_step import Recipe
from bone_core.forecasting.timeline.calendar import Slot
from bone_core.forecasting.timeline.grid import Grid

_FILTERS = tuned.STACKED_REGRESSION, *[tuned.STACKED_RARELY] * 2, *[tuned.STACKER] * 9  # by input
_INPUTS = len(_FILTERS)


class Evidence(NamedTuple):
    """What there is to go on for one step. Any but the prior and the origin may be NaN."""

    prior: Scalar
    origin: Moment
    levels: Views
    regression: Scalar
    residual: Scalar  # of the regression, on the last few days of this type
    rival: Scalar


@dataclass(frozen=True)
class Stackers:
    """`recipe` is the user's agent, if there is one.

    Where the prior is the network's, that agent starts from the usual load, and has the prior as
    one more input. As a mere correction, it would hardly move a forecast for next week.
    """

    grid: Grid
    recipe: Recipe | None

    def init(self) -> State:
        return jax.vmap(lambda overlap: self._agent(overlap=overlap).init())(self._overlaps)

    def design(self, evidence: Evidence, slot: Slot, lead: Array | int) -> Design:
        special = slot.holiday | slot.bridge
        prior, origin, levels = evidence.prior, evidence.origin, evidence.levels
        differences = {
            "regression": evidence.regression - prior,
            "rival": evidence.rival - prior,
            "regression, on a special day": special * (evidence.regression - prior),
            "the next step's deviation, kept": levels.usual + origin.next_deviation - prior,
            "deviation": origin.deviation,
            "coming trend": tuned.LEVEL_SCALE * (origin.next_deviation - origin.deviation),
            "residual": origin.residual,
            "residual over the day": origin.day_residual,
            "residual over the week": origin.week_residual,
            "residual on days of this type": evidence.residual,
            "rival's error": origin.rival_error * jnp.isfinite(evidence.rival),
            "constant": origin.unit,
        }
        base, unit = prior, origin.unit + TINY
        if self.recipe is not None:
            base = jnp.where(lead > 1, filled(levels.usual, prior), prior)
            differences["prior"] = prior - base
        return Design.of({name: value / unit for name, value in differences.items()}, base, unit)

    def predict(self, bank: State, design: Design, shares: Array) -> Scalar:
        outputs = jax.vmap(lambda state: self._agent().predict(state, design.x).mean)(bank)
        return design.load(bounded(jnp.sum(shares * outputs)))

    def learn(
        self, bank: State, due: Int[Array, " due"], designs: Design, loads: Array, scales: Array
    ) -> State:
        """Step the agents of the leads that are `due`, whose expected errors are `scales`."""

        def step(which: Array, design: Design, load: Scalar, scale: Scalar) -> State:
            noise = jnp.hypot(
                scale / design.unit, tuned.STACKER_MISFIT * jnp.mean(design.x**2) ** 0.5
            )
            agent = self._agent(noise, self._overlaps[which])
            return agent.step(take(bank, which), design.x, clipped(design.target(load)))[0]

        learnt = jax.vmap(step)(due, designs, loads, scales)
        return self.grid.placed(learnt, due, bank)

    @property
    def _overlaps(self) -> Array:
        """For each lead, how many of its turns in a row say much the same, and so count as one."""
        grid = self.grid
        return jnp.asarray(np.maximum(np.minimum(grid.leads, grid.day) / grid.periods, 1))

    def _agent(self, noise: Number = 1.0, overlap: Number = 1.0) -> Agent:
        if self.recipe is not None:
            return self.recipe(_INPUTS + 1)
        prior, drift = np.transpose(_FILTERS)
        return drifting(_INPUTS, prior / overlap, drift / self.grid.hour / overlap, noise)

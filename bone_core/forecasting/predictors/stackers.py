"""The residual stage: for a few leads, an agent that weighs the regression against the lags.

It also reads how the regression has lately erred, and so carries what lasts of that forward.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bone_core import Agent, State
from bone_core._arrays import take
from bone_core._types import Number, Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import bounded, clipped, filled
from bone_core.forecasting.features.history import Moment
from bone_core.forecasting.features.lags import Design
from bone_core.forecasting.features.similar_days import Views
from bone_core.forecasting.predictors.filters import drifting
from bone_core.forecasting.predictors.next_step import Recipe
from bone_core.forecasting.timeline.grid import Grid

_INPUTS = 14


class Evidence(NamedTuple):
    """What there is to go on for one step. Any of the four forecasts may be NaN but the first."""

    lags: Scalar
    regression: Scalar
    rival: Scalar
    same_weekday: Scalar
    origin: Moment
    same_time: Moment
    residuals: Views  # on the similar days


@dataclass(frozen=True)
class Stackers:
    """`recipe` is the user's agent, if there is one."""

    grid: Grid
    recipe: Recipe | None

    def init(self) -> State:
        return jax.vmap(lambda overlap: self._agent(overlap=overlap).init())(self._overlaps)

    def design(self, evidence: Evidence, share: Scalar, lead: Array, unit: Scalar) -> Design:
        """`share` is the regression's in the first guess, at long leads."""
        origin, regression = evidence.origin, filled(evidence.regression, evidence.lags)
        differences = {
            "lags": evidence.lags - regression,
            "rival": evidence.rival - regression,
            "same weekday": evidence.same_weekday - regression,
            "residual": origin.residual,
            "residual over hours": origin.hours_residual,
            "residual over the day": origin.day_residual,
            "residual over the week": origin.week_residual,
            "residual on the latest days": evidence.residuals.latest,
            "residual on days of this type": evidence.residuals.fast,
            "residual on this weekday": evidence.residuals.weekday,
            "rival's error": origin.rival_error * jnp.isfinite(evidence.rival),
            "weather's effect over the day": origin.day_weather_effect,
            "weather's effect at the same time": evidence.same_time.weather_effect,
            "constant": unit,
        }
        lasting = tuned.RESIDUAL_SHARE * filled(origin.day_residual + evidence.residuals.fast)
        onset = -jnp.expm1((1 - lead) / self.grid.steps(tuned.REGRESSION_ONSET_HOURS))
        guess = evidence.lags + share * onset * (regression + lasting - evidence.lags)
        return Design.of({name: value / unit for name, value in differences.items()}, guess, unit)

    def predict(self, bank: State, design: Design, lead: Array) -> Scalar:
        shares = self.grid.shares(lead, self.grid.stacker_leads)
        outputs = jax.vmap(lambda state: self._agent().predict(state, design.x).mean)(bank)
        return design.load(bounded(jnp.sum(shares * outputs)))

    def learn(self, bank: State, turn: Array, design: Design, load: Scalar, scale: Scalar) -> State:
        """Step the agent for one of `stacker_leads`, whose expected error is `scale`.

        They take turns: a lead's successive errors overlap, so little is lost, and much work saved.
        """
        agent = self._agent(scale / design.unit, self._overlaps[turn])
        state, _ = agent.step(take(bank, turn), design.x, clipped(design.target(load)))
        learnt: State = jax.tree.map(lambda old, new: old.at[turn].set(new), bank, state)
        return learnt

    @property
    def _overlaps(self) -> Array:
        """For each lead, how many of its turns in a row say much the same, and so count as one."""
        leads = self.grid.stacker_leads
        return jnp.asarray(np.maximum(np.minimum(leads, self.grid.day) / len(leads), 1))

    def _agent(self, noise: Number = 1.0, overlap: Number = 1.0) -> Agent:
        if self.recipe is not None:
            return self.recipe(_INPUTS)
        prior, drift = tuned.STACKER
        hours = len(self.grid.stacker_leads) / self.grid.hour
        return drifting(_INPUTS, prior / overlap, hours * drift / overlap, noise)

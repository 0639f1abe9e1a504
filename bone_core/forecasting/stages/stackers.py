"""The stackers: for a few leads, an agent that learns what the prior misses in this series."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from bone_core import Agent
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, bounded, clipped, filled
from bone_core.forecasting.bank import STACKER
from bone_core.forecasting.features.history import Moment
from bone_core.forecasting.features.lags import Design
from bone_core.forecasting.features.similar_days import Views
from bone_core.forecasting.stages.next_step import Recipe
from bone_core.forecasting.timeline.calendar import Slot


class Evidence(NamedTuple):
    """What there is to go on for one step. Any but the prior and the origin may be NaN."""

    prior: Scalar
    origin: Moment
    levels: Views
    regression: Scalar
    residual: Scalar  # of the regression, on the last few days of this type
    external: Scalar


@dataclass(frozen=True)
class Stackers:
    """`recipe` is the user's agent, if there is one.

    Where the prior is the network's, that agent starts from the usual load, and has the prior as
    one more input. As a mere correction, it would hardly move a forecast for next week.
    """

    recipe: Recipe | None

    def init(self) -> Any:
        """For one lead."""
        return (self._agent or STACKER).init()

    def design(self, evidence: Evidence, slot: Slot, lead: Array | int) -> Design:
        special = slot.holiday | slot.bridge
        prior, origin, levels = evidence.prior, evidence.origin, evidence.levels
        differences = {
            "regression": evidence.regression - prior,
            "external": evidence.external - prior,
            "regression, on a special day": special * (evidence.regression - prior),
            "the next step's deviation, kept": levels.usual + origin.next_deviation - prior,
            "deviation": origin.deviation,
            "coming trend": tuned.LEVEL_SCALE * (origin.next_deviation - origin.deviation),
            "residual": origin.residual,
            "residual over the day": origin.day_residual,
            "residual over the week": origin.week_residual,
            "residual on days of this type": evidence.residual,
            "external error": origin.external_error * jnp.isfinite(evidence.external),
            "constant": origin.unit,
        }
        base, unit = prior, origin.unit + TINY
        if self.recipe is not None:
            base = jnp.where(lead > 1, filled(levels.usual, prior), prior)
            differences["prior"] = prior - base
        return Design.of({name: value / unit for name, value in differences.items()}, base, unit)

    def predict(self, each_lead: Any, design: Design, shares: Array) -> Scalar:
        if agent := self._agent:
            outputs = jax.vmap(lambda state: agent.predict(state, design.x).mean)(each_lead)
        else:
            outputs = each_lead.mean @ design.x
        return design.load(bounded(jnp.sum(shares * outputs)))

    def learn(
        self, own: Any, design: Design, load: Scalar, scale: Scalar, overlap: Scalar, hour: int
    ) -> Any:
        """At one lead, whose expected error is `scale`. `overlap` of its turns count as one."""
        y = clipped(design.target(load))
        if agent := self._agent:
            return agent.step(own, design.x, y)[0]
        noise = jnp.hypot(scale / design.unit, tuned.STACKER_MISFIT * jnp.mean(design.x**2) ** 0.5)
        return STACKER.step(own, design.x, y, noise, 1 / hour, overlap)[0]

    @property
    def _agent(self) -> Agent | None:
        return self.recipe(len(STACKER.prior) + 1) if self.recipe else None

"""The leads that have a stacker and a band of their own, and their turns to learn.

The next step and the day ahead learn from every reading. The others take turns, as a lead's
successive errors overlap: little is lost, much work is saved, and each has one origin to remember.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.timeline.grid import Grid

PerLead = Float[Array, " leads"]

COUNT = 3 + len(tuned.LEADS)
NEXT, DAY_AHEAD = 0, 3 + tuned.LEADS.index(24)
WITHIN_A_DAY, BEYOND_A_DAY = np.arange(NEXT + 1, DAY_AHEAD), np.arange(DAY_AHEAD + 1, COUNT)
_IN_TURN = np.r_[WITHIN_A_DAY, BEYOND_A_DAY]
_ALWAYS = ~np.isin(np.arange(COUNT), _IN_TURN)


class Turns(NamedTuple):
    grid: Grid
    leads: Int[Array, " leads"]
    periods: Int[Array, " leads"]  # the steps between a lead's turns

    @staticmethod
    def of(grid: Grid) -> "Turns":
        leads = jnp.array([1, 2, jnp.maximum(grid.hour, 3), *map(grid.steps, tuned.LEADS)])
        # Each time of day keeps an origin of its own for a lead beyond a day.
        rounds = jnp.where(leads < grid.day, (leads - 1) // tuned.TURN_STEPS + 1, 1)
        return Turns(grid, leads, jnp.where(_ALWAYS, 1, rounds * tuned.TURN_STEPS))

    @property
    def hours(self) -> PerLead:
        hours: PerLead = self.leads / self.grid.hour
        return hours

    def are_due(self, now: ArrayLike) -> Bool[Array, " leads"]:
        """At the step with this number, or at one for each lead."""
        return (now - np.cumsum(~_ALWAYS)) % self.periods == 0

    def due(self, now: Array) -> Int[Array, " 3"]:
        """The next step, the day ahead, and the lead whose turn it is: if none, the first again."""
        others = self.are_due(now) & ~_ALWAYS
        return jnp.array([NEXT, DAY_AHEAD, jnp.sum(others * np.arange(COUNT))])

    def shares(self, lead: ArrayLike) -> PerLead:
        """How any lead is shared between the two around it, on a log scale.

        Past a day, the whole days count as much as the lead: each puts one more like day
        out of sight.
        """
        lead, logs, day = jnp.asarray(lead, float), jnp.log(self.leads), self.grid.day
        whole_days = jnp.where(lead > day, jnp.ceil(lead / day) * day, lead)
        along = (jnp.log(lead * whole_days) / 2 - logs[:-1]) / jnp.diff(logs)
        return jnp.maximum(1 - abs(jnp.sum(jnp.clip(along, 0, 1)) - np.arange(COUNT)), 0)

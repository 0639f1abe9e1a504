"""The profile-change detector: it sees a new daily pattern, which forecasts follow unnoticed.

Each workday gives one number: how far its changes leaned from the usual ones towards a flatter,
Sunday-like day, less half of any such lean a year ago. An RL-PR agent watches that number, in
units of its own usual size. The year's end is left out: it comes every year.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from bone_core import Agent, State
from bone_core._types import Number, Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION, Average, clipped, filled, only_if
from bone_core.forecasting.features.similar_days import PerDay, Views, baseline, mean
from bone_core.forecasting.monitors.signals import Signal, signal, watcher
from bone_core.forecasting.timeline.calendar import Slot
from bone_core.forecasting.timeline.grid import Grid

_PROBIT = 1.7  # sigmoid(1.7 z) is within 0.01 of the normal distribution function


class ProfileChanges(NamedTuple):
    agent: State
    sums: Float[Array, " 4"]  # today's, of the terms in `observe`
    spread: Average
    probability: Scalar  # that a material change began within the window
    quiet: Int[Array, ""]  # days for which no event is raised, so that a change raises one

    @staticmethod
    def calm() -> "ProfileChanges":
        return ProfileChanges(
            _agent(1.0).init(), jnp.zeros(4), Average.of(), jnp.zeros(()), jnp.int32(0)
        )

    def hushed(self, condition: Array) -> "ProfileChanges":
        return self._replace(quiet=jnp.where(condition, tuned.PROFILE_WINDOW_DAYS, self.quiet))

    def observe(
        self, change: Scalar, past_changes: PerDay, slot: Slot, sensitivity: Scalar, grid: Grid
    ) -> tuple["ProfileChanges", Signal]:
        """The changes are in units of a usual one."""
        weights = jnp.stack([*baseline(slot), Views.of(slot).year])
        usual, sunday, workday, last_year = mean(weights, past_changes)
        direction = sunday - workday - tuned.PROFILE_FLATTENING * usual
        terms = jnp.append(jnp.stack([change - usual, last_year - usual, direction]) * direction, 1)
        counts = ~slot.day_off & (slot.year_end == 0) & jnp.isfinite(terms).all()
        self = self._replace(sums=self.sums + jnp.where(counts, terms, 0))
        nothing = signal()
        result: tuple[ProfileChanges, Signal] = jax.lax.cond(
            slot.page == grid.day - 1,
            lambda: self._close(sensitivity, grid),
            lambda: (self, nothing),
        )
        return result

    def _close(self, sensitivity: Scalar, grid: Grid) -> tuple["ProfileChanges", Signal]:
        along, last_year, length, count = self.sums
        seasonal = jnp.clip(
            tuned.PROFILE_SEASONAL_SHARE * last_year, jnp.minimum(along, 0), jnp.maximum(along, 0)
        )
        covered = count > tuned.PROFILE_LEAST_COVER * grid.day
        lean, news = only_if(covered, jnp.stack([along, along - seasonal]) / length)
        deviation = DEVIATION * jnp.maximum(self.spread.value, tuned.PROFILE_LEAST_SPREAD)
        settled = self.spread.seen >= tuned.PROFILE_SETTLING_DAYS
        as_evidence, as_size = tuned.PROFILE_LIMITS
        evidence = only_if(settled, clipped(news / deviation, as_evidence))
        agent, _ = _agent(sensitivity).step(self.agent, jnp.ones(1), evidence)

        means, variances = agent.beliefs.mean[:, 0], agent.beliefs.covariance[:, 0, 0]
        material = jax.nn.sigmoid(
            (abs(means) - tuned.PROFILE_MATERIAL / sensitivity**0.5) * _PROBIT / variances**0.5
        )
        recent = (agent.psi < tuned.PROFILE_WINDOW_DAYS) & (variances < tuned.PROFILE_MOST_VARIANCE)
        weights = agent.weights * material * recent
        probability, likeliest = weights.sum(), jnp.argmax(weights)
        raised = (probability > tuned.PROFILE_ALERT) & (self.quiet == 0)
        age = (agent.psi[likeliest] + 1) * grid.day - 1
        event = signal(("pattern", raised, age, -means[likeliest] * deviation, probability))
        size = jnp.where(settled, jnp.minimum(abs(lean), as_size * deviation), abs(lean))
        quiet = jnp.maximum(self.quiet - 1, 0)
        closed = ProfileChanges(
            agent,
            jnp.zeros(4),
            self.spread.add(size, tuned.PROFILE_MEMORY_WORKDAYS),
            filled(probability),
            quiet,
        )
        return closed.hushed(probability > tuned.PROFILE_ALERT), event


def _agent(sensitivity: Number) -> Agent:
    hazard, outliers = tuned.PROFILE_HAZARD * sensitivity, tuned.PROFILE_OUTLIERS
    return watcher(1.0, tuned.PROFILE_BREADTH, hazard, outliers, tuned.PROFILE_HYPOTHESES)

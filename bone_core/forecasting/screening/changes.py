"""Changes that have been confirmed, and which of them are news."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from bone_core import State
from bone_core._arrays import choose
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.screening import hypotheses
from bone_core.forecasting.screening.events import Candidate
from bone_core.forecasting.screening.faults import DECADE
from bone_core.forecasting.screening.hypotheses import CHANGES, PATTERNS, SOUND, STEPS, among
from bone_core.forecasting.screening.reading import Reading
from bone_core.forecasting.timeline.grid import Grid

_LONG_AGO = 2**30


class Confirmed(NamedTuple):
    """The run that has proved itself at this step. At most steps it is of no kind."""

    kind: Bool[Array, " kinds"]
    length: Int[Array, ""]
    weight: Scalar
    theta: Scalar
    factor: Scalar
    before: Int[Array, ""]  # the steps for which the last regime had held at its onset

    @staticmethod
    def of(runs: State, factor: Scalar, believed: Reading) -> "Confirmed":
        """`factor` is the heaviest run's. A habit is confirmed once, though it goes on."""
        lengths = hypotheses.lengths(runs, believed.grid)
        kind = (runs.weights > tuned.ALERT_PROBABILITY) & (CHANGES | ~SOUND)
        kind &= (lengths >= believed.grid.steps(tuned.LASTING_HOURS)) & jnp.isfinite(believed.load)
        kind &= ~among("habit") | (lengths < lengths[0])
        length = jnp.sum(kind * lengths, dtype=jnp.int32)
        weight, theta = jnp.stack([runs.weights, runs.beliefs.mean[:, 0]]) @ kind
        factor = jnp.where(kind.any(), factor, 1)
        return Confirmed(kind, length, weight, theta, factor, lengths[0] - length)

    def is_(self, kinds: hypotheses.Kinds) -> Bool[Array, ""]:
        return (self.kind & kinds).any()

    @property
    def step(self) -> Scalar:
        """Of the level, in logs."""
        return jnp.where(self.is_(STEPS), self.theta, jnp.log(abs(self.factor)))

    @property
    def is_unit(self) -> Bool[Array, ""]:
        decades = abs(self.step) / DECADE
        return jnp.logical_or(decades > tuned.UNIT_DECADES, abs(decades - 1) < tuned.ROUNDING)


class Change(NamedTuple):
    """The last change of regime."""

    probability: Scalar  # when it was confirmed
    recent: Int[Array, ""]  # the steps for which it still counts as recent
    step: Scalar  # in logs, if it was a change of level and no return; else 0
    departed: Int[Array, ""]  # steps since the load left its last long regime

    @staticmethod
    def none() -> "Change":
        return Change(jnp.zeros(()), jnp.int32(0), jnp.zeros(()), jnp.int32(_LONG_AGO))

    def after(self, new: Confirmed, grid: Grid) -> "Change":
        recent, departed = (
            jnp.maximum(self.recent - 1, 0),
            jnp.minimum(self.departed + 1, _LONG_AGO),
        )
        departs = ~new.is_unit & (departed - new.length > 2 * tuned.RECENT_CHANGE_DAYS * grid.day)
        window = jnp.sum(new.kind * hypotheses.windows(grid), dtype=jnp.int32)
        changed = Change(
            new.weight,
            jnp.maximum(window - new.length, 1),
            new.step * ~self._is_ended_by(new, grid),
            jnp.where(departs, new.length, departed),
        )
        older = self._replace(recent=recent, departed=departed)
        return choose(new.is_(CHANGES) & (new.factor > 0), changed, older)

    def events(
        self, new: Confirmed, reading: Reading, probability: Scalar, lean: Scalar
    ) -> list[Candidate]:
        """A return is no news, and nor is more of the same change. `lean` is a shape's unit."""
        grid, size = reading.grid, jnp.expm1(new.step)
        goes_on = new.is_(STEPS) & (new.before < 2 * grid.day)
        level = new.is_(CHANGES & ~PATTERNS) & ~goes_on & ~self._is_ended_by(new, grid)
        pattern = new.is_(PATTERNS) & (new.before >= tuned.RECENT_CHANGE_DAYS * grid.day)
        seen = jnp.minimum((new.length + 1) / grid.day - 1, 1)  # the share of a habit's day
        swing = jnp.where(new.is_(among("shape")), -lean, seen) * new.theta
        return [
            ("sign", new.factor < 0, new.length, -2.0, new.weight),
            ("unit", new.is_unit, new.length, size, probability),
            ("level", level, new.length, size, probability),
            ("pattern", pattern & (reading.slot.year_end == 0), new.length, swing, probability),
        ]

    def _is_ended_by(self, new: Confirmed, grid: Grid) -> Bool[Array, ""]:
        soon = new.before < tuned.RECENT_CHANGE_DAYS * grid.day
        back = abs(new.step + self.step) < abs(self.step) / 2
        return new.is_(among("restored")) | (soon & back)

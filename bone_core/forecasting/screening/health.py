"""Whether the model can be trusted, and when it must start afresh.

It starts afresh in two cases. Its first readings were not the series: zeros from a meter that was
not yet live, or a wild value. Or it has been much worse than a naive forecast for days.
"""

from typing import Literal, NamedTuple, get_args

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, Average, filled, only_if
from bone_core.forecasting.envelope import Envelope
from bone_core.forecasting.timeline.grid import Grid

Trouble = Literal["stuck", "implausible", "inaccurate"]
TROUBLES: tuple[Trouble, ...] = get_args(Trouble)


class Health(NamedTuple):
    """The first two fields are read from packed state, and must stay first."""

    restarts: Int[Array, ""]  # how often the model has started afresh
    trouble: Int[Array, ""]  # 0, or 1 + its index in TROUBLES
    false_starts: Int[Array, ""]
    envelope: Envelope  # of the load
    excursion: Scalar  # the first load of the last run outside it
    recurrences: Scalar  # how many runs like that there have lately been
    errors: Average  # an hour and a day ahead: the model's, then two naive forecasts'
    lost: Int[Array, ""]  # steps for which it has been much worse than those

    @staticmethod
    def sound() -> "Health":
        none, zero = jnp.int32(0), jnp.zeros(())
        errors = Average.of(jnp.zeros((2, 3)), seen=jnp.inf)
        return Health(none, none, none, Envelope.empty(), zero, zero, errors, none)

    def is_implausible(self, load: Scalar, grid: Grid) -> Bool[Array, ""]:
        """Far outside the envelope; unless such loads recur, as a charger's do."""
        outside = self._excludes(load)
        settled = self.false_starts >= tuned.MOST_FALSE_STARTS
        excused = (settled & self._is_young(grid)) | (self._recurrences(load) > tuned.RECURRENCES)
        return outside & ~excused

    def must_restart(self, sent: Scalar, multiplier: Scalar, grid: Grid) -> Bool[Array, ""]:
        """Before a reading, as it was sent."""
        load, young = sent / multiplier, self._is_young(grid)
        outlasted = self.envelope.is_outlasted(load, self.is_implausible(load, grid), jnp.inf)
        false_start = young & (self.false_starts < tuned.MOST_FALSE_STARTS)
        # If the unit changes again soon after a start afresh, that start was on a fault.
        undone = (self.false_starts > 0) & (self.false_starts <= tuned.MOST_FALSE_STARTS)
        undone &= self.envelope.support < grid.steps(tuned.WARM_UP_HOURS)
        decades = jnp.log10(abs(multiplier))  # a factory's first weekend is a fall of one or two
        undone &= jnp.maximum(decades, -decades / 2) > tuned.UNIT_DECADES
        lost = self.lost >= tuned.LOST_DAYS * grid.day
        return jnp.isfinite(load) & ((false_start & outlasted) | undone | lost)

    def counts_after_restart(self, grid: Grid) -> dict[str, Array]:
        """The only fields of all the state that outlast one."""
        false_starts = jnp.where(self._is_young(grid), self.false_starts + 1, 0)
        return {"restarts": self.restarts + 1, "false_starts": false_starts}

    def observe(self, load: Scalar, believed: Bool[Array, ""], grid: Grid) -> "Health":
        outside = self.is_implausible(load, grid)
        begins = outside & ~self._excludes(self.envelope.previous)
        fading = 1 - 1 / (tuned.RECENT_CHANGE_DAYS * grid.day)
        return self._replace(
            envelope=self.envelope.add(load, outside, believed),
            excursion=jnp.where(begins, load, self.excursion),
            recurrences=jnp.where(begins, self._recurrences(load) + 1, fading * self.recurrences),
        )

    def score(
        self,
        load: Scalar,
        forecasts: Float[Array, "2 3"],
        magnitude: Scalar,
        stuck: Bool[Array, ""],
        held: Bool[Array, ""],
        grid: Grid,
    ) -> "Health":
        """`forecasts` are laid out as `errors`. `held` readings have not been believed for long."""
        errors = jnp.minimum(abs(load - forecasts) / (jnp.maximum(abs(load), magnitude) + TINY), 1)
        comparable = ~stuck & jnp.isfinite(errors).all(axis=1, keepdims=True)
        means = self.errors.add(only_if(comparable, errors), tuned.HEALTH_DAYS * grid.day)
        ratio = jnp.max(means.value[:, 0] / (means.value[:, 1:].min(axis=1) + tuned.HARMLESS_ERROR))
        troubles = jnp.stack([stuck, held, ratio > tuned.DEGRADED_RATIO])
        return self._replace(
            trouble=jnp.where(troubles.any(), 1 + jnp.argmax(troubles), 0).astype(jnp.int32),
            errors=means,
            lost=jnp.where(ratio > tuned.LOST_RATIO, self.lost + comparable.any(), 0),
        )

    def _excludes(self, load: Scalar) -> Bool[Array, ""]:
        low, high, peak = self.envelope.low, self.envelope.high, self.envelope.peak
        new_sign = (load * low <= 0) & (load * high <= 0) & (abs(load) > tuned.SIGN_MARGIN * peak)
        return new_sign | self.envelope.excludes(load, tuned.LOAD_MARGIN * peak)

    def _is_young(self, grid: Grid) -> Bool[Array, ""]:
        return self.envelope.support < tuned.YOUNG_DAYS * grid.day

    def _recurrences(self, load: Scalar) -> Scalar:
        """Of runs like this load. The very same value again is a meter's code for an error."""
        apart = filled(abs(jnp.log(load / self.excursion)), jnp.inf)
        return self.recurrences * ((apart > tuned.ROUNDING) & (apart < tuned.RECURRENCE_SPREAD))

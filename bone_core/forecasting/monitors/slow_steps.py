"""The slow step detector, for a series so noisy that no single reading shows a step.

It compares the last two days with the week before them, each as a ratio to the usual load, in
blocks of six hours. The forecast follows such a step by itself, so this only raises the event.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bone_core._arrays import push
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION, Average, filled, only_if
from bone_core.forecasting.monitors.signals import Signal, signal
from bone_core.forecasting.timeline.calendar import Slot
from bone_core.forecasting.timeline.grid import Grid

_AFTER, _BEFORE = tuned.STEP_BLOCKS


class SlowSteps(NamedTuple):
    sums: Float[Array, " 2"]  # of the load and of the usual, in this block
    ratios: Float[Array, " blocks"]  # their logs, newest first
    spread: Average  # of the difference that is watched
    age: Int[Array, ""]  # blocks since the last change of level, by either detector
    size: Scalar  # its log; 0 once it has been undone

    @staticmethod
    def calm() -> "SlowSteps":
        unknown = jnp.full(_AFTER + _BEFORE, jnp.nan)
        return SlowSteps(jnp.zeros(2), unknown, Average.of(), jnp.int32(0), jnp.zeros(()))

    def observe(
        self, load: Scalar, usual: Scalar, noisy: Array, slot: Slot, sensitivity: Scalar, grid: Grid
    ) -> tuple["SlowSteps", Signal]:
        """The year's end is left out: it comes every year."""
        pair = jnp.stack([load, usual])
        counts = jnp.isfinite(pair).all() & (slot.year_end == 0)
        self = self._replace(sums=self.sums + jnp.where(counts, pair, 0))
        nothing, block = signal(), grid.steps(tuned.STEP_BLOCK_HOURS)
        result: tuple[SlowSteps, Signal] = jax.lax.cond(
            slot.page % block == block - 1,
            lambda: self._close(noisy, sensitivity, block),
            lambda: (self, nothing),
        )
        return result

    def noted(self, changed: Bool[Array, ""], size: Scalar) -> tuple["SlowSteps", Bool[Array, ""]]:
        """After a change of level; and whether it is news, rather than the end of a dip."""
        ends = (self.age < tuned.DIP_BLOCKS) & (abs(size + self.size) < abs(self.size) / 2)
        size = jnp.where(changed, size * ~ends, self.size)
        return self._replace(age=self.age * ~changed, size=size), changed & ~ends

    def _close(self, noisy: Array, sensitivity: Scalar, block: int) -> tuple["SlowSteps", Signal]:
        load, usual = self.sums
        ratios = push(self.ratios, filled(jnp.log(only_if(usual > 0, load / usual)), jnp.nan))
        shifts = ratios[:_AFTER] - jnp.nanmean(ratios[_AFTER:])
        shift, settled = jnp.nanmean(shifts), self.spread.seen > tuned.STEP_SETTLING_BLOCKS
        limit = jnp.maximum(tuned.LEAST_STEP, tuned.STEP_GATE * self.spread.value)
        limit /= jnp.sqrt(sensitivity)
        lasting = jnp.nanmin(shifts * jnp.sign(shift)) > tuned.STEP_AGREEMENT * limit
        found = (
            noisy
            & settled
            & (abs(shift) > limit)
            & lasting
            & (jnp.isfinite(shifts).sum() >= tuned.STEP_LEAST_BLOCKS)
        )
        ratios = ratios.at[_AFTER:].add(jnp.where(found, shift, 0))  # so that it is found once
        size = jnp.where(settled, jnp.minimum(abs(shift), limit), abs(shift))
        spread = self.spread.add(size, tuned.STEP_MEMORY_BLOCKS)
        after, news = SlowSteps(jnp.zeros(2), ratios, spread, self.age + 1, self.size).noted(
            found, shift
        )
        probability = jax.scipy.special.erf(abs(shift) / (DEVIATION * self.spread.value * 2**0.5))
        return after, signal(("level", news, _AFTER * block - 1, jnp.expm1(shift), probability))

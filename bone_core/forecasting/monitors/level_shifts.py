"""The level-shift detector: it tells a spike from a new level from a faulty meter.

A reading far outside its band is held out, and the forecast stands in for it. An RL-PR agent
watches log(reading / forecast), whose mean is the log of the gain. If the next reading agrees on a
new mean, the gain follows it. All else sees load / gain, so nothing that was learnt is lost.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from bone_core import Agent, State
from bone_core._types import Number, PerHypothesis, Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, filled, only_if
from bone_core.forecasting.features.history import History
from bone_core.forecasting.features.similar_days import PerDay
from bone_core.forecasting.monitors.flat_lines import FlatLine
from bone_core.forecasting.monitors.signals import Signal, signal, watcher
from bone_core.forecasting.timeline.grid import Grid

_LONG_AGO = 2**30
_DECADE = np.log(10)
_ROUNDING = 1e-6  # of single precision, in which state is kept
_MOST_LOG_GAIN = 30  # so that a load over the gain stays within it


class Expectation(NamedTuple):
    """What the model expected of a reading, over the gain."""

    load: Scalar
    scale: Scalar
    past_loads: PerDay
    similar_days: PerDay  # weights
    habit: Scalar  # the sign of a jump at this time of day within the last week, or 0


class Verdict(NamedTuple):
    load: Scalar  # over the gain; NaN if held out
    jump: Scalar  # the sign of one that began here, or 0
    followed: Bool[Array, ""]
    signal: Signal


class _Miss(NamedTuple):
    """How far a reading is from what was expected."""

    excess: Scalar  # as a share of the load
    limit: Scalar  # on that share
    odd: Bool[Array, ""]  # beyond the limit, and not excused
    sized: Bool[Array, ""]  # the forecast is far enough from zero for a ratio to mean something
    log_ratio: Scalar  # of the reading to the forecast; NaN unless sized and of the same sign


class LevelShifts(NamedTuple):
    agent: State
    log_gain: Scalar
    announced: Scalar  # the log gain as of the last event
    age: Int[Array, ""]  # steps since the gain left the announced one
    gate: Scalar  # it rises on a series that often passes it
    previous: Scalar  # the last reading, as sent
    held: Int[Array, ""]  # steps held out in a row
    excess: Scalar  # the relative error of the first of them
    truce: Int[Array, ""]  # readings that will be believed, whatever they are
    flat_line: FlatLine

    @staticmethod
    def calm(grid: Grid) -> "LevelShifts":
        zero, none = jnp.zeros(()), jnp.int32(0)
        return LevelShifts(
            agent=_agent(1.0, 1.0).init(),
            log_gain=zero,
            announced=zero,
            age=none + _LONG_AGO,
            gate=zero + tuned.LEAST_GATE,
            previous=zero,
            held=none,
            excess=zero,
            truce=none + tuned.FIRST_TRUCE_DAYS * grid.day,
            flat_line=FlatLine(none, zero),
        )

    @property
    def gain(self) -> Scalar:
        return jnp.exp(self.log_gain)

    def screen(
        self, load: Scalar, expected: Expectation, history: History, sensitivity: Scalar, grid: Grid
    ) -> tuple["LevelShifts", Verdict]:
        """Believe a reading, hold it out, or follow it to a new level."""
        miss = self._measure(load, expected, history, sensitivity)
        agent, changed, leap = self._watch(miss, sensitivity)

        was_stuck = self.flat_line.is_stuck(grid)
        repeated = (abs(load - self.previous) <= _ROUNDING * abs(load)) & (
            history.movement.value > 0
        )
        frozen = was_stuck | repeated
        # Near zero, two readings of a dead meter's noise can agree by chance; three hardly will.
        vanished = miss.excess < tuned.HABIT_RANGE[0]
        agreed = (self.held > 0) & (jnp.sum(changed * (agent.psi > vanished)) > 0.5)
        follow = agreed & (load * self.previous > 0) & jnp.isfinite(miss.log_ratio) & ~frozen
        log_gain = jnp.clip(self.log_gain + follow * leap, -_MOST_LOG_GAIN, _MOST_LOG_GAIN)
        gain = jnp.exp(log_gain)

        change = (load - self.previous) / gain
        flat_line = self.flat_line.add(
            load / gain, change, expected.past_loads, expected.similar_days, history
        )
        doubted = miss.odd & ~follow
        patient = self.held < jnp.where(miss.sized, grid.steps(tuned.PATIENCE_HOURS), grid.hour)
        still_held = flat_line.length <= grid.steps(tuned.FLAT_HELD_HOURS)
        hold = jnp.where(flat_line.is_stuck(grid), still_held, doubted & patient)
        present, opened = jnp.isfinite(load), miss.odd & (self.held == 0)

        lasting = grid.steps(tuned.LASTING_HOURS)
        age = jnp.minimum(self.age + 1, _LONG_AGO)
        age = jnp.where(follow & (age > lasting), jnp.minimum(self.held, lasting), age)
        gate = self.gate * jnp.exp(tuned.GATE_PACE * (opened - tuned.GATE_PASSES))
        after = LevelShifts(
            agent=agent,
            log_gain=log_gain,
            announced=jnp.where(age == lasting, log_gain, self.announced),
            age=age,
            gate=jnp.maximum(gate, tuned.LEAST_GATE),
            previous=filled(load, self.previous),
            held=jnp.where(jnp.where(present, hold, self.held > 0), self.held + 1, 0),
            excess=jnp.where(hold & (self.held == 0), filled(miss.excess), self.excess),
            truce=jnp.where(doubted & ~hold, grid.day, jnp.maximum(self.truce - present, 0)),
            flat_line=flat_line,
        )
        released = (self.held > 0) & ~hold & ~follow
        event = self._announce(after, miss.excess, released, 1 - changed.sum(), grid)
        jump = jnp.where(opened, jnp.sign(miss.excess), 0)
        return after, Verdict(only_if(~hold, load / gain), jump, follow, event)

    def _measure(
        self, load: Scalar, expected: Expectation, history: History, sensitivity: Scalar
    ) -> _Miss:
        size = jnp.maximum(abs(expected.load), history.magnitude.value / 2) + TINY
        excess = (load / self.gain - expected.load) / size
        limit = jnp.maximum(self.gate * expected.scale / size, tuned.LEAST_JUMP) / jnp.sqrt(
            sensitivity
        )
        # A rise counts by its log, as a home's load often triples. A jump that recurs is a habit.
        beyond = jnp.where(excess > 0, jnp.log1p(abs(excess)), -excess) > limit
        least, most = tuned.HABIT_RANGE
        habitual = (jnp.sign(excess) == expected.habit) & (excess > least) & (excess < most)
        odd = beyond & (self.truce == 0) & ~(habitual & (self.held == 0))
        sized = abs(expected.load) > jnp.maximum(2 * expected.scale, tuned.LEAST_JUMP * size)
        log_ratio = only_if(sized & (load * expected.load > 0), jnp.log(abs(load / expected.load)))
        return _Miss(excess, limit, odd, sized, log_ratio)

    def _watch(self, miss: _Miss, sensitivity: Scalar) -> tuple[State, PerHypothesis, Scalar]:
        """The agent's next state, its weights on a new level, and the log ratio to that level."""
        within = self.log_gain + jnp.clip(miss.excess, -miss.limit / 2, miss.limit / 2)
        evidence = jnp.where(miss.odd | (self.held > 0), miss.log_ratio, within)
        share, most = tuned.LEVEL_NOISE
        noise = jnp.minimum(share * miss.limit, most)
        agent, _ = _agent(noise, sensitivity).step(self.agent, jnp.ones(1), evidence)
        leaps = agent.beliefs.mean[:, 0] - self.log_gain
        changed = agent.weights * (abs(leaps) > noise)
        leap = jnp.sum(changed * leaps) / (changed.sum() + TINY)
        return agent, changed, _to_decades(leap, noise)

    def _announce(
        self, after: "LevelShifts", excess: Scalar, released: Array, unchanged: Scalar, grid: Grid
    ) -> Signal:
        """The event of the step that led to `after`. A `released` one ended a run held out."""
        lasting, flat_line = grid.steps(tuned.LASTING_HOURS), after.flat_line
        step, due = after.log_gain - self.announced, after.age == lasting
        moved = due & (abs(step) > tuned.LEAST_JUMP / 2)
        rescaled = (abs(step) > tuned.UNIT_DECADES * _DECADE) | jnp.isclose(
            abs(step), _DECADE, 1e-4
        )
        recent = jnp.sum(after.agent.weights * (after.agent.psi <= lasting))
        was_moving = ~self.flat_line.is_stuck(grid)
        stuck = was_moving & flat_line.is_stuck(grid)
        returned = was_moving & released & (abs(excess) < abs(self.excess) / 2)
        return signal(
            ("unit", moved & rescaled, after.age, jnp.expm1(step), recent),
            ("level", moved, after.age, jnp.expm1(step), recent),
            ("stuck", stuck, flat_line.length - 1, excess, -jnp.expm1(-flat_line.surprise)),
            ("spike", returned, self.held, self.excess, unchanged),
            ("spike", due, after.age, self.excess, recent),
        )


def _to_decades(leap: Scalar, noise: Scalar) -> Scalar:
    """A log ratio that is close to a power of ten is a change of unit, and is exactly that."""
    decades = jnp.round(leap / _DECADE)
    within, most_noise = tuned.UNIT_TOLERANCE
    close = (abs(leap - decades * _DECADE) < within * noise) & (noise < most_noise * decades**2)
    return jnp.where(close, decades * _DECADE, leap)


def _agent(noise: Number, sensitivity: Number) -> Agent:
    hazard = tuned.LEVEL_HAZARD * sensitivity
    return watcher(noise, tuned.LEVEL_BREADTH, hazard, tuned.LEVEL_OUTLIERS, tuned.LEVEL_HYPOTHESES)

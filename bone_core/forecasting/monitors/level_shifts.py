"""The level-shift detector: it tells a spike from a new level from a faulty meter.

A reading far outside its band is held out, and the forecast stands in for it. An RL-PR agent
watches log(reading / forecast), whose mean is the log of the gain. If the next reading agrees on a
new mean, the gain follows it. All else sees load / gain, so nothing that was learnt is lost.
A flat line, noise or an implausible reading is held out for as long as it lasts.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bone_core import Agent, State
from bone_core._arrays import choose, push
from bone_core._types import Number, PerHypothesis, Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, Average, filled, only_if
from bone_core.forecasting.features.history import History
from bone_core.forecasting.features.similar_days import PerDay, mean
from bone_core.forecasting.monitors.flat_lines import FlatLine
from bone_core.forecasting.monitors.rescaling import Rescaling
from bone_core.forecasting.monitors.signals import Signal, signal, watcher
from bone_core.forecasting.timeline.grid import Grid

_LONG_AGO = 2**30
_DECADE = np.log(10)
_MOST_LOG_GAIN = 30  # so that a load over the gain stays within it


class Expectation(NamedTuple):
    """What the model expected of a reading, over the gain."""

    load: Scalar
    scale: Scalar
    past_loads: PerDay
    similar_days: PerDay  # weights
    habit: Scalar  # the sign of a jump at this time of day within the last week, or 0
    habitual: Bool[Array, ""]  # readings were held out at this time on this weekday before
    implausible: Bool[Array, ""]  # this one is far outside all that has been believed
    familiar: Bool[Array, ""]  # it is no larger than one that has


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
    normal: Bool[Array, ""]  # much nearer to the usual than to a forecast that has strayed
    sized: Bool[Array, ""]  # the forecast is far enough from zero for a ratio to mean something
    log_ratio: Scalar  # of the reading to the forecast; NaN unless sized and of the same sign


class LevelShifts(NamedTuple):
    agent: State
    log_gain: Scalar
    sign: Scalar
    former: Scalar  # the last settled log gain before this one
    believed: Int[Array, ""]  # readings at this gain
    offset: Average  # their mean log ratio to the usual, which a true new level leaves near 0
    rough: Float[Array, " steps"]  # 1 for each of the last changes that was far larger than usual
    announced: Scalar  # the log gain as of the last event
    age: Int[Array, ""]  # steps since the gain left the announced one
    gate: Scalar  # it rises on a series that often passes it
    previous: Scalar  # the last reading, as sent
    held: Int[Array, ""]  # steps held out in a row
    excess: Scalar  # the relative error of the first of them
    truce: Int[Array, ""]  # readings that will be believed, whatever they are
    flat_line: FlatLine
    rescaling: Rescaling

    @staticmethod
    def calm(grid: Grid) -> "LevelShifts":
        zero, none = jnp.zeros(()), jnp.int32(0)
        return LevelShifts(
            agent=_agent(1.0, 1.0).init(),
            log_gain=zero,
            sign=zero + 1,
            former=zero,
            believed=none,
            offset=Average.of(),
            rough=jnp.zeros(tuned.ROUGH_STEPS[1]),
            announced=zero,
            age=none + _LONG_AGO,
            gate=zero + tuned.LEAST_GATE,
            previous=zero,
            held=none,
            excess=zero,
            truce=none + tuned.FIRST_TRUCE_DAYS * grid.day,
            flat_line=FlatLine(none, zero),
            rescaling=Rescaling.none(),
        )

    @property
    def gain(self) -> Scalar:
        return self.sign * jnp.exp(self.log_gain)

    def screen(
        self, load: Scalar, expected: Expectation, history: History, sensitivity: Scalar, grid: Grid
    ) -> tuple["LevelShifts", Verdict]:
        """Believe a reading, hold it out, or follow it to a new level."""
        self = self._replace(rough=self._roughness(load, history))
        usual = mean(expected.similar_days, expected.past_loads)
        miss = self._measure(load, expected, usual, history, sensitivity, grid)
        rescaling = self.rescaling.add(
            load / self.gain, usual, expected.past_loads, history.day_unit, self.held > 0, grid
        )
        agent, changed, leap = self._follow(
            load, miss, expected, rescaling, history, sensitivity, grid
        )
        follow, reverse = jnp.isfinite(leap), rescaling.is_reversed & ~self._is_erratic
        log_gain = jnp.clip(self.log_gain + filled(leap), -_MOST_LOG_GAIN, _MOST_LOG_GAIN)
        sign = jnp.where(reverse, -self.sign, self.sign)
        gain, adopted = sign * jnp.exp(log_gain), follow | reverse

        flat_line = self.flat_line.add(
            load / gain,
            (load - self.previous) / gain,
            expected.past_loads,
            expected.similar_days,
            expected.habitual,
            history,
        )
        doubted = miss.odd & ~adopted
        patient = self.held < jnp.where(miss.sized, grid.steps(tuned.PATIENCE_HOURS), grid.hour)
        hold = flat_line.is_stuck(grid) | (
            doubted & (patient | expected.implausible | self._is_erratic)
        )
        present, opened = jnp.isfinite(load), miss.odd & (self.held == 0)

        lasting = grid.steps(tuned.LASTING_HOURS)
        age = jnp.minimum(self.age + 1, _LONG_AGO)
        age = jnp.where(follow & (age > lasting), jnp.minimum(self.held, lasting), age)
        gate = self.gate * jnp.exp(tuned.GATE_PACE * (opened - tuned.GATE_PASSES))
        large = (abs(leap) > np.log(tuned.FAMILIAR_FACTOR)) & (
            abs(leap) < tuned.UNIT_DECADES * _DECADE
        )
        undone = large & ~self._is_settled(grid)
        gate *= jnp.where(undone, tuned.EXCURSION_GATE, 1)
        offset = self.offset.add(only_if(~hold, jnp.log(load / gain / usual)), grid.day)
        after = LevelShifts(
            agent=agent,
            log_gain=log_gain,
            sign=sign,
            former=jnp.where(follow & self._is_settled(grid), self.log_gain, self.former),
            believed=jnp.where(
                follow, 0, jnp.minimum(self.believed + (present & ~hold), _LONG_AGO)
            ),
            offset=choose(follow, Average.of(), offset),
            rough=self.rough,
            announced=jnp.where(age == lasting, log_gain, self.announced),
            age=age,
            gate=jnp.maximum(gate, tuned.LEAST_GATE),
            previous=filled(load, self.previous),
            held=jnp.where(jnp.where(present, hold, self.held > 0), self.held + 1, 0),
            excess=jnp.where(hold & (self.held == 0), filled(miss.excess), self.excess),
            truce=jnp.where(doubted & ~hold, grid.day, jnp.maximum(self.truce - present, 0)),
            flat_line=flat_line,
            rescaling=choose(adopted, Rescaling.none(), rescaling),
        )
        released = (self.held > 0) & ~hold & ~adopted
        event = self._announce(after, miss.excess, released, 1 - changed.sum(), grid)
        jump = jnp.where(opened, jnp.sign(miss.excess), 0)
        return after, Verdict(only_if(~hold, load / gain), jump, adopted, event)

    def _roughness(self, load: Scalar, history: History) -> Float[Array, " steps"]:
        size = jnp.maximum(abs(self.gain), abs(load) / (history.magnitude.value + TINY))
        rough = abs(load - self.previous) > tuned.ROUGH_CHANGE * size * history.step_unit
        return jnp.where(jnp.isnan(load), self.rough, push(self.rough, rough))

    @property
    def _is_erratic(self) -> Bool[Array, ""]:
        return self.rough.sum() >= tuned.ROUGH_STEPS[0]

    def _is_settled(self, grid: Grid) -> Bool[Array, ""]:
        return self.believed >= grid.steps(tuned.SETTLED_HOURS)

    def _follow(
        self,
        load: Scalar,
        miss: _Miss,
        expected: Expectation,
        rescaling: Rescaling,
        history: History,
        sensitivity: Scalar,
        grid: Grid,
    ) -> tuple[State, PerHypothesis, Scalar]:
        """The agent's next state, its weights on a new level, and the change of log gain or NaN.

        The gain goes back to where it was, or to where a day of held readings is, or to where
        this reading and the agent agree that it is.
        """
        agent, changed, leap = self._watch(miss, sensitivity)
        repeated = abs(load - self.previous) <= tuned.ROUNDING * abs(load)
        frozen = self.flat_line.is_stuck(grid) | (repeated & (history.movement.value > 0))
        # Near zero, two readings of a dead meter's noise can agree by chance; three hardly will.
        vanished = miss.excess < tuned.HABIT_RANGE[0]
        agreed = (self.held > 0) & (jnp.sum(changed * (agent.psi > vanished)) > 0.5)
        agreed &= abs(miss.log_ratio - self.log_gain - leap) < abs(leap) / 2
        agreed &= (load * self.previous > 0) & ~frozen & ~self._is_erratic
        agreed &= ~expected.familiar | (leap < np.log(tuned.FAMILIAR_FACTOR))
        agreed &= miss.odd | ((self.held < grid.steps(tuned.LASTING_HOURS)) & ~miss.normal)

        usual = mean(expected.similar_days, expected.past_loads)
        back = self.former - self.log_gain
        near_former = abs(jnp.log(load / self.gain / expected.load) - back) < abs(back) / 3
        least = jnp.where(self._is_settled(grid), np.log(tuned.RETURN_FACTOR), tuned.LEAST_JUMP)
        returned = (
            (abs(back) > least)
            & near_former
            & (abs(miss.excess) > jnp.minimum(miss.limit, tuned.RETURN_EXCESS))
        )
        settling = self.believed == grid.steps(tuned.SETTLED_HOURS) - 1
        returned |= settling & (abs(self.offset.value - back) < abs(back) / 3)
        rescaled = jnp.where(
            returned, back, rescaling.log_ratio(jnp.log(load / self.gain / usual), grid)
        )
        means = jnp.full_like(agent.beliefs.mean, self.log_gain + rescaled)
        beliefs = agent.beliefs._replace(mean=filled(means, agent.beliefs.mean))
        return agent._replace(beliefs=beliefs), changed, filled(rescaled, only_if(agreed, leap))

    def _measure(
        self,
        load: Scalar,
        expected: Expectation,
        usual: Scalar,
        history: History,
        sensitivity: Scalar,
        grid: Grid,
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
        # After a long hold, or a spell far from the usual, it is the forecast that is odd.
        astray = filled(abs(jnp.log(expected.load / usual)), jnp.inf) > np.log(tuned.ASTRAY_FACTOR)
        stale = self.held > grid.steps(tuned.PATIENCE_HOURS)
        normal = (astray | stale) & (abs(load / self.gain - usual) < abs(excess) * size / 2)
        truce = (self.truce > 0) & (excess > least)
        excused = truce | normal | expected.habitual | (habitual & (self.held == 0))
        odd = (beyond & ~excused) | expected.implausible | (self._is_erratic & (self.rough[0] > 0))
        sized = abs(expected.load) > jnp.maximum(2 * expected.scale, tuned.LEAST_JUMP * size)
        log_ratio = only_if(sized & (load != 0), jnp.log(self.sign * load / expected.load))
        return _Miss(excess, limit, odd, normal, sized, log_ratio)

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
            (
                "sign",
                after.sign != self.sign,
                self.held,
                -2.0,
                -jnp.expm1(-self.rescaling.reversal),
            ),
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

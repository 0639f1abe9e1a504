"""The regression of the load on calendar and weather. It reads no lag, so it serves every lead.

Each time of day has a filter of its own. One more learns from all times of day how departures from
the usual inputs move the load, which serves a young series, and wind, better.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from numpy.typing import NDArray

from bone_core import Agent, State
from bone_core._arrays import repeat, take
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import (
    DEVIATION,
    TINY,
    Average,
    clipped,
    filled,
    only_if,
    whitened,
)
from bone_core.forecasting.features.blocks import BLOCKS, Block, Context, Inputs
from bone_core.forecasting.features.selection import LEADING, NONE, SELECTED, Selected, picked
from bone_core.forecasting.features.weather import COLUMNS, Described, Weather
from bone_core.forecasting.predictors.filters import drifting
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.events import MAX_EVENT_NAMES
from bone_core.forecasting.timeline.grid import Grid
from bone_core.likelihoods import Evidence

_CALENDAR = -1  # in place of a selected column
_CERTAIN = 1e12  # a precision


class Scaled(NamedTuple):
    """A filter whose weights are in the load's unit, and whose variances are in its noise's.

    So it needs no scale at the start, and none that it meets can fix its pace for good.
    """

    state: State
    noise: Average

    def step(self, agent: Agent, x: Inputs, y: Scalar, least: Scalar, memory: int) -> "Scaled":
        """`least` is the noise to assume at first, and counts for less as errors are seen."""
        noise = jnp.maximum(self.noise.value, least / (1 + self.noise.seen) ** 2) + TINY
        unit = DEVIATION * noise
        state, info = agent.step(_rescaled(self.state, 1 / unit), x, y / unit)
        error = abs(y - info.mean * unit) / jnp.sqrt(info.variance)
        error = jnp.minimum(error, tuned.ERROR_LIMIT * noise)
        return Scaled(_rescaled(state, unit), self.noise.add(error, memory))

    @property
    def weights(self) -> Inputs:
        weights: Inputs = self.state.beliefs.mean[0]
        return weights

    def without(self, dropped: Bool[Array, " inputs"], agent: Agent) -> "Scaled":
        """With some weights free for other inputs.

        Given that a weight is zero, the inputs that went with its own take over what it had done.
        """

        def drop(index: Array, belief: Any) -> Any:
            row = 1.0 * (np.arange(len(dropped)) == index)
            zero = Evidence(row[None], -belief.mean[index][None], _CERTAIN * (dropped @ row)[None])
            return belief.condition(zero)

        count, belief = len(dropped) * dropped.any(), take(self.state.beliefs, 0)
        belief = jax.lax.fori_loop(0, count, drop, belief)
        belief = belief.evolve(1, 0, dropped * agent.model.prior_variance)
        return self._replace(state=self.state._replace(beliefs=repeat(belief, 1)))


class Shared(NamedTuple):
    selected: Selected  # the columns that it last learnt from
    pooled: Scaled
    recent: Inputs  # what it learnt from in the last hour, with the load in the constant's place
    importance: Average  # the mean size of each column's effect
    gain: Average  # of (pooled − local) · (load − local), and of (pooled − local)²


class Paged(NamedTuple):
    selected: Selected
    local: Scaled
    usual_inputs: Average
    usual_load: Average


class Fit(NamedTuple):
    """One time of day's regression, as of some day. NaN until it has seen one."""

    selected: Selected
    usual_effect: Scalar  # of the weather
    weights: Inputs

    @staticmethod
    def of(row: Array) -> "Fit":
        return Fit(filled(row[:SELECTED], NONE).astype(int), row[SELECTED], row[SELECTED + 1 :])

    @property
    def row(self) -> Array:
        return jnp.concatenate([self.selected, self.usual_effect[None], self.weights])


@dataclass(frozen=True)
class Regression:
    grid: Grid
    blocks: tuple[Block, ...] = BLOCKS  # the first is the constant

    def init(self) -> tuple[Shared, Paged]:
        pooled, local = (Scaled(agent.init(), Average.of()) for agent in self._agents(False))
        none = jnp.full(SELECTED, NONE, jnp.int32)
        shared = Shared(
            none,
            pooled,
            0 * pooled.weights,
            Average.of(jnp.zeros(COLUMNS)),
            Average.of(jnp.zeros(2)),
        )
        return shared, Paged(none, local, Average.of(jnp.zeros(self.size)), Average.of())

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def inputs(self, slot: Slot, weather: Described, selected: Selected) -> Inputs:
        """NaN for those of a column that is not there."""
        own = picked(weather.standardised.T, selected)
        context = Context(slot, own[0], own[1:])
        return jnp.concatenate([block.inputs(context) for block in self.blocks], dtype=float)

    def predict(self, fit: Fit, slot: Slot, weather: Described) -> Float[Array, " 2"]:
        """The load under the usual weather, and under this."""
        terms = fit.weights * filled(self.inputs(slot, weather, fit.selected))
        calendar = jnp.sum(terms * (self._columns == _CALENDAR))
        return jnp.stack([calendar + fit.usual_effect, jnp.sum(terms)])

    def influence(self, shared: Shared) -> Weather:
        """Each column's share of the weather's effect, by variance."""
        used = (shared.selected[:, None] == np.arange(COLUMNS)).any(0)
        variances = used * (shared.importance.value**2 + TINY)
        return filled(variances / variances.sum())

    def covered(self, shared: Shared, weather: Described) -> Scalar:
        """The share of that which is due to known columns."""
        variances = picked(shared.importance.value**2 + TINY, shared.selected[1:])
        known = picked(weather.known, shared.selected[1:])
        return filled(jnp.nansum(variances * known) / jnp.nansum(variances))

    def extrapolation(self, shared: Shared, weather: Described) -> Scalar:
        """The error to expect from reading the curves where few days have been."""
        effects = picked(shared.importance.value * weather.rarity, shared.selected[1:])
        return tuned.EXTRAPOLATION_ERROR * jnp.sqrt(jnp.nansum(effects**2))

    def learn(
        self,
        shared: Shared,
        paged: Paged,
        inputs: Inputs,
        load: Scalar,
        selected: Selected,
        given: Bool[Array, " columns"],
        settling: Bool[Array, ""],
        unit: Scalar,
    ) -> tuple[Shared, Paged, Fit]:
        """From a load, or NaN. `given` says which columns of the weather had a value."""
        (pooled, local), x = self._agents(settling), filled(inputs)
        memory = tuned.NOISE_MEMORY_DAYS * self.grid.day
        shared, paged = self._reselected(shared, paged, selected, pooled, local)
        departures = filled(inputs - paged.usual_inputs.known)
        # The constant's prior mean is the first load.
        first = jnp.where(paged.usual_load.seen == 0, filled(load), 0) * (np.arange(self.size) == 0)
        own = paged.local._replace(state=_moved(paged.local.state, first))

        apart, miss = (self._as_pooled(shared, paged) - own.weights) @ x, load - own.weights @ x
        apart, miss = clipped(only_if(paged.usual_load.seen > 0, jnp.stack([apart, miss]) / unit))
        effects = self._fit(shared, paged).weights * departures
        effects = (self._columns == np.arange(SELECTED)[:, None]) @ effects
        effects = effects @ (selected[:, None] == np.arange(COLUMNS))
        lesson = departures[self._pooled].at[0].set(load - paged.usual_load.known)
        lesson, recent = whitened(lesson, shared.recent, self.grid.hour)
        shared = Shared(
            selected,
            shared.pooled.step(pooled, lesson.at[0].set(1), lesson[0], unit, memory),
            recent,
            shared.importance.add(only_if(given & (effects != 0), abs(effects)), memory),
            shared.gain.add(
                apart * jnp.stack([miss, apart + 0 * miss]), tuned.POOLED_DAYS * self.grid.day
            ),
        )
        paged = Paged(
            selected,
            own.step(local, x, load, unit, tuned.NOISE_MEMORY_DAYS),
            paged.usual_inputs.add(inputs + 0 * load, tuned.USUAL_INPUT_DAYS),
            paged.usual_load.add(load, tuned.USUAL_INPUT_DAYS),
        )
        return shared, paged, self._fit(shared, paged)

    def _reselected(
        self, shared: Shared, paged: Paged, selected: Selected, pooled: Agent, local: Agent
    ) -> tuple[Shared, Paged]:
        """Without what was learnt of the columns that have lost their places."""

        def dropped(before: Selected) -> Bool[Array, " inputs"]:
            return jnp.logical_and((before != selected)[self._columns], self._columns != _CALENDAR)

        own, usual = dropped(paged.selected), paged.usual_inputs
        usual = Average(usual.value * ~own, usual.seen * ~own)
        return (
            shared._replace(
                pooled=shared.pooled.without(dropped(shared.selected)[self._pooled], pooled)
            ),
            Paged(selected, paged.local.without(own, local), usual, paged.usual_load),
        )

    def _as_pooled(self, shared: Shared, paged: Paged) -> Inputs:
        """The pooled filter's weights at one time of day. What it does not read is left local."""
        weights = paged.local.weights.at[self._pooled].set(shared.pooled.weights)
        offset = paged.usual_load.value - jnp.sum((weights * paged.usual_inputs.value)[1:])
        return weights.at[0].set(offset)

    def _fit(self, shared: Shared, paged: Paged) -> Fit:
        """The two filters' weights, mixed in the ratio that would lately have done best."""
        share = jnp.clip(filled(jnp.divide(*shared.gain.value), 1), 0, 1)
        weights = (1 - share) * paged.local.weights + share * self._as_pooled(shared, paged)
        weights = only_if(paged.usual_load.seen > 0, weights)
        usual = jnp.sum(weights * paged.usual_inputs.value * (self._columns != _CALENDAR))
        return Fit(paged.selected, usual, weights)

    def _agents(self, settling: Array | bool) -> tuple[Agent, Agent]:
        """The pooled one, and that of each time of day."""
        priors, drifts = np.repeat([block.weights for block in self.blocks], self._sizes, axis=0).T
        drifts = drifts + settling * tuned.SETTLING_DRIFT * (self._columns == LEADING)
        size, hour = len(self._pooled), self.grid.hour
        pooled_drifts = np.r_[tuned.POOLED_LEVEL_DRIFT, [tuned.POOLED.drift] * (size - 1)]
        pooled = drifting(size, tuned.POOLED.prior / hour, pooled_drifts / hour**2)
        return pooled, drifting(self.size, priors, drifts)

    @cached_property
    def _sizes(self) -> list[int]:
        weather = jnp.zeros((1 + len(tuned.SMOOTHING_HALF_LIVES), SELECTED))
        row = jnp.zeros(len(Slot._fields) - 2 + len(AGES) + MAX_EVENT_NAMES)

        def inputs() -> list[Inputs]:
            context = Context(Slot.of(row), weather[0], weather[1:])
            return [block.inputs(context) for block in self.blocks]

        return [len(shape) for shape in jax.eval_shape(inputs)]

    @property
    def _columns(self) -> NDArray[np.int64]:
        own = (_CALENDAR if block.columns is None else block.columns for block in self.blocks)
        return np.concatenate(list(map(np.broadcast_to, own, self._sizes)))

    @property
    def _pooled(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.repeat([block.pooled for block in self.blocks], self._sizes))


def _rescaled(state: State, factor: Scalar) -> State:
    return state._replace(beliefs=state.beliefs._replace(mean=state.beliefs.mean * factor))


def _moved(state: State, offset: Inputs) -> State:
    return state._replace(beliefs=state.beliefs._replace(mean=state.beliefs.mean + offset))

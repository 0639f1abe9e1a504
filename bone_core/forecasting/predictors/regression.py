"""The regression of the load on calendar and weather. It reads no lag, so it serves every lead.

Each time of day has a filter of its own. A young series leans on one more, which learns from all
times of day how departures from the usual inputs move the load.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from numpy.typing import NDArray

from bone_core import Agent, State
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import DEVIATION, TINY, Average, filled, only_if, smoothed
from bone_core.forecasting.features.blocks import BLOCKS, Block, Context, Inputs
from bone_core.forecasting.features.weather import COLUMNS, TEMPERATURE, Conditions, Weather
from bone_core.forecasting.predictors.filters import drifting
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.events import MAX_EVENT_NAMES
from bone_core.forecasting.timeline.grid import Grid

_CALENDAR = -1  # in place of a column of the weather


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


class Shared(NamedTuple):
    pooled: Scaled
    importance: Average  # the mean size of each column's effect
    days: Scalar  # of readings


class Paged(NamedTuple):
    local: Scaled
    usual_inputs: Inputs
    usual_load: Average


class Fit(NamedTuple):
    """One time of day's regression, as of some day. NaN until it has seen a few."""

    weights: Inputs
    usual_effect: Scalar  # of the weather


@dataclass(frozen=True)
class Regression:
    grid: Grid
    blocks: tuple[Block, ...] = BLOCKS  # the first is the constant

    def init(self) -> tuple[Shared, Paged]:
        pooled, local = (Scaled(agent.init(), Average.of()) for agent in self._agents(False))
        shared = Shared(pooled, Average.of(jnp.zeros(COLUMNS)), jnp.zeros(()))
        return shared, Paged(local, jnp.zeros(self.size), Average.of())

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def inputs(self, context: Context) -> Inputs:
        return filled(
            jnp.concatenate([block.inputs(context) for block in self.blocks], dtype=float)
        )

    def predict(self, fit: Fit, x: Inputs) -> Float[Array, " 2"]:
        """The load under the usual weather, and under that of the inputs."""
        terms = fit.weights * x
        calendar = jnp.sum(terms * (self._columns == _CALENDAR))
        return jnp.stack([calendar + fit.usual_effect, jnp.sum(terms)])

    def for_lags(self, fit: Fit, x: Inputs) -> Scalar:
        """The effect of the blocks that the lag model borrows."""
        lent = np.repeat([block.for_lags for block in self.blocks], self._sizes)
        return filled(jnp.sum(fit.weights * x * lent))

    def covered(self, shared: Shared, weather: Conditions) -> Scalar:
        """The share of the weather's effect, by variance, that is due to known columns."""
        variances = filled(shared.importance.known**2 + TINY)
        return filled(jnp.sum(variances * weather.known) / jnp.sum(variances))

    def learn(
        self,
        shared: Shared,
        paged: Paged,
        x: Inputs,
        load: Scalar,
        given: Bool[Array, " columns"],
        settling: Bool[Array, ""],
        unit: Scalar,
    ) -> tuple[Shared, Paged, Fit]:
        """From a load, or NaN. `given` says which columns of the weather had a value."""
        grid, (pooled, local) = self.grid, self._agents(settling)
        usual_load = paged.usual_load.add(load, tuned.USUAL_INPUT_DAYS)
        departures = (x - paged.usual_inputs).at[0].set(1)
        # The constant's prior mean is the first load.
        first = jnp.where(paged.usual_load.seen == 0, filled(load), 0) * (np.arange(self.size) == 0)
        own = paged.local._replace(state=_moved(paged.local.state, first))
        effects = (self._columns == np.arange(COLUMNS)[:, None]) @ (own.weights * departures)
        shared = Shared(
            shared.pooled.step(
                pooled,
                departures[self._pooled],
                load - paged.usual_load.known,
                unit,
                tuned.NOISE_MEMORY_DAYS * grid.day,
            ),
            shared.importance.add(only_if(given, abs(effects)), tuned.NOISE_MEMORY_DAYS * grid.day),
            shared.days + jnp.isfinite(load) / grid.day,
        )
        usual_inputs = smoothed(paged.usual_inputs, x, usual_load.seen)
        paged = Paged(
            own.step(local, x, load, unit, tuned.NOISE_MEMORY_DAYS),
            jnp.where(jnp.isfinite(load), usual_inputs, paged.usual_inputs),
            usual_load,
        )
        return shared, paged, self._fit(shared, paged)

    def _fit(self, shared: Shared, paged: Paged) -> Fit:
        """The two filters' weights, mixed. What the pooled one does not read, it leaves alone."""
        pooled = paged.local.weights.at[self._pooled].set(shared.pooled.weights)
        offset = paged.usual_load.value - jnp.sum((pooled * paged.usual_inputs)[1:])
        share = tuned.POOLED_SHARE / (1 + shared.days / tuned.POOLED_SHARE_DAYS)
        weights = (1 - share) * paged.local.weights + share * pooled.at[0].add(offset)
        weights = only_if(paged.usual_load.seen >= tuned.LEAST_REGRESSION_DAYS, weights)
        return Fit(weights, jnp.sum(weights * paged.usual_inputs * (self._columns != _CALENDAR)))

    def _agents(self, settling: Array | bool) -> tuple[Agent, Agent]:
        """The pooled one, and that of each time of day."""
        priors, drifts = np.repeat([block.weights for block in self.blocks], self._sizes, axis=0).T
        drifts = drifts + settling * tuned.SETTLING_DRIFT * (self._columns == TEMPERATURE)
        size, hour = len(self._pooled), self.grid.hour
        pooled_drifts = np.r_[tuned.POOLED_LEVEL_DRIFT, [tuned.POOLED.drift] * (size - 1)]
        pooled = drifting(size, tuned.POOLED.prior / hour, pooled_drifts / hour**2)
        return pooled, drifting(self.size, priors, drifts)

    @cached_property
    def _sizes(self) -> list[int]:
        weather: Weather = jnp.zeros(COLUMNS)
        row = jnp.zeros(len(Slot._fields) - 2 + len(AGES) + MAX_EVENT_NAMES)

        def inputs() -> list[Inputs]:
            context = Context(Slot.of(row), weather, Conditions.unknown().smoothed)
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

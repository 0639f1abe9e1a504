"""The regression of the load on calendar and weather. It reads no lag, so it serves every lead.

Each time of day has a filter of its own. One more learns from all times of day how departures from
the usual inputs move the load, which serves a young series, and wind, better.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float
from numpy.typing import NDArray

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
from bone_core.forecasting.bank import Filter, Kind
from bone_core.forecasting.features.blocks import BLOCKS, Block, Context, Inputs
from bone_core.forecasting.features.selection import LEADING, NONE, SELECTED, Selected, picked
from bone_core.forecasting.features.weather import COLUMNS, Described, Weather
from bone_core.forecasting.timeline.calendar import SLOT_SIZE, Slot
from bone_core.forecasting.timeline.grid import Grid

_CALENDAR = -1  # in place of a selected column


class Scaled(NamedTuple):
    """A filter whose weights are in the load's unit, and whose variances are in its noise's.

    So it needs no scale at the start, and none that it meets can fix its pace for good.
    """

    filter: Filter
    noise: Average

    def step(
        self,
        kind: Kind,
        x: Inputs,
        y: Scalar,
        least: Scalar,
        dropped: Bool[Array, " inputs"],
        daily: ArrayLike,
        overlap: ArrayLike = 1.0,
    ) -> "Scaled":
        """`least` is the noise to assume at first, and counts for less as errors are seen.

        It takes `daily` steps a day.
        """
        noise = jnp.maximum(self.noise.value, least / (1 + self.noise.seen) ** 2) + TINY
        unit = DEVIATION * noise
        own = self.filter._replace(mean=self.weights / unit)
        own, error = kind.step(own, x, y / unit, 1.0, 1 / overlap, overlap, dropped)
        error = jnp.minimum(abs(error) * unit, tuned.ERROR_LIMIT * noise)
        noises = self.noise.add(error, tuned.ERROR_MEMORY_DAYS * daily)
        return Scaled(own._replace(mean=own.mean * unit), noises)

    @property
    def weights(self) -> Inputs:
        return self.filter.mean


class Shared(NamedTuple):
    selected: Selected  # the columns that it last learnt from
    pooled: Scaled
    recent: Inputs  # what it learnt from in the last hour, with the load in the constant's place
    importance: Average  # the mean size of each column's effect
    contest: Average  # of (pooled − local) · (load − local), and of (pooled − local)²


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
        pooled, local = (Scaled(kind.init(), Average.of()) for kind in self._kinds(False))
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
        return sum(_sizes(self.blocks))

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
        (pooled, local), x, grid = self._kinds(settling), filled(inputs), self.grid
        memory, known = tuned.ERROR_MEMORY_DAYS * grid.day, paged.usual_load.seen > 0
        dropped, usual = self._dropped(paged.selected, selected), paged.usual_inputs
        paged = paged._replace(usual_inputs=Average(usual.value * ~dropped, usual.seen * ~dropped))
        departures = filled(inputs - paged.usual_inputs.known)
        # The constant's prior mean is the first load.
        weights = paged.local.weights.at[0].add(jnp.where(known, 0, filled(load)))
        own = paged.local._replace(filter=paged.local.filter._replace(mean=weights))

        kept = x * ~dropped
        apart, miss = (self._as_pooled(shared, paged) - weights) @ kept, load - weights @ kept
        apart, miss = clipped(only_if(known, jnp.stack([apart, miss]) / unit))
        effects = self._fit(shared, paged).weights * departures
        effects = (self._columns == np.arange(SELECTED)[:, None]) @ effects
        effects = effects @ (selected[:, None] == np.arange(COLUMNS))
        news = departures[self._pooled].at[0].set(load - paged.usual_load.known)
        news, recent = whitened(news, shared.recent, grid.hour)
        freed = self._dropped(shared.selected, selected)[self._pooled]
        shared = Shared(
            selected,
            shared.pooled.step(
                pooled, news.at[0].set(1), news[0], unit, freed, grid.day, grid.hour
            ),
            recent,
            shared.importance.add(only_if(given & (effects != 0), abs(effects)), memory),
            shared.contest.add(apart * jnp.stack([miss, apart + 0 * miss]), memory),
        )
        paged = Paged(
            selected,
            own.step(local, x, load, unit, dropped, 1),
            paged.usual_inputs.add(inputs + 0 * load, tuned.MEMORY_DAYS),
            paged.usual_load.add(load, tuned.MEMORY_DAYS),
        )
        return shared, paged, self._fit(shared, paged)

    def _dropped(self, before: Selected, selected: Selected) -> Bool[Array, " inputs"]:
        """The inputs of the columns that have lost their places."""
        return jnp.logical_and((before != selected)[self._columns], self._columns != _CALENDAR)

    def _as_pooled(self, shared: Shared, paged: Paged) -> Inputs:
        """The pooled filter's weights at one time of day. What it does not read is left local."""
        weights = paged.local.weights.at[self._pooled].set(shared.pooled.weights)
        offset = paged.usual_load.value - jnp.sum((weights * paged.usual_inputs.value)[1:])
        return weights.at[0].set(offset)

    def _fit(self, shared: Shared, paged: Paged) -> Fit:
        """The two filters' weights, mixed in the ratio that would lately have done best."""
        share = jnp.clip(filled(jnp.divide(*shared.contest.value), 1), 0, 1)
        weights = (1 - share) * paged.local.weights + share * self._as_pooled(shared, paged)
        weights = only_if(paged.usual_load.seen > 0, weights)
        usual = jnp.sum(weights * paged.usual_inputs.value * (self._columns != _CALENDAR))
        return Fit(paged.selected, usual, weights)

    def _kinds(self, settling: Array | bool) -> tuple[Kind, Kind]:
        """Of the pooled filter, and of that of each time of day."""
        walks = (block.weights for block in self.blocks)
        prior, drift = Kind.of(*zip(_sizes(self.blocks), walks, strict=True))
        local = Kind(prior, drift + settling * tuned.SETTLING_DRIFT * (self._columns == LEADING))
        return Kind.of((1, tuned.POOLED_LEVEL), (len(self._pooled) - 1, tuned.POOLED)), local

    @property
    def _columns(self) -> NDArray[np.int64]:
        own = (_CALENDAR if block.columns is None else block.columns for block in self.blocks)
        return np.concatenate(list(map(np.broadcast_to, own, _sizes(self.blocks))))

    @property
    def _pooled(self) -> NDArray[np.intp]:
        pooled = [block.pooled for block in self.blocks]
        return np.flatnonzero(np.repeat(pooled, _sizes(self.blocks)))


@cache
def _sizes(blocks: tuple[Block, ...]) -> list[int]:
    def inputs() -> list[Inputs]:
        weather = jnp.zeros((1 + len(tuned.SMOOTHING_HALF_LIVES), SELECTED))
        context = Context(Slot.of(jnp.zeros(SLOT_SIZE)), weather[0], weather[1:])
        return [block.inputs(context) for block in blocks]

    return [len(shape) for shape in jax.eval_shape(inputs)]

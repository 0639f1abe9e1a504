"""The effects of known events and of 0/1 features.

Each name has a filter for load = (1 + a) · ordinary + b · magnitude, which learns only while it is
on. Every other stage sees the ordinary load, so a shutdown leaves no trace in the lags.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bone_core import Agent, State
from bone_core._arrays import choose, repeat
from bone_core._types import Number, Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, clipped, filled, only_if
from bone_core.forecasting.features.weather import COLUMNS
from bone_core.forecasting.predictors.filters import drifting
from bone_core.forecasting.timeline.events import MAX_EVENT_NAMES
from bone_core.forecasting.timeline.grid import Grid

Factors = Float[Array, " names"]  # the user's guess for each name, or NaN where it is off


class Effect(NamedTuple):
    """Of all that is on at one step."""

    factor: Scalar
    offset: Scalar
    doubt: Scalar  # the error that it adds, as a share of the load's magnitude

    def applied(self, ordinary: Array) -> Array:
        return self.factor * ordinary + self.offset

    def removed(self, load: Scalar, expected: Scalar) -> Scalar:
        """The ordinary load behind a reading, given the ordinary one that was expected."""
        surprise = (load - self.applied(expected)) / jnp.maximum(self.factor, tuned.LEAST_FACTOR)
        return jnp.where(self.doubt > 0, expected + surprise, load)


class Effects(NamedTuple):
    filters: State
    seen: Bool[Array, " names"]

    @staticmethod
    def unknown(grid: Grid) -> "Effects":
        names = MAX_EVENT_NAMES + COLUMNS
        return Effects(repeat(_agent(grid).init(), names), jnp.zeros(names, bool))

    def of(self, factors: Factors, magnitude: Scalar) -> Effect:
        on, beliefs = jnp.isfinite(factors), self._guessed(factors).beliefs
        slope, offset = on @ beliefs.mean[:, 0]
        variance = on @ beliefs.upper[:, 0] @ np.array([1, 2, 1])  # of a + b
        doubt = jnp.hypot(jnp.sqrt(abs(variance)), tuned.EFFECT_SPREAD * (slope + offset))
        return Effect(jnp.maximum(1 + slope, 0), offset * magnitude, doubt)

    def learn(
        self,
        factors: Factors,
        load: Scalar,
        ordinary: Scalar,
        error: Scalar,
        magnitude: Scalar,
        grid: Grid,
    ) -> "Effects":
        """From a load, and a forecast that knew nothing of the events and errs by `error`."""
        on = jnp.isfinite(factors + load + ordinary)
        lesson = partial(self._learn, on, factors, load, ordinary, error, magnitude, grid)
        effects: Effects = jax.lax.cond(on.any(), lesson, lambda: self)
        return effects

    def _learn(
        self,
        on: Bool[Array, " names"],
        factors: Factors,
        load: Scalar,
        ordinary: Scalar,
        error: Scalar,
        magnitude: Scalar,
        grid: Grid,
    ) -> "Effects":
        x = clipped(jnp.stack([ordinary / (magnitude + TINY), 1]))
        filters = self._guessed(factors)
        own = filters.beliefs.mean[:, 0] @ x * on
        # Each name explains what the others leave, and they share the step between them.
        ys = only_if(on, clipped((load - ordinary) / (magnitude + TINY) - own.sum()) + own)
        noise = (
            tuned.EFFECT_NOISE * error / (magnitude + TINY) + tuned.LEAST_UNIT
        ) * grid.hour**0.5
        learnt, _ = jax.vmap(_agent(grid, noise).step, (0, None, 0))(filters, x, ys)
        return Effects(jax.vmap(choose)(on, learnt, self.filters), self.seen | on)

    def _guessed(self, factors: Factors) -> State:
        """With the user's factor as the prior mean of a name that has not been seen."""
        guess = jnp.where(self.seen, 0, filled(factors - 1))[:, None, None] * np.array([1, 0])
        beliefs = self.filters.beliefs
        return self.filters._replace(beliefs=beliefs._replace(mean=beliefs.mean + guess))


def _agent(grid: Grid, noise: Number = 1.0) -> Agent:
    prior, drift = np.outer(tuned.EFFECT, [1, tuned.EFFECT_OFFSET_SHARE])
    return drifting(2, prior, drift / grid.hour, noise)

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

from bone_core._arrays import choose, repeat
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, clipped, filled, only_if
from bone_core.forecasting.bank import EFFECT, Filter
from bone_core.forecasting.features.weather import COLUMNS, Described
from bone_core.forecasting.timeline.calendar import Slot
from bone_core.forecasting.timeline.events import MAX_EVENT_NAMES
from bone_core.forecasting.timeline.grid import Grid

Factors = Float[Array, " names"]  # the user's guess for each name, or NaN where it is off


def factors_of(slot: Slot, weather: Described) -> Factors:
    return jnp.append(slot.factors, only_if(weather.on > 0, 1.0))


class Effect(NamedTuple):
    """Of all that is on at one step."""

    factor: Scalar
    offset: Scalar
    uncertainty: Scalar  # the error that it adds, as a share of the load's magnitude

    def applied(self, ordinary: Array) -> Array:
        return self.factor * ordinary + self.offset

    def removed(self, load: Scalar, expected: Scalar) -> Scalar:
        """The ordinary load behind a reading, given the ordinary one that was expected."""
        surprise = (load - self.applied(expected)) / jnp.maximum(self.factor, tuned.LEAST_FACTOR)
        return jnp.where(self.uncertainty > 0, expected + surprise, load)


class Effects(NamedTuple):
    filters: Filter
    seen: Bool[Array, " names"]

    @staticmethod
    def unknown() -> "Effects":
        names = MAX_EVENT_NAMES + COLUMNS
        return Effects(repeat(EFFECT.init(), names), jnp.zeros(names, bool))

    def of(self, factors: Factors, magnitude: Scalar) -> Effect:
        on, filters = jnp.isfinite(factors), self._guessed(factors)
        slope, offset = on @ filters.mean
        both = jax.vmap(lambda own: own.belief.project(jnp.ones((1, 2))))(filters)  # of a + b
        variance = on @ both.ravel()
        uncertainty = jnp.hypot(jnp.sqrt(variance), tuned.EFFECT_SPREAD * (slope + offset))
        return Effect(jnp.maximum(1 + slope, 0), offset * magnitude, uncertainty)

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
        x = clipped(jnp.stack([ordinary / (magnitude + TINY), 1]))
        noise = tuned.EFFECT_NOISE * error / (magnitude + TINY) + tuned.LEAST_UNIT

        def learnt() -> Effects:
            filters = self._guessed(factors)
            own = filters.mean @ x * on
            # Each name explains what the others leave, and they share the step between them.
            ys = only_if(on, clipped((load - ordinary) / (magnitude + TINY) - own.sum()) + own)
            step = partial(EFFECT.step, noise=noise, elapsed=1 / grid.hour, overlap=grid.hour)
            filters, _ = jax.vmap(step, (0, None, 0))(filters, x, ys)
            return Effects(jax.vmap(choose)(on, filters, self.filters), self.seen | on)

        effects: Effects = jax.lax.cond(on.any(), learnt, lambda: self)
        return effects

    def _guessed(self, factors: Factors) -> Filter:
        """With the user's factor as the prior mean of a name that has not been seen."""
        guess = jnp.where(self.seen, 0, filled(factors - 1))[:, None] * np.array([1, 0])
        return self.filters._replace(mean=self.filters.mean + guess)

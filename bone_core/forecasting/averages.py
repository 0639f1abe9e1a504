"""Running averages, and the guards that keep features finite."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from bone_core._arrays import push
from bone_core.forecasting import hyperparameters as tuned

TINY = 1e-30
DEVIATION = 1.25  # a normal's standard deviation, over its mean absolute deviation


class Average(NamedTuple):
    """An exponentially weighted mean that starts as the plain mean, and passes over NaN."""

    value: Array
    seen: Array

    @staticmethod
    def of(guess: ArrayLike = 0.0, seen: float = 0.0) -> "Average":
        """A first guess that counts as `seen` values."""
        value = jnp.asarray(guess, float)
        return Average(value, jnp.full_like(value, seen))

    @property
    def known(self) -> Array:
        """The mean, or NaN before any value."""
        return only_if(self.seen > 0, self.value)

    def add(self, new: ArrayLike, memory: ArrayLike, count: ArrayLike = 1) -> "Average":
        """A value that counts as so many, among the last `memory`."""
        present = jnp.isfinite(new)
        seen = jnp.minimum(self.seen + present * count, memory)
        moved = smoothed(self.value, new, jnp.maximum(seen / count, 1))
        return Average(jnp.where(present, moved, self.value), seen)


def whitened(values: Array, recent: Array, hour: ArrayLike) -> tuple[Array, Array]:
    """Less most of their mean over the last `hour` of steps; and that mean, a step later."""
    return values - tuned.WHITENING * recent, smoothed(recent, filled(values, recent), hour)


def smoothed(old: Array, new: ArrayLike, memory: ArrayLike) -> Array:
    return old + (new - old) / memory


def pushed(queue: Array, newest: ArrayLike, length: ArrayLike, blank: float = 0.0) -> Array:
    """`push`, for a queue that uses only its first rows. The rest stay blank, and so unstored."""
    used = np.arange(len(queue)).reshape(-1, *[1] * (queue.ndim - 1)) < length
    return jnp.where(used, push(queue, newest), blank)


def filled(value: ArrayLike, fallback: ArrayLike = 0.0) -> Array:
    return jnp.where(jnp.isfinite(value), value, fallback)


def only_if(condition: ArrayLike, value: ArrayLike) -> Array:
    return jnp.where(condition, value, jnp.nan)


def clipped(values: Array, limit: ArrayLike = tuned.INPUT_LIMIT) -> Array:
    return jnp.clip(values, -1 * limit, limit)


def bounded(features: Array) -> Array:
    """Standardised features: 0 where unknown, and never so large as to swamp a filter."""
    return clipped(filled(features))

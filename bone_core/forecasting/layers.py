"""What the two networks have in common: small functions, and how their weights are stored."""

import json
import threading
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from os import PathLike
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from bone_core.forecasting.results import LAPLACE, LEVELS, MEDIAN

Weights: TypeAlias = dict[str, Any]

TINY = 1e-12  # keeps 0 / 0 at 0. The networks see loads of order 1.

# NumPy parses each array's header with `ast`, which in Python 3.11.7 fails on two threads at once.
_LOADING = threading.Lock()

_OUTWARDS = np.where(
    np.arange(len(LEVELS) - 1)[:, None] < MEDIAN,
    -1.0 * np.tri(len(LEVELS) - 1, len(LEVELS)),
    1.0 - np.tri(len(LEVELS) - 1, len(LEVELS)),
)


def squash(x: Array) -> Array:
    """Nearly x up to 1, and never beyond ±2: so no wild input swamps a layer."""
    return x * jax.lax.rsqrt(1 + x * x / 4)


def mean(x: Array, weights: ArrayLike, axis: int | tuple[int, ...] | None = None) -> Array:
    """Weighted. It is 0 where nothing has weight."""
    weights = jnp.broadcast_to(weights, x.shape)
    return jnp.sum(weights * x, axis) / (jnp.sum(weights, axis) + TINY)


def robust_mean(values: Array, weights: Array) -> tuple[Array, Array]:
    """Each column's mean, and its mean distance from that. A wild day counts for little."""
    distances = abs(values - mean(values, weights, 0))
    far = 4 * mean(distances, weights, 0) + TINY
    weights = weights / (1 + (distances / far) ** 4)
    usual = mean(values, weights, 0)
    return usual, mean(abs(values - usual), weights, 0)


def side_by_side(shape: tuple[int, ...], *parts: ArrayLike) -> Array:
    """Joined along the last axis, after the others are broadcast to `shape`."""
    return jnp.concatenate(
        [jnp.broadcast_to(part, (*shape, jnp.shape(part)[-1])) for part in parts],
        axis=-1,
        dtype=jnp.float32,
    )


def quantile_offsets(log_gaps: Float[Array, "*n gaps"]) -> Float[Array, "*n levels"]:
    """From the median, at `LEVELS`. Their gaps are positive, so they never cross."""
    gaps = jnp.exp(jnp.clip(log_gaps, -7, 4)) * np.diff(LAPLACE).astype(np.float32)
    return gaps @ _OUTWARDS.astype(np.float32)


def save(weights: Weights, origin: dict[str, Any], file: PathLike[str]) -> None:
    """`origin` says what made them."""
    leaves = jax.tree.leaves_with_path(weights)
    arrays = {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}
    np.savez(file, allow_pickle=False, origin=json.dumps(origin), **arrays)


@cache
def shipped(name: str) -> Weights:
    """The weights in the package of the network "outlook" or "next_step"."""
    return load(files(__package__) / "weights" / f"{name}.npz")


def load(source: Traversable) -> Weights:
    weights: Weights = {}
    with _LOADING, source.open("rb") as file:
        for path, array in np.load(file).items():
            if path != "origin":
                *layers, leaf = path.split("/")
                branch = weights
                for layer in layers:
                    branch = branch.setdefault(layer, {})
                branch[leaf] = array
    return weights

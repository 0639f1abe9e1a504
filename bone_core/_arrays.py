"""Array algebra for banks of hypotheses, and for matrices given as a number or a diagonal."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from numpy.typing import NDArray

from bone_core._types import EMPTY, PerHypothesis, Square

T = TypeVar("T")


def each(function: Callable[..., T], *banks: Any) -> T:
    """`vmap` over the leading axis, but a bank of one compiles to the bare function."""
    if len(jax.tree.leaves(banks)[0]) > 1:
        return jax.vmap(function)(*banks)
    return repeat(function(*take(banks, 0)), 1)


def take(bank: T, index: Array | int) -> T:
    """One member of a bank. A bank of one needs no gather."""
    member: T = jax.tree.map(lambda leaf: jnp.asarray(leaf)[0 if len(leaf) == 1 else index], bank)
    return member


def taken(values: Array, *indices: NDArray[Any]) -> Array:
    """Entries at constant indices, which need no check of their bounds."""
    entries = values.at[tuple(index.astype(np.int32) for index in indices)]
    return entries.get(mode="promise_in_bounds", wrap_negative_indices=False)


def triangle(size: int, offset: int = 0) -> NDArray[np.intp]:
    """For each entry of a symmetric matrix, its place among the `np.tril_indices`, or 0."""
    places = np.zeros((size, size), np.intp)
    lower = np.tril_indices(size, offset)
    places[lower] = np.arange(len(lower[0]))
    return np.maximum(places, places.T)


def repeat(member: T, size: int) -> T:
    """A bank of equal members."""
    bank: T = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (size, *jnp.shape(leaf))), member)
    return bank


def choose(condition: Array, chosen: T, otherwise: T) -> T:
    """`where` over pytrees."""
    result: T = jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)
    return result


def push(queue: Array, newest: ArrayLike) -> Array:
    """Put an entry at the front of a queue of fixed length, and drop the oldest."""
    return jnp.concatenate([jnp.asarray(newest, queue.dtype)[None], queue[:-1]])


def normalise(log_weights: PerHypothesis) -> PerHypothesis:
    """Log-weights whose weights sum to 1."""
    if len(log_weights) == 1:
        return jnp.zeros_like(log_weights)
    return jnp.maximum(jax.nn.log_softmax(log_weights), EMPTY)


def dense(matrix: Square, size: int) -> Float[Array, "d d"]:
    """A `Square` written out in full."""
    matrix = jnp.asarray(matrix, float)
    return matrix if matrix.ndim == 2 else jnp.where(jnp.eye(size, dtype=bool), matrix, 0.0)


def diagonal(matrix: Square) -> Array:
    """The diagonal of a `Square`, by a strided slice: `jnp.diagonal` is a gather."""
    matrix = jnp.asarray(matrix, float)
    if matrix.ndim < 2:
        return matrix
    return jax.lax.slice(matrix.ravel(), [0], [matrix.size], [len(matrix) + 1])


def transform(matrix: Square, vectors: Float[Array, "*n d"]) -> Float[Array, "*n d"]:
    """A `Square` times each of some vectors."""
    matrix = jnp.asarray(matrix, float)
    return vectors @ matrix.T if matrix.ndim == 2 else vectors * matrix


def noise(key: PRNGKeyArray, covariance: Square, shape: tuple[int, ...]) -> Float[Array, "*n d"]:
    """Draws from N(0, covariance), by the symmetric root, which a singular covariance has too."""
    covariance = jnp.asarray(covariance, float)
    if covariance.ndim < 2:
        root = jnp.sqrt(covariance)
    else:
        values, vectors = jnp.linalg.eigh(covariance)
        root = (vectors * jnp.sqrt(jnp.maximum(values, 0.0))) @ vectors.T
    return transform(root, jax.random.normal(key, shape))

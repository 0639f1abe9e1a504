"""A pytree of named arrays as one run of 32-bit words: the form in which state is kept.

Arithmetic is in double precision, and is rounded to single after every step. So a state is half
the size, and a run gives the same numbers wherever it is saved and restored.
"""

from math import prod
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt32
from numpy.typing import NDArray

T = TypeVar("T")

_STORED_AS = {"f": np.float32, "i": np.int32, "u": np.uint32, "b": np.uint32}


class Layout(Generic[T]):
    """Where each array of a pytree lies. Of a covariance, one triangle is kept."""

    def __init__(self, example: T) -> None:
        named, self._structure = jax.tree.flatten_with_path(example)
        self.description = [(jax.tree_util.keystr(path), a.shape, a.dtype) for path, a in named]

    def pack(self, tree: T) -> UInt32[Array, " words"]:
        runs = []
        for leaf, (name, shape, dtype) in zip(jax.tree.leaves(tree), self.description, strict=True):
            words = jax.lax.bitcast_convert_type(leaf.astype(_STORED_AS[dtype.kind]), np.uint32)
            runs.append(
                taken(words.ravel(), triangle(shape)[0]) if _halved(name) else words.ravel()
            )
        return jnp.concatenate(runs)

    def unpack(self, words: UInt32[Array, " words"]) -> T:
        leaves, start = [], 0
        for name, shape, dtype in self.description:
            size = len(triangle(shape)[0]) if _halved(name) else prod(shape)
            run, start = words[start : start + size], start + size
            run = taken(run, triangle(shape)[1]) if _halved(name) else run
            stored = jax.lax.bitcast_convert_type(run, _STORED_AS[dtype.kind])
            leaves.append(stored.astype(dtype).reshape(shape))
        tree: T = jax.tree.unflatten(self._structure, leaves)
        return tree


def triangle(shape: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The flat indices of the upper entries, and for every entry its place among those."""
    index = np.arange(prod(shape)).reshape(shape)
    return np.unique(np.minimum(index, index.swapaxes(-1, -2)).ravel(), return_inverse=True)


def taken(values: Array, index: NDArray[Any]) -> Array:
    whole = values.at[index.astype(np.int32)]
    return whole.get(mode="promise_in_bounds", wrap_negative_indices=False)


def _halved(name: str) -> bool:
    return name.endswith(".covariance")

"""A pytree of named arrays as one run of 32-bit words: the form in which state is kept.

Arithmetic is in double precision, and is rounded to single after every step. So a state is half
the size, and a run gives the same numbers wherever it is saved and restored.
"""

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
            runs.append(_taken(words.ravel(), _triangle(name, shape)[0]))
        return jnp.concatenate(runs)

    def unpack(self, words: UInt32[Array, " words"]) -> T:
        leaves, start = [], 0
        for name, shape, dtype in self.description:
            kept, places = _triangle(name, shape)
            run, start = words[start : start + len(kept)], start + len(kept)
            stored = jax.lax.bitcast_convert_type(_taken(run, places), _STORED_AS[dtype.kind])
            leaves.append(stored.astype(dtype).reshape(shape))
        tree: T = jax.tree.unflatten(self._structure, leaves)
        return tree


def _triangle(name: str, shape: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The flat indices of the entries to keep, and for every entry its place among those."""
    index = np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)
    if name.endswith(".covariance"):
        index = np.minimum(index, index.swapaxes(-1, -2))
    kept, places = np.unique(index.ravel(), return_inverse=True)
    return kept, places.astype(np.int32)


def _taken(words: Array, index: NDArray[Any]) -> Array:
    if len(index) == len(words):
        return words
    return words.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

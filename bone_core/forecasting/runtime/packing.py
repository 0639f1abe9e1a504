"""A pytree of named arrays as one run of 32-bit words: the form in which state is kept.

Arithmetic is in double precision, and is rounded to single after every step. So a state is half
the size, and a run gives the same numbers wherever it is saved and restored.
"""

from itertools import takewhile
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
    """Where each array of a pytree lies. Of a covariance, one triangle is kept.

    The filters' triangles come last: they are most of a page, and no forecast reads them. `front`
    is the number of words before them.
    """

    def __init__(self, example: T) -> None:
        named, self._structure = jax.tree.flatten_with_path(example)
        arrays = [(jax.tree_util.keystr(path), a.shape, a.dtype) for path, a in named]
        self._order = sorted(range(len(arrays)), key=lambda n: _last(arrays[n][0]))
        self.description = [arrays[n] for n in self._order]
        self.front = sum(_size(name, shape) for name, shape, _ in arrays if not _last(name))

    def places(self, size: int) -> NDArray[np.int64]:
        """For each word, its greatest index along the axes of this size; or −1 if it has none."""
        runs = []
        for name, shape, _ in self.description:
            along = np.indices(shape)[np.equal(shape, size)].max(0, initial=-1).ravel()
            runs.append(along[triangle(shape)[0]] if _halved(name) else along)
        return np.concatenate(runs)

    def start(self, name: str) -> int:
        """The first word of an array."""
        before = takewhile(lambda array: array[0] != name, self.description)
        return sum(_size(other, shape) for other, shape, _ in before)

    def pack(self, tree: T) -> UInt32[Array, " words"]:
        runs, leaves = [], jax.tree.leaves(tree)
        for n, (name, shape, dtype) in zip(self._order, self.description, strict=True):
            stored = leaves[n].astype(_STORED_AS[dtype.kind])
            words = jax.lax.bitcast_convert_type(stored, np.uint32).ravel()
            runs.append(taken(words, triangle(shape)[0]) if _halved(name) else words)
        return jnp.concatenate(runs)

    def unpack(self, words: UInt32[Array, " words"]) -> T:
        """Given only the `front`, the other arrays are NaN."""
        leaves, start = {}, 0
        for n, (name, shape, dtype) in zip(self._order, self.description, strict=True):
            if start >= len(words):
                leaves[n] = jnp.full(shape, np.nan, dtype)
                continue
            run, start = words[start : start + _size(name, shape)], start + _size(name, shape)
            run = taken(run, triangle(shape)[1]) if _halved(name) else run
            stored = jax.lax.bitcast_convert_type(run, _STORED_AS[dtype.kind])
            leaves[n] = stored.astype(dtype).reshape(shape)
        tree: T = jax.tree.unflatten(self._structure, [leaves[n] for n in sorted(leaves)])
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


def _last(name: str) -> bool:
    return name.endswith(".upper")


def _size(name: str, shape: tuple[int, ...]) -> int:
    return len(triangle(shape)[0]) if _halved(name) else prod(shape)

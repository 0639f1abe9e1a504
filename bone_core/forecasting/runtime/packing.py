"""A pytree of named arrays as one run of 32-bit words: the form in which kernels keep state.

Arithmetic is in double precision, and is rounded to single after every step. So a state is half
the size, and a run gives the same numbers wherever it is saved and restored.
"""

from math import prod
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt32
from numpy.typing import NDArray

from bone_core._arrays import taken, triangle

T = TypeVar("T")
Words = UInt32[Array, "*n words"]

ALIGNMENT = 16  # words: XLA reads in place only what lies at a multiple of 64 bytes
_STORED_AS = {"f": np.float32, "i": np.int32, "u": np.uint32, "b": np.uint32}


class _Leaf(NamedTuple):
    """Of a user's agent's covariance, one triangle is kept. Short integers go two to a word."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        if self.name.endswith(".covariance"):
            return prod(self.shape[:-1]) * (self.shape[-1] + 1) // 2
        return prod(self.shape) // 2 if self.dtype == np.int16 else prod(self.shape)

    def pack(self, array: Array) -> Words:
        if self.dtype == np.int16:
            halves = array.ravel().astype(np.uint16).astype(np.uint32)
            return halves[::2] | halves[1::2] << 16
        if self.name.endswith(".covariance"):
            array = array[..., *np.tril_indices(self.shape[-1])]
        stored = array.astype(_STORED_AS[self.dtype.kind])
        return jax.lax.bitcast_convert_type(stored, np.uint32).ravel()

    def unpack(self, words: Words) -> Array:
        if self.dtype == np.int16:
            halves = (words[:, None] >> np.array([0, 16], np.uint32)).astype(np.int16)
            return halves.reshape(self.shape)
        array = jax.lax.bitcast_convert_type(words, _STORED_AS[self.dtype.kind]).astype(self.dtype)
        if self.name.endswith(".covariance"):
            each = array.reshape(prod(self.shape[:-2]), -1)
            array = jax.vmap(lambda lower: taken(lower, triangle(self.shape[-1])))(each)
        return array.reshape(self.shape)


class Layout(Generic[T]):
    """Where each array of a pytree lies. Those with any of `later` in their names follow the rest.

    `front` is the number of words before them, and `size` that of all.
    """

    def __init__(self, example: T, later: tuple[str, ...] = ()) -> None:
        named, self._structure = jax.tree.flatten_with_path(example)
        self.leaves = [_Leaf(jax.tree_util.keystr(path), a.shape, a.dtype) for path, a in named]
        self.starts: dict[str, int] = {}
        self.front = self._place([n for n in self.leaves if not any(w in n.name for w in later)], 0)
        self.size = self._place([n for n in self.leaves if n.name not in self.starts], self.front)

    def pack(self, tree: T) -> Words:
        arrays = zip(self.leaves, jax.tree.leaves(tree), strict=True)
        packed, end = {leaf.name: leaf.pack(array) for leaf, array in arrays}, 0
        runs: list[Words | NDArray[np.uint32]] = []
        for name, start in self.starts.items():
            runs += [np.zeros(start - end, np.uint32), packed[name]]
            end = start + len(packed[name])
        runs.append(np.zeros(self.size - end, np.uint32))
        return jax.lax.concatenate([run for run in runs if len(run)], 0)

    def unpack(self, words: Words) -> T:
        """Given only the `front`, the other arrays are zero."""
        arrays = [
            leaf.unpack(jax.lax.slice(words, [start], [start + leaf.size]))
            if (start := self.starts[leaf.name]) < len(words)
            else jnp.zeros(leaf.shape, leaf.dtype)
            for leaf in self.leaves
        ]
        tree: T = jax.tree.unflatten(self._structure, arrays)
        return tree

    def is_word(self, name: str) -> Array:
        """True at the place of a scalar."""
        return jnp.arange(self.size, dtype=np.int32) == self.starts[name]

    def _place(self, leaves: list[_Leaf], start: int) -> int:
        for leaf in leaves:
            self.starts[leaf.name], start = start, start + leaf.size
        return start + -start % ALIGNMENT

"""A tree of arrays as one vector of 32-bit words: one argument to a program, or bytes to store."""

from functools import cached_property
from itertools import accumulate
from math import prod
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt32
from numpy.typing import NDArray

from bone_core._arrays import taken, triangle

T = TypeVar("T")

WORD = 4  # bytes


class Packing(Generic[T]):
    """For trees like an example, of which only the shapes and types are read."""

    def __init__(self, example: T) -> None:
        leaves, self._structure = jax.tree.flatten_with_path(example)
        self._leaves = [_Leaf.of(jax.tree_util.keystr(path), leaf) for path, leaf in leaves]
        self._starts = [0, *accumulate(leaf.words for leaf in self._leaves)]
        self.words = self._starts[-1]

    def __repr__(self) -> str:
        return repr(self._leaves)

    def pack(self, tree: T) -> UInt32[Array, " words"]:
        pairs = zip(self._leaves, jax.tree.leaves(tree), strict=True)
        return jnp.concatenate([leaf.pack(array) for leaf, array in pairs])

    def unpack(self, words: Array) -> T:
        spans = zip(self._leaves, self._starts, self._starts[1:], strict=False)
        arrays = [leaf.unpack(words[start:stop]) for leaf, start, stop in spans]
        tree: T = jax.tree.unflatten(self._structure, arrays)
        return tree

    def view(self, words: NDArray[np.uint32]) -> T:
        """As NumPy arrays, without a copy. Any leading axes lead each leaf too."""
        records = words.view(self._record)[..., 0]
        tree: T = jax.tree.unflatten(self._structure, [records[leaf.path] for leaf in self._leaves])
        return tree

    @cached_property
    def _record(self) -> np.dtype[np.void]:
        """A truth value is a whole word, whose first byte tells it."""
        return np.dtype(
            {
                "names": [leaf.path for leaf in self._leaves],
                "formats": [(leaf.dtype, leaf.shape) for leaf in self._leaves],
                "offsets": [WORD * start for start in self._starts[:-1]],
                "itemsize": WORD * self.words,
            }
        )


class _Leaf(NamedTuple):
    path: str
    shape: tuple[int, ...]
    dtype: Any
    symmetric: bool  # only its lower triangle is kept, which halves a Kalman filter's state

    @staticmethod
    def of(path: str, array: Any) -> "_Leaf":
        square = array.ndim > 2 and array.shape[-1] == array.shape[-2]
        return _Leaf(path, array.shape, array.dtype, square and path.endswith(".covariance"))

    @property
    def words(self) -> int:
        if self.symmetric:
            return prod(self.shape[:-1]) * (self.shape[-1] + 1) // 2
        return prod(self.shape)

    def pack(self, array: Array) -> Array:
        if self.symmetric:
            matrices = array.reshape(-1, *self.shape[-2:])
            lower = np.tril_indices(self.shape[-1])
            array = jax.vmap(lambda matrix: taken(matrix, *lower))(matrices)
        flat = jnp.ravel(array)
        return flat.astype(np.uint32) if self.dtype.kind == "b" else flat.view(np.uint32)

    def unpack(self, words: Array) -> Array:
        values = words != 0 if self.dtype.kind == "b" else words.view(self.dtype)
        if self.symmetric:
            places = triangle(self.shape[-1])
            triangles = values.reshape(-1, places.max() + 1)
            values = jax.vmap(lambda lower: taken(lower, places))(triangles)
        return values.reshape(self.shape)

"""How the forecaster's programs are compiled.

They are hundreds of operations on tiny arrays, where XLA's CPU defaults suit large ones. The
options and the mark below are XLA's internals, and are why the project pins JAX's minor version.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from numpy.typing import NDArray

T = TypeVar("T")

# These halve the time to compile, and cost no speed.
_FOR_TINY_ARRAYS = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
    "xla_backend_optimization_level": 2,
    "xla_llvm_disable_expensive_passes": True,
}
_mark: Callable[..., Any] = set_xla_metadata


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def in_single_precision(function: Callable[..., T]) -> Callable[..., T]:
    """Whatever JAX's settings: with no doubles, and no TensorFloat-32 on a GPU."""

    @wraps(function)
    def call(*arguments: Any) -> T:
        with jax.enable_x64(False), jax.default_matmul_precision("highest"):
            return function(*arguments)

    return call


def program(function: Callable[..., T]) -> Callable[..., T]:
    options = _FOR_TINY_ARRAYS if on_cpu() else None
    return in_single_precision(jax.jit(function, compiler_options=options))


def padded(array: NDArray[Any], length: int) -> NDArray[Any]:
    """With rows of zeros added, as each shape would be compiled by itself."""
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def as_one_kernel(function: Callable[..., tuple[Any, Any]], *arguments: Any) -> tuple[Any, Any]:
    """A CPU otherwise dispatches each operation by itself, which triples the cost of one step."""
    first, second = jax.jit(function)(*arguments)
    if on_cpu():
        first = _mark(first, xla_cpu_small_call="true", inlineable="false")
    return first, second

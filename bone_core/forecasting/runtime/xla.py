"""How the forecaster is compiled.

A step is hundreds of operations on tiny arrays. XLA's CPU runtime dispatches each by itself, at
several times the cost of the arithmetic, unless the call is marked to become one kernel. That mark
and the options below are XLA's internals: they are why the project pins JAX's minor version.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from numpy.typing import NDArray

# The numbers of series in one call on an accelerator; others are padded up to these.
WIDTHS = (16, 1024)

# Library calls and tiled sums suit large arrays. The older emitters compile twice as fast.
_FOR_TINY_ARRAYS = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
    "xla_backend_optimization_level": 2,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_llvm_disable_expensive_passes": True,
}
_ALIGNMENT = 64
_mark: Callable[..., Any] = set_xla_metadata


@cache
def on_cpu() -> bool:
    return all(device.platform == "cpu" for device in jax.device_put(0).devices())


def aligned(size: int) -> NDArray[np.uint8]:
    """Blank bytes that XLA reads in place. Others it would first copy, on another thread."""
    spare = np.empty(size + _ALIGNMENT, np.uint8)
    return spare[-spare.ctypes.data % _ALIGNMENT :][:size]


def compiled(function: Callable[..., Any], as_one_kernel: bool = False) -> Callable[..., Any]:
    """`jit` in double precision, whatever the caller's setting. See `fetched` for its results."""

    def marked(*arguments: Any) -> Any:
        first, *rest = jax.jit(function)(*arguments)
        return _mark(first, xla_cpu_small_call="true", inlineable="false"), *rest

    if on_cpu():
        jitted = jax.jit(marked if as_one_kernel else function, compiler_options=_FOR_TINY_ARRAYS)
    else:
        jitted = jax.jit(function)

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(True):
            return jitted(*arguments)

    return call


def fetched(results: Iterable[Any]) -> list[NDArray[Any]]:
    """As NumPy arrays. Until this is called, the host is free while the device computes."""
    return [np.asarray(result) for result in results]

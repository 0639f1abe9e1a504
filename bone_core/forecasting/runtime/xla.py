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
from numpy.typing import DTypeLike, NDArray

from bone_core.forecasting.runtime import traces

# The numbers of series in one call on an accelerator; others are padded up to these.
WIDTHS = (16, 1024)

# Library calls and tiled sums suit large arrays. The older emitters compile twice as fast.
_FOR_TINY_ARRAYS = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
    "xla_backend_optimization_level": 2,
    "xla_llvm_disable_expensive_passes": True,
}
_ALIGNMENT = 64
_mark: Callable[..., Any] = set_xla_metadata


@cache
def on_cpu() -> bool:
    return all(device.platform == "cpu" for device in jax.device_put(0).devices())


def empty(rows: int, width: int, dtype: DTypeLike = np.uint32) -> NDArray[Any]:
    """A table that XLA reads in place. Any other it would first copy, on another thread."""
    size = rows * width * np.dtype(dtype).itemsize
    spare = np.empty(size + _ALIGNMENT, np.uint8)
    return spare[-spare.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(rows, width)


def compiled(
    function: Callable[..., Any], as_one_kernel: bool = False, name: str | None = None
) -> Callable[..., Any]:
    """`jit` in double precision, whatever the caller's setting. See `fetched` for its results.

    A function with a `name` takes arrays of one shape, and its trace is kept for later runs.
    """

    def tuned(*arguments: Any) -> Any:
        own = traces.traced(name, function, arguments) if name else function
        if not as_one_kernel:
            return own(*arguments)
        first, *rest = jax.jit(own)(*arguments)
        return _mark(first, xla_cpu_small_call="true", inlineable="false"), *rest

    jitted = jax.jit(tuned, compiler_options=_FOR_TINY_ARRAYS) if on_cpu() else jax.jit(function)

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(True):
            return jitted(*arguments)

    return call


def fetched(results: Iterable[Any]) -> list[NDArray[Any]]:
    """As NumPy arrays. Until this is called, the host is free while the device computes."""
    return [np.asarray(result) for result in results]

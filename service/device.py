"""JAX's process-wide settings. The library changes none; a command sets them once, here."""

import gzip
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import jax
import zstandard

from bone_core.forecasting import keep_traces

from .errors import Invalid

# Two passes of LLVM that take a third of the time to compile, and gain nothing on tiny arrays.
# XLA takes these from the environment alone.
CPU_FLAGS = (
    "--xla_backend_extra_options=xla_cpu_disable_slp_vectorizer,xla_cpu_disable_loop_unrolling"
)
_set: Callable[[str, object], None] = jax.config.update


class Traces:
    """Traced programs, as files beside the compiled ones. One that is damaged counts as absent."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> bytes | None:
        with suppress(OSError, EOFError, zlib.error):
            return gzip.decompress((self._folder / f"{key}.gz").read_bytes()) or None
        return None

    def __setitem__(self, key: str, value: bytes) -> None:
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / f"{key}.gz").write_bytes(gzip.compress(value))


def use_device(device: str) -> None:
    """Compute on `cpu` or `gpu`, keeping compiled programs. Call it before computing anything."""
    # By default the cache keeps only programs that are slower to compile than some of ours.
    _set("jax_persistent_cache_min_compile_time_secs", 0)
    # Every result is awaited at once, so handing the work to another thread only costs time.
    _set("jax_cpu_enable_async_dispatch", False)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError, RuntimeError):  # without a home to write in, each start compiles
            cache = Path.home() / ".cache" / "bone"
            cache.mkdir(parents=True, exist_ok=True)
            _set("jax_compilation_cache_dir", str(cache))
    if folder := jax.config.values["jax_compilation_cache_dir"]:
        _remove_damaged(Path(folder))
        keep_traces(Traces(Path(folder)))
    if device == "cpu":
        _set("jax_platforms", "cpu")
        os.environ.setdefault("XLA_FLAGS", CPU_FLAGS)
        return
    # By default JAX takes three quarters of the GPU's memory, and a second replica finds none.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        _set("jax_default_device", jax.devices("gpu")[0])
    except RuntimeError:
        raise Invalid(
            "device: JAX finds no GPU. Install the `cuda` extra on a machine with an NVIDIA "
            "driver, or set BONE_DEVICE=cpu."
        ) from None


def _remove_damaged(cache: Path) -> None:
    """JAX writes an entry in place and never replaces it, so a crash would cost every start."""
    for entry in cache.glob("jit_*-cache"):
        with suppress(OSError):
            try:
                zstandard.decompress(entry.read_bytes())
            except zstandard.ZstdError:
                entry.unlink()

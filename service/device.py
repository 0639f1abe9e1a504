"""JAX's process-wide settings. The library changes none; a command sets them once, here."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import jax
import zstandard

from .errors import Invalid

_set: Callable[[str, object], None] = jax.config.update


def use_device(device: str) -> None:
    """Compute on `cpu` or `gpu`, keeping compiled programs. Call it before computing anything."""
    # By default the cache keeps only programs that are slower to compile than some of ours.
    _set("jax_persistent_cache_min_compile_time_secs", 0)
    # Noting each operation's place in the source slows tracing, and serves only XLA's own errors.
    _set("jax_traceback_in_locations_limit", 0)
    # Every result is awaited at once, so handing the work to another thread only costs time.
    _set("jax_cpu_enable_async_dispatch", False)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError, RuntimeError):  # without a home to write in, each start compiles
            cache = Path.home() / ".cache" / "bone"
            cache.mkdir(parents=True, exist_ok=True)
            _set("jax_compilation_cache_dir", str(cache))
    if folder := jax.config.values["jax_compilation_cache_dir"]:
        _remove_damaged(Path(folder))
    if device == "cpu":
        _set("jax_platforms", "cpu")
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

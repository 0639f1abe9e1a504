"""Traced programs, kept between runs. JAX's own cache spares the compiling, but not the tracing."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, Protocol

import jax


class Store(Protocol):
    def get(self, key: str, /) -> bytes | None: ...
    def __setitem__(self, key: str, value: bytes, /) -> None: ...


_stores: list[Store] = []


def keep_traces(store: Store) -> None:
    """From now on, keep the built-in agents' programs in a store, such as a `dbm` file."""
    _stores[:] = [store]
    _source()  # now, while the files are still those that were imported


def traced(name: str, function: Callable[..., Any], arguments: Any) -> Callable[..., Any]:
    """A function of arrays like these, which `name` and this package's source determine."""
    if not _stores:
        return function
    key, [store] = f"{name}-{_source()}", _stores
    if (kept := store.get(key)) is None:
        store[key] = kept = bytes(jax.export.export(jax.jit(function))(*arguments).serialize())
    return jax.export.deserialize(bytearray(kept)).call


@cache
def _source() -> str:
    def contents(folder: Traversable) -> Iterator[bytes]:
        for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
            if entry.is_dir():
                yield from contents(entry)
            elif entry.name.endswith((".py", ".npz")):
                yield entry.read_bytes()

    whole = b"".join([jax.__version__.encode(), *contents(resources.files("bone_core"))])
    return hashlib.sha256(whole).hexdigest()[:32]

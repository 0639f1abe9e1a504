"""The keys: what each may do, and the file that names them, which is followed as it changes."""

import asyncio
import hashlib
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import structlog
from prometheus_client import Gauge
from pydantic import BaseModel, Field, ValidationError, model_validator

from ..errors import Forbidden, Invalid
from ..fields import Prefixes, explain
from ..settings import Settings

_EVERY = 1  # second
_MOST_PREFIXES = 100
_NAMED = re.compile(r"(?:^|\b(?:series|total|member|station) )'([^']*)'", re.IGNORECASE)
_ENTRY_START = re.compile(rb"^(?=[ \t]*\[+[ \t]*key)", re.MULTILINE)

_log = structlog.get_logger()


@dataclass(frozen=True)
class Key:
    """`name` is None where the service has no keys."""

    name: str | None
    access: Literal["read", "write"]
    prefixes: Prefixes = ("",)

    @property
    def is_held(self) -> bool:
        return self.prefixes != ("",)

    def reaches(self, name: str) -> bool:
        return name.startswith(self.prefixes)

    def require(self, *names: str) -> None:
        """The refusal is the same whether or not they exist."""
        for name in names:
            if not self.reaches(name):
                raise Forbidden(self.refusal(name))

    def refusal(self, name: str) -> str:
        starts = " or ".join(map(repr, self.prefixes[:5])) + ", ..." * (len(self.prefixes) > 5)
        return f"The key {self.name!r} is held to ids that start with {starts}, not {name[:128]!r}."

    def within(self, prefix: str) -> Prefixes:
        """Those of the key's ids that also start with `prefix`."""
        narrower = (one for one in self.prefixes if one.startswith(prefix))
        return (prefix,) if self.reaches(prefix) else tuple(narrower)

    def told(self, message: str) -> str:
        """An error's message, unless it names what this key may not know of."""
        if self.is_held and not all(map(self.reaches, _NAMED.findall(message))):
            return (
                "The cause lies beyond this key's prefixes, as when a series is a member of "
                "another team's total. Ask someone with a wider key."
            )
        return message


class _Entry(BaseModel, extra="forbid", strict=True):
    name: str = Field(pattern=r"^\w[\w .@-]*$", max_length=64)
    secret: str = Field(pattern=r"^[!-~]([ -~]*[!-~])?$", max_length=1024, repr=False)
    access: Literal["read", "write"]
    prefixes: list[Annotated[str, Field(min_length=1, max_length=128)]] = Field(
        [""], min_length=1, max_length=_MOST_PREFIXES
    )


class _File(BaseModel, extra="forbid"):
    keys: list[_Entry] = []

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = ["api_key", "read_key"]
        for entry in self.keys:
            if entry.name in names:
                raise ValueError(f"the name {entry.name!r} is taken. Give each key its own")
            names.append(entry.name)
        return self


class Keyring:
    """Raises `Invalid` if the file is broken at first. Later, that can only end keys."""

    def __init__(self, settings: Settings, broken: Gauge) -> None:
        self._path = settings.keys_file
        self._broken = broken
        fixed = {
            Key("api_key", "write"): settings.api_key,
            Key("read_key", "read"): settings.read_key,
        }
        self._fixed = {_digest(s.get_secret_value().encode()): k for k, s in fixed.items() if s}
        self._content = _read(self._path) if self._path else b""
        self._keys = self._parsed(self._content)

    def find(self, secret: bytes) -> Key | None:
        """Digests are compared, so the time that it takes tells nothing of a secret."""
        return self._keys.get(_digest(secret))

    async def follow(self) -> None:
        """A change counts once it has been read twice: half a file may lack a key's prefixes."""
        last = self._content
        while self._path:
            await asyncio.sleep(_EVERY)
            before = last
            last = await asyncio.to_thread(_read, self._path)
            if before == last != self._content:
                self._take(last)

    def _take(self, content: bytes | str) -> None:
        self._content = content
        try:
            self._keys = self._parsed(content)
        except Invalid as error:
            self._keys = self._unchanged_in(content)
            names = [key.name for key in self._keys.values()]
            _log.error("the keys file is broken", detail=str(error), keys_in_force=names)
            self._broken.set(1)
        else:
            _log.info("the keys have changed", names=[key.name for key in self._keys.values()])
            self._broken.set(0)

    def _unchanged_in(self, content: bytes | str) -> dict[bytes, Key]:
        """The keys in force whose entries still stand. A slip elsewhere locks nobody out."""
        standing = dict(self._fixed)
        for entry in _ENTRY_START.split(content) if isinstance(content, bytes) else ():
            with suppress(Invalid):
                standing |= self._parsed(entry)
        return dict(self._keys.items() & standing.items())

    def _parsed(self, content: bytes | str) -> dict[bytes, Key]:
        try:
            if isinstance(content, str):
                raise ValueError(content)
            keys = dict(self._fixed)
            for entry in _File.model_validate(tomllib.loads(content.decode("utf-8-sig"))).keys:
                key = Key(entry.name, entry.access, _disjoint(entry.prefixes))
                if (first := keys.setdefault(_digest(entry.secret.encode()), key)) is not key:
                    raise ValueError(f"{first.name!r} and {key.name!r} have the same secret")
        except ValueError as error:
            cause = explain(error.errors()) if isinstance(error, ValidationError) else f"{error}."
            raise Invalid(f"keys_file: cannot use {self._path}: {cause}") from None
        return keys


def _read(path: Path) -> bytes | str:
    """The content, or why there is none."""
    try:
        return path.expanduser().read_bytes()
    except OSError as error:
        return str(error.strerror)


def _digest(secret: bytes) -> bytes:
    return hashlib.sha256(secret).digest()


def _disjoint(prefixes: Iterable[str]) -> Prefixes:
    kept: Prefixes = ()
    for prefix in sorted(prefixes):
        kept += () if prefix.startswith(kept) else (prefix,)
    return kept

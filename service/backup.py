"""Moving whole series between stores. An export is itself a store: one SQLite file."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from .engine.engine import Engine
from .engine.stored import log
from .engine.stored.head import Head
from .engine.stored.record import decode_head, unseal
from .engine.totals import membership
from .errors import BoneError, Corrupt, Incompatible, NotFound
from .stores.base import REVISION, Read, Store, Write, new_revision

T = TypeVar("T")

_AT_ONCE = 16


@dataclass
class Copied:
    series: set[str] = field(default_factory=set)
    totals: set[str] = field(default_factory=set)
    """Those that were copied, or have a member that was."""
    problems: list[str] = field(default_factory=list)


async def copy(source: Store, target: Store, only: Sequence[str], replace: bool) -> Copied:
    """Copy every series, or `only` some, each as of one instant and verified."""
    copied = Copied()
    async for names in _pages(source, only):
        reads = [Read(name) for name in names]
        writes, totals = [], {}
        for name, stored, existing in zip(
            names, await source.read(reads), await target.read(reads), strict=True
        ):
            try:
                write, head = _write(name, _value(stored), _value(existing), replace)
                writes.append(write)
                totals[name] = _totals(name, head)
                with suppress(Corrupt):
                    totals[name] |= _totals(name, decode_head(name, _value(existing), Head))
            except (Corrupt, Incompatible, NotFound) as error:
                copied.problems.append(str(error))
        for write, done in zip(writes, await target.commit(writes) if writes else (), strict=True):
            if _value(done):
                copied.series.add(write.series)
                copied.totals |= totals[write.series]
            else:
                copied.problems.append(f"Series {write.series!r} changed meanwhile. Try again.")
    return copied


async def restore(source: Store, engine: Engine, only: Sequence[str], replace: bool) -> Copied:
    """Copy series, and have every total among or above them follow its members."""
    copied = await copy(source, engine.store, only, replace)
    for total in sorted(copied.totals):
        if missing := await membership.mend(engine, total, unless_among=copied.series):
            copied.problems.append(
                f"The total {total!r} lacks {len(missing):,} of its members, such as "
                f"{missing[0]!r}. Restore them too."
            )
    return copied


def _totals(series: str, head: Head) -> set[str]:
    return {*head.totals, *([series] if head.members else [])}


def _write(
    series: str, stored: dict[str, bytes], existing: dict[str, bytes], replace: bool
) -> tuple[Write, Head]:
    if not stored:
        raise NotFound(f"There is no series {series!r}.")
    stored.pop(REVISION, None)
    head = decode_head(series, stored, Head)
    for name, sealed in stored.items():
        unseal(series, name, sealed)
    days = (day for first, last in head.days for day in range(first, last + 1))
    if lost := set(log.fields(days)) - stored.keys():
        raise Corrupt(series, f"its field {min(lost)!r} is missing")
    if existing and not replace:
        raise Incompatible(f"Series {series!r} exists already. Give --replace to overwrite it.")
    stale = [name for name in existing if name not in stored and name != REVISION]
    expected = existing.get(REVISION, b"")
    listing = head.scores(), head.label(series)
    return Write(series, expected, new_revision(), stored, stale, *listing), head


async def _pages(store: Store, only: Sequence[str]) -> AsyncIterator[Sequence[str]]:
    if only:
        for name in dict.fromkeys(only):
            yield [name]
        return
    after = ""
    while names := await store.names(after, _AT_ONCE):
        yield names
        after = names[-1]


def _value(result: T | BoneError) -> T:
    if isinstance(result, BoneError):
        raise result
    return result

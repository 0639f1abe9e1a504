"""Moving whole series and stations between stores. An export is itself a store: one SQLite file."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from .engine.engine import Engine
from .engine.stored.head import Head
from .engine.stored.members import Members
from .engine.stored.migrations import decode_head
from .engine.stored.record import H, unseal
from .engine.stored.station import StationHead
from .engine.totals import membership
from .engine.transactions import Transactions
from .errors import BoneError, Corrupt, Incompatible, NotFound
from .stores.base import REVISION, Fields, Read, Store, Write, new_revision

T = TypeVar("T")

_AT_ONCE = 16


@dataclass
class Copied:
    series: set[str] = field(default_factory=set)
    stations: set[str] = field(default_factory=set)
    totals: set[str] = field(default_factory=set)
    """Those that were copied, or have a member that was."""
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        stations = f" and {len(self.stations):,} stations" if self.stations else ""
        return f"{len(self.series):,} series{stations}"


async def copy(source: Store, target: Store, only: Sequence[str], replace: bool) -> Copied:
    """Copy everything, or `only` some series and their stations, each as of one instant."""
    copied = Copied()
    used = set[str]()
    async for name, head, replaced in _copy(source, target, Head, only, replace, copied.problems):
        copied.series.add(name)
        used |= {head.station} if head.station else set()
        for one in filter(None, (head, replaced)):
            copied.totals |= {*one.totals, *([name] if one.members else [])}
    # A station that comes along with a series never replaces the target's, which others may use.
    source = source.stations
    target = target.stations
    wanted = sorted(used) if only else []
    if wanted:
        reads = [Read(name, ()) for name in wanted]
        there = zip(wanted, await source.read(reads), await target.read(reads), strict=True)
        wanted = [name for name, ours, theirs in there if _value(ours) and not _value(theirs)]
    if wanted or not only:
        stations = _copy(source, target, StationHead, wanted, replace, copied.problems)
        copied.stations = {name async for name, _, _ in stations}
    return copied


async def restore(source: Store, engine: Engine, only: Sequence[str], replace: bool) -> Copied:
    """Copy series, and have every total among or above them sum its members again.

    An export has each series as of its own instant, so a total may lack a member's last change.
    """
    await _refuse_cycle(source, engine, only, replace)
    copied = await copy(source, engine.store, only, replace)
    for total in sorted(copied.totals):
        if missing := await membership.mend(engine, total):
            copied.problems.append(
                f"The total {total!r} lacks {len(missing):,} of its members, such as "
                f"{missing[0]!r}. Restore them too."
            )
    return copied


async def _refuse_cycle(source: Store, engine: Engine, only: Sequence[str], replace: bool) -> None:
    """Before anything is copied, among the totals as they would be afterwards."""
    exported = Transactions(source, Head, engine.instruments)
    contents: dict[str, list[str]] = {}
    async for names in _pages(source, only):
        staying = {} if replace else await engine.heads(names)
        for name, head in (await exported.heads(names)).items():
            if head and name not in staying:
                current = await membership.members_of(exported, name) if head.members else Members()
                contents[name] = current.followed
    while unread := sorted(set().union(*contents.values()) - contents.keys()):
        contents |= {name: [] for name in unread}
        for name, head in (await engine.heads(unread)).items():
            if head and head.members:
                contents[name] = (await membership.members_of(engine, name)).followed
    try:
        TopologicalSorter(contents).prepare()
    except CycleError as error:
        circle = " is in ".join(map(repr, error.args[1]))
        raise Incompatible(
            f"Nothing was restored, as it would make a cycle: {circle}. Restore those totals "
            "together, or first remove one of these memberships."
        ) from None


async def _copy(
    source: Store,
    target: Store,
    kind: type[H],
    only: Sequence[str],
    replace: bool,
    problems: list[str],
) -> AsyncIterator[tuple[str, H, H | None]]:
    """Each record that is verified and copied, with its head and that of the one it replaced."""
    noun = "series" if kind is Head else "station"
    async for names in _pages(source, only):
        reads = [Read(name) for name in names]
        writes = []
        heads = []
        for name, stored, existing in zip(
            names, await source.read(reads), await target.read(reads), strict=True
        ):
            try:
                stored = _value(stored)
                head = _verified(name, stored, kind)
                replaced = None
                if (existing := _value(existing)) and not replace:
                    raise Incompatible(
                        f"{noun.title()} {name!r} exists already. Give --replace to overwrite it."
                    )
            except Corrupt as error:
                problems.append(str(Corrupt(name, error.cause, noun)))
            except (Incompatible, NotFound) as error:
                problems.append(str(error))
            else:
                with suppress(Corrupt):
                    replaced = decode_head(name, existing, kind)
                expected = existing.pop(REVISION, b"")
                stale = list(existing.keys() - stored.keys())
                station = head.station or "" if kind is Head else None
                listing = head.scores(), head.label(name), station
                writes.append(Write(name, expected, new_revision(), stored, stale, *listing))
                heads.append((name, head, replaced))
        for one, done in zip(heads, await target.commit(writes) if writes else (), strict=True):
            if _value(done):
                yield one
            else:
                problems.append(f"{noun.title()} {one[0]!r} changed meanwhile. Try again.")


def _verified(name: str, stored: Fields, kind: type[H]) -> H:
    if not stored:
        raise NotFound(f"There is no series {name!r}.")
    stored.pop(REVISION, None)
    head = decode_head(name, stored, kind)
    for field_name, sealed in stored.items():
        unseal(name, field_name, sealed)
    if lost := set(head.required()) - stored.keys():
        raise Corrupt(name, f"its field {min(lost)!r} is missing")
    return head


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

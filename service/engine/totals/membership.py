"""Defining totals, and deleting series without breaking one.

A total names its members, and each member lists its totals. The total is written first and has the
last word: a member's entry that it does not confirm is left over from a crash, and does no harm.
"""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from typing import Any

from ...errors import Corrupt, Incompatible, Invalid, NotFound, TooLarge
from ...times import END, Instant, format_duration
from ..engine import Engine
from ..stored import grid, members
from ..stored.head import Head
from ..stored.members import Members
from ..stored.record import Record
from . import following

MAX_MEMBERS = 10_000
MAX_SPANS = 50_000
"""Of membership, past and planned, in one total."""
MAX_TOTALS = 16
"""Of which one series is or was a member."""


async def check(engine: Engine, total: str, weights: Mapping[str, float]) -> dict[str, Any]:
    """Refuse members that cannot be summed. Returns the settings that they all share."""
    if circle := {total, *await _above(engine, total)} & weights.keys():
        raise Invalid(
            f"sum: {min(circle)!r} is or contains {total!r}, which makes a cycle. Leave it out."
        )
    heads = {name: head for name, head in (await engine.heads(list(weights))).items() if head}
    if absent := weights.keys() - heads.keys():
        raise Invalid(
            f"sum: there is no series {min(absent)!r}. Create each member first, with a reading or "
            "with PUT /series/{id}."
        )
    (model, first), *_ = sorted(heads.items(), key=lambda item: item[1].first is None)
    own = (await engine.heads([total])).get(total)
    summed = {total: own} if own and own.members and own.first is not None else {}
    for name, head in (heads | summed).items():
        if head.step != first.step:
            raise Invalid(
                f"sum: the members' steps differ. {model!r} has {format_duration(first.step)}, and "
                f"{name!r} has {format_duration(head.step)}."
            )
        if head.first is not None and (head.first - (first.first or 0)) % head.step:
            raise Invalid(f"sum: the steps of {model!r} and {name!r} start at different minutes.")
        if name != total and len({total, *head.totals}) > MAX_TOTALS:
            raise TooLarge(f"sum: {name!r} is in {MAX_TOTALS} totals already, which is the limit.")
    return {
        setting: getattr(first, setting)
        for setting in ("step", "timezone", "country", "station")
        if len({getattr(head, setting) for head in heads.values()}) == 1
    }


async def define(
    record: Record, weights: Mapping[str, float], start: Instant | None
) -> tuple[int, set[str]]:
    """Give a series these members from a time on, or make it an ordinary one.

    Returns from when its steps are to be summed again, and the members that it no longer follows.
    """
    head, own = record.head, await members.fetch(record)
    before, spans = set(own.spans), own.spans
    if weights and not before and head.first is not None:
        raise Incompatible(
            f"sum: {record.series!r} has readings of its own, which would be lost. Give the total "
            "a new id."
        )
    since = 0 if head.newest is None or not weights else head.newest + head.step
    if start is not None:
        since = max(grid.interval(head, start, None)[0], 0)
    if start is not None or weights != own.latest:
        own.replace(since, weights)
    if own.spans == spans:
        return 0, set()
    if sum(map(len, own.spans.values())) > MAX_SPANS:
        raise TooLarge(f"sum: a total remembers at most {MAX_SPANS:,} memberships. Make a new one.")
    members.put(record, own)
    record.put("frontier", None)
    record.put("sizes", None)
    head.next_change, head.unsummed = (0, min(head.unsummed, since)) if weights else (END, END)
    head.completeness = head.completeness if weights else None
    return since, before - own.spans.keys()


async def mend(
    engine: Engine, total: str, since: int = 0, unless_among: Set[str] = frozenset()
) -> list[str]:
    """Have a total follow its members, and sum them again unless it and they are all among some.

    Returns the members that are missing.
    """
    names = (await members_of(engine, total)).followed
    missing = sorted(names - (await engine.heads(names)).keys())
    if missing or {total, *names} <= unless_among:
        await following.link(engine, total, names)
    else:
        await following.rebuild(engine, total, names, since)
    return missing


async def let_go(engine: Engine, series: str, head: Head, action: str) -> None:
    """Have the totals that a series has left do without its readings, or refuse if it is in one."""
    containing = await _containing(engine, series, head)
    for total, summed in (await engine.heads(list(containing))).items():
        own = containing[total]
        if summed and (series in own.basis or own.spans[series][-1].end >= summed.next_change):
            raise Incompatible(
                f"Series {series!r} is a member of the total {total!r}. To {action}, first take it "
                "out of that total's `sum`, and let the total reach that date."
            )

    async def seal(record: Record) -> None:
        own = await members.fetch(record)
        if series in own.spans and (end := own.spans[series][-1].end) < END:
            own.sealed = max(own.sealed, end)
            members.put(record, own)
            await engine.commit(record)

    for total in containing:
        with suppress(NotFound):
            await engine.change(total, seal)


async def delete(engine: Engine, series: str) -> None:
    names: Iterable[str] = ()
    if head := (await engine.heads([series])).get(series):
        await let_go(engine, series, head, "delete it")
        names = (await members_of(engine, series)).spans
    if not await engine.store.delete(series):
        raise NotFound(f"There is no series {series!r}. See GET /series.")
    await following.link(engine, series, names, linked=False)


async def members_of(engine: Engine, total: str) -> Members:
    with suppress(NotFound, Corrupt):
        return await engine.view(total, members.fetch)
    return Members()


async def _containing(engine: Engine, series: str, head: Head) -> dict[str, Members]:
    every = {total: await members_of(engine, total) for total in head.totals}
    return {total: own for total, own in every.items() if series in own.followed}


async def _above(engine: Engine, series: str) -> set[str]:
    """The totals that contain a series, directly or through others."""
    found: set[str] = set()
    level = {series}
    while level:
        heads = await engine.heads(list(level))
        parents = [await _containing(engine, name, head) for name, head in heads.items() if head]
        level = {total for own in parents for total in own} - found
        found |= level
    return found

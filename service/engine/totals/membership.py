"""Defining totals, and deleting series without breaking one.

A total names its members, and each member lists its totals. The total is written first and has the
last word: a member's entry that it does not confirm is left over from a crash, and does no harm.
"""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from typing import Any

import orjson

from ...errors import Corrupt, Incompatible, Invalid, NotFound, TooLarge
from ...times import format_duration
from ..engine import Engine
from ..stored import log, states
from ..stored.head import Head, Summary
from ..stored.record import Record
from ..update import replay
from . import following

MAX_MEMBERS = 10_000
MAX_TOTALS = 16
"""Of which one series is a member."""


async def check(engine: Engine, total: str, members: Mapping[str, float]) -> dict[str, Any]:
    """Refuse members that cannot be summed. Returns the settings that they all share."""
    if circle := {total, *await _above(engine, total)} & members.keys():
        raise Invalid(
            f"sum: {min(circle)!r} is or contains {total!r}, which makes a cycle. Leave it out."
        )
    heads = {name: head for name, head in (await engine.heads(list(members))).items() if head}
    if absent := members.keys() - heads.keys():
        raise Invalid(
            f"sum: there is no series {min(absent)!r}. Create each member first, with a reading or "
            "with PUT /series/{id}."
        )
    (model, first), *_ = sorted(heads.items(), key=lambda item: item[1].first is None)
    for name, head in heads.items():
        if head.step != first.step:
            raise Invalid(
                f"sum: the members' steps differ. {model!r} has {format_duration(first.step)}, and "
                f"{name!r} has {format_duration(head.step)}."
            )
        if head.first is not None and (head.first - (first.first or 0)) % head.step:
            raise Invalid(f"sum: the steps of {model!r} and {name!r} start at different minutes.")
        if len({total, *head.totals}) > MAX_TOTALS:
            raise TooLarge(f"sum: {name!r} is in {MAX_TOTALS} totals already, which is the limit.")
    return {
        setting: getattr(first, setting)
        for setting in ("step", "timezone", "country")
        if len({getattr(head, setting) for head in heads.values()}) == 1
    }


async def define(record: Record, members: Mapping[str, float]) -> Iterable[str]:
    """Give a series these members, or none. Returns those that it no longer has."""
    head, before = record.head, await following.weights(record)
    if members and not before and head.first is not None:
        raise Incompatible(
            f"sum: {record.series!r} has readings of its own, which would be lost. Give the total "
            "a new id."
        )
    if members != before:
        if members and head.first is not None:
            _empty(record)
        record.put(
            "members", orjson.dumps(members, option=orjson.OPT_SORT_KEYS) if members else None
        )
        record.put("frontier", None)
        record.put("sizes", None)
        head.members, head.completeness = len(members), None
    return before.keys() - members.keys()


async def mend(engine: Engine, total: str, unless_among: Set[str] = frozenset()) -> list[str]:
    """Have a total follow its members, and sum them again unless it and they are all among some.

    Returns the members that are missing.
    """
    members = list(await members_of(engine, total))
    missing = sorted(members - (await engine.heads(members)).keys())
    as_it_is = missing or {total, *members} <= unless_among
    await (following.link if as_it_is else following.rebuild)(engine, total, members)
    return missing


async def refuse_if_member(engine: Engine, series: str, head: Head, action: str) -> None:
    if containing := await _containing(engine, series, head):
        raise Incompatible(
            f"Series {series!r} is a member of the total {containing[0]!r}. To {action}, first "
            "take it out of that total's `sum`."
        )


async def delete(engine: Engine, series: str) -> None:
    members: Iterable[str] = ()
    if head := (await engine.heads([series])).get(series):
        await refuse_if_member(engine, series, head, "delete it")
        members = await members_of(engine, series)
    if not await engine.store.delete(series):
        raise NotFound(f"There is no series {series!r}. See GET /series.")
    await following.link(engine, series, members, linked=False)


async def members_of(engine: Engine, total: str) -> dict[str, float]:
    with suppress(NotFound, Corrupt):
        return await engine.view(total, following.weights)
    return {}


async def _containing(engine: Engine, series: str, head: Head) -> list[str]:
    return [total for total in head.totals if series in await members_of(engine, total)]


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


def _empty(record: Record) -> None:
    """Forget the sums of other members, and all that was learnt from them."""
    head = record.head
    for name in [*log.fields(log.days_between(head, 0)), "events"]:
        record.put(name, None)
    replay.forget(record)
    states.reset(record)
    head.first = head.newest = None
    head.summary, head.columns, head.days = Summary(), [], []
    head.floor = head.trimmed = head.settled = 0
    head.alerts, head.began = {}, {}

"""Keeping totals in step with their members.

A total's readings are a function of its members' logs (see `summing`), so no order of arrival and
no crash can leave a wrong sum that the next look does not mend. A member is committed first. Its
totals then hear what changed, and sum those steps again.

The field `members` holds the weights, `frontier` how far each member has reported, and `sizes` its
last load. From those follows the time up to which the total is closed, without reading any member.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from ...errors import Corrupt, NotFound
from ...times import DAY
from ..engine import Engine
from ..stored import log
from ..stored.head import Head
from ..stored.record import Record
from ..update import intake
from ..update.committing import commit
from ..update.placing import Outcome
from . import sums
from .sums import Floats, Times

NEVER = -1

Spans = Sequence[tuple[int, int]]
"""Each with its first and its last time."""


class Change(NamedTuple):
    """A member's log has changed in some `spans`. Its last reading is `load`, at `reached`.

    News may overtake each other, so `reached` moves a member back only if it is `retracted`.
    """

    member: str
    spans: Spans
    reached: int
    load: float
    retracted: bool

    @classmethod
    def of(cls, member: str, head: Head, spans: Spans, retracted: bool) -> Self:
        reached = NEVER if head.summary.last is None else head.summary.last
        return cls(member, spans, reached, head.summary.load or 0, retracted)


class News(defaultdict[str, list[Change]]):
    """What each total has yet to hear."""

    def __init__(self) -> None:
        super().__init__(list)

    def add(self, member: str, head: Head, times: Iterable[float], retracted: bool = False) -> None:
        if head.totals and (rising := sorted(map(int, times))):
            breaks = [pair for pair in pairwise(rising) if pair[1] - pair[0] > head.step]
            ends = [rising[0], *chain.from_iterable(breaks), rising[-1]]
            self.add_spans(member, head, list(zip(ends[::2], ends[1::2], strict=True)), retracted)

    def add_spans(self, member: str, head: Head, spans: Spans, retracted: bool) -> None:
        for total in head.totals:
            self[total].append(Change.of(member, head, spans, retracted))


async def weights(record: Record) -> dict[str, float]:
    """A total's members; none for another series."""
    if not record.head.members:
        return {}
    await record.fetch(["members"])
    members: dict[str, float] = orjson.loads(record.require("members"))
    return members


async def link(engine: Engine, total: str, members: Iterable[str], linked: bool = True) -> None:
    """Have members tell a total of their readings, or stop."""

    async def edit(record: Record) -> None:
        head = record.head
        if linked != (total in head.totals):
            head.totals = sorted({*head.totals} ^ {total})
            await engine.commit(record)

    async def one(member: str) -> None:
        with suppress(NotFound, Corrupt):
            await engine.change(member, edit)

    await asyncio.gather(*map(one, members))


async def rebuild(engine: Engine, total: str, members: Sequence[str]) -> None:
    """Link a total's members, and sum their whole history."""
    await follow(engine, {total: await _adopt(engine, total, members)})


async def follow(engine: Engine, news: Mapping[str, list[Change]]) -> None:
    """Bring totals up to date, and those that they are part of. Concurrent news is heard as one."""
    if news:
        await asyncio.gather(*(engine.together(_hear, own, total) for total, own in news.items()))


async def _adopt(engine: Engine, total: str, members: Sequence[str]) -> list[Change]:
    await link(engine, total, members)
    return [
        Change.of(name, head, [(head.first, head.newest)], retracted=True)
        for name, head in (await engine.heads(members)).items()
        if head and head.first is not None and head.newest is not None
    ]


async def _hear(engine: Engine, total: str, batch: Sequence[list[Change]]) -> Sequence[None]:
    changes, news = [change for changes in batch for change in changes], News()

    async def edit(record: Record) -> list[str]:
        members = await weights(record)
        own = [change for change in changes if change.member in members]
        return await catch_up(engine, record, members, own, news) if own else []

    # A total that is gone, or damaged, must not make its members refuse readings.
    with suppress(NotFound, Corrupt):
        while changes:
            unlinked = await engine.change(total, edit, likely=["members", "frontier", "sizes"])
            changes = await _adopt(engine, total, unlinked)
    await follow(engine, news)
    return [None] * len(batch)


async def catch_up(
    engine: Engine,
    record: Record,
    members: Mapping[str, float],
    changes: Sequence[Change],
    news: News,
) -> list[str]:
    """Sum the steps that have changed or closed, learn them, and commit.

    Returns the members that turned out not to know of the total, such as one that was made anew.
    """
    head = record.head
    await record.fetch(["frontier", "sizes"])
    frontier = np.frombuffer(record.get("frontier") or b"", "<i8").copy()
    frontier = frontier if len(frontier) else np.full(1 + len(members), NEVER, "<i8")
    sizes = np.frombuffer(record.get("sizes") or bytes(8 * len(members)), "<f8").copy()
    before, reached, places = int(frontier[0]), frontier[1:], {m: n for n, m in enumerate(members)}
    for change in changes:
        if change.retracted or change.reached >= reached[places[change.member]]:
            reached[places[change.member]] = change.reached
            sizes[places[change.member]] = abs(members[change.member] * change.load)
    closed = _closed(reached, sizes, head.step)

    spans = {span for change in changes for span in change.spans}
    spans |= {(before + 1, closed)} if NEVER < before < closed else set()
    times = await _to_sum(record, spans, max(before, closed), engine.settings.retention)
    rows, unlinked = await sums.rows(engine, record, members, times)
    await intake.take(engine, record, rows, Outcome())
    if head.summary.last is not None and len(times) and head.summary.last >= times[0] - head.step:
        head.completeness = log.completeness(head, await log.fetch(record, head.summary.last)).item(
            0
        )

    # Always written, so that a writer who summed older values of the members meets a conflict.
    frontier[0] = max(closed, head.newest or NEVER)
    record.put("frontier", frontier.tobytes())
    record.put("sizes", sizes.tobytes())
    await commit(engine, record)
    news.add(record.series, head, times.tolist(), any(change.retracted for change in changes))
    return unlinked


def _closed(reached: Times, sizes: Floats, step: int) -> int:
    """The last step that a quorum has reached, once no punctual member is still to come.

    So a member is awaited for one step. After that it is silent, and holds nothing up.
    """
    order = np.argsort(-reached)
    counts, loads = np.arange(1, len(order) + 1), sizes[order].cumsum()
    most = int(reached[order][sums.quorum(counts, len(order), loads, loads[-1]).argmax()])
    return most - step if most != NEVER and (reached == most - step).any() else most


async def _to_sum(
    record: Record, spans: Iterable[tuple[int, int]], closed: int, retention: int
) -> Times:
    """The closed steps in some spans, and those whose estimates may rest on them."""
    head = record.head
    oldest = max(head.floor, closed - retention, min(first for first, _ in spans))
    steps = np.arange(closed, oldest - 1, -head.step)[::-1]
    changed, near = np.zeros((2, len(steps)), bool)
    for first, last in spans:
        start, stop, reach = np.searchsorted(steps, [first, last + 1, last + sums.LOOK_BACK + 1])
        changed[start:stop] = near[start:reach] = True
    if changed.all():
        return steps

    async def measured(days: list[int]) -> NDArray[np.bool_]:
        await record.fetch(log.fields(days))
        table = log.get(record, days)
        return np.isin(steps, table[log.completeness(head, table) == 1, log.TIME])

    if (await measured(np.unique(steps[near] // DAY).tolist()) | changed)[near].all():
        return steps[changed]
    estimated = ~await measured(log.days_between(head, oldest))
    # A silence rests on the week before it, however long it lasts.
    silence = np.cumsum(~estimated)
    return steps[changed | (estimated & np.isin(silence, silence[estimated & near]))]

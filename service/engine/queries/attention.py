"""The conditions in which a series needs attention, found without looking at the healthy ones."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from ...errors import Corrupt
from ...fields import Prefixes
from ...settings import Settings
from ...times import DAY, HOUR, format_stamp
from ..engine import Engine
from ..stored import events
from ..stored.head import Head
from ..stored.record import Record

WORST_FIRST = ("over_limit", "limit_at_risk", "regime_change", "data_fault", "degraded", "stale")


class Case(NamedTuple):
    """`head` is None if it cannot be read. `event` is the one that the condition is about."""

    series: str
    head: Head | None
    event: dict[str, Any] | None


class Survey(NamedTuple):
    condition: str
    affected: int
    worst: list[Case]


def thresholds(settings: Settings, lately: int) -> dict[str, float]:
    """For each of the store's `CONDITIONS`, the least score at which a series is in that condition.

    An event counts for `lately` seconds.
    """
    now = time.time()
    return {
        "regime_change": now - lately,
        "data_fault": now - lately,
        "changing": 0.5,
        "stale": settings.stale_after - now,
        "worse_than_naive": 1,
        "degraded": 1,
        "limit_at_risk": 0.5,
        "over_limit": 1,
    }


def conditions_of(engine: Engine, series: str, head: Head | None) -> list[str]:
    """Those under which `attention` lists a series."""
    if head is None:
        return ["corrupt"]
    scores = head.scores() | {"limit_at_risk": head.limit_risk or 0}
    least = thresholds(engine.settings, lately=DAY)
    found = [condition for condition in WORST_FIRST if scores[condition] >= least[condition]]
    return found + ["corrupt"] * (series in engine.damaged)


async def corrupt(engine: Engine, among: Iterable[str]) -> list[str]:
    """Those that this replica has failed to read. It forgets any that have been written since."""
    suspects = sorted(engine.damaged.keys() & set(among))
    records = await engine.records(suspects)
    for series in suspects:
        record = records.get(series)
        if series not in records or (record and record.revision != engine.damaged.get(series)):
            engine.damaged.pop(series, None)
    return [series for series in suspects if series in engine.damaged]


def is_stale(head: Head, settings: Settings) -> bool:
    return time.time() - head.last_seen >= (head.stale_after or settings.stale_after)


def silence(head: Head) -> str:
    """What a stale series' forecast says of its age."""
    age = int(time.time()) - head.last_seen
    units = {"days": DAY, "hours": HOUR, "minutes": 60}
    unit = next((unit for unit, size in units.items() if age >= 2 * size), "minutes")
    return (
        f"The last reading, of {format_stamp(head.last_seen)}, is {age // units[unit]} {unit} "
        "old. The forecast knows nothing later, and a horizon counts from then."
    )


async def ranked(engine: Engine, rank: str, least: float, limit: int) -> tuple[int, list[str]]:
    """How many series score at least `least` in a rank, and the highest of those."""
    count, _ = await engine.store.leaders(rank, least, 0)
    return (
        await engine.store.leaders(rank, least, min(count, limit))
        if count and limit
        else (count, [])
    )


async def attention(
    engine: Engine, prefixes: Prefixes, only: str | None, places: slice
) -> list[Survey]:
    """Every condition's count, and the series in those `places`: for all, or for `only` one."""
    least = thresholds(engine.settings, lately=DAY)

    async def survey(condition: str) -> Survey:
        wanted = places if only in (None, condition) else slice(0, 0)
        if condition == "corrupt":
            names = await corrupt(engine, (n for n in engine.damaged if n.startswith(prefixes)))
            count = len(names)
        elif prefixes == ("",) and not wanted.start:
            count, names = await ranked(engine, condition, least[condition], wanted.stop)
        else:
            everyone = await engine.store.scoring(condition, least[condition])
            names = [name for name in everyone if name.startswith(prefixes)]
            count = len(names)
        records = await engine.records(names[:count][wanted], events.FIELDS)
        cases = [_case(condition, *one) for one in records.items()]
        if condition == "limit_at_risk":  # a rank lags where no replica has renewed the risk
            cases = [case for case in cases if not case.head or case.head.limit_risk is not None]
        return Survey(condition, count - len(records) + len(cases), cases)

    # Last, as the others may come upon one.
    return [*await asyncio.gather(*map(survey, WORST_FIRST)), await survey("corrupt")]


def _case(condition: str, series: str, record: Record | None) -> Case:
    with suppress(Corrupt):
        if record:
            return Case(series, record.head, events.latest(record, condition))
    return Case(series, None, None)

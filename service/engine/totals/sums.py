"""A total's readings, from the logs of its members.

A step has a reading if a `quorum` has reported it, and most members have begun by then. For each of
the others an earlier reading stands in: left out, a silent meter would look like a drop in load. A
reading that is excluded or damaged counts as absent. A feature is the mean of those that have it.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import isnan, nan

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import MAX_LOAD

from ... import words
from ...errors import Corrupt
from ...fields import MAX_FEATURES
from ...times import DAY, END
from ..engine import Engine
from ..stored import log
from ..stored.head import COMPLETENESS
from ..stored.record import Record
from ..update.placing import Row

LOOK_BACK = 7 * DAY
_STAND_INS = (LOOK_BACK, *range(DAY, LOOK_BACK, DAY))
"""The same time last week, or on the latest day that has it. Failing those, the last reading."""
_DAYS_AT_ONCE = 1000  # of all members together, which bounds the memory and the loop's pauses
_LOAD, _SHARE, _FEATURES = range(3)

Floats = NDArray[np.float64]
Times = NDArray[np.int64]


def quorum(count: Floats | Times, members: int, load: Floats, of: Floats) -> NDArray[np.bool_]:
    """Half of the members, or members that carry most of the load."""
    return (2 * count >= members) | (2 * load > of)


async def rows(
    engine: Engine, total: Record, weights: Mapping[str, float], times: Times
) -> tuple[list[Row], list[str]]:
    """A total's row at each of some rising times, and the members that do not name the total."""
    if not len(times):
        return [], []
    names, days, unlinked = list(weights), np.unique(times // DAY).tolist(), list[str]()
    loads, sizes, measured, reports, shares, begun = np.zeros((6, len(times)))
    features: dict[str, Floats] = defaultdict(lambda: np.zeros((2, len(times))))
    together = max(1, _DAYS_AT_ONCE // len(days))
    for start in range(0, len(names), together):
        opened = await engine.records(names[start : start + together], log.fields(days))
        members = [record for record in opened.values() if record is not None]
        unlinked += [one.series for one in members if total.series not in one.head.totals]
        firsts = sorted(END if one.head.first is None else one.head.first for one in members)
        begun += np.searchsorted(firsts, times, "right")
        columns = sorted({name for one in members for name in one.head.feature_columns})
        values = _aligned(members, days, times, columns)
        shares += np.nansum(values[..., _SHARE], 0)
        for column, name in enumerate(columns, _FEATURES):
            features[name] += (
                np.nansum(values[..., column], 0),
                np.isfinite(values[..., column]).sum(0),
            )
        own, missing = values[..., _LOAD], np.isnan(values[..., _LOAD])
        if len(silent := np.flatnonzero(missing.any(1))):
            asked = (_stand_ins(engine, members[n].series, times[missing[n]]) for n in silent)
            own[missing] = np.concatenate(await asyncio.gather(*asked))
        # One after another, so that rounding does not depend on how many were read together.
        terms = own * np.array([weights[member.series] for member in members])[:, None]
        loads = np.cumsum([loads, *terms], 0)[-1]
        reports += (~missing).sum(0)
        measured += abs(terms).sum(0, where=~missing)
        sizes += abs(terms).sum(0)

    # A sum past what a series can hold is as good a sign of a fault at the very bound.
    known = quorum(reports, len(names), measured, sizes) & (2 * begun > len(names))
    loads = np.where(known, loads.clip(-MAX_LOAD, MAX_LOAD), nan)
    with np.errstate(invalid="ignore"):
        means = {name: (summed / count).tolist() for name, (summed, count) in features.items()}
    columns = [COMPLETENESS, *total.head.feature_columns]
    for name in sorted(means.keys() - columns):  # as many as fit: no row may be refused
        columns += [] if words.refusal([*columns, name], MAX_FEATURES) else [name]
    means = {name: means[name] for name in columns if name in means}
    return [
        Row(
            n,
            times.item(n),
            loads.item(n),
            {COMPLETENESS: shares.item(n) / len(names)}
            | {name: None if isnan(mean[n]) else mean[n] for name, mean in means.items()},
        )
        for n in range(len(times))
    ], unlinked


def _aligned(
    members: Sequence[Record], days: Sequence[int], times: Times, columns: list[str]
) -> Floats:
    """By member and time: the load, how much of it was measured, and the features. NaN for none.

    Members with the same columns are placed together: a fleet has many, with a few rows each.
    """
    values = np.full((len(members), len(times), _FEATURES + len(columns)), np.nan)
    alike = defaultdict(list)
    for number, member in enumerate(members):
        alike[tuple(member.head.columns)].append(number)
    for numbers in alike.values():
        head, tables = members[numbers[0]].head, [_usable(members[n], days) for n in numbers]
        table, whose = np.concatenate(tables), np.repeat(numbers, [len(one) for one in tables])
        read = np.full((len(table), values.shape[-1]), np.nan)
        read[:, _LOAD], read[:, _SHARE] = table[:, log.LOAD], log.completeness(head, table)
        for name in head.feature_columns:
            column = log.FEATURES + head.columns.index(name)
            read[:, _FEATURES + columns.index(name)] = table[:, column]
        wanted = np.isin(table[:, log.TIME], times)
        values[whose[wanted], np.searchsorted(times, table[wanted, log.TIME])] = read[wanted]
    return values


def _usable(member: Record, days: Iterable[int]) -> log.Table:
    tables = [log.get(member, ())]
    for day in days:
        with suppress(Corrupt):
            tables.append(log.get(member, [day]))
    table = np.concatenate(tables)
    return table[log.learnable(member.head, table)]


async def _stand_ins(engine: Engine, member: str, times: Times) -> Floats:
    """A member's likely loads at times when it has none; 0 before its first reading."""

    async def look(record: Record) -> log.Table:
        """Its readings, from a week before the last that precedes these times."""
        days, table = list(log.days_between(record.head, 0, int(times[-1]))), log.get(record, ())
        week, needed = LOOK_BACK // DAY + 1, 0
        while days and (days[-1] + 1) * DAY > needed:
            await record.fetch(log.fields(days[-week:]))
            table, days = np.concatenate([_usable(record, days[-week:]), table]), days[:-week]
            earlier = log.between(table, 0, int(times[0]))
            needed = int(earlier[-1, log.TIME]) - LOOK_BACK if len(earlier) else 0
        return table

    table = await engine.view(member, look)
    known, loads = np.r_[-LOOK_BACK, table[:, log.TIME]], np.r_[0, table[:, log.LOAD]]
    latest = np.searchsorted(known, times) - 1
    # Every week of a silence is like its first.
    alike = known[latest] + (times - known[latest] - 1) % LOOK_BACK + 1
    estimates: Floats = loads[latest]
    for lag in reversed(_STAND_INS):
        earlier = np.searchsorted(known, alike - lag, "right") - 1
        estimates = np.where(
            (earlier > 0) & (known[earlier] == alike - lag), loads[earlier], estimates
        )
    return estimates

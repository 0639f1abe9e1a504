"""The weather that a series takes from its station.

New weather touches no series. Each remembers the version that it has learnt, and at its next use
relearns from the first step that has changed since, if it had reached that step.
"""

import asyncio
from collections.abc import Iterable, Sequence

from ..errors import BoneError, Corrupt
from ..stores.base import Read
from ..times import END
from .engine import Engine
from .stored import station
from .stored.log import Table
from .stored.record import Record
from .stored.station import Station

_CACHED_BYTES = 32 << 20
_CACHED_STEPS = 3000

Ask = tuple[Station, tuple[float, ...], tuple[str, ...]]
"""A station, some rising times, and the names of columns."""


async def attach(engine: Engine, records: Iterable[Record]) -> None:
    """Give each record its station as that is now. One that has no weather yet is an empty one."""
    wanting = [one for one in records if one.head.station != (one.station and one.station.series)]
    if names := list({one.head.station for one in wanting} - {None}):
        opened = await engine.together(_open, names)
    for record in wanting:
        found = opened[record.head.station] if record.head.station else None
        if isinstance(found, BoneError):
            raise found
        record.station = found


def inputs(record: Record) -> list[str]:
    """The features that a series' model should read: as if its readings had carried the weather."""
    head = record.head
    if not record.station:
        return head.in_order(head.feature_columns, head.began)
    began = {name: max(at, head.first or 0) for name, at in record.station.head.began.items()}
    for name in head.feature_columns:
        began[name] = min(began.get(name, END), head.began.get(name, 0))
    return head.in_order(began, began)


def changed_since(record: Record) -> int:
    """From when the steps that a series has learnt have other weather now; END if none has."""
    head = record.head
    since = record.station.head.changed_since(head.station_version) if record.station else END
    return END if since > (head.summary.last or -1) else max(since, head.floor, head.first or 0)


def settle(record: Record) -> None:
    """Note that the model has learnt the station's present weather."""
    record.head.station_version = record.station.head.version if record.station else 0


async def samples(engine: Engine, asks: Sequence[Ask]) -> list[Table]:
    """Each as by `station.sample`. A station's series all ask the same, and share the answer."""
    cache, keys = engine.samples, [(one.series, one.revision, *rest) for one, *rest in asks]
    found = {key: cache[key] for key in keys if key in cache}
    if missing := {key: ask for key, ask in zip(keys, asks, strict=True) if key not in found}:
        made = await asyncio.gather(*(station.sample(*ask) for ask in missing.values()))
        for key, values in zip(missing, made, strict=True):
            found[key] = values
            if len(values) <= _CACHED_STEPS:
                if engine.sampled_bytes > _CACHED_BYTES:
                    cache.clear()
                    engine.sampled_bytes = 0
                cache[key] = values
                engine.sampled_bytes += values.nbytes + 32 * len(values) + 500
    return [found[key] for key in keys]


async def _open(engine: Engine, asked: Sequence[list[str]]) -> list[dict[str, Station | BoneError]]:
    names, opened = list({name for own in asked for name in own}), dict[str, Station | BoneError]()
    for name, one in zip(
        names, await engine.stations.open_all([Read(n, ["head"]) for n in names]), strict=True
    ):
        opened[name] = one or engine.stations.unsaved(name, station.StationHead())
        if isinstance(one, Corrupt):
            opened[name] = Corrupt(name, one.cause, "station")
    return [opened] * len(asked)

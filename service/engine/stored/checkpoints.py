"""The model's state: as it is now, and as it was at some midnights.

The live state is the fields `agent` and `recent`. The field `checkpoint:D` is the state after all
the readings before midnight UTC of day D, counted from 1970.

One rule says how long a checkpoint stays: for three times the largest power of two that divides
its day's number. So every day's stays for 3 days, every second day's for 6, every fourth day's for
12, and so on. A change to the past then relearns at most about twice as far back as it lies. Once
that power of two nears an eighth of the retention, the checkpoint stays for as long as the log
reaches back to it, and the log is trimmed to one of those.
"""

from collections.abc import Iterable

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from bone_core.forecasting import Checkpoint

from ...times import DAY
from . import tables
from .head import Head, Summary
from .record import Record

LIVE = ("agent", "recent")

_NUMBER = 4  # bytes
_LIFETIMES = 3
_TRIMS_IN_A_RETENTION = 8


def live(record: Record) -> Checkpoint:
    """The fields `LIVE` must have been fetched."""
    last = record.head.summary.last
    if last is None:
        return Checkpoint()
    recent = tables.decompress(record.require("recent"), _NUMBER).tobytes()
    return Checkpoint(last, record.require("agent"), recent)


def put_live(record: Record, before: Checkpoint, after: Checkpoint) -> None:
    record.put("agent", after.agent)
    if after.recent != before.recent:
        record.put("recent", tables.compress(after.recent, _NUMBER))


def field(day: int) -> str:
    return f"checkpoint:{day}"


def due(last: int | None, times: NDArray[np.int64], retention: int) -> dict[int, int]:
    """The checkpoints that will outlast some new readings: each one's day, by the row after it."""
    today = times.item(-1) // DAY
    previous_day = times.item(0) // DAY if last is None else last // DAY
    if previous_day == today:
        return {}
    days = times // DAY
    found = {}
    for row in (0, *(np.flatnonzero(days[1:] != days[:-1]) + 1).tolist()):
        day = days.item(row)
        if day != previous_day:
            # Across a gap the state is the same at each midnight. The roundest number names it.
            low_bits = (previous_day ^ day).bit_length() - 1
            roundest = day >> low_bits << low_bits
            if _stays(roundest, today, retention):
                found[row] = roundest
        previous_day = day
    return found


def save(record: Record, day: int) -> None:
    """The live state becomes the checkpoint of a day."""
    head = record.head
    if day not in head.checkpoints:
        record.put(field(day), msgpack.encode((head.summary, *map(record.require, LIVE))))
        head.checkpoints.append(day)


def latest(head: Head, until: int) -> int | None:
    """The day of the last checkpoint that has learnt no reading from a time on."""
    return next((day for day in reversed(head.checkpoints) if day * DAY <= until), None)


def load(record: Record, day: int) -> tuple[Summary, bytes, bytes]:
    """Its field must have been fetched."""
    return msgpack.decode(record.require(field(day)), type=tuple[Summary, bytes, bytes])


def rewind(record: Record, day: int | None) -> None:
    """Make a checkpoint the live state; or with None, start from nothing."""
    head = record.head
    if day is None:
        head.summary = Summary(observations=head.trimmed)
        record.put("agent", None)
        record.put("recent", None)
    else:
        head.summary, agent, recent = load(record, day)
        record.put("agent", agent)
        record.put("recent", recent)
    drop(record, [later for later in head.checkpoints if day is None or later > day])


def thin_out(record: Record, retention: int) -> None:
    """The checkpoint at which the log begins stands for all that was trimmed, and always stays."""
    head = record.head
    today = (head.summary.last or 0) // DAY
    outdated = [
        day
        for day in head.checkpoints
        if day * DAY != head.floor
        and not (head.floor < day * DAY and _stays(day, today, retention))
    ]
    drop(record, outdated)


def drop(record: Record, days: Iterable[int]) -> None:
    for day in list(days):
        record.put(field(day), None)
        record.head.checkpoints.remove(day)


def _stays(day: int, today: int, retention: int) -> bool:
    power_of_two = day & -day
    is_for_trimming = 2 * power_of_two * DAY * _TRIMS_IN_A_RETENTION > retention
    return day <= today and (is_for_trimming or today < day + _LIFETIMES * power_of_two)

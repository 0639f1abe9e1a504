"""Ways back to an earlier state, so that a change costs about the steps since its time.

A point starts as the field `undo:T`: the summary and the shared state after the reading at T. A
page is saved as `undo:T:N` when it is first overwritten, so a young point holds little.

Routine points are marked every two days, and the last two stay: yesterday is always in reach. A
series that is over a year old does the same every 32 days. Besides, two points stay for a while
where a change is likely: before a gap, and before a correction.
"""

import zlib
from collections.abc import Iterable

from msgspec import msgpack

from ...times import DAY, HOUR
from . import states
from .head import Head, RestorePoint, Summary
from .record import Record

PERIOD = 2 * DAY
LONG_PERIOD = 16 * PERIOD
GAP_AWAITED = 8 * DAY
"""A gap that has lasted over a week is seldom filled."""
_OLD = 12 * LONG_PERIOD
_NEAR = 6  # steps: learning these again costs less than another point


def routine(record: Record, last: int, coming: int) -> int:
    """Until when a routine point between two readings is to stay; 0 if none lies between them."""
    # Each series has its own hour, so that a fleet does not save all its pages on one day.
    shift = zlib.crc32(record.series.encode()) % (PERIOD // HOUR) * HOUR
    for period in (LONG_PERIOD, PERIOD):
        number = (coming + shift) // period
        if number != (last + shift) // period and (
            period == PERIOD or coming - (record.head.first or 0) >= _OLD
        ):
            return (number + 2) * period - shift
    return 0


def mark(record: Record, until: int, awaited: int) -> None:
    """Remember the live state, whose `shared` was fetched. See `RestorePoint` for the times."""
    head = record.head
    points, last = head.restore_points, head.summary.last or 0
    if not points or last - points[-1].last >= (1 if until else _NEAR * head.step):
        points.append(RestorePoint(last))
        saved = head.summary, states.pages_in(head.pages), record.require("shared")
        record.put(f"undo:{last}", msgpack.encode(saved))
    if awaited:
        for point in [point for point in points[:-1] if point.awaited][1:]:
            point.awaited = 0  # the oldest and the newest stay
    points[-1].until = max(points[-1].until, until)
    points[-1].awaited = max(points[-1].awaited, awaited)


def save(record: Record, pages: Iterable[int]) -> None:
    """Call this before those pages, which were fetched, are overwritten."""
    for point in record.head.restore_points:
        for n in pages:
            if not point.saved >> n & 1:
                record.put(f"undo:{point.last}:{n}", record.get(f"page:{n}"))
                point.saved |= 1 << n


def before(head: Head, since: int) -> RestorePoint | None:
    return next((point for point in reversed(head.restore_points) if point.last < since), None)


async def rewind(record: Record, point: RestorePoint) -> None:
    """Make a point the live state."""
    head = record.head
    await record.fetch(names := _fields(point))
    head.summary, pages, shared = msgpack.decode(
        record.require(names[0]), type=tuple[Summary, list[int], bytes]
    )
    head.pages, point.awaited = sum(1 << n for n in pages), 0
    record.put("shared", shared)
    for n, name in zip(states.pages_in(point.saved), names[1:], strict=True):
        record.put(f"page:{n}", record.require(name) if head.pages >> n & 1 else None)
    drop(record, [later for later in head.restore_points if later.last > point.last])


def expire(record: Record) -> None:
    head, last = record.head, record.head.summary.last or 0
    for point in head.restore_points[:]:
        if point.awaited <= last:
            point.awaited = 0
        if (point.until <= last and not point.awaited) or point.last < head.floor:
            drop(record, [point])


def drop(record: Record, points: Iterable[RestorePoint]) -> None:
    for point in list(points):
        for name in _fields(point):
            record.put(name, None)
        record.head.restore_points.remove(point)


def _fields(point: RestorePoint) -> list[str]:
    name = f"undo:{point.last}"
    return [name, *(f"{name}:{n}" for n in states.pages_in(point.saved))]

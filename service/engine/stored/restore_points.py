"""Ways back to a recent state, so that a late reading costs only the steps since its time.

A point is marked where a change is likely: before a gap, or before a correction. It starts empty.
As a field of the state is first overwritten, its old value is saved as `undo:TIME:FIELD`. So a
point for a reading that is an hour late holds little, and a series in good order has none.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...times import DAY
from .head import RestorePoint, Summary
from .record import Record

REACH = 8 * DAY
"""How long a point is kept: a gap that has lasted over a week is seldom filled."""
_NEAR = 6  # steps: learning these again costs less than another point


def mark(record: Record) -> None:
    """Remember the live state as it is stored now. The oldest point and the newest are kept."""
    head = record.head
    points, last = head.restore_points, head.summary.last
    if last is None or (points and last - points[-1]["last"] < _NEAR * head.step):
        return
    drop(record, points[1:])
    point = RestorePoint(last=last, summary=vars(replace(head.summary)), pages=head.pages, saved=[])
    head.restore_points.append(point)


def save(record: Record, names: Iterable[str]) -> None:
    """Call this before those fields, which were fetched, are overwritten."""
    for point in record.head.restore_points:
        for name in names:
            if name not in point["saved"]:
                record.put(_field(point, name), record.get(name))
                point["saved"].append(name)


def expire(record: Record) -> None:
    head = record.head
    oldest = max((head.summary.last or 0) - REACH, head.floor)
    drop(record, [point for point in head.restore_points if point["last"] < oldest])


async def rewind(record: Record, since: int) -> None:
    """Make the latest point before `since` the live state, if there is one."""
    head = record.head
    if earlier := [point for point in head.restore_points if point["last"] < since]:
        point = earlier[-1]
        await record.fetch([*(_field(point, name) for name in point["saved"]), "events"])
        for name in point["saved"]:
            record.put(name, record.get(_field(point, name)))
        head.summary, head.pages = Summary.decode(point["summary"]), point["pages"]
        drop(record, head.restore_points[len(earlier) - 1 :])


def drop(record: Record, points: Sequence[RestorePoint] | None = None) -> None:
    """Some points, or all."""
    head = record.head
    for point in list(head.restore_points if points is None else points):
        for name in point["saved"]:
            record.put(_field(point, name), None)
        head.restore_points.remove(point)


def _field(point: RestorePoint, name: str) -> str:
    return f"undo:{point['last']}:{name}"

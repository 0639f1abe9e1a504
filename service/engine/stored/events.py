"""A series' regime changes and data faults, in the field `events`, in order of detection.

Those of the present model follow the readings: a replay finds them again, or does not. Those that
an earlier model reported, up to `Head.settled`, stay until their own readings change.
"""

import time
from bisect import bisect_left
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from bone_core.forecasting import Event

from .record import Record

FIELD = "events"

Stored = dict[str, Any]
"""An `Event`. If it was live, `raised` is the wall-clock time at which it was first stored."""


async def note(
    record: Record,
    found: Sequence[Event],
    live_window: int,
    origin: int,
    since: int,
    changed: Sequence[int] = (),
) -> None:
    """Take the events of a run from `origin`, whose input differs from `since` on.

    `changed` has the rising times of the readings that are not what they were.
    """
    await record.fetch([FIELD])
    head, known, now = record.head, record.get_list(FIELD), int(time.time())
    events, replaced = list[Stored](), list[Stored]()
    for event in known:
        settled = event["detected"] <= head.settled and not _rests_on(event, changed)
        (events if settled or event["detected"] < origin else replaced).append(event)
    standing = _Lookup([event for event in events if event["detected"] <= head.settled])
    earlier = _Lookup(replaced)
    for event in map(_stored, found):
        if event["detected"] < min(since, head.settled + 1) or standing.like(event):
            continue
        live = now - event["detected"] <= live_window
        if same := earlier.like(event):
            raised = same.get("raised")
        else:
            raised = now if live else None
            record.new_events.append((event["kind"], live))
        events.append(event | {"raised": raised} if raised else event)
    events.sort(key=itemgetter("detected"))
    if events != known:
        record.put_list(FIELD, events)
        live_ones = sorted((one for one in events if "raised" in one), key=itemgetter("raised"))
        head.alerts = {one["kind"]: one["raised"] for one in live_ones}


def latest(record: Record, kind: str) -> Stored | None:
    """The event of a kind that was raised last."""
    own = [event for event in record.get_list(FIELD) if event["kind"] == kind]
    return max(reversed(own), key=lambda event: event.get("raised", 0), default=None)


class _Lookup:
    def __init__(self, events: list[Stored]) -> None:
        self._events = events
        spans = [(event["onset"], event["detected"]) for event in events]
        self._onsets, self._detected = np.array(spans, np.int64).reshape(-1, 2).T

    def like(self, event: Stored) -> Stored | None:
        """One of the same kind that overlaps it, and so tells of the same thing."""
        overlap = (self._onsets <= event["detected"]) & (event["onset"] <= self._detected)
        near = (self._events[place] for place in np.flatnonzero(overlap))
        return next((other for other in near if other["kind"] == event["kind"]), None)


def _rests_on(event: Stored, times: Sequence[int]) -> bool:
    first = bisect_left(times, event["onset"])
    return first < len(times) and times[first] <= event["detected"]


def _stored(event: Event) -> Stored:
    return {
        "kind": event.kind,
        "reason": event.reason,
        "onset": int(event.onset),
        "detected": int(event.detected),
        "size": float(event.size),
        "probability": float(event.probability),
    }

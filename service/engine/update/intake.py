"""Any rows of one series: new, late, repeated, corrected, or ahead of the clock."""

import time
from collections.abc import Sequence
from math import isnan

from ...times import CLOCK_ERROR, DAY, END, format_stamp
from .. import feeds
from ..engine import Engine
from ..models import by_size
from ..stored import log
from ..stored.head import Head
from ..stored.record import Record
from . import appending, placing, replay
from .placing import Outcome, Row


async def take(engine: Engine, record: Record, rows: Sequence[Row], outcome: Outcome) -> list[int]:
    """Log and learn rows, for the caller to commit. Returns the times that it bears on."""
    head, now = record.head, int(time.time()) + CLOCK_ERROR
    placed = await by_size(len(rows), placing.place, engine.settings, head, rows, outcome)
    times = [int(row[log.TIME]) for row in placed]
    await feeds.attach(engine, [record])
    if appending.follow(engine, record, placed):
        await appending.append(engine, [(record, placed)])
        outcome.applied += len(placed)
        return times
    if ahead := [at for at in times if at > now]:
        outcome.notes.append(
            f"Rows of {record.series!r} from {format_stamp(min(ahead))} on lie in the future. They "
            "are stored, and not learnt before their time. Check the sender's clock and zone."
        )
    days, earlier = sorted({at // DAY for at in times}), outcome.corrected
    await record.fetch(log.fields(days))
    changed = await by_size(len(rows), placing.merge, record, days, placed, outcome)
    if changed and any(isnan(row[log.LOAD]) for row in placed):
        await log.find_ends(record)
    if changed and changed[0] < head.floor:  # the retention was raised
        head.floor = head.trimmed = 0
    released = _reach(head, [at for at in times if at <= now], now) if placed else END
    since = min(*changed[:1], released, END)
    await replay.replay(engine, record, since, changed, outcome.corrected > earlier)
    return [*times, *range(released, (head.newest or 0) + head.step, head.step)]


def _reach(head: Head, begun: Sequence[int], now: int) -> int:
    """Let go of the readings that wait, once their step has ended. Returns from when, if any did.

    Until then the true reading may still take the place of one that had a wrong stamp.
    """
    before = head.reached
    reached = max(now - head.step, head.summary.last or 0, *begun, before if before < END else 0)
    head.reached = reached if (head.newest or 0) > reached else END
    return before + 1 if before < head.reached else END

"""The end of a series' transaction: renew its risk, check that there is room, and commit."""

import time
from collections.abc import Sequence

from bone_core.forecasting import MAX_HORIZON, peak

from ...errors import TooLarge, Unavailable
from ...times import DAY, END
from .. import outlook
from ..engine import Engine
from ..stored.head import Head
from ..stored.record import Record


async def commit(engine: Engine, record: Record) -> None:
    if renew(record.head):
        await assess(engine, record)
    await admit(engine, record)
    await engine.commit(record)
    announce(engine, record)


def renew(head: Head) -> bool:
    """Note whether it is overdue, and say whether its risk needs to be assessed."""
    head.overdue = time.time() >= head.last_heard + (head.stale_after or END)
    return head.limit is not None or head.lower_limit is not None or head.assess_at is not None


async def assess(engine: Engine, record: Record) -> None:
    """The chance of passing a limit in the next 24 hours. It holds for the present step.

    There is none without a limit, or if those hours are too far from the last reading.
    """
    head, now = record.head, int(time.time())
    last, step = head.summary.last, head.step
    head.limit_probability = head.assess_at = None
    if last is None or head.limits == (None, None) or now + DAY - last > MAX_HORIZON:
        return
    await engine.models.compiled(head)
    if head.layout != head.forecaster.layout:
        head.assess_at = now
        return
    present = (now - last) // step  # in steps after the last reading
    forecast, _ = await outlook.forecast(engine, record, max(present * step + DAY, step), last)
    head.limit_probability = peak(forecast[max(present - 1, 0) :], (), *head.limits).exceedance
    head.assess_at = last + (present + 1) * step


async def admit(engine: Engine, record: Record) -> None:
    """Refuse a new series for which there is no room."""
    if not record.revision and not await engine.together(_vacancies, None):
        raise TooLarge(
            f"The service is at its limit of {engine.settings.max_series} series. "
            "Delete some, or raise BONE_MAX_SERIES."
        )


def announce(engine: Engine, record: Record) -> None:
    """Once the record is committed."""
    engine.witness = engine.witness or (record.series, record.head.created)
    for kind, live in record.new_events:
        engine.instruments.events.labels(kind, str(live).lower()).inc()


async def _vacancies(engine: Engine, newcomers: Sequence[None]) -> Sequence[bool]:
    try:
        room = engine.settings.max_series - await engine.store.count()
    except Unavailable:
        room = len(newcomers)  # a dead shard cannot be counted, and must not stop the others
    return [place < room for place in range(len(newcomers))]

"""The end of a series' transaction: check that there is room for it, and commit."""

import time
from collections.abc import Sequence

from ...errors import TooLarge, Unavailable
from ...times import END
from ..engine import Engine
from ..stored.record import Record


async def commit(engine: Engine, record: Record) -> None:
    head = record.head
    head.overdue = time.time() >= head.last_seen + (head.stale_after or END)
    if not record.revision:
        await admit(engine)
    await engine.commit(record)
    engine.known_series = engine.known_series or (record.series, head.created)
    for kind, is_live in record.new_events:
        engine.instruments.events.labels(kind, str(is_live).lower()).inc()


async def admit(engine: Engine) -> None:
    """Refuse a new series for which there is no room."""
    if not await engine.together(_vacancies, None):
        raise TooLarge(
            f"The service is at its limit of {engine.settings.max_series} series. "
            "Delete some, or raise BONE_MAX_SERIES."
        )


async def _vacancies(engine: Engine, newcomers: Sequence[None]) -> Sequence[bool]:
    try:
        room = engine.settings.max_series - await engine.store.count()
    except Unavailable:
        room = len(newcomers)  # a dead shard cannot be counted, and must not stop the others
    return [place < room for place in range(len(newcomers))]

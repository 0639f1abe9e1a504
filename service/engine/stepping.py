"""The quick way to learn: a series' next few readings need only a small part of its state."""

import time
from datetime import datetime
from functools import lru_cache

from bone_core.forecasting import STEPS, Forecaster, Reading
from service.engine import log, replay, weather
from service.engine.engine import Engine
from service.engine.record import Record, state_fields
from service.times import DAY, Instant

MOST = 12
"""Up to this many consecutive readings are stepped with other series'; more are replayed."""


def likely_fields(engine: Engine, stamp: Instant) -> list[str]:
    """What a step will read if its series has the calendar of the last, as most in a fleet do."""
    forecaster = engine.last_stepped
    if forecaster is None or isinstance(stamp, datetime) or not 0 < stamp < time.time() + DAY:
        return []
    return _needs(forecaster, round(stamp / STEPS[0]) * STEPS[0], 1)[1]


def continues(engine: Engine, record: Record, rows: list[list[float]]) -> bool:
    """Whether these rows of the log are simply the series' next few."""
    head = record.head
    last = head.summary.last
    first = int(rows[0][log.TIME]) if last is None else last + head.step
    return (
        len(rows) <= MOST
        and head.newest == last
        and [row[log.TIME] for row in rows] == [first + n * head.step for n in range(len(rows))]
        and not (head.exclusions and head.excluded[-1].end > first)
        and (last is None or head.layout == head.forecaster.layout)
        and not replay.trim_is_due(record, engine.settings.retention)
    )


async def step(engine: Engine, record: Record, rows: list[list[float]]) -> None:
    head = record.head
    forecaster = engine.last_stepped = head.forecaster
    first = int(rows[0][log.TIME])
    pages, fields = _needs(forecaster, first, len(rows))
    await record.fetch(fields)
    state = before = record.get_state(pages)
    for row in rows:
        at = int(row[log.TIME])
        features = dict(zip(head.columns, row[log.FEATURES :], strict=True))
        reading = Reading(at, row[log.LOAD], features, weather.expected_at(record, at))
        state, result = await engine.models.step(forecaster, state, reading)
        row[log.ISSUED] = result.forecast, result.q05, result.q95, result.changepoint_probability
        log.append(record, row)
        head.summary = replay.summarise(
            head.summary.observations + 1, result, forecaster.trouble(state), row
        )
        if result.events:
            await engine.note_events(record, at, result.events)
    record.put_state(state, before)
    head.first, head.newest = first if head.first is None else head.first, state.last
    head.layout = forecaster.layout


@lru_cache(4096)
def _needs(forecaster: Forecaster, first: int, count: int) -> tuple[set[int], list[str]]:
    """The pages that some consecutive steps read, and all their fields."""
    times = range(first, first + count * forecaster.step, forecaster.step)
    pages = {page for at in times for page in forecaster.next_pages(at - forecaster.step)}
    days = {at // DAY for at in times}
    return pages, state_fields(pages) + log.fields(days) + weather.fields(days)

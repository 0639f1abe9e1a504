"""The quick way to learn: a few steps need little state, and are taken with other series'."""

import time
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from math import isfinite, isnan, nan

from bone_core.forecasting import STEPS, Event, Forecaster, Reading, Result

from ...times import DAY, END, Instant
from ..models import Models
from ..stored import log, restore_points, states, weather
from ..stored.head import Head, Summary
from ..stored.record import Record

MOST = 12
"""Up to this many steps, gaps included, are taken one by one; more are learnt in one run."""


def likely_fields(forecaster: Forecaster | None, stamp: Instant) -> list[str]:
    """What a step will read if its series has this calendar, as most in a fleet do."""
    if forecaster is None or isinstance(stamp, datetime) or not 0 < stamp < time.time() + DAY:
        return []
    return _needs(forecaster, round(stamp / STEPS[0]) * STEPS[0], 1)[2]


def continues(head: Head, rows: list[list[float]]) -> bool:
    """Whether these rows of the log simply come soon after all that the series has."""
    times, last = [row[log.TIME] for row in rows], head.summary.last
    before = times[0] - head.step if last is None else last
    return (
        head.newest == last
        and times[-1] - before <= MOST * head.step
        and all(earlier < later for earlier, later in zip([before, *times], times, strict=False))
        and not any(isnan(row[log.LOAD]) for row in rows)
        and not (head.exclusions and head.excluded[-1].end > times[0])
        and (last is None or head.layout == head.forecaster.layout)
    )


async def learn(
    models: Models, record: Record, rows: list[list[float]], mark_at: int = END
) -> list[Event]:
    """Learn rows of the log that follow the live state, and fill in the forecasts of new ones.

    It leaves a restore point before each gap, and before the first row from `mark_at` on.
    """
    head, events = record.head, list[Event]()
    forecaster, step, last = head.forecaster, head.step, head.summary.last
    first = int(rows[0][log.TIME]) if last is None else last + step
    pages, learnt, fields = _needs(forecaster, first, (int(rows[-1][log.TIME]) - first) // step + 1)
    await record.fetch(fields)
    state = stored = states.get(record, pages, learnt)
    for row in rows:
        at = int(row[log.TIME])
        missing = range(at if state.last is None else state.last + step, at, step)
        if missing or at >= mark_at:
            if state is not stored:
                states.put(record, state, stored)
            restore_points.mark(record)
            stored, mark_at = state, END if at >= mark_at else mark_at
        features = dict(zip(head.columns, row[log.FEATURES :], strict=True))
        reading = Reading(at, row[log.LOAD], features, *weather.expected_at(record, at))
        for one in [*(Reading(gap, nan) for gap in missing), reading]:
            state, result = await models.step(forecaster, state, one)
            events += result.events
        if isnan(row[log.PROBABILITY]):
            issued = result.forecast, result.q05, result.q95, result.changepoint_probability
            row[log.ISSUED] = log.as_issued(issued).tolist()
        count = head.summary.observations + 1
        head.summary = summarise(count, result, forecaster.trouble(state), row)
    states.put(record, state, stored)
    head.layout = forecaster.layout
    if head.restore_points:
        restore_points.expire(record)
    return events


def summarise(
    observations: int, result: Result, trouble: str | None, row: Sequence[float]
) -> Summary:
    """The summary after the reading that has this result, and this row of the log."""
    return Summary(
        observations,
        int(row[log.TIME]),
        result.ready,
        row[log.LOAD],
        _known(row[log.FORECAST]),
        _known(row[log.Q05]),
        _known(row[log.Q95]),
        _known(result.changepoint_probability),
        _known(result.expected_runlength),
        _known(result.error),
        _known(result.naive_error),
        _known(result.coverage),
        result.ahead,
        trouble,
    )


@lru_cache(4096)
def _needs(forecaster: Forecaster, first: int, count: int) -> tuple[set[int], set[int], list[str]]:
    """The pages that some consecutive steps read, those that they change, and all their fields."""
    times = range(first, first + count * forecaster.step, forecaster.step)
    each = [forecaster.next_pages(at - forecaster.step) for at in times]
    pages, learnt = {page for own in each for page in own}, {own[0] for own in each}
    days = {at // DAY for at in times}
    return pages, learnt, states.fields(pages, learnt) + log.fields(days) + weather.fields(days)


def _known(value: float) -> float | None:
    return value if isfinite(value) else None

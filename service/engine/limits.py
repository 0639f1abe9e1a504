"""The chance that a series passes a limit in the next 24 hours.

A change to the series makes it due, and so does the passing of an hour. It is renewed apart from
that change, and without the series' lock, so no reading waits for its forecast.
"""

import time

from bone_core.forecasting import NEAR_HORIZON, peak

from ..times import DAY, HOUR
from .engine import Engine
from .outlook import like
from .outlook.request import Request
from .stored.record import Record
from .update.committing import commit
from .update.replay import catch_up


async def renew(engine: Engine, series: str) -> None:
    """Its commit also notes whether the series has passed its own `stale_after`."""

    async def assess_and_commit(record: Record) -> None:
        await catch_up(engine, record)
        async with engine.query_slots:
            await _assess(engine, record)
        await commit(engine, record)

    await engine.view(series, assess_and_commit)


async def _assess(engine: Engine, record: Record) -> None:
    """There is no chance without a limit, or if those hours are too far from the last reading."""
    head = record.head
    last = head.summary.last
    now = int(time.time())
    head.limit_probability = head.assess_at = None
    if last is None or head.limits == (None, None) or now + DAY - last > NEAR_HORIZON:
        return
    present = (now - last) // head.step  # in steps after the last reading
    horizon = max(present * head.step + DAY, head.step)
    forecast, _ = await like.forecast(engine, record, Request(last, horizon))
    coming = forecast[max(present - 1, 0) :]
    highest = await engine.models.beside_forecasts(peak, coming, (), *head.limits)
    head.limit_probability = highest.exceedance
    head.assess_at = last + present * head.step + HOUR

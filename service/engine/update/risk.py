"""The chance that a series passes its limit in the next 24 hours. It is kept in the head.

It holds for the present step. A commit renews it, or else `clock` does.
"""

import time

from bone_core.forecasting import MAX_HORIZON, Query, peak

from ...times import DAY
from ..models import Models
from ..stored import states, weather
from ..stored.record import Record


async def assess(models: Models, record: Record) -> None:
    """There is none without a limit, or if those hours are too far from the last reading."""
    head, now = record.head, int(time.time())
    last, step, forecaster = head.summary.last, head.step, head.forecaster
    head.limit_probability = head.assess_at = None
    if last is None or head.limits == (None, None) or now + DAY - last > MAX_HORIZON:
        return
    await models.compiled(head)
    if head.layout != forecaster.layout:
        head.assess_at = now
        return
    present = (now - last) // step  # in steps after the last reading
    horizon = max(present * step + DAY, step)
    pages = forecaster.pages(last, horizon)
    await record.fetch([*states.fields(pages), "weather"])
    stored = dict(record.get_list("weather"))
    coming = weather.as_readings(head, stored) if stored else None
    forecast = await models.forecast(Query(forecaster, states.get(record, pages), horizon, coming))
    head.limit_probability = peak(forecast[max(present - 1, 0) :], (), *head.limits).exceedance
    head.assess_at = last + (present + 1) * step

"""Forecasts of a stored series, to a horizon or for a calendar day."""

import time
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import LEVELS, MAX_HORIZON, Forecast

from ...errors import Invalid, NotFound
from ...times import HOUR, Day, format_duration, format_stamp
from .. import outlook
from ..engine import Engine
from ..stored import log, weather
from ..stored.head import Head
from ..stored.record import Record
from .attention import is_stale, silence
from .series import catch_up

_LONGEST_PAUSE = 6 * HOUR
_KNOTS = {level: place for place, level in enumerate(LEVELS)}


class Answer(NamedTuple):
    head: Head
    forecast: Forecast
    parts: dict[str, NDArray[np.float64]]


async def forecast(
    engine: Engine, series: str, span: int | Day, rows: weather.Rows = (), explain: bool = False
) -> Answer:
    """Every step to a horizon, or of a day. The `rows` are laid over the stored weather."""
    return await engine.view(series, partial(of, engine, span, rows, explain))


async def of(
    engine: Engine, span: int | Day, rows: weather.Rows, explain: bool, record: Record
) -> Answer:
    await catch_up(engine, record)
    head, last = record.head, record.head.summary.last
    if last is None:
        raise NotFound(f"Series {record.series!r} has no reading yet. Send one with POST /update.")
    origin = last if head.newest == last else await _last_received(record, last)
    skipped, horizon = _horizon(head, span) if isinstance(span, int) else _day(head, origin, span)
    more = rows or explain or head.station or head.next_change <= last + HOUR
    if horizon == head.step == HOUR and not more and max(head.weather_until, origin) <= last:
        made = Forecast(np.array([last + HOUR]), np.array([head.summary.ahead], float))
        parts = outlook.Parts()
    else:
        async with engine.query_slots:
            made, parts = await outlook.forecast(engine, record, horizon, origin, rows, explain)
        made, parts = made[skipped:], {name: part[skipped:] for name, part in parts.items()}
    if is_stale(head, engine.settings):
        made = replace(made, warnings=(*made.warnings, silence(head)))
    return Answer(head, made, parts)


def quantiles(forecast: Forecast, levels: tuple[float, ...]) -> NDArray[np.float64]:
    """A row for each step. The usual levels are knots, and need no interpolation."""
    if _KNOTS.keys() >= set(levels):
        return forecast.knots.take([_KNOTS[level] for level in levels], 1)
    return forecast.quantiles(levels)


async def _last_received(record: Record, last: int) -> int:
    """The end of the excluded readings that follow the last learnt. A stray stamp is not one."""
    times = (await log.fetch(record, last, record.head.reached + 1))[:, log.TIME]
    return (
        int(times[np.argmax(np.diff(times, append=np.inf) > _LONGEST_PAUSE)])
        if len(times)
        else last
    )


def _horizon(head: Head, horizon: int) -> tuple[int, int]:
    if horizon % head.step:
        step = format_duration(head.step)
        raise Invalid(f"horizon: it must be a multiple of the series' step, {step}.")
    return 0, horizon


def _day(head: Head, last: int, day: Day) -> tuple[int, int]:
    """How many of the coming steps lie before a local day, and the horizon of its last."""
    zone = ZoneInfo(head.timezone or "UTC")
    if not isinstance(day, date):
        day = datetime.fromtimestamp(time.time(), zone).date() + timedelta(day == "tomorrow")
    before, through = (
        (int(datetime(one.year, one.month, one.day, tzinfo=zone).timestamp()) - last - 1)
        // head.step
        for one in (day, day + timedelta(1))
    )
    if through < 1 or through * head.step > MAX_HORIZON:
        remedy = "See GET /series/{id}/history." if through < 1 else "Send newer readings."
        raise Invalid(
            f"day: {day} is out of reach. The forecast goes from {format_stamp(last + head.step)} "
            f"to {format_stamp(last + MAX_HORIZON)}, {format_duration(MAX_HORIZON)} after the last "
            f"reading. {remedy}"
        )
    return max(before, 0), through * head.step

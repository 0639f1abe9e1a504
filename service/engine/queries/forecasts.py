"""Forecasts of a stored series, to a horizon or for a calendar day."""

import time
from collections.abc import Collection
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import LEVELS, MAX_HORIZON, NEAR_HORIZON, Forecast, State

from ... import words
from ...errors import Corrupt, Invalid, NotFound
from ...points import Terms
from ...times import HOUR, Day, format_duration, format_stamp
from ..engine import Engine
from ..outlook import like, together
from ..outlook.inputs import Inputs
from ..outlook.request import Parts, Request
from ..outlook.tree import Tree
from ..stored import checkpoints, log, weather
from ..stored.head import Head
from ..stored.kept import Receipt
from ..stored.record import Record
from ..update.replay import catch_up
from .attention import is_stale, silence

_LONGEST_PAUSE = 6 * HOUR
_PLAIN = Terms()
_KNOTS = {level: place for place, level in enumerate(LEVELS)}


class Answer(NamedTuple):
    head: Head
    forecast: Forecast
    parts: Parts
    kept: Receipt | None = None


async def forecast(
    engine: Engine,
    series: str,
    span: int | Day,
    rows: weather.Rows = (),
    explain: bool = False,
    terms: Terms = _PLAIN,
) -> Answer:
    """Every step to a horizon, or of a day. The `rows` are laid over the stored weather."""
    return await engine.view(series, partial(_answer, engine, span, rows, explain, terms))


async def with_members(
    engine: Engine, total: str, span: int | Day, terms: Terms = _PLAIN
) -> dict[str, Answer | Corrupt | NotFound]:
    """By id: a total and its members at any depth, over the total's steps. Their means add up."""

    async def look(record: Record) -> dict[str, Answer | Corrupt | NotFound]:
        if not record.head.members:
            raise Invalid(f"total: the series {total!r} has no members. Ask for it with `series`.")
        outermost = await _answer(engine, span, (), False, terms, record)
        tree = await Tree.of(engine, record)
        found = await together.forecasts(engine, tree, outermost.forecast, terms.shift)
        return {
            name: _answer_of(engine, *one, {}) if isinstance(one, together.Made) else one
            for name, one in found.items()
        }

    return await engine.view(total, look)


async def check_shift(engine: Engine, series: str, names: Collection[str]) -> None:
    """Refuse one of a feature that the series lacks. In a fleet that is only a warning."""

    async def look(record: Record) -> None:
        features = words.features_of((await Inputs.of(engine, record)).features)
        if not record.head.like and (unknown := set(names).difference(features)):
            raise Invalid(
                f"shift: the series has no feature {min(unknown)!r}. It has {features or 'none'}."
            )

    await engine.view(series, look)


async def _answer(
    engine: Engine, span: int | Day, rows: weather.Rows, explain: bool, terms: Terms, record: Record
) -> Answer:
    await catch_up(engine, record)
    head = record.head
    last = head.summary.last
    if last is not None:
        origin = last if head.newest == last else await _last_received(record, last)
    elif head.like:
        origin = last = await like.origin(engine, head.like, head)
    else:
        raise NotFound(f"Series {record.series!r} has no reading yet. Send one with POST /update.")
    skipped, horizon = _horizon(head, span) if isinstance(span, int) else _day(head, origin, span)
    terms.check(head.grid, horizon - skipped * head.step)
    if explain and horizon > NEAR_HORIZON:
        raise Invalid(f"explain: it reaches {format_duration(NEAR_HORIZON)} past the last reading.")
    knows_more = bool(
        rows or head.members or head.like or head.station or head.weather_until > last
    )
    parts: Parts = {}
    if explain or knows_more or terms.needs_paths or _reads_log(head, last, origin + horizon):
        async with engine.query_slots:
            request = Request(origin, horizon, rows, terms.shift, explain)
            made, parts = await like.forecast(engine, record, request)
    else:
        made = await _within_the_hour(record, last, origin, horizon)
    if skipped:
        made = made[skipped:]
        parts = {name: part[skipped:] for name, part in parts.items()}
    return _answer_of(engine, head, made, parts)


def _answer_of(engine: Engine, head: Head, made: Forecast, parts: Parts) -> Answer:
    if is_stale(head, engine.settings) and (warning := silence(head)) not in made.warnings:
        made = replace(made, warnings=(*made.warnings, warning))
    return Answer(head, made, parts)


def _reads_log(head: Head, last: int, until: int) -> bool:
    if not head.calendar:  # which spares most forecasts the lookup of their forecaster
        return until - last > HOUR
    return head.forecaster.reads_log(last, until - last)


async def _within_the_hour(record: Record, last: int, origin: int, horizon: int) -> Forecast:
    """From the live state alone. An hourly series has it in its head."""
    head = record.head
    if head.step == HOUR:
        return Forecast(np.array([last + HOUR]), np.array([head.summary.ahead], float))
    await record.fetch(checkpoints.LIVE)
    state = State(checkpoints.live(record))
    return head.forecaster.forecast(state, horizon, skip=(origin - last) // head.step)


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
    is_silent = time.time() - last > NEAR_HORIZON  # and then not to be bid for
    reach = NEAR_HORIZON if is_silent else MAX_HORIZON
    if not isinstance(day, date):
        day = datetime.fromtimestamp(time.time(), zone).date() + timedelta(day == "tomorrow")
    before, through = (
        (int(datetime(one.year, one.month, one.day, tzinfo=zone).timestamp()) - last - 1)
        // head.step
        for one in (day, day + timedelta(1))
    )
    if through < 1 or through * head.step > reach:
        remedy = "See GET /series/{id}/history." if through < 1 else "Send newer readings."
        raise Invalid(
            f"day: {day} is out of reach. The forecast goes from {format_stamp(last + head.step)} "
            f"to {format_stamp(last + reach)}, {format_duration(reach)} after the last "
            f"reading. {remedy}"
        )
    return max(before, 0), through * head.step

"""A forecast from a series' stored model, with all that is known of the time ahead.

That is the weather: a request's, laid over the series' own, laid over its station's. For a total
it is also who will join or leave.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import LEVELS, MAX_HORIZON, Forecast, Forecaster, Query, Readings

from .. import words
from ..errors import Corrupt, NotFound
from ..times import format_stamp
from . import feeds
from .engine import Engine
from .stored import log, members, states, weather
from .stored.log import Table
from .stored.record import Record

_MEDIAN = LEVELS.index(0.5)
_MEMBERS_AT_ONCE = 32

Parts = dict[str, Table]
Times = NDArray[np.int64]


async def forecast(
    engine: Engine,
    record: Record,
    horizon: int,
    origin: int,
    rows: weather.Rows = (),
    explain: bool = False,
) -> tuple[Forecast, Parts]:
    """The steps after `origin`, and if asked the parts that add up to their medians."""
    head, forecaster = record.head, record.head.forecaster
    pages, times = forecaster.pages(origin, horizon), np.arange(horizon // head.step + 1)[1:]
    times = origin + times * head.step
    await record.fetch([*states.fields(pages), "weather"])
    coming = weather.laid_over(head, dict(record.get_list("weather")), rows)
    future, warnings = (
        weather.as_readings(head, coming) if coming else None,
        weather.unused(head, coming),
    )
    if head.station:
        future, lacking = await _with_station(engine, record, times, future)
        warnings += lacking
    skip = (origin - (head.summary.last or 0)) // head.step
    query = Query(forecaster, states.get(record, pages), horizon, future, skip)
    made, parts = await engine.models.forecast(query), Parts()
    for column, part in (
        await asyncio.to_thread(Forecaster.explain, *query) if explain else {}
    ).items():
        parts[words.feature_of(column)] = parts.get(words.feature_of(column), 0) + part
    if head.members and times[-1] >= head.next_change:
        knots, unknown = await _with_members(engine, record, made)
        parts |= {"members": knots[:, _MEDIAN] - made.medians} if explain else {}
        made, warnings = replace(made, knots=knots), warnings + unknown
    return replace(made, warnings=(*made.warnings, *warnings)), parts


async def _with_station(
    engine: Engine, record: Record, times: Times, own: Readings | None
) -> tuple[Readings, tuple[str, ...]]:
    await feeds.attach(engine, [record])
    head, station = record.head, record.station
    assert station
    # A column that begins after the last reading has not been learnt from.
    began, last = station.head.began | head.began, head.summary.last or 0
    names = tuple(name for name in head.inputs if began.get(name, 0) <= last)
    [values] = await feeds.samples(engine, [(station, tuple(times.tolist()), names)])
    columns = dict(zip(names, values[:, 0].T, strict=True))
    for name, given in own.features_at(times).items() if own else ():
        columns[name] = np.where(np.isnan(given), columns.get(name, np.nan), given)
    warning = None
    if not station.revision:
        warning = station.head.absent(station.series)
    elif not names:
        warning = f"The station {station.series!r} has no weather for the series' readings."
    elif (blank := np.isnan(list(columns.values())).all(0)).any():
        warning = (
            f"The station {station.series!r} has no weather for {blank.sum()} of the {len(times)} "
            f"steps, first for {format_stamp(times[blank].item(0))}. They are less sure."
        )
    return Readings(times, np.full(len(times), np.nan), columns), (warning,) if warning else ()


async def _with_members(
    engine: Engine, record: Record, made: Forecast
) -> tuple[Table, tuple[str, ...]]:
    """The knots of a total, with the forecasts of those who join added, and who leave taken off."""
    own, times = await members.fetch(record), made.times
    names = [name for name, spans in own.spans.items() if spans[-1].end > times[0]]
    names += own.basis.keys() - names
    basis = np.array([own.basis.get(name, 0) for name in names])[:, None]
    change = np.nan_to_num(own.weights(names, times)) - basis
    median, spread = made.knots[:, [_MEDIAN]], made.knots - made.knots[:, [_MEDIAN]]
    variance, unknown, changing = spread**2, [], np.flatnonzero(change.any(1)).tolist()

    async def knots_of(name: str) -> Table | None:
        with suppress(NotFound, Corrupt):
            return await engine.view(name, partial(_member, engine, times))
        return None

    for start in range(0, len(changing), _MEMBERS_AT_ONCE):
        some = changing[start : start + _MEMBERS_AT_ONCE]
        for n, knots in zip(
            some, await asyncio.gather(*(knots_of(names[n]) for n in some)), strict=True
        ):
            if knots is None:
                unknown.append(names[n])
                continue
            weight = change[n][:, None]
            median = median + weight * knots[:, [_MEDIAN]]
            # A member that leaves takes none of the doubt with it.
            joins = abs(basis[n] + weight) > abs(basis[n])
            variance += joins * (weight * (knots - knots[:, [_MEDIAN]])) ** 2
    knots = median + np.sign(np.arange(len(LEVELS)) - _MEDIAN) * np.sqrt(variance)
    knots = np.where((made.knots[:, :1] >= 0) & (median >= 0), np.maximum(knots, 0), knots)
    warning = f"{len(unknown)} of the members that join or leave have no forecast to allow for."
    return knots, (warning,) if unknown else ()


async def _member(engine: Engine, times: Times, record: Record) -> Table | None:
    """Its knots at these times: its readings where it has any, and then its forecast."""
    head, last = record.head, record.head.summary.last
    await engine.models.compiled(head)
    if last is None or head.layout != head.forecaster.layout or times[-1] - last > MAX_HORIZON:
        return None
    knots = np.zeros((len(times), len(LEVELS)))
    if len(past := await log.fetch(record, int(times[0]), last + 1)):
        knots += np.interp(times, past[:, log.TIME], past[:, log.LOAD])[:, None]
    if count := int((times > last).sum()):
        made, _ = await forecast(engine, record, int(times[-1]) - last, last)
        knots[-count:] = made.knots[-count:]
    return knots

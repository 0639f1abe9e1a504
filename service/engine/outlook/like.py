"""The forecast of any series, with the history of another if it is `like` that and still young."""

from dataclasses import replace
from functools import partial

from bone_core.forecasting import NEAR_HORIZON, Forecast, Readings, forecast_like, stand_in
from bone_core.forecasting.outlook.window import PAST_DAYS

from ...errors import Corrupt, NotFound
from ...times import DAY, format_duration
from ..engine import Engine
from ..stored.head import Head, Like
from ..stored.record import Record
from ..update.replay import catch_up
from . import alone, members
from .inputs import Inputs
from .request import Parts, Request

# With so much history of its own, a series has all that a forecast reads: a window, or each season.
_ENOUGH_FOR_DAYS = (PAST_DAYS - 1) * DAY
_ENOUGH_FOR_MONTHS = 365 * DAY


async def forecast(engine: Engine, record: Record, request: Request) -> tuple[Forecast, Parts]:
    """With its parts, if it is to be explained."""
    head = record.head
    like = head.like
    if like and head.summary.last is None:
        return await engine.view(like.series, partial(_in_its_place, engine, head, like, request))
    made, parts = await members.forecast(engine, record, request)
    if not (like and is_young(head, request.until)):
        return made, parts
    try:
        informing = partial(_informed, engine, record, like, request, made)
        informed = await engine.view(like.series, informing)
    except (Corrupt, NotFound) as error:
        warning = f"It is forecast without `like`. {error}"
        return replace(made, warnings=(*made.warnings, warning)), parts
    return informed, _with_rest(parts, informed)


def is_young(head: Head, until: int) -> bool:
    last = head.summary.last or 0
    enough = _ENOUGH_FOR_MONTHS if until - last > NEAR_HORIZON else _ENOUGH_FOR_DAYS
    return last - (head.first or 0) < enough


async def origin(engine: Engine, like: Like, head: Head) -> int:
    """From which a series with no reading is forecast: the other's last."""
    return await engine.view(like.series, partial(_last, engine, head))


async def _in_its_place(
    engine: Engine, head: Head, like: Like, request: Request, other: Record
) -> tuple[Forecast, Parts]:
    factor = await _factor(engine, like, head, other)
    made, parts = await members.forecast(engine, other, request)
    scaled = stand_in(head.forecaster, made, factor)
    parts = {name: factor * part for name, part in parts.items()}
    warning = (
        f"It has no reading yet, so this is the forecast of the series {like.series!r}, "
        "scaled. The bands do not allow for how the two differ."
    )
    told = replace(scaled, warnings=(warning, *made.warnings))
    return told, _with_rest(parts, told)


async def _informed(
    engine: Engine, record: Record, like: Like, request: Request, made: Forecast, other: Record
) -> Forecast:
    async def ahead(span: Request) -> Forecast:
        rows = request.rows if (await Inputs.of(engine, other)).features else ()
        its_request = span._replace(rows=rows, shift=request.shift)
        found, _ = await members.forecast(engine, other, its_request)
        return found

    factor = await _factor(engine, like, record.head, other)
    query, _ = await alone.query_for(await Inputs.of(engine, record), request)
    start = query.state.log.times.item(0)
    course = await members.covering(engine, other, start, request.until + 1, ahead)
    loads = Readings(course.times, course.medians)
    return await engine.models.beside_forecasts(forecast_like, query, made, loads, factor)


async def _last(engine: Engine, head: Head, other: Record) -> int:
    await catch_up(engine, other)
    if other.head.summary.last is None:
        raise NotFound(f"It is like the series {other.series!r}, which has no reading yet.")
    if other.head.step != head.step:
        step = format_duration(other.head.step)
        raise NotFound(f"It is like the series {other.series!r}, whose step is now {step}.")
    return other.head.summary.last


async def _factor(engine: Engine, like: Like, head: Head, other: Record) -> float:
    """From the other's loads to this series', if the other can still be used."""
    await _last(engine, head, other)
    return like.factor * other.head.conversion_to(head)


def _with_rest(parts: Parts, made: Forecast) -> Parts:
    """So that they add up to the medians again."""
    return parts and parts | {"like": made.medians - sum(parts.values())}

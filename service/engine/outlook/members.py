"""The forecast of any series, with all that its members know if it is a total.

A total is forecast from its own log and its members' weather. That takes each member to go on as it
has. For one that knows better, at any depth, the difference that this makes to its mean is added.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from bone_core.forecasting import LEVELS, MAX_HORIZON, CalendarEvent, Forecast, Forecaster
from bone_core.forecasting.results import MEDIAN, Floats

from ...errors import Corrupt, NotFound
from ...times import DAY
from ..engine import Engine
from ..stored import log
from ..stored.head import Head
from ..stored.record import Record
from ..update.replay import catch_up
from . import alone
from .inputs import Inputs
from .request import Parts, Request
from .tree import Times, Tree, Weight

T = TypeVar("T")

_WEEK = 7 * DAY
_LINGERING = _WEEK  # for which a member's event still misleads its total
_AT_ONCE = 32


class _Term(NamedTuple):
    """A member, in its total's steps and unit: as it knows itself, and as the total sees it."""

    known: Forecast
    assumed: Forecast


async def forecast(engine: Engine, record: Record, request: Request) -> tuple[Forecast, Parts]:
    """With its parts, if it is to be explained."""
    inputs = await Inputs.of(engine, record)
    made, parts = await alone.forecast(inputs, request)
    if inputs.tree is None:
        return made, parts
    informed = await _informed(engine, inputs.tree, made, request.shift)
    if request.explain and (change := informed.medians - made.medians).any():
        parts["members"] = change
    return informed, parts


async def each(
    engine: Engine, names: Iterable[str], look: Callable[[Record], Awaitable[T]]
) -> dict[str, T | Corrupt | NotFound]:
    """What `look` makes of some members, a few at a time."""
    queue = iter(names)
    found: dict[str, T | Corrupt | NotFound] = {}

    async def work() -> None:
        for name in queue:
            try:
                found[name] = await engine.view(name, look)
            except (Corrupt, NotFound) as error:
                found[name] = error

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return dict(sorted(found.items()))


async def covering(
    engine: Engine,
    record: Record,
    start: int,
    end: int,
    make: Callable[[Request], Awaitable[Forecast]],
) -> Forecast:
    """A member's steps in a span: its readings where it has them, and then what `make` gives.

    One that has been silent for longer than a forecast reaches repeats the last weeks of that.
    """
    await catch_up(engine, record)
    head = record.head
    last = head.summary.last
    if last is None:
        raise NotFound(f"Series {record.series!r} has no reading yet. Send one with POST /update.")
    times = np.arange(start, end, head.step)
    weeks_back = max(-((last + MAX_HORIZON - times.item(-1)) // _WEEK), 0)
    asked = times - weeks_back * _WEEK

    read = np.empty((0, len(LEVELS)))
    if len(passed := asked[asked <= last]):
        table = await log.fetch(record, passed.item(0), last + 1)
        table = table[log.learnable(head, table)]
        loads = np.interp(passed, table[:, log.TIME], table[:, log.LOAD])
        read = loads[:, None].repeat(len(LEVELS), 1)
    if len(passed) == len(times):
        return Forecast(times, read)
    origin = asked.item(len(passed)) - head.step
    made = await make(Request(origin, asked.item(-1) - origin))
    return replace(made, times=times, knots=np.concatenate([read, made.knots]))


def averaged(values: Floats, steps: int) -> Floats:
    """Rows of a finer step, as the means of so many steps."""
    means: Floats = values.reshape(steps, -1, *values.shape[1:]).mean(1)
    return means


async def _informed(
    engine: Engine, tree: Tree, made: Forecast, what_if: Mapping[str, float]
) -> Forecast:
    """A member adds its doubt when it grows, but takes none with it when it shrinks."""
    times = made.times
    weights = tree.weights(tree.top, times)
    basis = tree.basis()
    names = _knowing(tree, times, weights, basis)
    if not names:
        return made
    terms = await each(engine, names, partial(_term, engine, tree, times, what_if))
    shift = np.zeros(len(times))
    variance = _spread(made) ** 2
    is_never_negative = made.knots[:, :1] >= 0
    unknown = []
    for name, term in terms.items():
        if not isinstance(term, _Term):
            unknown.append(name)
            continue
        weight = np.broadcast_to(weights.get(name, 0), len(times))[:, None]
        # An inner total's change of weight is already in that of its members.
        learnt = weight if name in tree.totals else np.full_like(weight, basis.get(name, 0))
        shift += weight[:, 0] * term.known.means - learnt[:, 0] * term.assumed.means
        gained = (weight * _spread(term.known)) ** 2 - (learnt * _spread(term.assumed)) ** 2
        variance += np.maximum(np.where(weight < 0, gained[:, ::-1], gained), 0)
        is_never_negative &= (learnt != 0) | (weight * term.known.knots >= 0).all(1, keepdims=True)

    sides = np.sign(np.arange(len(LEVELS)) - MEDIAN)
    knots = np.sort((made.medians + shift)[:, None] + sides * np.sqrt(variance))
    knots = np.where(is_never_negative, np.maximum(knots, 0), knots)
    return replace(made, knots=knots, warnings=made.warnings + _warnings(unknown))


def _warnings(unknown: list[str]) -> tuple[str, ...]:
    if not unknown:
        return ()
    others = f" The same holds for {len(unknown) - 1} more." if len(unknown) > 1 else ""
    return (f"The member {unknown[0]!r} has no forecast, so its plans are left out.{others}",)


def _knowing(
    tree: Tree, times: Times, weights: dict[str, Weight], basis: dict[str, float]
) -> Collection[str]:
    """The members that have a date, an event or a holiday of which the total does not know."""
    top = tree.totals[tree.top].head
    recently = (top.summary.last or 0) - _LINGERING
    calendar = top.forecaster.local_calendar
    first_day = calendar.day_of(times.item(0))
    days = first_day, calendar.day_of(times.item(-1)) - first_day + 1

    @cache
    def has_other_holidays(country: str | None) -> bool:
        theirs = replace(calendar, country=country or top.country)
        return bool((theirs.dates(*days) != calendar.dates(*days)).any())

    names = set()
    for name, (profile, _) in tree.members():
        weight = weights.get(name, 0)
        learnt = basis.get(name, 0)
        is_dated = not isinstance(weight, float | int) or weight != learnt
        has_events = profile.events_until > recently and name in weights
        if name in tree.totals:
            knows = has_events
        else:
            knows = is_dated or has_events or (learnt != 0 and has_other_holidays(profile.country))
        if knows:
            names.add(name)
    return names


async def _term(
    engine: Engine, tree: Tree, times: Times, shift: Mapping[str, float], record: Record
) -> _Term:
    top = tree.totals[tree.top].head
    end = times.item(-1) + top.step

    async def on_total_steps(seen_as: Forecaster) -> Forecast:
        async def make(span: Request) -> Forecast:
            query, _ = await alone.query_for(await Inputs.of(engine, record), span)
            forecaster = replace(seen_as, features=query.forecaster.features)
            return await engine.models.forecast(query._replace(forecaster=forecaster, shift=shift))

        fine = await covering(engine, record, times.item(0), end, make)
        conversion = record.head.conversion_to(top)
        knots = conversion * averaged(fine.knots, len(times))
        return Forecast(times, knots, given_means=conversion * averaged(fine.means, len(times)))

    forecaster = record.head.forecaster
    ignorant = _as_the_total_sees(tree, record.series, record.head, end)
    known = await on_total_steps(forecaster)
    return _Term(known, known if ignorant == forecaster else await on_total_steps(ignorant))


def _as_the_total_sees(tree: Tree, name: str, head: Head, end: int) -> Forecaster:
    """Without its recent and coming events, unless a total above has the like in its calendar."""
    top = tree.totals[tree.top].head
    recently = (top.summary.last or 0) - _LINGERING
    above = [event for total in tree.above(name) for event in total.head.calendar]

    def is_hidden(event: CalendarEvent) -> bool:
        alike = (other for other in above if other.name == event.name)
        is_told = any(other.start < event.end and event.start < other.end for other in alike)
        return recently < event.end and event.start < end and not is_told

    # A hidden event is moved into the distant past, as the member's fit may have a column for it.
    events = [one._replace(start=0, end=1) if is_hidden(one) else one for one in head.calendar]
    country = top.country if head.country and not head.members else head.country
    return replace(head.forecaster, calendar=tuple(events), country=country)


def _spread(made: Forecast) -> Floats:
    spread: Floats = made.knots - made.medians[:, None]
    return spread

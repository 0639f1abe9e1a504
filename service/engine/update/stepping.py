"""Learning rows of the log that follow the live state, for many series in one call of the model.

A run is cut into legs where it leaves a restore point. Most runs are one leg.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import (
    MAX_LOAD,
    Event,
    Forecaster,
    Readings,
    State,
    Steps,
    Trace,
    learn_steps,
)

from ...agents import why_missing
from ...times import END
from .. import feeds
from ..engine import Engine
from ..models import SHORT
from ..stored import log, restore_points, states, weather
from ..stored.head import Summary
from ..stored.log import Table
from ..stored.record import Record

BRIDGED = 12
"""Readings up to this many steps apart are stepped with other series'. Else they are a long run."""
_ROWS_AT_ONCE = 4800  # which bounds the memory that learning takes

Learnt = tuple[list[State], Trace, dict[int, list[Event]]]


@dataclass(slots=True)
class Run:
    """`table` has the rows to learn, and gains what is issued for those that are new.

    A change is `likely` from its first time on, until the series has reached its second.
    """

    record: Record
    table: Table
    likely: tuple[int, int] = (END, 0)
    events: list[Event] = field(default_factory=list)


class _Leg(NamedTuple):
    run: Run
    forecaster: Forecaster
    table: Table
    times: list[float]
    mark: tuple[int, int]
    """The `until` and `awaited` of a restore point before its first row."""
    pages: Sequence[int]
    fields: list[str]
    long: bool


async def learn(engine: Engine, runs: Sequence[Run]) -> None:
    """The models must be compiled, and of this version's layout. No table may be empty."""
    for legs in zip_longest(*map(_legs, runs)):
        alike, fetches = defaultdict(list), []
        for leg in filter(None, legs):
            record, head = leg.run.record, leg.run.record.head
            kind = head.step, head.agent, *head.columns, None, *head.inputs
            alike[id(leg) if leg.long else kind].append(leg)
            if missing := record.lacks(leg.fields):
                fetches.append(record.fetch(missing))
        if fetches:
            await asyncio.gather(*fetches)
        for key, own in alike.items():
            if len(runs) > 1 or own[0].long:
                await _step(engine, own)
            else:  # a series that goes alone still shares the call with others that do
                weight = len(own[0].times)
                await engine.together(_step_each, own[0], key, weight=weight, size=SHORT)


@lru_cache(4096)
def needs(forecaster: Forecaster, last: int, count: int) -> tuple[Sequence[int], list[str]]:
    """The pages that so many steps after `last` read, and the fields of that state."""
    pages = forecaster.next_pages(last, count)
    return pages, states.fields(pages)


def _legs(run: Run) -> list[_Leg]:
    record, head = run.record, run.record.head
    forecaster, step, times = head.forecaster, head.step, run.table[:, log.TIME].tolist()
    last = times[0] - step if head.summary.last is None else head.summary.last
    edges, marks = [last, *times], {0: (0, 0)}
    unbroken = times[-1] - last == len(times) * step
    long = times[-1] - last > SHORT * step or not (
        unbroken or all(b - a <= BRIDGED * step for a, b in pairwise(edges))
    )
    if not unbroken or run.likely[1] or restore_points.routine(record, int(last), int(times[-1])):
        marks |= _marks(run, edges)
    legs = []
    for start, stop in pairwise([*sorted({*marks, *range(0, len(times), _ROWS_AT_ONCE)}), END]):
        own = times[start:stop]
        if long:
            pages: Sequence[int] = range(forecaster.page_count)
            fields = states.fields(pages)
        else:
            pages, fields = needs(
                forecaster, int(edges[start]), int(own[-1] - edges[start]) // step
            )
        if head.expected_days:
            fields = fields + weather.fields_between(head, int(own[0]), int(own[-1]) + 1)
        mark = marks.get(start, (0, 0))
        legs.append(_Leg(run, forecaster, run.table[start:stop], own, mark, pages, fields, long))
    return legs


def _marks(run: Run, edges: list[float]) -> dict[int, tuple[int, int]]:
    """The restore points that will outlast the run, by the row that each precedes."""
    record, end, (since, until) = run.record, edges[-1], run.likely
    first = np.searchsorted(edges, end - 2 * restore_points.LONG_PERIOD).item() - 1
    marks, likely = {}, {}
    for row in range(max(first, record.head.summary.last is None), len(edges) - 1):
        last, coming = int(edges[row]), int(edges[row + 1])
        if (routine := restore_points.routine(record, last, coming)) > end:
            marks[row] = routine, 0
        if coming - last > record.head.step and last + restore_points.GAP_AWAITED > end:
            likely[row] = last + restore_points.GAP_AWAITED
        elif coming >= since > (last if row else -1):
            likely[row] = until
    for row in [*likely][:1] + [*likely][-1:]:
        marks[row] = marks.get(row, (0, 0))[0], likely[row]
    return marks


async def _step_each(engine: Engine, kind: object, legs: Sequence[_Leg]) -> list[Exception | None]:
    """All together; should that fail, each alone, so that only the culprit does."""
    try:
        await _step(engine, legs)
    except Exception as error:
        alone = legs if len(legs) > 1 else ()
        return [(await _step_each(engine, kind, [leg]))[0] for leg in alone] or [error]
    return [None] * len(legs)


async def _step(engine: Engine, legs: Sequence[_Leg]) -> None:
    """Series that have one step, agent and set of columns."""
    forecaster, long = legs[0].forecaster, legs[0].long
    table, before = np.concatenate([leg.table for leg in legs]), []
    for leg in legs:
        before.append(states.get(leg.run.record, leg.pages))
        if any(leg.mark):
            restore_points.mark(leg.run.record, *leg.mark)
    counts = np.array([len(leg.times) for leg in legs])
    restated = log.restated(legs[0].run.record.head, table)
    loads = (table[:, log.LOAD] + restated).clip(-MAX_LOAD, MAX_LOAD)
    steps = Steps(
        counts, table[:, log.TIME].astype(np.int64), loads, await _weather(engine, legs, table)
    )
    forecasters = [leg.forecaster for leg in legs]
    with engine.instruments.step_seconds.time():
        after, trace, events = await engine.models.run(
            forecaster, len(table), long, _alone if long else _together, forecasters, before, steps
        )
    engine.models.latest = forecaster

    rows = np.arange(len(table)) if long else _rows_of(before, steps, forecaster.step)[1]
    band = np.array([trace.forecast, trace.q05, trace.q95])[:, rows] - restated
    new = np.isnan(table[:, log.PROBABILITY])
    table[new, log.ISSUED] = log.as_issued([*band, trace.changepoint_probability[rows]]).T[new]
    stops, stood_in = counts.cumsum(), bool(why_missing(legs[0].run.record.head.agent))
    gauges = _gauges(trace, rows[stops - 1], table[stops - 1])
    for n, (leg, old, state, stop) in enumerate(
        zip(legs, before, after, stops.tolist(), strict=True)
    ):
        record, head = leg.run.record, leg.run.record.head
        leg.table[:] = table[stop - len(leg.times) : stop]
        changed = {k: page for k, page in state.pages.items() if old.pages.get(k) is not page}
        restore_points.save(record, changed)
        states.put(record, state.shared, changed.items())
        count, trouble = head.summary.observations + len(leg.times), forecaster.trouble(state)
        head.summary = Summary(count, state.last, *gauges[n], trouble)  # type: ignore[arg-type,call-arg]
        head.stood_in = stood_in
        restore_points.expire(record)
        leg.run.events += events.get(n, ())


async def _weather(engine: Engine, legs: Sequence[_Leg], table: Table) -> NDArray[np.float64]:
    """Each series' own, as it came and as it was forecast, laid over its station's."""
    head, names = legs[0].run.record.head, tuple(filter(None, legs[0].forecaster.columns))
    values, start = np.full((len(table), 3, len(names)), np.nan), 0
    values[:, 0] = log.widened(table[:, log.FEATURES :], head.columns, names)
    asks, rows = list[feeds.Ask](), list[int]()
    for leg in legs:
        record, stop = leg.run.record, start + len(leg.times)
        if record.head.expected_days:
            values[start:stop, 1:] = weather.expected(record, list(map(int, leg.times)), names)
        if record.station:
            asks.append((record.station, tuple(leg.times), names))
            rows += range(start, stop)
        start = stop
    if asks:
        own, shared = values[rows], np.concatenate(await feeds.samples(engine, asks))
        values[rows] = np.where(np.isnan(own), shared, own)
    return values


def _rows_of(
    before: Sequence[State], steps: Steps, step: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each reading, the steps that lead to it, and its row once the gaps have rows too."""
    gaps, firsts = np.empty_like(steps.times), steps.counts.cumsum() - steps.counts
    gaps[1:] = steps.times[1:] - steps.times[:-1]
    lasts = np.array([-1 if state.last is None else state.last for state in before])
    gaps[firsts] = np.where(lasts < 0, step, steps.times[firsts] - lasts)
    return gaps // step, gaps.cumsum() // step - 1


def _together(forecasters: list[Forecaster], before: list[State], steps: Steps) -> Learnt:
    step = forecasters[0].step
    gaps, rows = _rows_of(before, steps, step)
    if (size := rows[-1] + 1) > len(rows):
        times = np.repeat(steps.times - rows * step, gaps) + np.arange(size) * step
        loads, values = np.full(size, np.nan), np.full((size, *steps.weather.shape[1:]), np.nan)
        loads[rows], values[rows] = steps.loads, steps.weather
        steps = Steps(np.diff(rows[steps.counts.cumsum() - 1], prepend=-1), times, loads, values)
    return learn_steps(forecasters, before, steps)


def _alone(forecasters: list[Forecaster], before: list[State], steps: Steps) -> Learnt:
    [forecaster], [state], leads = forecasters, before, steps.weather.transpose(1, 2, 0)
    tables = (dict(zip(forecaster.columns, lead, strict=False)) for lead in leads)
    state, trace = forecaster.learn(state, Readings(steps.times, steps.loads, *tables))
    return [state], trace, {0: trace.events}


def _gauges(trace: Trace, rows: NDArray[np.int64], last: Table) -> list[tuple[object, ...]]:
    """Each series' `Summary`, from `ready` to `ahead`. `last` has its last row of the log."""
    gauges = (
        trace.changepoint_probability,
        trace.expected_runlength,
        trace.error,
        trace.naive_error,
        trace.coverage,
    )
    values = np.hstack([last[:, log.LOAD : log.PROBABILITY], np.array(gauges).T[rows]])
    known = np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
    columns = trace.ready[rows].tolist(), known, trace.ahead[rows].tolist()
    return [(ready, *own, ahead) for ready, own, ahead in zip(*columns, strict=True)]

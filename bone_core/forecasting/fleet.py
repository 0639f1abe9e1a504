"""Serving: the next steps, or a forecast, for many series at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting.features.weather import COLUMNS
from bone_core.forecasting.forecaster import Forecaster
from bone_core.forecasting.readings import Reading, Readings, check_sizes
from bone_core.forecasting.results import Event, Forecast, Result, State, Trace
from bone_core.forecasting.runtime import rows, tables, xla
from bone_core.forecasting.runtime.kernels import ROWS
from bone_core.forecasting.runtime.records import OUTPUT
from bone_core.forecasting.runtime.tables import PAGES, Tables
from bone_core.forecasting.timeline.calendar import page_of

Job: TypeAlias = tuple[Forecaster, State, Reading]


class Query(NamedTuple):
    """A forecaster, and the arguments of its `forecast`."""

    forecaster: Forecaster
    state: State
    horizon: int
    future: Readings | None = None
    skip: int = 0


class Steps(NamedTuple):
    """The coming steps of many series: `counts[i]` consecutive rows for the i-th, in order."""

    counts: NDArray[np.int64]
    times: NDArray[np.int64]
    loads: NDArray[np.float64]  # NaN bridges a step of a short gap
    # (rows, 3, width): as observed, as last expected and as expected early, by `Forecaster.columns`
    weather: NDArray[np.float64]


def forecast_together(queries: Sequence[Query]) -> list[Forecast]:
    """`Forecaster.forecast` for many series: the host prepares one as the device does another."""
    started = [Forecaster._start_forecast(*query) for query in queries]
    return [finish() for finish in started]


def learn_steps(
    forecasters: Sequence[Forecaster], states: Sequence[State], steps: Steps
) -> tuple[list[State], Trace, dict[int, list[Event]]]:
    """`Forecaster.learn` for many series. A state needs only its `next_pages`.

    Gives the next states, a row of one trace for each step, and the events by their series' index.
    Series with the same step and agent share calls: under `vmap` on an accelerator, and on a CPU,
    where that is no faster, in the loop that `learn` runs.
    """
    series, ends = np.repeat(np.arange(len(states)), steps.counts), np.cumsum(steps.counts)
    fresh = _checked(forecasters, states, steps, series)
    after, outputs = list(states), np.empty(len(series), OUTPUT)
    events: dict[int, list[Event]] = {}
    for group in _groups(forecasters, steps.counts):
        own = np.concatenate([np.arange(ends[i] - steps.counts[i], ends[i]) for i in group])
        chosen = Steps(steps.counts[group], *(column[own] for column in steps[1:]))
        learnt, made = _learn(
            [forecasters[i] for i in group], [states[i] for i in group], chosen, fresh[own]
        )
        outputs[own] = made
        for index, state in zip(group, learnt, strict=True):
            after[index] = state
        for row, found in rows.events(chosen.times, made, forecasters[group[0]].step).items():
            events.setdefault(int(series[own[row]]), []).extend(found)
    return after, rows.trace(steps.times, outputs, list(chain(*events.values()))), events


def learn_together(jobs: Sequence[Job]) -> list[tuple[State, Result]]:
    """`learn_steps`, with the one reading that is next for each series."""
    weather = np.full((len(jobs), 3, COLUMNS), np.nan)
    for tracks, (forecaster, _, reading) in zip(weather, jobs, strict=True):
        for track, table in zip(tracks, reading[2:], strict=True):
            if table:
                track[:] = list(map(table.get, forecaster.columns))
    times = np.array([job[2].time for job in jobs], np.int64)
    steps = Steps(np.ones_like(times), times, np.array([job[2].load for job in jobs]), weather)
    states, trace, events = learn_steps([job[0] for job in jobs], [job[1] for job in jobs], steps)
    return [
        (state, trace.row(index)._replace(events=events.get(index, [])))
        for index, state in enumerate(states)
    ]


def warm_up(forecaster: Forecaster) -> None:
    """Compile all that serving needs, for every forecaster with this agent."""
    job = forecaster, forecaster.init(), Reading(0, 1.0)
    with ThreadPoolExecutor(1) as beside:
        queries = beside.submit(_warm_up_queries, forecaster, job[1]._replace(last=0))
        for size in () if xla.on_cpu() else xla.WIDTHS:
            learn_together([job] * size)
        forecaster.learn(job[1], Readings(np.zeros(1, np.int64), np.ones(1)))
        queries.result()


def _warm_up_queries(forecaster: Forecaster, state: State) -> None:
    forecaster.forecast(state)
    forecaster.runlengths(state)


def _checked(
    forecasters: Sequence[Forecaster],
    states: Sequence[State],
    steps: Steps,
    series: NDArray[np.intp],
) -> NDArray[np.bool_]:
    """Which rows are their series' very first, if all are as they must be."""
    if len(series) != len(steps.times) or not steps.counts.all():
        raise ValueError("each series needs a count of 1 or more, and that many rows")
    firsts, before = np.cumsum(steps.counts) - steps.counts, np.roll(steps.times, 1).astype(float)
    before[firsts] = [state.last for state in states]
    fresh, sizes = np.isnan(before), np.array([forecaster.step for forecaster in forecasters])
    if (~fresh & (steps.times - before != sizes[series])).any():
        raise ValueError("each series' reading must come a step after its last")
    if np.isnan(steps.loads[fresh]).any():
        raise ValueError("a series' first load is NaN: leave that series out")
    check_sizes(steps.loads, steps.weather)
    return np.asarray(fresh)


def _groups(forecasters: Sequence[Forecaster], counts: NDArray[np.int64]) -> Iterator[list[int]]:
    """Series with one step and agent, as many as the kernels' tables hold."""
    alike = defaultdict(list)
    for index, forecaster in enumerate(forecasters):
        alike[forecaster._kernels, forecaster._grid].append(index)
    most, room = (ROWS, PAGES) if xla.on_cpu() else (xla.WIDTHS[-1], np.inf)
    for (_, grid), indices in alike.items():
        group, used = list[int](), 0
        for index, count in zip(indices, counts[indices].tolist(), strict=True):
            pages = min(3 * count, count + grid.hour, grid.day)
            if len(group) == most or used + pages > room:
                yield group
                group, used = [], 0
            group, used = [*group, index], used + pages
        yield group


def _learn(
    forecasters: list[Forecaster], states: list[State], steps: Steps, fresh: NDArray[np.bool_]
) -> tuple[list[State], NDArray[np.void]]:
    series, inputs = np.repeat(np.arange(len(states)), steps.counts), tables.inputs(len(fresh))
    own, calendars = inputs[: len(fresh)], [forecasters[i]._calendar for i in series.tolist()]
    own["slots"] = [slots for slots, _ in map(rows.slots_at, calendars, steps.times.tolist())]
    keys, places = np.unique(series[:, None] * PAGES + page_of(own["slots"]), return_inverse=True)
    own["series"], own["pages"], own["load"], own["fresh"] = series, places, steps.loads, fresh
    own["sensitivity"] = np.array([forecaster.sensitivity for forecaster in forecasters])[series]
    own["next"], own["weather"] = 0, np.nan
    own["weather"][:, :, : steps.weather.shape[2]] = steps.weather

    pages = np.column_stack(np.divmod(keys, PAGES)).tolist()
    stepped = Tables(forecasters[0]._kernels, forecasters[0]._grid, states, pages)
    outputs = stepped.step(inputs) if xla.on_cpu() else stepped.step_in_parallel(inputs)
    return stepped.states(steps.times[np.cumsum(steps.counts) - 1].tolist()), outputs

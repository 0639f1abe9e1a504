"""Serving: one step, or one forecast, for many series at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from math import isnan
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from bone_core.forecasting.features.weather import COLUMNS
from bone_core.forecasting.forecaster import Forecaster, State
from bone_core.forecasting.model import Step
from bone_core.forecasting.readings import Reading, Readings, check_sizes
from bone_core.forecasting.results import Event, Forecast, Result, Trace
from bone_core.forecasting.runtime import rows, xla
from bone_core.forecasting.runtime.kernels import OUTPUT, ROWS, SERIES, Kernels, Row, words_of

Job: TypeAlias = tuple[Forecaster, State, Reading]
# A row for each series: its shared state, the page that it wrote, and its output.
Tables: TypeAlias = tuple[Array, Array, Array]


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


def learn_steps(
    forecasters: Sequence[Forecaster], states: Sequence[State], steps: Steps
) -> tuple[list[State], Trace, dict[int, list[Event]]]:
    """`Forecaster.learn` for many series. A state needs only its `next_pages`.

    Gives the next states, a row of one trace for each step, and the events by their series' index.
    """
    states, starts = list(states), np.cumsum(steps.counts) - steps.counts
    results: dict[int, Result] = {}
    events: dict[int, list[Event]] = {}
    for turn in range(steps.counts.max()):
        own = np.flatnonzero(steps.counts > turn).tolist()
        jobs = []
        for i in own:
            row, names = starts[i] + turn, forecasters[i].columns
            tables = (dict(zip(names, table, strict=False)) for table in steps.weather[row])
            jobs.append(
                (
                    forecasters[i],
                    states[i],
                    Reading(int(steps.times[row]), steps.loads[row], *tables),
                )
            )
        for i, (state, result) in zip(own, learn_together(jobs), strict=True):
            states[i], results[starts[i] + turn] = state, result
            if result.events:
                events.setdefault(i, []).extend(result.events)
    *columns, _ = zip(*(results[row] for row in sorted(results)), strict=True)
    trace: Trace = Trace(steps.times, *map(np.array, columns), events=[])  # type: ignore[arg-type,misc]
    return states, trace, events


def forecast_together(queries: Sequence[Query]) -> list[Forecast]:
    """`Forecaster.forecast` for many series: the host prepares one as the device does another."""
    started = [Forecaster._start_forecast(*query) for query in queries]
    return [finish() for finish in started]


def learn_together(jobs: Sequence[Job]) -> list[tuple[State, Result]]:
    """`Forecaster.learn` for many series, each with the one reading that is next for it.

    A load of NaN bridges a step of a short gap, as `learn` does. A state needs only its
    `next_pages`.

    Series with the same step and agent share a call: under
    `vmap` on an accelerator, and on a CPU, where that is no faster, in the loop that `learn` runs.
    """
    groups: dict[Kernels, list[int]] = defaultdict(list)
    for index, (forecaster, state, reading) in enumerate(jobs):
        if state.last is not None and reading.time != state.last + forecaster.step:
            raise ValueError("each series' reading must come a step after its last")
        if isnan(reading.load) and state.last is None:
            raise ValueError("a series' first load is NaN: leave that series out")
        groups[forecaster._kernels].append(index)
    size = SERIES if xla.on_cpu() else xla.WIDTHS[-1]
    batches = [
        (kernels, indices[start : start + size])
        for kernels, indices in groups.items()
        for start in range(0, len(indices), size)
    ]
    # Each batch is started before the last is unpacked, so host and device work side by side.
    started = (_start(kernels, [jobs[i] for i in batch]) for kernels, batch in batches)
    results: dict[int, tuple[State, Result]] = {}
    for (_, batch), (finish, _) in zip(batches, pairwise(chain(started, [_nothing])), strict=True):
        results.update(zip(batch, finish(), strict=True))
    return [results[index] for index in range(len(jobs))]


def warm_up(forecaster: Forecaster) -> None:
    """Compile all that serving needs, for every forecaster with this step and agent."""
    job = forecaster, forecaster.init(), Reading(0, 1.0)
    with ThreadPoolExecutor(1) as beside:
        queries = beside.submit(_warm_up_queries, forecaster, job[1]._replace(last=0))
        for size in [1] if xla.on_cpu() else xla.WIDTHS:
            state, _ = learn_together([job] * size)[0]
        forecaster.learn(state, Readings(np.array([forecaster.step]), np.ones(1)))
        queries.result()


def _warm_up_queries(forecaster: Forecaster, state: State) -> None:
    forecaster.forecast(state)
    shared = forecaster._whole(state)
    forecaster._kernels.columns(shared)
    forecaster._kernels.runlengths(shared)


def _nothing() -> list[tuple[State, Result]]:
    return []


def _start(kernels: Kernels, jobs: list[Job]) -> Callable[[], list[tuple[State, Result]]]:
    """Set a batch going, and give the function that awaits its results."""
    slots, numbers, pages = [], [], []
    values = np.full((len(jobs), 3 + 3 * COLUMNS), np.nan)
    for row, (forecaster, state, reading) in zip(values, jobs, strict=True):
        own_slots, own_numbers = rows.slots_at(forecaster._calendar, reading.time)
        slots.append(own_slots)
        numbers.append(own_numbers[0])
        pages += [kernels.page(state.pages, number) for number in own_numbers]
        names = forecaster.columns
        own: list[float | None] = [state.last is None, forecaster.sensitivity, reading.load]
        own += map(reading.features.get, names)
        if reading.expected or reading.expected_early:
            own += *map(reading.expected.get, names), *map(reading.expected_early.get, names)
        row[: len(own)] = own
    check_sizes(values)
    fresh, sensitivity, load = values[:, :3].T
    weather = values[:, 3:].reshape(-1, 3, COLUMNS)
    step = Step(load, weather[:, 0], weather[:, 1:].swapaxes(1, 2), fresh > 0, sensitivity)
    run = _in_turn if xla.on_cpu() else _in_parallel
    tables = run(kernels, [state.shared for _, state, _ in jobs], pages, step, np.array(slots))

    def finish() -> list[tuple[State, Result]]:
        (shareds, written, outputs), times = xla.fetched(tables), [job[2].time for job in jobs]
        results = rows.results(times, outputs.view(OUTPUT)[: len(jobs), 0], kernels.model.grid.step)
        return [
            (State(time, kernels.stored(shared), {**state.pages, number: page.tobytes()}), result)
            for (_, state, _), time, number, shared, page, result in zip(
                jobs, times, numbers, shareds, written, results, strict=False
            )
        ]

    return finish


def _in_turn(
    kernels: Kernels, shareds: list[bytes], pages: list[bytes], step: Step, slots: NDArray[Any]
) -> Tables:
    count, each = slots.shape[:2]
    places = np.c_[:count, np.arange(count * each).reshape(each, count).T].astype(np.int32)
    table = rows.window(Row(step, slots, places), 0, ROWS)
    by_slot = [page for slot in range(each) for page in pages[slot::each]]
    tables: Tables = kernels.loop(*kernels.tables(shareds, by_slot), table, count, None)
    return tables


def _in_parallel(
    kernels: Kernels, shareds: list[bytes], pages: list[bytes], step: Step, slots: NDArray[Any]
) -> Tables:
    count, each = slots.shape[:2]
    width = next(width for width in xla.WIDTHS if width >= count)
    own = list(words_of(pages, width * each).reshape(width, each, -1).swapaxes(0, 1))
    tables: Tables = kernels.parallel(
        kernels.shareds(shareds, width), own, rows.window(Row(step, slots, None), 0, width)
    )
    return tables

"""Stored states, laid out in tables for the kernels, and stepped there."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from bone_core.forecasting.features.weather import COLUMNS, Conditions
from bone_core.forecasting.results import State
from bone_core.forecasting.runtime import records, sparse, xla
from bone_core.forecasting.runtime.kernels import ROWS, TARGETS, Future, Kernels
from bone_core.forecasting.runtime.records import INPUT, OUTPUT
from bone_core.forecasting.screening.health import TROUBLES, Trouble
from bone_core.forecasting.timeline.calendar import SLOT_SIZE, page_of
from bone_core.forecasting.timeline.grid import FINEST, MAX_HORIZON, STEPS, Grid

PAGES = FINEST.day  # in the table that `loop` takes: one series' whole day, or a few each of many
SPAN = 48 * ROWS  # steps that share one `Future`
_FUTURE = SPAN + MAX_HORIZON // min(STEPS)
_NO_WEATHER = np.full(sum(map(np.size, Conditions.unknown(COLUMNS))), np.nan)


def front(time_of_day: int) -> int:
    """The number in `State.pages` of the part of a page that forecasts read."""
    return 2 * time_of_day


def back(time_of_day: int) -> int:
    return 2 * time_of_day + 1


def inputs(count: int) -> NDArray[np.void]:
    """Rows for `Tables.step`, and spare ones after them to pad its last call."""
    return xla.empty(count + ROWS, 1, INPUT)[:, 0]


class Tables:
    """Some series on one grid, with the `pages` that they need, as (series, time of day)."""

    def __init__(
        self, kernels: Kernels, grid: Grid, states: Sequence[State], pages: list[list[int]]
    ) -> None:
        self._kernels, self._grid, self._states, self._keys = kernels, grid, states, pages
        (shared, page), split = kernels.blank, kernels.page.front
        self._shareds = xla.empty(max(len(states), ROWS), len(shared))
        self._pages = xla.empty(max(len(pages), PAGES), len(page))
        self._changed = np.zeros(len(self._pages), bool)
        self._parts = (front, slice(split)), (back, slice(split, None))
        sparse.fill(self._shareds, [state.shared for state in states], shared)
        for number, part in self._parts:
            stored = [states[series].pages.get(number(n), b"") for series, n in pages]
            sparse.fill(self._pages[:, part], stored, page[part])

    def step(
        self, rows: NDArray[np.void], horizon: int = 0, future: Future | None = None
    ) -> NDArray[np.void]:
        """Take the steps of `inputs` in turn. They are in the order of their series."""
        count, table = len(rows) - ROWS, rows.view(float).reshape(len(rows), -1)
        series, pages = rows["series"][:count].astype(int), rows["pages"][:count, 0].astype(int)
        coming = _no_future() if future is None else _padded(future, _FUTURE)
        outputs = np.empty((count, records.width(OUTPUT)))
        for start in range(0, count, ROWS):
            size = min(ROWS, count - start)
            header, own = np.array([self._grid.hour, size, horizon]), slice(start, start + size)
            tables = self._shareds, self._pages, table[start : start + ROWS]
            shareds, written, made = xla.fetched(self._kernels.loop(header, *tables, *coming))
            stepped = slice(series[start], series[start + size - 1] + 1)
            self._shareds[stepped], outputs[own] = shareds[stepped], made[:size]
            self._pages[pages[own]] = written[:size]
        self._changed[pages] = True
        return outputs.view(OUTPUT)[:, 0]

    def step_in_parallel(self, rows: NDArray[np.void]) -> NDArray[np.void]:
        """Likewise, for an accelerator: a step of every series at a time, under `vmap`."""
        rows = rows[:-ROWS]
        series, pages = rows["series"].astype(int), rows["pages"].astype(int)
        # When the clocks go back, the page of an hour later is the step's own.
        rows["series"], rows["pages"] = 0, (pages[:, :, None] == pages[:, None]).argmax(2)
        table, turns = rows.view(float).reshape(len(rows), 1, -1), _turns(series)
        header, outputs = np.array([self._grid.hour, 1, 0]), np.empty(len(rows), OUTPUT)
        for turn in range(turns.max() + 1):
            own = np.flatnonzero(turns == turn)
            padded = np.resize(own, next(width for width in xla.WIDTHS if width >= len(own)))
            tables = self._shareds[series[padded], None], self._pages[pages[padded]], table[padded]
            results = self._kernels.parallel(header, *tables, *(one[:1] for one in _no_future()))
            shareds, written, made = (each[: len(own), 0] for each in xla.fetched(results))
            self._shareds[series[own]], self._pages[pages[own, 0]] = shareds, written
            outputs[own] = np.ascontiguousarray(made).view(OUTPUT)[:, 0]
        self._changed[pages[:, 0]] = True
        return outputs

    def states(self, lasts: Sequence[int]) -> list[State]:
        """After the steps. A page that none changed is the object that was given."""
        (shared, page), changed = self._kernels.blank, np.flatnonzero(self._changed)
        pages, table = [dict(state.pages) for state in self._states], self._pages[changed]
        for number, part in self._parts:
            stored = sparse.stored(table[:, part], page[part])
            for place, own in zip(changed.tolist(), stored, strict=True):
                series, time_of_day = self._keys[place]
                pages[series][number(time_of_day)] = own
        return list(map(State, lasts, sparse.stored(self._shareds[: len(lasts)], shared), pages))


class Reader:
    """One series' state, for questions that change nothing."""

    def __init__(self, kernels: Kernels, grid: Grid, state: State) -> None:
        self._kernels, self._grid, self._pages = kernels, grid, state.pages
        table = xla.empty(1, kernels.shared.size)
        sparse.fill(table, [state.shared], kernels.blank[0])
        self.words = table[0]

    def describe(self) -> list[NDArray[Any]]:
        return xla.fetched(self._kernels.describe(np.array(self._grid.hour), self.words))

    def outlooks(self, future: Future, lead: int, as_usual: NDArray[np.bool_]) -> list[Array]:
        """In tables of `TARGETS` rows: each coming step's knots, and then its usual load."""
        kernels, weather, tables = self._kernels, _NO_WEATHER, []
        for start in range(0, len(future.slots), TARGETS):
            own = Future(*(table[start : start + TARGETS] for table in future))
            stored = [self._pages.get(front(n), b"") for n in page_of(own.slots).tolist()]
            pages = xla.empty(TARGETS, kernels.page.front)
            sparse.fill(pages, stored, kernels.blank[1][: kernels.page.front])
            header = np.array([self._grid.hour, len(stored), start + lead])
            table, weather = kernels.outlooks(
                header, self.words, pages, as_usual, np.asarray(weather), *_padded(own, TARGETS)
            )
            tables.append(table)
        return tables


def trouble(kernels: Kernels, state: State) -> Trouble | None:
    start = 4 * kernels.shared.starts[".health.trouble"]
    return (None, *TROUBLES)[int.from_bytes(state.shared[start : start + 4], "little")]


def _turns(series: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.arange(len(series)) - np.searchsorted(series, series)


def _padded(future: Future, size: int) -> Future:
    padded = Future(xla.empty(size, SLOT_SIZE, np.float32), xla.empty(size, COLUMNS, float))
    for table, rows in zip(padded, future, strict=True):
        table[: len(rows)] = rows
    return padded


@cache
def _no_future() -> Future:
    return _padded(Future(np.zeros((_FUTURE, SLOT_SIZE)), np.zeros((_FUTURE, COLUMNS))), _FUTURE)

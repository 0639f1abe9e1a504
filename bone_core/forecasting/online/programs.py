"""The two halves of a step as compiled loops, over some readings of a batch of series."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int
from numpy.typing import NDArray

from bone_core._arrays import take
from bone_core.forecasting import layers
from bone_core.forecasting.compiling import (
    as_one_kernel,
    in_single_precision,
    on_cpu,
    padded,
    program,
)
from bone_core.forecasting.online import correction, moments, step
from bone_core.forecasting.online.correction import Recipe
from bone_core.forecasting.online.history import History
from bone_core.forecasting.online.moments import Moment
from bone_core.forecasting.online.packing import Packing

Words = NDArray[np.uint32]
Counts = Int[Array, " series"]


class Size(NamedTuple):
    """Of one call. Each shape would be compiled by itself, so a smaller call is padded."""

    series: int
    rows: int  # of all its series together


def call_size() -> Size:
    return Size(16, 128) if on_cpu() else Size(1024, 8192)


class Stage:
    """A function from a state and a row to the next state and an output, on packed arrays."""

    def __init__(
        self,
        advance: Callable[[Any, Any], tuple[Any, Any]],
        initial: Callable[[], Any],
        row: Any,
        fits_one_kernel: bool = True,
    ) -> None:
        self._fits_one_kernel = fits_one_kernel
        self._advance = jax.jit(advance)  # so that it is traced once, for all widths
        state = jax.eval_shape(initial)
        self.states = Packing(state)
        self.outputs = Packing(jax.eval_shape(self._advance, state, row)[1])
        self.initial: Words = np.asarray(program(lambda: self.states.pack(initial()))())
        self.run = program(self.loop)

    def loop(self, states: Array, rows: Any, starts: Counts, counts: Counts) -> tuple[Array, Array]:
        """Each series takes so many of the rows from its start. Those with none come last."""
        blank = jnp.zeros((len(jax.tree.leaves(rows)[0]), self.outputs.words), np.uint32)
        if not on_cpu():
            return self._side_by_side(states, blank, rows, starts, counts)
        if self._fits_one_kernel:
            return as_one_kernel(self._one_after_another, states, blank, rows, starts, counts)
        return self._one_after_another(states, blank, rows, starts, counts)

    def _one_after_another(
        self, states: Array, outputs: Array, rows: Any, starts: Counts, counts: Counts
    ) -> tuple[Array, Array]:
        """On a CPU that is as fast as `vmap`, and one program serves for any number of series."""

        def take_row(place: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            state, outputs = carry
            state, output = self._advance(state, take(rows, place))
            return state, outputs.at[place].set(self.outputs.pack(output))

        def take_series(series: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            states, outputs = carry
            start = starts[series]
            before = self.states.unpack(states[series]), outputs
            state, outputs = jax.lax.fori_loop(start, start + counts[series], take_row, before)
            return states.at[series].set(self.states.pack(state)), outputs

        states, outputs = jax.lax.fori_loop(0, (counts > 0).sum(), take_series, (states, outputs))
        return states, outputs

    def _side_by_side(
        self, states: Array, outputs: Array, rows: Any, starts: Counts, counts: Counts
    ) -> tuple[Array, Array]:
        def advance(state: Any, place: Array, live: Array) -> tuple[Any, Array]:
            after, output = self._advance(state, take(rows, place))
            after = jax.tree.map(partial(jax.lax.select, live), after, state)
            return after, self.outputs.pack(output)

        def take_rows(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            states, outputs = carry
            live = index < counts
            states, made = jax.vmap(advance)(states, starts + index * live, live)
            places = jnp.where(live, starts + index, len(outputs))
            return states, outputs.at[places].set(made, mode="drop")

        before = jax.vmap(self.states.unpack)(states), outputs
        after, outputs = jax.lax.fori_loop(0, counts.max(), take_rows, before)
        return jax.vmap(self.states.pack)(after), outputs


class States(NamedTuple):
    """A row of words for each series."""

    screening: Words  # it ends with the history
    correction: Words


class Programs(NamedTuple):
    hour: int  # steps
    screening: Stage
    correction: Stage

    def run(self, states: States, counts: NDArray[np.int64], rows: NDArray[np.void]) -> Words:
        """Take `counts[i]` of the rows for the i-th series, in place. Gives a report for each."""
        reports = np.empty((len(rows), self.correction.outputs.words), np.uint32)
        ends = np.cumsum(counts)
        firsts = ends - counts
        size = call_size()
        start = 0
        while start < len(rows):
            # The rows from `start` to `stop` are those of the series from `first` to `last`.
            first = int(ends.searchsorted(start, "right"))
            stop = min(start + size.rows, ends.item(min(first + size.series, len(ends)) - 1))
            last = int(ends.searchsorted(stop))
            series = slice(first, last + 1)
            starts = np.maximum(firsts[series], start)
            taking = np.minimum(ends[series], stop) - starts
            spans = [
                padded(part.astype(np.int32), size.series) for part in (starts - start, taking)
            ]
            fields = (rows[name][start:stop] for name in Moment._fields)
            given = Moment._make(padded(field, size.rows) for field in fields)
            screening = padded(states.screening[series], size.series)
            correction = padded(states.correction[series], size.series)
            screened, drafts = self.screening.run(screening, given, *spans)
            corrected, made = self.correction.run(correction, drafts, *spans)
            states.screening[series] = np.asarray(screened)[: len(starts)]
            states.correction[series] = np.asarray(corrected)[: len(starts)]
            reports[start:stop] = np.asarray(made)[: stop - start]
            start = stop
        return reports


def programs(recipe: Recipe, hour: int) -> Programs:
    return Programs(hour, _screening(hour), _correction(recipe, hour))


@cache
@in_single_precision
def _screening(hour: int) -> Stage:
    weights = layers.shipped("next_step")

    def initial() -> tuple[step.State, History]:
        history = History._make(jnp.full(length, jnp.nan) for length in History.lengths(hour))
        return step.State.initial(hour), history

    def advance(state: tuple[step.State, History], moment: Moment) -> tuple[Any, step.Draft]:
        after, history, draft = step.step(weights, *state, moment, hour)
        return (after, history), draft

    blank = np.zeros((), moments.dtype(hour))
    return Stage(advance, initial, Moment._make(blank[name] for name in Moment._fields))


@lru_cache(maxsize=64)
@in_single_precision
def _correction(recipe: Recipe, hour: int) -> Stage:
    drafts = _screening(hour).outputs

    def advance(state: correction.State, draft: Array) -> tuple[Any, correction.Report]:
        return correction.step(recipe, state, drafts.unpack(draft), hour)

    initial = partial(correction.State.initial, recipe, hour)
    # Another agent may sort or factorise, and no such call can be part of a kernel.
    return Stage(advance, initial, np.zeros(drafts.words, np.uint32), recipe is correction.default)

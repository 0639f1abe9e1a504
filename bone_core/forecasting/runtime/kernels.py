"""The compiled functions. A backtest, a backfill and a live update all run `_loop`.

The step size and the horizon are data, and every call is padded, so each compiles once an agent.
"""

import hashlib
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Int
from numpy.typing import NDArray

from bone_core._arrays import choose
from bone_core.forecasting import outlook
from bone_core.forecasting.features.weather import COLUMNS, Conditions
from bone_core.forecasting.model import Model
from bone_core.forecasting.results import BAND, LEVELS
from bone_core.forecasting.runtime import records, xla
from bone_core.forecasting.runtime.packing import Layout, Words
from bone_core.forecasting.runtime.records import INPUT, OUTPUT
from bone_core.forecasting.screening.events import signal
from bone_core.forecasting.stages import network
from bone_core.forecasting.stages.next_step import Ensemble, Predictor, Single
from bone_core.forecasting.state import FOR_LEARNING, Page, Shared, Step
from bone_core.forecasting.timeline.calendar import Slot
from bone_core.forecasting.timeline.grid import FINEST, Grid

ROWS = 24  # steps in one call of `loop`, and so at most as many series
TARGETS = 48  # in one call of `outlooks`

# Raise this when stored state comes to mean something else, although its shapes stay the same.
_REVISION = 4


class Future(NamedTuple):
    """Consecutive coming steps, with a row for each."""

    slots: Any
    weather: Any


class _Table(NamedTuple):
    """Packed states. The given ones are only read, so XLA need not copy them, however many."""

    given: Words
    written: Words
    latest: Int[Array, " states"]  # each one's row in `written`, or −1

    @staticmethod
    def of(given: Words, room: int) -> "_Table":
        return _Table(
            given, jnp.zeros((room, given.shape[1]), given.dtype), jnp.full(len(given), -1)
        )

    def read(self, index: Array) -> Words:
        row = self.latest[index]
        return jnp.where(row < 0, self.given[index], self.written[jnp.maximum(row, 0)])

    def write(self, index: Array, row: Array, words: Words) -> "_Table":
        return _Table(self.given, _put(self.written, row, words), _put(self.latest, index, row))


class Kernels:
    """One agent's functions over packed state. They take NumPy arrays; see `xla.fetched`."""

    def __init__(self, next_step: Predictor) -> None:
        self._next_step = next_step
        with jax.enable_x64(True):
            shared, page = jax.eval_shape(self._init)
        self.shared, self.page = Layout[Shared](shared), Layout[Page](page, FOR_LEARNING)
        prior = [layer.tobytes() for layer in network.shipped().values()]
        described = (_REVISION, self.shared.leaves, self.page.leaves, self.page.starts, prior)
        self.layout = hashlib.sha256(repr(described).encode()).hexdigest()[:16]

        # A user's agent may sort or factorise, which one kernel cannot do.
        simple = isinstance(next_step, Ensemble)
        self.loop = self._compiled(self._loop, simple)
        self.outlooks = self._compiled(self._outlooks, simple)
        self.describe = self._compiled(self._describe)
        self.parallel = xla.compiled(jax.vmap(self._loop, (None, 0, 0, 0, None, None)))

    @cached_property
    def blank(self) -> list[NDArray[np.uint32]]:
        """The shared state and a page, before any reading."""
        with jax.core.eval_context():  # it may be asked for while another function is traced
            return xla.fetched(self._compiled(self._blank)())

    def _compiled(self, function: Callable[..., Any], simple: bool = False) -> Callable[..., Any]:
        built_in = not isinstance(self._next_step, Single)
        name = f"{type(self._next_step).__name__}{function.__name__}" if built_in else None
        return xla.compiled(function, simple, name)

    def _model(self, hour: Any) -> Model:
        return Model(Grid(hour), self._next_step)

    def _init(self) -> tuple[Shared, Page]:
        return self._model(FINEST.hour).init()

    def _blank(self) -> tuple[Words, Words]:
        shared, page = self._init()
        return self.shared.pack(shared), self.page.pack(page)

    def _loop(
        self, header: Array, shareds: Words, pages: Words, rows: Array, *future: Array
    ) -> tuple[Array, ...]:
        """Steps in turn, of one series or of many. Gives the states written, and the outputs.

        The `header` has the steps in an hour, the count of rows, and a horizon in steps or 0. With
        a horizon, each page must lie at its own number. A shared state is written to its own
        row, and a page to that of its step.
        """
        hour, count, horizon = header
        model = self._model(hour)

        def fetched(index: Array | int, shareds: _Table, pages: _Table) -> tuple[Any, ...]:
            """A turn early, or XLA could not tell that it precedes the writing, and would copy."""
            row = records.fields(rows[jnp.minimum(index, count - 1)], INPUT)
            words, restart = self._or_blank(
                shareds.read(row["series"].astype(int)), row, model.grid
            )
            own, coming = (
                self._current(pages.read(n), words) for n in row["pages"][:2].astype(int)
            )
            return (words, [own, coming[: self.page.front]], restart), shareds, pages

        def advance(index: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
            (words, own, restart), shareds, pages, outputs = carry
            row = records.fields(rows[index], INPUT)
            weather, fresh = row["weather"], (row["fresh"] > 0) | restart[0]
            step = Step(row["load"], weather[0], weather[1:].T, fresh, row["sensitivity"])
            slots = list(map(Slot.of, row["slots"][:2]))

            shared, page, report = model.step(
                self.shared.unpack(words), list(map(self.page.unpack, own)), slots, step
            )
            pages = pages.write(row["pages"][0].astype(int), index, self.page.pack(page))

            def page_at(place: Array) -> Page:
                return self.page.unpack(self._current(pages.read(place), words)[: self.page.front])

            ahead, far = _forecasts(model, shared, page_at, row, Future(*future), horizon)
            record, issued = shared.record.add(
                step.load, report.believed, shared.screen.multiplier, ahead, fresh, model.grid
            )
            shared, series = shared._replace(record=record), row["series"].astype(int)
            shareds = shareds.write(series, series, self.shared.pack(shared))
            output = {
                "issued": issued,
                "gauges": outlook.gauges(model, shared),
                "trouble": shared.health.trouble,
                "signals": (report.signal, signal(("reset", restart[1], 0, 0, 1))),
                "ahead": ahead,
                "example": report.example,
                "band": far[BAND],
            }
            outputs = _put(outputs, index, records.row(output, OUTPUT))
            return *fetched(index + 1, shareds, pages), outputs

        tables = _Table.of(shareds, len(shareds)), _Table.of(pages, len(rows))
        start = *fetched(0, *tables), jnp.zeros((len(rows), records.width(OUTPUT)))
        _, *tables, outputs = jax.lax.fori_loop(0, count, advance, start)
        return *(table.written for table in tables), outputs

    def _or_blank(self, words: Words, row: dict[str, Array], grid: Grid) -> tuple[Words, Array]:
        """Blank if the model must start afresh; whether it does, and whether that is news."""
        shared = self.shared.unpack(words)
        afresh = shared.health.must_restart(row["load"], shared.screen.multiplier, grid)
        counts, blank = shared.health.counts_after_restart(grid), jnp.asarray(self.blank[0])
        for name, count in counts.items():
            blank = jnp.where(
                self.shared.is_word(f".health.{name}"), count.astype(np.uint32), blank
            )
        causes = jnp.stack([afresh, afresh & (shared.health.envelope.peak > 0)])
        return jnp.where(afresh, blank, words), causes

    def _current(self, page: Words, shared: Words) -> Words:
        """Blank if it dates from before the last restart. Both begin with the count of those."""
        return jnp.where(page[0] == shared[0], page, self.blank[1][: len(page)])

    def _outlooks(
        self,
        header: Array,
        words: Words,
        pages: Words,
        as_usual: Array,
        before: Array,
        *rows: Array,
    ) -> tuple[Array, Array]:
        """For coming steps, each with its page's front: the quantiles, then the usual load.

        The `header` has the steps in an hour, the count of steps, and the lead of the first. Also
        gives the weather after them, which is `before` for the steps that follow; at first, NaN.
        """
        (hour, count, first), future = header, Future(*rows)
        model, shared = self._model(hour), self.shared.unpack(words)

        def advance(index: Array, carry: tuple[Array, Conditions]) -> tuple[Array, Conditions]:
            (table, weather), lead = carry, first + index
            page = self.page.unpack(self._current(pages[index], words))
            slot, given = Slot.of(future.slots[index]), future.weather[index]
            weather = shared.columns.foresee(
                weather, given, as_usual, page.weather, lead, model.grid
            )
            knots = outlook.quantiles(model, shared, page, slot, lead, weather)
            return _put(table, index, jnp.append(knots, outlook.usual(shared, page, slot))), weather

        now = shared.columns.now
        weather = choose(jnp.isnan(before[-1]), now, ravel_pytree(now)[1](before))
        table, weather = jax.lax.fori_loop(
            0, count, advance, (jnp.zeros((TARGETS, len(LEVELS) + 1)), weather)
        )
        return table, ravel_pytree(weather)[0]

    def _describe(self, hour: Array, words: Words) -> tuple[Array, ...]:
        """Each column's plausible range and its influence; and the runlengths and their weights."""
        model, shared = self._model(hour), self.shared.unpack(words)
        bounds = shared.columns.all.bounds(model.grid)
        influence = model.regression.influence(shared.regression)
        return *bounds, influence, *outlook.runlengths(model, shared)


kernels: Callable[..., Kernels] = lru_cache(maxsize=64)(Kernels)


def _forecasts(
    model: Model,
    shared: Shared,
    page_at: Callable[[Array], Page],
    row: dict[str, Array],
    future: Future,
    horizon: Array,
) -> Array:
    """The quantiles an hour ahead without weather; and at the horizon, if there is one."""
    first, as_forecast, grid = row["next"].astype(int), jnp.zeros(COLUMNS, bool), model.grid

    def foresee(index: Array, weather: Conditions) -> Conditions:
        usual = page_at(Slot.of(future.slots[first + index]).page).weather
        given = future.weather[first + index]
        return shared.columns.foresee(weather, given, as_forecast, usual, index + 1, grid)

    def forecast(far: Array, both: Array) -> Array:
        weather = jax.lax.fori_loop(0, far * horizon, foresee, shared.columns.now)
        slot = Slot.of(jnp.where(far, future.slots[first + horizon - 1], row["slots"][2]))
        page = page_at(jnp.where(far, slot.page, row["pages"][2].astype(int)))
        lead = jnp.where(far, horizon, grid.hour)
        return _put(both, far, outlook.quantiles(model, shared, page, slot, lead, weather))

    both: Array = jax.lax.fori_loop(0, 1 + (horizon > 0), forecast, jnp.zeros((2, len(LEVELS))))
    return both


def _put(table: Array, index: Array, row: Array) -> Array:
    return jax.lax.dynamic_update_slice_in_dim(table, row[None], index, 0)

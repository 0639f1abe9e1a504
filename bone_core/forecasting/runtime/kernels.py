"""The compiled functions. A backtest, a backfill and a live update all run `_tick`."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt32
from numpy.typing import NDArray

from bone_core._arrays import take
from bone_core.forecasting.features.lags import NEXT_STEP_INPUTS
from bone_core.forecasting.features.weather import COLUMNS, Conditions
from bone_core.forecasting.model import Model, Page, Shared, Step
from bone_core.forecasting.predictors import network
from bone_core.forecasting.predictors.next_step import Ensemble
from bone_core.forecasting.results import BAND, LEVELS
from bone_core.forecasting.runtime import xla
from bone_core.forecasting.runtime.packing import Layout
from bone_core.forecasting.screening.events import signal
from bone_core.forecasting.timeline.calendar import Slot
from bone_core.forecasting.timeline.events import MAX_EVENT_NAMES

Words = UInt32[Array, "*n words"]

# Every call is padded to these sizes, so that nothing compiles twice.
ROWS = 96
SERIES = 32
TARGETS = 48

# Raise this when stored state comes to mean something else, although its shapes stay the same.
_REVISION = 3

# What a step reports. It leaves the kernel as one row of floats, as each array costs a transfer.
OUTPUT = np.dtype(
    [
        ("issued", float, 3),  # the band that was due for this step
        ("gauges", float, 6),
        ("trouble", float),
        ("signals", float, (2, 4)),
        ("ahead", float, len(LEVELS)),
        ("lesson", float, NEXT_STEP_INPUTS + 1),  # the features for this step, then its target
        ("band", float, 3),  # for the step `Future.lead` later, if one was asked for
    ]
)


class Row(NamedTuple):
    """The input of one step. Its fields arrive with a leading axis of rows."""

    step: Step
    slots: Any  # of this step, the next, and the one an hour later if that is another
    places: Any  # the index of its shared state, then of each slot's page


class Future(NamedTuple):
    """Consecutive coming steps, with a row for each in `slots` and `weather`."""

    slots: Any
    weather: Any
    lead: Any  # of the first, for `outlooks`; for `loop`, of the one that each row forecasts


class Kernels:
    """One model's functions over packed state. They take NumPy arrays; see `xla.fetched`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        with jax.enable_x64(True):
            shared, page = jax.eval_shape(model.init)
        self._shared, self._page = Layout[Shared](shared), Layout[Page](page)
        prior = [layer.tobytes() for layer in network.shipped().values()]
        described = (_REVISION, self._shared.description, self._page.description, prior)
        self.layout = hashlib.sha256(repr(described).encode()).hexdigest()[:16]
        self.page_front = 4 * self._page.front
        of_flags = self._shared.places(MAX_EVENT_NAMES + COLUMNS) - MAX_EVENT_NAMES
        places = np.maximum(self._shared.places(COLUMNS), of_flags)
        self._width = self._shared.start(".station.width")
        self._stored = [np.flatnonzero(places < width) for width in range(COLUMNS + 1)]
        self._by_length = {4 * len(words): words for words in self._stored}
        # A user's agent may sort or factorise, which one kernel cannot do.
        simple = isinstance(model.next_step, Ensemble)
        self.loop = xla.compiled(self._loop, as_one_kernel=simple)
        self.parallel = xla.compiled(jax.vmap(self._whole_tick))
        self.columns = xla.compiled(self._columns)
        self.outlooks = xla.compiled(self._outlooks, as_one_kernel=simple)
        self.runlengths = xla.compiled(lambda words: model.runlengths(self._shared.unpack(words)))

    @cached_property
    def blank(self) -> tuple[bytes, bytes]:
        """The shared state and a page, before any reading."""

        def packed() -> tuple[Words, Words]:
            shared, page = self.model.init()
            return self._shared.pack(shared), self._page.pack(page)

        with jax.core.eval_context():  # it may be asked for while another function is traced
            shared, page = xla.fetched(xla.compiled(packed)())
        return shared.tobytes(), page.tobytes()

    def page(self, pages: Mapping[int, bytes], number: int) -> bytes:
        return pages.get(number) or self.blank[1]

    def stored(self, words: NDArray[np.uint32]) -> bytes:
        """A shared state without the columns that have never had a value."""
        return words[self._stored[int(words[self._width])]].tobytes()

    def shareds(self, stored: list[bytes], size: int) -> NDArray[np.uint32]:
        """Such states made whole, as the first rows of a table of `size`."""
        table = words_of([self.blank[0]] * len(stored), size)
        for row, own in zip(table, stored, strict=False):
            row[self._by_length[len(own)]] = np.frombuffer(own, "<u4")
        return table

    def _columns(self, words: Words) -> tuple[Array, ...]:
        """For each, the least and the greatest plausible value, and its influence."""
        shared, model = self._shared.unpack(words), self.model
        bounds = shared.station.columns(model.grid).bounds(model.grid)
        return *bounds, model.regression.influence(shared.regression)

    def tables(self, shareds: list[bytes], pages: list[bytes]) -> tuple[NDArray[np.uint32], ...]:
        """State for `loop`, which has room for one series' day, or for a step of each of many."""
        room = max(self.model.grid.day, SERIES * len(self.model.grid.offsets))
        return self.shareds(shareds, SERIES), words_of(pages, room)

    def _loop(
        self, shareds: Words, pages: Words, rows: Row, count: Array, future: Future | None
    ) -> tuple[Array, ...]:
        """The first `count` rows in turn: many of one series, or one each of many.

        A `future` starts a step after the first row, and needs each page at its own number.
        """

        # A row's state is fetched a turn early. Fetched in its own turn, XLA could not tell that
        # the tables are read before they are written, and would copy them whole.
        def fetched(index: Array | int, shareds: Words, pages: Words) -> tuple[Any, ...]:
            series, *own = take(rows.places, index)
            current = self._current(shareds[series], [pages[n] for n in own], take(rows, index))
            return current, shareds, pages

        def advance(index: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
            (shared, own, restart), shareds, pages, outputs = carry
            row = take(rows, index)
            shared, page, output = self._tick(shared, own, restart, row)
            shareds, pages = _put(shareds, row.places[0], shared), _put(pages, row.places[1], page)
            if future is not None:
                output = output.at[-len(BAND) :].set(self._far(shared, pages, future, index)[BAND])
            return *fetched(index + 1, shareds, pages), _put(outputs, index, output)

        start = *fetched(0, shareds, pages), jnp.zeros((len(rows.slots), OUTPUT.itemsize // 8))
        result: tuple[Array, ...] = jax.lax.fori_loop(0, count, advance, start)[1:]
        return result

    def _current(
        self, words: Words, pages: list[Words], row: Row
    ) -> tuple[Words, list[Words], Array]:
        """The state to step: blank if the model must start afresh. Also whether it does, and
        whether it had learnt anything but zeros.
        """
        shared, grid = self._shared.unpack(words), self.model.grid
        afresh = shared.health.must_restart(row.step.load, shared.screen.multiplier, grid)
        health = Layout(jax.eval_shape(lambda: shared.health)).pack(shared.health.restarted(grid))
        blank = jnp.asarray(np.frombuffer(self.blank[0], "<u4")).at[: len(health)].set(health)
        words = jax.lax.cond(afresh, lambda: blank, lambda: words)
        causes = jnp.stack([afresh, afresh & (shared.health.envelope.peak > 0)])
        return words, [self._unless_stale(page, words) for page in pages], causes

    def _unless_stale(self, page: Words, shared: Words) -> Words:
        return jnp.where(
            page[0] == shared[0], page, np.frombuffer(self.blank[1], "<u4")[: len(page)]
        )

    def _whole_tick(self, words: Words, pages: list[Words], row: Row) -> tuple[Words, Words, Array]:
        return self._tick(*self._current(words, pages, row), row)

    def _tick(
        self, words: Words, pages: list[Words], restart: Array, row: Row
    ) -> tuple[Words, Words, Array]:
        """Learn from a step; forecast the next step and hour; and report. A page for each slot."""
        model, grid, step = (
            self.model,
            self.model.grid,
            row.step._replace(fresh=row.step.fresh | restart[0]),
        )
        slots, own = list(map(Slot.of, row.slots)), self._page.unpack(pages[0])
        coming = [self._page.unpack(page[: self._page.front]) for page in pages[1:]]

        before = self._shared.unpack(words)
        shared, own, report = model.learn(before, own, slots[0], step)
        shared, own = model.prepare(shared, own, coming[0], slots[1])
        lead = None if grid.hour == 1 else jnp.array(grid.hour)
        ahead = model.outlook(shared, coming[-1], slots[-1], lead)

        multiplier = shared.screen.multiplier
        record, issued = shared.record.add(
            step.load, report.load, multiplier, ahead, step.fresh, grid
        )
        shared = shared._replace(record=record)
        lengths, weights = model.runlengths(shared)
        gauges = [
            model.changepoint_probability(shared),
            jnp.sum(lengths * weights),
            *record.scores.known * abs(jnp.stack([multiplier, multiplier, 1])),
            record.is_ready(grid),
        ]
        lesson = jnp.append(before.inputs.design.x, before.inputs.design.target(report.target))
        signals = report.signal, signal(("reset", restart[1], 0, 0, 1))
        parts = issued, gauges, shared.health.trouble, signals, ahead, lesson, jnp.zeros(len(BAND))
        output = jnp.concatenate([jnp.array(part, float).ravel() for part in parts])
        return self._shared.pack(shared), self._page.pack(own), output

    def _far(self, words: Words, pages: Words, future: Future, first: Array) -> Array:
        """The quantiles `future.lead` steps ahead, where the next step is its row `first`."""
        shared, as_forecast = self._shared.unpack(words), jnp.zeros(COLUMNS, bool)

        def at(index: Array) -> tuple[Slot, Page]:
            slot = Slot.of(future.slots[index])
            return slot, self._page.unpack(self._unless_stale(pages[slot.page], words))

        def advance(index: Array, weather: Conditions) -> Conditions:
            given, lead, usual = future.weather[index], index - first + 1, at(index)[1].weather
            return shared.station.foresee(weather, given, as_forecast, usual, lead, self.model.grid)

        weather = jax.lax.fori_loop(
            first, first + future.lead, advance, Conditions.unknown(COLUMNS)
        )
        slot, page = at(first + future.lead - 1)
        return self.model.outlook(shared, page, slot, future.lead, weather)

    def _outlooks(
        self,
        words: Words,
        pages: Words,
        future: Future,
        count: Array,
        as_usual: Array,
        before: Conditions,
    ) -> tuple[Array, Conditions]:
        """For `count` steps, each with its page's front: the quantiles, then the usual load.

        Also gives the weather after them, which is `before` for the steps that follow.
        """
        model, shared = self.model, self._shared.unpack(words)

        def advance(index: Array, carry: tuple[Array, Conditions]) -> tuple[Array, Conditions]:
            (table, weather), page = (
                carry,
                self._page.unpack(self._unless_stale(pages[index], words)),
            )
            slot, given = Slot.of(future.slots[index]), future.weather[index]
            lead, usual = future.lead + index, page.weather
            weather = shared.station.foresee(weather, given, as_usual, usual, lead, model.grid)
            knots = model.outlook(shared, page, slot, lead, weather)
            return _put(table, index, jnp.append(knots, model.usual(shared, page, slot))), weather

        result: tuple[Array, Conditions] = jax.lax.fori_loop(
            0, count, advance, (jnp.zeros((TARGETS, len(LEVELS) + 1)), before)
        )
        return result


kernels: Callable[[Model], Kernels] = lru_cache(maxsize=64)(Kernels)


def words_of(blocks: list[bytes], size: int) -> NDArray[np.uint32]:
    """Packed states as the first rows of a table of `size`. The first must be whole."""
    width = len(blocks[0])
    table = xla.aligned(size * width)
    memory = table.data
    for row, block in enumerate(blocks):
        memory[row * width : row * width + len(block)] = block
    return table.view("<u4").reshape(size, -1)


def _put(table: Array, index: Array, row: Array) -> Array:
    return jax.lax.dynamic_update_slice_in_dim(table, row[None], index, 0)

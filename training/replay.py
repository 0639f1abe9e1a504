"""Running the forecaster's regression and history over the corpus, for what the network reads."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bone_core._arrays import push, repeat, take
from bone_core.forecasting.averages import filled
from bone_core.forecasting.features.column import OBSERVED
from bone_core.forecasting.features.similar_days import Views, mean
from bone_core.forecasting.features.weather import COLUMNS
from bone_core.forecasting.model import Model
from bone_core.forecasting.runtime import rows, xla
from bone_core.forecasting.screening.events import signal
from bone_core.forecasting.screening.screen import Verdict
from bone_core.forecasting.stages.next_step import Ensemble
from bone_core.forecasting.stages.regression import Fit
from bone_core.forecasting.state import Page, Shared, Step
from bone_core.forecasting.timeline.calendar import AGES, Calendar, Slot
from bone_core.forecasting.timeline.grid import DAY, HOUR, MAX_HORIZON, Grid
from training.corpus import Run

GRID = Grid.of(HOUR)
_CHUNK = 12  # days in one call


class Replayed(NamedTuple):
    """A row for each hour of each run in turn; `slots` has one for each day."""

    loads: Any
    moments: Any
    days: Any
    regression: Any  # its two forecasts, as fitted each of 1 to 8 days before
    informed: Any  # whether any weather is in use
    usual: Any  # the load on similar days
    ages: Any  # hours since the run began
    slots: Any


def replay(runs: Iterable[Run]) -> Replayed:
    start = xla.compiled(_start)()
    advance = xla.compiled(_days, as_one_kernel=True)

    def replayed(run: Run) -> Replayed:
        ages, days = np.arange(len(run.loads)), len(run.loads) // 24
        slots = Calendar(HOUR, "UTC", run.country).slots(DAY * (run.first_day + np.arange(days)))
        weather = rows.weather(tuple(run.features), run.features, len(ages))
        unforeseen = np.full((len(ages), COLUMNS, 2), np.nan)
        steps = Step(run.loads, weather, unforeseen, ages == 0, np.ones(len(ages)))
        by_day = slots, jax.tree.map(lambda leaf: leaf.reshape(days, 24, *leaf.shape[1:]), steps)
        state, chunks = start, []
        for day in range(0, days, _CHUNK):
            *chunk, state = advance(state, _chunk(by_day, day))
            chunks.append(xla.fetched(chunk))
        kept = (np.concatenate(np.concatenate(own)[:days]) for own in zip(*chunks, strict=True))
        return Replayed._make((run.loads.astype(np.float32), *kept, ages, slots))

    return Replayed(*map(np.concatenate, zip(*map(replayed, runs), strict=True)))


def _chunk(by_day: Any, first: int) -> Any:
    """Past the end, the last day is repeated."""
    days = np.arange(first, first + _CHUNK)
    return jax.tree.map(lambda leaf: leaf.take(days, axis=0, mode="clip"), by_day)


def _start() -> tuple[Shared, tuple[Page, Array]]:
    """Beside each page, its last days' fits."""
    shared, page = Model(GRID, Ensemble()).init()
    return shared, repeat((page, repeat(page.leads.fit.row, MAX_HORIZON // DAY)), 24)


def _days(state: tuple[Shared, Any], inputs: tuple[Array, Step]) -> tuple[Any, ...]:
    def day(state: tuple[Shared, Any], own: tuple[Array, Step]) -> tuple[Any, Any]:
        slots = repeat(Slot.of(own[0]), 24)._replace(page=jnp.arange(24))
        hours: Any = *state[1], slots, own[1]
        shared, outputs = jax.lax.scan(_step, state[0], hours)
        return (shared, outputs[0]), outputs[1]

    state, kept = jax.lax.scan(day, state, inputs)
    return *kept, state


def _step(shared: Shared, inputs: tuple[Page, Array, Slot, Step]) -> tuple[Shared, Any]:
    """`Model.step`, without the stages that read the network, and believing every reading."""
    model, (page, fits, slot, step) = Model(GRID, Ensemble()), inputs
    shared, page, tracks = model.observe(shared, page, step)
    weather, last = take(tracks, OBSERVED), shared.history.newest
    regression = jax.vmap(lambda row: model.regression.predict(Fit.of(row), slot, weather))(fits)
    informed = model.regression.covered(shared.regression, weather) > 0.5
    usual = mean(Views.of(slot).usual, page.leads.loads.before(slot.day, AGES))
    stand_in = filled(usual + last.day_deviation, last.load)
    verdict = Verdict(step.load, stand_in, jnp.array(False), signal())
    shared, page, fit = model.remember(shared, page, slot, step, tracks, verdict)
    moment = shared.history.newest
    page = page._replace(leads=model.leads.noted(shared.leads, page.leads, slot, moment, fit)[1])
    kept = jnp.stack(moment), page.leads.days.values[0], regression, informed, usual
    return shared, ((page, push(fits, fit.row)), tuple(array.astype(jnp.float32) for array in kept))

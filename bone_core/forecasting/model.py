"""One series' model as pure functions. `Model.learn` is a step, and `Model.outlook` a forecast.

The state has two parts. `Shared` changes at every step. There is a `Page` for each time of day,
and a step changes one, so a checkpoint rewrites little.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bone_core._arrays import choose, take
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import Average, clipped, filled, only_if
from bone_core.forecasting.features import lags
from bone_core.forecasting.features.history import History, Sample
from bone_core.forecasting.features.selection import LEADING, Selection, picked
from bone_core.forecasting.features.similar_days import PerDay, Views, mean
from bone_core.forecasting.features.weather import COLUMNS, Conditions, Described
from bone_core.forecasting.predictors import leads, regression
from bone_core.forecasting.predictors.column import LAST, OBSERVED, Column
from bone_core.forecasting.predictors.correction import UsualWeather
from bone_core.forecasting.predictors.effects import Effects
from bone_core.forecasting.predictors.leads import BLIND, INFORMED, Issued, Leads, Target
from bone_core.forecasting.predictors.next_step import Inputs, Predictor
from bone_core.forecasting.predictors.regression import Regression
from bone_core.forecasting.predictors.stackers import Stackers
from bone_core.forecasting.predictors.weather import Station
from bone_core.forecasting.screening.events import Signal
from bone_core.forecasting.screening.health import Health
from bone_core.forecasting.screening.noise import Misses
from bone_core.forecasting.screening.reading import Reading
from bone_core.forecasting.screening.screen import Screen, Verdict
from bone_core.forecasting.screening.track_record import TrackRecord
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.grid import Grid
from bone_core.forecasting.uncertainty.bands import (
    Bands,
    Turbulence,
    around_flat_line,
    at_least,
    with_error,
)


class Shared(NamedTuple):
    health: Health  # first, as its first fields are read from packed state
    history: History
    station: Station
    selection: Selection
    effects: Effects
    regression: regression.Shared
    inputs: Inputs  # for the next step
    next_step: Any
    leads: leads.Shared
    turbulence: Turbulence
    screen: Screen
    record: TrackRecord


class Page(NamedTuple):
    restarts: Int[Array, ""]  # first, likewise. A page from before the last one is blank.
    weather: UsualWeather
    regression: regression.Paged
    next_step: Any
    leads: leads.Paged
    misses: Misses


class Step(NamedTuple):
    """What arrives at a step: JAX scalars in the model, and on the way to it a row for each."""

    load: Any  # NaN where a gap is being bridged
    weather: Any
    expected_weather: Any  # as the user had forecast it: last, and early
    fresh: Any  # the first reading, or the first after a gap too long to bridge
    sensitivity: Any


class Report(NamedTuple):
    """What `learn` made of a step."""

    load: Scalar  # without the multiplier and any known event; NaN if missing or held out
    target: Scalar  # the same, if the step before was measured too
    signal: Signal


class _Due(NamedTuple):
    """The forecasts that a reading is the outcome of: a step ahead, a day ahead, and one more."""

    places: Int[Array, " 3"]  # in `Grid.leads`
    issued: Issued
    scales: Float[Array, "3 modes"]
    counts: Bool[Array, "3 modes"]
    past_loads: PerDay
    factors: Array  # of the events and flags that are on


_NEXT, _DAY_AHEAD = (0, BLIND), (1, BLIND)


@dataclass(frozen=True)
class Model:
    grid: Grid
    next_step: Predictor

    @cached_property
    def regression(self) -> Regression:
        return Regression(self.grid)

    @cached_property
    def leads(self) -> Leads:
        return Leads(self.grid, self.regression, Stackers(self.grid, self.next_step.recipe))

    def init(self) -> tuple[Shared, Page]:
        grid, zero, one = self.grid, jnp.zeros(()), jnp.ones(())
        no_weather = jnp.zeros(tuned.SELECTED_COLUMNS)
        fitted, paged_fitted = self.regression.init()
        next_step, paged_next = self.next_step.init()
        later, paged_later = self.leads.init()
        shared = Shared(
            Health.sound(grid),
            History.empty(grid),
            Station.empty(grid),
            Selection.empty(),
            Effects.unknown(grid),
            fitted,
            Inputs(
                lags.Design(jnp.zeros(lags.NEXT_STEP_INPUTS), zero, one),
                no_weather,
                no_weather,
                lags.Temperature(zero, zero, zero),
            ),
            next_step,
            later,
            Turbulence(one, zero),
            Screen.empty(grid),
            TrackRecord.empty(grid),
        )
        return shared, Page(
            jnp.int32(0),
            UsualWeather(*[Average.of(jnp.zeros(COLUMNS))] * 2),
            paged_fitted,
            paged_next,
            paged_later,
            Misses.none(),
        )

    def learn(
        self, shared: Shared, page: Page, slot: Slot, step: Step
    ) -> tuple[Shared, Page, Report]:
        """One step: take in the weather, screen the reading, score, learn and remember."""
        shared, page, tracks = self.observe(shared, page, step)
        due = self._recall(shared, page, slot, tracks)
        shared, page, verdict = self._screen(shared, page, slot, step, due)
        measured = shared.history.newest.measured > 0  # a change from a stand-in says nothing
        report = Report(verdict.load, only_if(measured, verdict.load), verdict.signal)
        shared, page = self._score(shared, page, slot, step, due, verdict, report.target)
        weather, expected = take(tracks, OBSERVED), due.issued.load[_NEXT]
        shared, page = self.remember(shared, page, slot, step, weather, expected, report.load)
        return shared, page, report

    def observe(self, shared: Shared, page: Page, step: Step) -> tuple[Shared, Page, Described]:
        """Take in the weather that is plausible; and after a long gap, start the lags afresh."""
        history, envelope = shared.history, shared.health.envelope
        first = envelope.nearest(step.load / shared.screen.multiplier)
        history = choose(step.fresh, history.restarted(first), history)
        loads = step.load, shared.screen.multiplier * first
        station, usual, tracks = shared.station.observe(
            step.weather, step.expected_weather, page.weather, loads, self.grid
        )
        page = page._replace(restarts=shared.health.restarts, weather=usual)
        return shared._replace(history=history, station=station), page, tracks

    def _recall(self, shared: Shared, page: Page, slot: Slot, tracks: Described) -> _Due:
        """Make again the forecasts of this step, with the weather as it had been expected."""
        grid = self.grid
        issued, origins = self.leads.reissue(
            shared.leads,
            page.leads,
            slot,
            lambda track: self.target(shared, take(tracks, track)),
            shared.history,
        )
        places = grid.due(slot.day, slot.page)
        sizes = jax.vmap(partial(self._sizes, shared))(origins.volatility)[np.arange(3), :, places]
        informed = self.regression.covered(shared.regression, take(tracks, LAST)) > 0.5
        return _Due(
            places,
            issued,
            issued.unit * sizes,
            jnp.stack([True, informed]) & (origins.measured > 0)[:, None],
            page.leads.loads.before(slot.day, AGES),
            _factors(slot, take(tracks, OBSERVED)),
        )

    def _sizes(self, shared: Shared, volatility: Scalar) -> Float[Array, "modes leads"]:
        scales = partial(Bands.scales, volatility=volatility, grid=self.grid)
        return jax.vmap(scales)(shared.leads.bands)

    def _screen(
        self, shared: Shared, page: Page, slot: Slot, step: Step, due: _Due
    ) -> tuple[Shared, Page, Verdict]:
        """Take known events out of the reading, then believe it, hold it out or rescale it."""
        grid, history, health, screen = self.grid, shared.history, shared.health, shared.screen
        magnitude, factors = history.magnitude.value, due.factors
        load, forecast = step.load / screen.multiplier, due.issued.load[_NEXT]
        plausible = only_if(~health.is_implausible(load, grid), load)
        ordinary, error = due.issued.load[_DAY_AHEAD], due.scales[_DAY_AHEAD]
        effects = shared.effects.learn(factors, plausible, ordinary, error, magnitude, grid)
        effect, error = effects.of(factors, magnitude), due.scales[_NEXT]
        best = 1, 1 * due.counts[1, INFORMED]  # a day ahead, with the weather if there was any
        blind, informed = abs(load - due.issued.load[1])
        reading = Reading(
            load=effect.removed(load, forecast) * screen.factor,
            forecast=forecast,
            error=jnp.hypot(shared.turbulence.widened(error, error), effect.doubt * magnitude),
            day_ahead=due.issued.load[best],
            day_error=due.scales[best],
            past_loads=due.past_loads,
            history=history,
            slot=slot,
            peak=health.envelope.peak,
            implausible=health.is_implausible(step.load / screen.settled, grid),
            foretold=due.counts[1, INFORMED] & (tuned.FORETOLD * informed < blind),
            sensitivity=step.sensitivity,
            grid=grid,
        )
        screen, misses, verdict = screen.step(reading, page.misses)
        health = health.observe(step.load / screen.multiplier, jnp.isfinite(verdict.load), grid)
        day_ahead = shared.screen.mixed(ordinary, due.past_loads, slot, grid.day, grid)
        shared = shared._replace(health=health, effects=effects, screen=screen)
        health = self._checked(shared, step, effect.applied(day_ahead), due.past_loads)
        days = page.leads._replace(loads=screen.without_interlude(page.leads.loads, slot, grid))
        return shared._replace(health=health), page._replace(misses=misses, leads=days), verdict

    def _checked(self, shared: Shared, step: Step, day_ahead: Scalar, past_loads: PerDay) -> Health:
        """Compare the forecasts of the reading as it was sent with naive ones."""
        grid, screen = self.grid, shared.screen
        hour_ahead, hour_ago = shared.record.hour_ago / screen.multiplier
        yesterday, last_week = past_loads[np.array([0, 6])]
        forecasts = [[hour_ahead, hour_ago, hour_ago], [day_ahead, yesterday, last_week]]
        return shared.health.score(
            step.load / screen.multiplier,
            jnp.array(forecasts),
            shared.history.magnitude.value,
            screen.is_stuck(grid),
            screen.excursion.held >= grid.steps(tuned.LASTING_HOURS),
            grid,
        )

    def _score(
        self,
        shared: Shared,
        page: Page,
        slot: Slot,
        step: Step,
        due: _Due,
        verdict: Verdict,
        target: Scalar,
    ) -> tuple[Shared, Page]:
        """Let each stage that forecast this reading learn from its error."""
        scale, loads = due.scales[_NEXT], only_if(due.counts, verdict.load)
        next_step, paged_next = self.next_step.learn(
            shared.next_step, page.next_step, shared.inputs, target, scale
        )
        later, paged = self.leads.learn(
            shared.leads, page.leads, due.places, due.issued, loads, due.scales
        )
        miss = (target - shared.history.newest.next_load) / scale
        turbulence = shared.turbulence.after(
            miss, jnp.isfinite(verdict.load), verdict.rescaled | step.fresh, self.grid
        )
        return (
            shared._replace(next_step=next_step, leads=later, turbulence=turbulence),
            page._replace(next_step=paged_next, leads=paged),
        )

    def remember(
        self,
        shared: Shared,
        page: Page,
        slot: Slot,
        step: Step,
        weather: Described,
        expected: Scalar,
        load: Scalar,
    ) -> tuple[Shared, Page]:
        """Fit the regression to the reading, and add both to the history."""
        grid, history, columns = self.grid, shared.history, shared.station.columns(self.grid)
        last, unit = history.newest, history.day_unit
        target, selected = self.target(shared, weather), shared.selection.selected
        past_loads = page.leads.loads.before(slot.day, AGES)
        usual, explained = self.leads.explained(page.leads, slot, 1, target)
        fitted, paged, fit = self.regression.learn(
            shared.regression,
            page.regression,
            self.regression.inputs(slot, weather, selected),
            load,
            selected,
            jnp.isfinite(columns.value),
            picked(columns.climate.is_settling(grid), selected[LEADING]) > 0,
            jnp.fmax(unit, tuned.LEAST_UNIT * abs(load)),  # the first reading has no unit yet
        )
        stand_in = expected - last.next_deviation / grid.steps(tuned.STAND_IN_HOURS)
        sample = Sample(
            load=filled(load, shared.health.envelope.nearest(stand_in)),
            measured=jnp.isfinite(load),
            guess=jnp.where(step.fresh, 0, shared.inputs.design.base - last.load),
            day_off=slot.day_off,
            past_loads=past_loads,
            levels=Views.of(slot).means(past_loads),
            residual=unit * clipped((load - explained) / unit),
            weather_effect=explained - usual,
            rival_error=unit * clipped((load - target.rival) / unit),
        )
        history = history.add(sample, grid)
        days = leads.remember(page.leads, slot, load, history.day(sample.residual, grid), fit)
        deviation = clipped((load - sample.levels.usual) / unit)
        selection = shared.selection.observe(
            columns.anomaly, deviation, columns.climate, slot.page, grid
        )
        values, anomalies = (picked(own, selected[1:]) for own in (columns.value, columns.anomaly))
        leading = columns.anomaly, columns.warming, weather.standardised[:, 0]
        temperature = lags.Temperature(*(picked(own, selected[LEADING]) for own in leading))
        inputs = Inputs(shared.inputs.design, values, filled(anomalies), temperature)
        shared = shared._replace(
            history=history, selection=selection, regression=fitted, inputs=inputs
        )
        return shared, page._replace(regression=paged, leads=days)

    def prepare(self, shared: Shared, learnt: Page, page: Page, slot: Slot) -> tuple[Shared, Page]:
        """Forecast the next step, whose page and slot these are, and note it on the last page."""
        past_loads, history = page.leads.loads.before(slot.day, AGES), shared.history
        design = lags.next_step(history, past_loads, shared.inputs.temperature, slot, self.grid)
        inputs = shared.inputs._replace(design=design)
        load = filled(self.next_step.predict(shared.next_step, page.next_step, inputs), design.base)
        usual = mean(Views.of(slot).usual, past_loads)
        history = history.annotated(load, usual, shared.turbulence.volatility)
        learnt = learnt._replace(leads=leads.note(learnt.leads, history.newest))
        return shared._replace(history=history, inputs=inputs), learnt

    def outlook(
        self,
        shared: Shared,
        page: Page,
        slot: Slot,
        lead: Array | None,
        coming: Conditions | None = None,
    ) -> Float[Array, " levels"]:
        """The quantiles `lead` steps ahead; with None, one step and without a weather forecast."""
        grid, history, turbulence = self.grid, shared.history, shared.turbulence
        station = shared.station
        if coming is None:
            coming = jax.vmap(Column.now)(station.columns(grid))
        weather = station.described(coming, grid)
        own, origin = (shared.leads, page.leads, slot), history.newest
        next_step = lead is None
        if lead is None:
            lead, known, issued = jnp.array(1), jnp.zeros(()), self.leads.next_step(*own, origin)
        else:
            known = self.regression.covered(shared.regression, weather)
            days = slot.day - page.leads.snapshots.day
            issued = self.leads.issue(*own, self.target(shared, weather), origin, lead, days)
        *_, loads, units = issued
        trust = jnp.minimum(known / tuned.ENOUGH_WEATHER, 1)
        load = loads[BLIND] + trust * (loads[INFORMED] - loads[BLIND])
        if not next_step:
            past_loads = page.leads.loads.before(slot.day, AGES)
            load = shared.screen.mixed(load, past_loads, slot, lead, grid)

        sizes = self._sizes(shared, turbulence.volatility)
        one_step = sizes[BLIND, 0] * history.step_unit * page.leads.profiles.value[BLIND]
        scales = turbulence.widened(units[:, None] * sizes, one_step)
        shares = jnp.outer(jnp.stack([1 - known, known]), grid.shares(lead))
        offsets = jnp.sum((shares * scales)[:, :, None] * shared.leads.bands.knots, axis=(0, 1))

        return self._as_metered(shared, slot, weather, load, jax.lax.cummax(offsets))

    def _as_metered(
        self, shared: Shared, slot: Slot, weather: Described, load: Scalar, offsets: Array
    ) -> Float[Array, " levels"]:
        """Put back what `_screen` takes out: known events, a flat line, and the multiplier."""
        history, screen, health = shared.history, shared.screen, shared.health
        magnitude, flat = history.magnitude.value, screen.previous / screen.multiplier
        effect = shared.effects.of(_factors(slot, weather), magnitude)
        offsets = at_least(offsets, tuned.LEAST_ERROR * magnitude - history.wander.value)
        knots = effect.applied(load) + with_error(effect.factor * offsets, effect.doubt * magnitude)
        followed = screen.is_stuck(self.grid, tuned.STILL_FOLLOWED_HOURS)
        followed &= ~health.is_implausible(flat, self.grid)
        knots = jnp.where(followed, around_flat_line(knots, flat), knots)
        knots = jnp.where(health.envelope.low >= 0, jnp.maximum(knots, 0), knots)
        return screen.multiplier * jnp.where(screen.multiplier < 0, knots[::-1], knots)

    def usual(self, shared: Shared, page: Page, slot: Slot) -> Scalar:
        """The load on the days like a step's."""
        load = mean(Views.of(slot).weekday, page.leads.loads.before(slot.day, AGES))
        return shared.screen.multiplier * filled(load, shared.history.newest.day_mean)

    def target(self, shared: Shared, weather: Described) -> Target:
        multiplier = shared.screen.multiplier
        rival = weather.rival(abs(multiplier) * shared.history.day_unit) / multiplier
        return Target(weather, rival, self.regression.extrapolation(shared.regression, weather))

    def runlengths(self, shared: Shared) -> tuple[Array, Array]:
        """Those of the user's agent if it has them, else the screening's."""
        return self.next_step.runlengths(shared.next_step) or shared.screen.runlengths(self.grid)

    def changepoint_probability(self, shared: Shared) -> Scalar:
        """The screening's; or that the user's agent began a run in the last day, if that is more.

        The start of the series is no change.
        """
        probability = shared.screen.changepoint_probability(self.grid)
        if own := self.next_step.runlengths(shared.next_step):
            lengths, weights = own
            recent = lengths < jnp.minimum(self.grid.day, shared.record.steps - 1)
            return jnp.clip(jnp.sum(weights * recent), probability, 1)
        return probability


def _factors(slot: Slot, weather: Described) -> Array:
    return jnp.append(slot.factors, only_if(weather.on > 0, 1.0))

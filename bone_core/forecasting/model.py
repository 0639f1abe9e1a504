"""One step of a series' model, as pure functions. `Model.step` is the place to start reading."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bone_core._arrays import choose, take
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import Average, clipped, filled, only_if
from bone_core.forecasting.bank import NEXT_STEP_INPUTS
from bone_core.forecasting.features import lags
from bone_core.forecasting.features.column import LAST, OBSERVED
from bone_core.forecasting.features.columns import Columns
from bone_core.forecasting.features.correction import UsualWeather
from bone_core.forecasting.features.history import History, Sample
from bone_core.forecasting.features.selection import LEADING, Selection, picked
from bone_core.forecasting.features.similar_days import PerDay, Views, mean
from bone_core.forecasting.features.weather import COLUMNS, Described
from bone_core.forecasting.screening.events import Signal
from bone_core.forecasting.screening.health import Health
from bone_core.forecasting.screening.noise import Misses
from bone_core.forecasting.screening.reading import Reading
from bone_core.forecasting.screening.screen import Screen, Verdict
from bone_core.forecasting.screening.track_record import TrackRecord
from bone_core.forecasting.stages.bands import Turbulence
from bone_core.forecasting.stages.effects import Effects, factors_of
from bone_core.forecasting.stages.leads import BLIND, INFORMED, Issued, Leads, Target
from bone_core.forecasting.stages.next_step import Inputs, Predictor
from bone_core.forecasting.stages.regression import Fit, Regression
from bone_core.forecasting.stages.stackers import Stackers
from bone_core.forecasting.stages.turns import Turns
from bone_core.forecasting.state import Page, Shared, Step
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.grid import Grid


class Report(NamedTuple):
    """What a step made of its reading."""

    believed: Scalar  # without the multiplier and any known event; NaN if missing or held out
    example: Array  # the next step's inputs for it, and then their target
    signal: Signal


class _Due(NamedTuple):
    """The forecasts that a reading is the outcome of: a step ahead, a day ahead, and one more."""

    issued: Issued
    scales: Float[Array, "3 modes"]
    counts: Bool[Array, "3 modes"]
    past_loads: PerDay
    factors: Array  # of the events and flags that are on


_NEXT, _DAY_AHEAD = (0, BLIND), (1, BLIND)


class Model:
    def __init__(self, grid: Grid, next_step: Predictor) -> None:
        self.grid, self.next_step, self.regression = grid, next_step, Regression(grid)
        self.leads = Leads(Turns.of(grid), self.regression, Stackers(next_step.recipe))

    def step(
        self, shared: Shared, pages: list[Page], slots: list[Slot], step: Step
    ) -> tuple[Shared, Page, Report]:
        """Learn from a reading. The pages and slots are its own and the next step's."""
        (page, next_page), slot = pages, slots[0]
        shared, page, weather = self.observe(shared, page, step)
        due = self._recall(shared, page, slot, weather)
        shared, page, verdict = self._screen(shared, page, slot, step, due)
        shared, page, report = self._score(shared, page, slot, step, due, verdict)
        shared, page, fit = self.remember(shared, page, slot, step, weather, verdict)
        return *self._forecast_next(shared, [page, next_page], slots, fit), report

    def init(self) -> tuple[Shared, Page]:
        """The same on every grid."""
        zero, one = jnp.zeros(()), jnp.ones(())
        no_weather = jnp.zeros(tuned.SELECTED_COLUMNS)
        fitted, paged_fitted = self.regression.init()
        next_step, paged_next = self.next_step.init()
        later, paged_later = self.leads.init()
        shared = Shared(
            Health.sound(),
            History.empty(),
            Columns.empty(),
            Selection.empty(),
            Effects.unknown(),
            fitted,
            Inputs(
                lags.Design(jnp.zeros(NEXT_STEP_INPUTS), zero, one),
                no_weather,
                no_weather,
                lags.Temperature(zero, zero, zero),
            ),
            next_step,
            later,
            Turbulence(one, zero),
            Screen.empty(),
            TrackRecord.empty(),
        )
        return shared, Page(
            jnp.int32(0),
            UsualWeather(*[Average.of(jnp.zeros(COLUMNS))] * 2),
            paged_fitted,
            paged_next,
            paged_later,
            Misses.none(),
        )

    def observe(self, shared: Shared, page: Page, step: Step) -> tuple[Shared, Page, Described]:
        """Take in the weather that is plausible; and after a long gap, start the lags afresh."""
        history, envelope = shared.history, shared.health.envelope
        first = envelope.nearest(step.load / shared.screen.multiplier)
        history = choose(step.fresh, history.restarted(first), history)
        loads = step.load, shared.screen.multiplier * first
        columns, usual, tracks = shared.columns.observe(
            step.weather, step.expected_weather, page.weather, loads, self.grid
        )
        page = page._replace(restarts=shared.health.restarts, weather=usual)
        return shared._replace(history=history, columns=columns), page, tracks

    def _recall(self, shared: Shared, page: Page, slot: Slot, tracks: Described) -> _Due:
        """Make again the forecasts of this step, with the weather as it had been expected."""
        issued, scales, measured = self.leads.reissue(
            shared.leads,
            page.leads,
            slot,
            lambda track: self.target(shared, take(tracks, track)),
            shared.history.newest,
        )
        informed = self.regression.covered(shared.regression, take(tracks, LAST)) > 0.5
        return _Due(
            issued,
            scales,
            jnp.stack([True, informed]) & measured[:, None],
            page.leads.loads.before(slot.day, AGES),
            factors_of(slot, take(tracks, OBSERVED)),
        )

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
            error=jnp.hypot(
                shared.turbulence.widened(error, error), effect.uncertainty * magnitude
            ),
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
        hour_ahead, hour_ago = shared.record.hour_ago(grid) / screen.multiplier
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
        self, shared: Shared, page: Page, slot: Slot, step: Step, due: _Due, verdict: Verdict
    ) -> tuple[Shared, Page, Report]:
        """Let each stage that forecast this reading learn from its error."""
        last, scale, design = shared.history.newest, due.scales[_NEXT], shared.inputs.design
        load = only_if(last.measured > 0, verdict.load)  # a change from a stand-in says nothing
        next_step, paged_next = self.next_step.learn(
            shared.next_step, page.next_step, shared.inputs, load, scale
        )
        later, paged = self.leads.learn(
            shared.leads,
            page.leads,
            slot,
            due.issued,
            only_if(due.counts, verdict.load),
            due.scales,
        )
        miss, changed = (load - last.next_load) / scale, verdict.rescaled | step.fresh
        turbulence = shared.turbulence.after(miss, jnp.isfinite(verdict.load), changed, self.grid)
        return (
            shared._replace(next_step=next_step, leads=later, turbulence=turbulence),
            page._replace(next_step=paged_next, leads=paged),
            Report(verdict.load, jnp.append(design.x, design.target(load)), verdict.signal),
        )

    def remember(
        self,
        shared: Shared,
        page: Page,
        slot: Slot,
        step: Step,
        tracks: Described,
        verdict: Verdict,
    ) -> tuple[Shared, Page, Fit]:
        """Fit the regression to the reading, and add both to the history."""
        grid, history, columns = self.grid, shared.history, shared.columns.all
        last, unit = history.newest, history.day_unit
        load, weather = verdict.load, take(tracks, OBSERVED)
        target, selected = self.target(shared, weather), shared.selection.selected
        past_loads = page.leads.loads.before(slot.day, AGES)
        usual, explained = self.regression.predict(page.leads.fit, slot, weather)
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
        stand_in = verdict.expected - last.next_deviation / grid.steps(
            tuned.ANOMALY_HALF_LIFE_HOURS
        )
        sample = Sample(
            load=filled(load, shared.health.envelope.nearest(stand_in)),
            measured=jnp.isfinite(load),
            guess=jnp.where(step.fresh, 0, shared.inputs.design.base - last.load),
            day_off=slot.day_off,
            past_loads=past_loads,
            levels=Views.means(slot, past_loads),
            residual=unit * clipped((load - explained) / unit),
            weather_effect=explained - usual,
            external_error=unit * clipped((load - target.external) / unit),
        )
        history = history.add(sample, grid)
        days = page.leads.remembered(slot, load, history.day(sample.residual, grid))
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
        return shared, page._replace(regression=paged, leads=days), fit

    def _forecast_next(
        self, shared: Shared, pages: list[Page], slots: list[Slot], fit: Fit
    ) -> tuple[Shared, Page]:
        """Forecast the next step, and note this one as an origin for the later leads."""
        (own, page), slot = pages, slots[1]
        past_loads, history = page.leads.loads.before(slot.day, AGES), shared.history
        design = lags.next_step(history, past_loads, shared.inputs.temperature, slot, self.grid)
        inputs = shared.inputs._replace(design=design)
        load = filled(self.next_step.predict(shared.next_step, page.next_step, inputs), design.base)
        usual = mean(Views.of(slot).usual, past_loads)
        history = history.annotated(load, usual, shared.turbulence.volatility)
        later, days = self.leads.noted(shared.leads, own.leads, slots[0], history.newest, fit)
        return shared._replace(history=history, inputs=inputs, leads=later), own._replace(
            leads=days
        )

    def target(self, shared: Shared, weather: Described) -> Target:
        multiplier = shared.screen.multiplier
        external = weather.external(abs(multiplier) * shared.history.day_unit) / multiplier
        return Target(weather, external, self.regression.extrapolation(shared.regression, weather))

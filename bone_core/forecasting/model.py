"""One series' model as pure functions. `Model.learn` is a step, and `Model.outlook` a forecast.

The state has two parts. `Shared` changes at every step. There is a `Page` for each time of day,
and a step changes one, so a checkpoint rewrites little.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bone_core._arrays import choose
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import clipped, filled, only_if
from bone_core.forecasting.features import lags
from bone_core.forecasting.features.blocks import Context
from bone_core.forecasting.features.history import History, Sample
from bone_core.forecasting.features.similar_days import PerDay, Views, mean
from bone_core.forecasting.features.weather import COLUMNS, TEMPERATURE, Conditions
from bone_core.forecasting.monitors.level_shifts import Expectation, LevelShifts, Verdict
from bone_core.forecasting.monitors.profile_changes import ProfileChanges
from bone_core.forecasting.monitors.signals import Signal, code
from bone_core.forecasting.monitors.track_record import TrackRecord
from bone_core.forecasting.predictors import leads, regression
from bone_core.forecasting.predictors.effects import Effects
from bone_core.forecasting.predictors.leads import BLIND, INFORMED, Issued, Leads, Target
from bone_core.forecasting.predictors.next_step import Inputs, Predictor
from bone_core.forecasting.predictors.regression import Regression
from bone_core.forecasting.predictors.stackers import Stackers
from bone_core.forecasting.predictors.weather import Station, UsualWeather
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.grid import Grid
from bone_core.forecasting.uncertainty.bands import Turbulence, with_error


class Shared(NamedTuple):
    history: History
    station: Station
    effects: Effects
    regression: regression.Shared
    inputs: Inputs  # for the next step
    next_step: Any
    leads: leads.Shared
    turbulence: Turbulence
    level_shifts: LevelShifts
    profile_changes: ProfileChanges
    record: TrackRecord


class Page(NamedTuple):
    weather: UsualWeather
    regression: regression.Paged
    next_step: Any
    leads: leads.Paged
    jump: Scalar  # the sign of the last jump at this time of day, times the days it still counts


class Step(NamedTuple):
    """What arrives at a step: JAX scalars in the model, and on the way to it a row for each."""

    load: Any  # NaN where a gap is being bridged
    weather: Any
    expected_weather: Any  # as the user had forecast it
    fresh: Any  # the first reading, or the first after a gap too long to bridge
    sensitivity: Any


class Report(NamedTuple):
    """What `learn` made of a step."""

    load: Scalar  # without the gain and any known event; NaN if missing or held out
    target: Scalar  # the same, if the step before was measured too
    signals: tuple[Signal, Signal]


class _Due(NamedTuple):
    """The forecasts that a reading is the outcome of, one for each scored lead."""

    issued: Issued
    scales: Float[Array, "modes leads"]
    counts: Bool[Array, "modes leads"]
    past_loads: PerDay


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
        grid, zero, one, no_weather = self.grid, jnp.zeros(()), jnp.ones(()), jnp.zeros(COLUMNS)
        fitted, paged_fitted = self.regression.init()
        next_step, paged_next = self.next_step.init()
        later, paged_later = self.leads.init()
        shared = Shared(
            History.empty(grid),
            Station.empty(grid),
            Effects.unknown(grid),
            fitted,
            Inputs(
                lags.Design(jnp.zeros(lags.NEXT_STEP_INPUTS), zero, one), no_weather, no_weather
            ),
            next_step,
            later,
            Turbulence(one, zero),
            LevelShifts.calm(grid),
            ProfileChanges.calm(),
            TrackRecord.empty(grid),
        )
        return shared, Page(UsualWeather.empty(), paged_fitted, paged_next, paged_later, zero)

    def learn(
        self, shared: Shared, page: Page, slot: Slot, step: Step
    ) -> tuple[Shared, Page, Report]:
        """One step: take in the weather, screen the reading, score, learn and remember."""
        shared, page = self._observe(shared, page, step)
        due = self._recall(shared, page, slot)
        shared, page, verdict = self._screen(shared, page, slot, step, due)
        shared, report = self._watch(shared, slot, step, due, verdict)
        shared, page = self._score(shared, page, slot, step, due, verdict, report.target)
        shared, page = self._remember(shared, page, slot, step, due, report.load)
        return shared, page, report

    def _observe(self, shared: Shared, page: Page, step: Step) -> tuple[Shared, Page]:
        """Take in the weather; and after a long gap, start the lags afresh."""
        history, station = shared.history, shared.station
        history = choose(
            step.fresh, history.restarted(step.load / shared.level_shifts.gain), history
        )
        station, usual = station.observe(
            step.weather, step.expected_weather, page.weather, step.load, self.grid
        )
        return shared._replace(history=history, station=station), page._replace(weather=usual)

    def _recall(self, shared: Shared, page: Page, slot: Slot) -> _Due:
        """Make again the forecasts of this step, with the weather as it had been expected."""
        history, expected = shared.history, shared.station.expected
        origins = self.leads.origins(page.leads, history, slot)
        target = self._target(shared, slot, expected)
        informed = self.regression.covered(shared.regression, expected) > 0.5
        return _Due(
            self.leads.reissue(shared.leads, page.leads, target, history.day_unit, origins),
            self.leads.scales(shared.leads, page.leads, origins.volatility, history),
            jnp.stack([True, informed])[:, None] & (origins.measured > 0),
            page.leads.loads.before(slot.day, AGES),
        )

    def _screen(
        self, shared: Shared, page: Page, slot: Slot, step: Step, due: _Due
    ) -> tuple[Shared, Page, Verdict]:
        """Take known events out of the reading, then believe it, hold it out or follow it."""
        grid, history, gain = self.grid, shared.history, shared.level_shifts.gain
        magnitude, expected = history.magnitude.value, history.newest.next_load
        factors, day_ahead = self._factors(shared, slot), grid.scored_leads.index(grid.day)
        ordinary, error = due.issued.load[day_ahead, BLIND], due.scales[BLIND, day_ahead]
        effects = shared.effects.learn(factors, step.load / gain, ordinary, error, magnitude, grid)
        effect = effects.of(factors, magnitude)
        load = jnp.where(
            effect.doubt > 0, gain * effect.removed(step.load / gain, expected), step.load
        )

        scale = due.scales[BLIND, 0]
        scale = jnp.hypot(shared.turbulence.widened(scale, scale), effect.doubt * magnitude)
        similar, habit = Views.of(slot).usual, jnp.sign(page.jump)
        level_shifts, verdict = shared.level_shifts.screen(
            load,
            Expectation(expected, scale, due.past_loads, similar, habit),
            history,
            step.sensitivity,
            grid,
        )
        jump = jnp.where(verdict.jump == 0, page.jump - habit, tuned.HABIT_DAYS * verdict.jump)
        shared = shared._replace(effects=effects, level_shifts=level_shifts)
        return shared, page._replace(jump=jump), verdict

    def _watch(
        self, shared: Shared, slot: Slot, step: Step, due: _Due, verdict: Verdict
    ) -> tuple[Shared, Report]:
        """Look for a new daily pattern, unless a new level has just been announced."""
        history, last = shared.history, shared.history.newest
        target = only_if(last.measured > 0, verdict.load)  # a change from a stand-in says nothing
        hushed = shared.profile_changes.hushed(verdict.signal.reason == code("level"))
        profile_changes, signal = hushed.observe(
            (target - last.load) / history.step_unit,
            (due.past_loads - history.past_loads) / history.step_unit,
            slot,
            step.sensitivity,
            self.grid,
        )
        report = Report(verdict.load, target, (verdict.signal, signal))
        return shared._replace(profile_changes=profile_changes), report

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
        scale, loads = due.scales[BLIND, 0], only_if(due.counts, verdict.load)
        next_step, paged_next = self.next_step.learn(
            shared.next_step, page.next_step, shared.inputs, target, scale
        )
        later, paged = self.leads.learn(
            shared.leads, page.leads, slot, due.issued, loads, due.scales
        )
        miss = (target - shared.history.newest.next_load) / scale
        turbulence = shared.turbulence.after(
            miss, jnp.isfinite(verdict.load), verdict.followed | step.fresh, self.grid
        )
        return (
            shared._replace(next_step=next_step, leads=later, turbulence=turbulence),
            page._replace(next_step=paged_next, leads=paged),
        )

    def _remember(
        self, shared: Shared, page: Page, slot: Slot, step: Step, due: _Due, load: Scalar
    ) -> tuple[Shared, Page]:
        """Fit the regression to the reading, and add both to the history."""
        grid, history, station = self.grid, shared.history, shared.station
        last, unit = history.newest, history.day_unit
        _, x, rival = self._target(shared, slot, station.observed)
        past = self.leads.past(page.leads, slot, 1)
        usual, explained = self.regression.predict(past.fit, x)
        fitted, paged, fit = self.regression.learn(
            shared.regression,
            page.regression,
            x,
            load,
            jnp.isfinite(step.weather),
            station.climate.is_settling(grid)[TEMPERATURE],
            unit,
        )
        sample = Sample(
            load=filled(load, last.next_load),
            measured=jnp.isfinite(load),
            guess=jnp.where(step.fresh, 0, shared.inputs.design.base - last.load),
            past_loads=due.past_loads,
            levels=past.levels,
            residual=unit * clipped((load - explained) / unit),
            weather_effect=explained - usual,
            rival_error=unit * clipped((load - rival) / unit),
        )
        days = leads.remember(page.leads, slot, load, sample.residual, fit)
        inputs = shared.inputs._replace(weather=step.weather, anomalies=station.anomalies)
        shared = shared._replace(
            history=history.add(sample, grid), regression=fitted, inputs=inputs
        )
        return shared, page._replace(regression=paged, leads=days)

    def prepare(self, shared: Shared, learnt: Page, page: Page, slot: Slot) -> tuple[Shared, Page]:
        """Forecast the next step, whose page and slot these are, and note it on the last page."""
        past_loads, history = page.leads.loads.before(slot.day, AGES), shared.history
        design = lags.next_step(history, past_loads, shared.station.temperature, slot, self.grid)
        inputs = shared.inputs._replace(design=design)
        load = filled(self.next_step.predict(shared.next_step, page.next_step, inputs), design.base)
        usual = mean(Views.of(slot).usual, past_loads)
        history = history.annotated(load, usual, shared.turbulence.volatility)
        learnt = learnt._replace(leads=leads.note(learnt.leads, history.newest))
        return shared._replace(history=history, inputs=inputs), learnt

    def outlook(
        self, shared: Shared, page: Page, slot: Slot, lead: Array | None, weather: Conditions
    ) -> Float[Array, " levels"]:
        """The quantiles `lead` steps ahead, or with None one step without a weather forecast."""
        grid, history, turbulence = self.grid, shared.history, shared.turbulence
        if lead is None:
            lead, known, loads = jnp.array(1), jnp.zeros(()), jnp.full(2, history.newest.next_load)
        else:
            known = self.regression.covered(shared.regression, weather)
            past = self.leads.past(page.leads, slot, slot.day - page.leads.snapshots.day)
            target, unit = self._target(shared, slot, weather), history.day_unit
            loads = self.leads.issue(
                shared.leads, page.leads, target, unit, past, history.newest, lead
            ).load
        trust = jnp.minimum(known / tuned.ENOUGH_WEATHER, 1)
        load = loads[BLIND] + trust * (loads[INFORMED] - loads[BLIND])

        scales = self.leads.scales(shared.leads, page.leads, turbulence.volatility, history)
        scales = turbulence.widened(scales, scales[BLIND, 0])
        shares = jnp.outer(jnp.stack([1 - known, known]), grid.shares(lead, grid.scored_leads))
        offsets = jnp.sum((shares * scales)[:, :, None] * shared.leads.bands.knots, axis=(0, 1))

        magnitude = history.magnitude.value
        effect = shared.effects.of(self._factors(shared, slot, weather), magnitude)
        offsets = with_error(effect.factor * jax.lax.cummax(offsets), effect.doubt * magnitude)
        return shared.level_shifts.gain * (effect.applied(load) + offsets)

    def usual(self, shared: Shared, page: Page, slot: Slot) -> Scalar:
        """The load on the days like a step's."""
        load = mean(Views.of(slot).weekday, page.leads.loads.before(slot.day, AGES))
        return shared.level_shifts.gain * filled(load, shared.history.newest.day_mean)

    def _target(self, shared: Shared, slot: Slot, weather: Conditions) -> Target:
        climate, gain = shared.station.climate, shared.level_shifts.gain
        context = Context(slot, *map(climate.standardised, (weather.values, weather.smoothed)))
        rival = climate.rival(weather, gain * shared.history.day_unit) / gain
        return Target(slot, self.regression.inputs(context), rival)

    @staticmethod
    def _factors(shared: Shared, slot: Slot, weather: Conditions | None = None) -> Array:
        flags = shared.station.climate.flags(weather or shared.station.observed)
        return jnp.append(slot.factors, only_if(flags, 1.0))

    def runlengths(self, shared: Shared) -> tuple[Array, Array]:
        """The agent's own if it has them, else the level-shift detector's."""
        detector = shared.level_shifts.agent
        return self.next_step.runlengths(shared.next_step) or (detector.psi, detector.weights)

    def changepoint_probability(self, shared: Shared) -> Scalar:
        """That a regime began in the last day, or a new pattern within its detector's window.

        The start of the series is no change.
        """
        lengths, weights = self.runlengths(shared)
        window = jnp.minimum(self.grid.day, shared.record.steps - 1)
        recent = jnp.sum(weights * (lengths < window))
        return jnp.clip(1 - (1 - recent) * (1 - shared.profile_changes.probability), 0, 1)

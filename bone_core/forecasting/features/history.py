"""The last day of a series, cleaned, and the scales that make it free of units."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, Average, clipped, filled, only_if, pushed, smoothed
from bone_core.forecasting.features.similar_days import PerDay, Views
from bone_core.forecasting.timeline.calendar import AGES
from bone_core.forecasting.timeline.grid import FINEST, Grid


class Moment(NamedTuple):
    """What was known at one step: all that a forecast from it reads about the recent past."""

    load: Scalar  # the forecast stands in for a reading that is missing or held out
    measured: Scalar  # 1 for a reading, 0 for a stand-in
    day_mean: Scalar
    season_mean: Scalar
    floor: Scalar  # the least load of the last day
    deviation: Scalar  # from the usual load on similar days
    trend: Scalar  # of the deviation, over the last hour or step
    latest_deviation: Scalar
    year_deviation: Scalar
    hours_deviation: Scalar
    day_deviation: Scalar
    week_deviation: Scalar
    residual: Scalar  # from the regression on calendar and weather
    hours_residual: Scalar
    day_residual: Scalar
    week_residual: Scalar
    weather_effect: Scalar  # how much of that regression was due to unusual weather
    day_weather_effect: Scalar
    external_error: Scalar  # of another party's forecast, over the last day
    day_off: Scalar
    unit: Scalar  # `History.day_unit`; and then the usual sizes of other things
    step_unit: Scalar
    residual_size: Scalar
    day_deviation_size: Scalar
    day_residual_size: Scalar
    next_load: Scalar  # as forecast
    next_deviation: Scalar
    volatility: Scalar


class Day(NamedTuple):
    """What the network reads of one past day, at one time of day. A page keeps weeks of them."""

    hour_before: Scalar  # the mean load over the hour that ended with the step before
    hours_before: Scalar
    hour_after: Scalar  # after this time on the day before, as today's is still to come
    hours_after: Scalar
    day_mean: Scalar
    residual: Scalar
    hours_residual: Scalar
    day_residual: Scalar
    weather_effect: Scalar
    day_weather_effect: Scalar


class Sample(NamedTuple):
    """One step, as the history takes it. The last three are NaN where there is none."""

    load: Scalar
    measured: Bool[Array, ""]
    day_off: Bool[Array, ""]
    guess: Scalar  # the change that the similar days suggested
    past_loads: PerDay
    levels: Views  # their means
    residual: Scalar
    weather_effect: Scalar
    external_error: Scalar


class History(NamedTuple):
    """Queues are newest first."""

    newest: Moment
    deviations: Float[Array, " hour"]
    loads: Float[Array, " day+2"]
    surprises: Float[Array, " day"]  # each change, less its guess
    habits: Float[Array, " day"]  # the mean change by the UTC clock, which the sun keeps
    past_loads: PerDay  # on each past day, at the newest moment's time
    past_changes: PerDay
    distance: PerDay  # from today's last hours to each past day's
    magnitude: Average  # of the load
    movement: Average  # of its change in a step
    wander: Average  # of its deviation
    season_mean: Average
    sizes: Average  # of the residual, and of the day's deviation and residual
    stretch: Float[Array, " 2"]  # Σ surprise · guess and Σ guess²: is today's shape larger?

    @staticmethod
    def empty() -> "History":
        unknown, none = jnp.full(len(AGES), jnp.nan), Average.of()
        return History(
            newest=Moment(*jnp.zeros(len(Moment._fields))),
            deviations=jnp.zeros(FINEST.hour),
            loads=jnp.zeros(FINEST.day + 2),
            surprises=jnp.zeros(FINEST.day),
            habits=jnp.zeros(FINEST.day),
            past_loads=unknown,
            past_changes=unknown,
            distance=unknown,
            magnitude=none,
            movement=none,
            wander=none,
            season_mean=none,
            sizes=Average.of(jnp.zeros(3)),
            stretch=jnp.zeros(2),
        )

    @property
    def step_unit(self) -> Scalar:
        """The size of a usual change in one step."""
        return self._unit(self.movement, tuned.FIRST_STEP_UNIT)

    @property
    def day_unit(self) -> Scalar:
        """The size of a large surprise over a day."""
        return 2 * self._unit(self.wander, tuned.FIRST_DAY_UNIT)

    def _unit(self, size: Average, first_guess: float) -> Scalar:
        magnitude = self.magnitude.value
        guessed = (size.value * size.seen + first_guess * magnitude) / (size.seen + 1)
        return jnp.maximum(guessed, tuned.LEAST_UNIT * magnitude) + TINY

    def restarted(self, load: Scalar) -> "History":
        """With the lags forgotten, as if the load had been steady."""
        steady = Moment(*jnp.zeros(len(Moment._fields)))._replace(
            load=load, day_mean=load, season_mean=load, floor=load, next_load=load
        )
        return self._replace(
            newest=steady._replace(unit=self.day_unit, step_unit=self.step_unit),
            deviations=jnp.zeros_like(self.deviations),
            loads=jnp.full_like(self.loads, load),
            surprises=jnp.zeros_like(self.surprises),
            past_loads=jnp.full_like(self.past_loads, jnp.nan),
        )

    def annotated(self, next_load: Scalar, next_usual: Scalar, volatility: Scalar) -> "History":
        """With the forecast from the newest moment noted in it."""
        newest = self.newest._replace(
            next_load=next_load,
            next_deviation=filled(next_load - next_usual),
            volatility=volatility,
        )
        return self._replace(newest=newest)

    def add(self, sample: Sample, grid: Grid) -> "History":
        load, last = sample.load, self.newest
        measured, change = only_if(sample.measured, load), load - last.load
        measured_change = only_if(last.measured > 0, measured - last.load)
        memory = tuned.MEMORY_DAYS * grid.day
        magnitude = self.magnitude.add(abs(measured), memory)
        unit = self._replace(magnitude=magnitude).step_unit

        past_changes = sample.past_loads - self.past_loads
        apart = (measured_change - past_changes) ** 2
        apart += tuned.NEAREST_LEVEL_WEIGHT * (load - sample.past_loads) ** 2
        apart = jnp.minimum(apart / unit**2, tuned.NEAREST_DISTANCES[1])
        surprise = change - sample.guess
        stretch = clipped(jnp.stack([surprise, sample.guess]) / unit)
        deviation = abs(measured - sample.levels.usual)
        sizes = jnp.stack([sample.residual, last.day_deviation, last.day_residual])
        habit = smoothed(self.habits[grid.day - 1], change, 1 / tuned.HABIT_RATE)
        distance = smoothed(self.distance, apart, 2 + grid.steps(tuned.NEAREST_MEMORY_HOURS))
        after = self._replace(
            loads=pushed(self.loads, load, grid.day + 2),
            surprises=pushed(self.surprises, surprise, grid.day),
            habits=pushed(self.habits, habit, grid.day),
            past_loads=sample.past_loads,
            past_changes=past_changes,
            distance=filled(distance, filled(apart, self.distance)),
            magnitude=magnitude,
            movement=self.movement.add(abs(measured_change), memory),
            wander=self.wander.add(deviation, memory),
            season_mean=self.season_mean.add(load, tuned.ERROR_MEMORY_DAYS * grid.day),
            sizes=self.sizes.add(abs(only_if(jnp.isfinite(sample.residual), sizes)), memory),
            stretch=smoothed(self.stretch, stretch * stretch[1], grid.steps(tuned.HOURS_MEMORY)),
        )
        newest = after._moment(sample, grid)
        deviations = pushed(self.deviations, newest.deviation, grid.hour)
        return after._replace(newest=newest, deviations=deviations)

    def day(self, residual: Scalar, grid: Grid) -> Day:
        """Of the newest moment, whose own residual may be NaN."""
        now, spans = self.newest, (grid.hour, grid.steps(tuned.NEIGHBOURING_HOURS))
        before = [self._mean(1, span) for span in spans]
        after = [self._mean(grid.day - span, span) for span in spans]
        return Day(
            before[0],
            before[1],
            after[0],
            after[1],
            now.day_mean,
            residual,
            now.hours_residual,
            now.day_residual,
            now.weather_effect,
            now.day_weather_effect,
        )

    def _mean(self, start: ArrayLike, count: ArrayLike) -> Scalar:
        ages = np.arange(len(self.loads)) - jnp.asarray(start)
        return jnp.sum(self.loads, where=(ages >= 0) & (ages < count)) / count

    def _moment(self, sample: Sample, grid: Grid) -> Moment:
        last, today = self.newest, np.arange(len(self.loads)) < grid.day
        hours, day, week = map(
            grid.steps, (tuned.HOURS_MEMORY, tuned.DAY_MEMORY_HOURS, tuned.WEEK_MEMORY_HOURS)
        )
        deviation = filled(sample.load - sample.levels.usual)
        residual = filled(sample.residual, last.day_residual)
        return last._replace(
            load=sample.load,
            measured=sample.measured.astype(float),
            day_mean=self._mean(0, grid.day),
            season_mean=self.season_mean.value,
            floor=jnp.min(self.loads, initial=jnp.inf, where=today),
            deviation=deviation,
            trend=deviation - self.deviations[grid.hour - 1],
            latest_deviation=filled(sample.load - sample.levels.latest),
            year_deviation=filled(sample.load - sample.levels.year),
            hours_deviation=smoothed(last.hours_deviation, deviation, hours),
            day_deviation=smoothed(last.day_deviation, deviation, day),
            week_deviation=smoothed(last.week_deviation, deviation, week),
            residual=residual,
            hours_residual=smoothed(last.hours_residual, residual, hours),
            day_residual=smoothed(last.day_residual, residual, day),
            week_residual=smoothed(last.week_residual, residual, week),
            weather_effect=filled(sample.weather_effect),
            day_weather_effect=smoothed(
                last.day_weather_effect, filled(sample.weather_effect), day
            ),
            external_error=smoothed(last.external_error, filled(sample.external_error), day),
            day_off=sample.day_off.astype(float),
            unit=self.day_unit,
            step_unit=self.step_unit,
            residual_size=self.sizes.value[0],
            day_deviation_size=self.sizes.value[1],
            day_residual_size=self.sizes.value[2],
        )

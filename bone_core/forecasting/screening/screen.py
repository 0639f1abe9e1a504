"""One step of screening. The verdict, the events and the forecast's mix follow from one posterior.

The model sees the load over the meter's multiplier. A run that proves itself becomes the usual
one: its factor goes into the multiplier, and its length becomes the regime's.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from bone_core import State
from bone_core._types import PerHypothesis, Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import filled, only_if
from bone_core.forecasting.features.similar_days import Daily, PerDay
from bone_core.forecasting.screening import hypotheses
from bone_core.forecasting.screening.changes import Change, Confirmed
from bone_core.forecasting.screening.events import Candidate, Excursion, Signal, signal
from bone_core.forecasting.screening.faults import Meter
from bone_core.forecasting.screening.hypotheses import (
    CHANGES,
    NAMES,
    SOUND,
    STEPS,
    Observation,
    agent,
    among,
)
from bone_core.forecasting.screening.noise import Misses, Tails
from bone_core.forecasting.screening.reading import Reading
from bone_core.forecasting.screening.regimes import Load, Residuals, before_onset, since_onset
from bone_core.forecasting.screening.shape import Shape
from bone_core.forecasting.timeline.calendar import Slot
from bone_core.forecasting.timeline.grid import FINEST, Grid

_HABIT, _RECALLED, _STUCK = map(NAMES.index, ("habit", "recalled", "stuck"))
_MOST_LOG_MULTIPLIER = 30  # so that a load over it stays within single precision


class Verdict(NamedTuple):
    load: Scalar  # over the multiplier; NaN if missing or held out
    expected: Scalar  # the forecast, to stand in for it
    rescaled: Bool[Array, ""]  # the multiplier has just changed
    signal: Signal


class Screen(NamedTuple):
    runs: State
    settled: Scalar  # the multiplier of the usual run
    former: Scalar  # that of the last long regime
    factor: Scalar  # of the heaviest run, over the usual one's
    previous: Scalar  # the last reading, as sent
    tails: Tails
    residuals: Residuals
    shape: Shape
    excursion: Excursion
    change: Change

    @staticmethod
    def empty() -> "Screen":
        one = jnp.ones(())
        records = Tails(one), Residuals.none(), Shape.none(), Excursion.none(), Change.none()
        return Screen(agent(FINEST).init(), one, one, one, 0 * one, *records)

    def step(self, reading: Reading, misses: Misses) -> tuple["Screen", Misses, Verdict]:
        """Weigh the hypotheses, take the heaviest one's word for the reading, and report.

        `reading` is over the `settled` multiplier, and `misses` are its time of day's.
        """
        grid, present, noise = reading.grid, jnp.isfinite(reading.load), self.tails.noise(reading)
        x = self._observation(reading, noise, misses)
        runs, factors = agent(grid, reading.sensitivity).step(self.runs, x, present)
        sound, factor = self._verdict(reading, runs.weights, factors)
        believed, odd = reading._replace(load=reading.load / factor), present & ~sound
        after = self._noted(reading, believed, odd, factor)._replace(runs=runs)
        new = Confirmed.of(runs, after.factor, believed)
        after = after._adopted(new, grid)
        after, fault = after._followed(reading, odd, jnp.isnan(believed.load))

        probability = after.changepoint_probability(grid)
        event = signal(*self.change.events(new, reading, probability, self.shape.deviation), *fault)
        rescaled = jnp.isfinite(believed.load) & _differ(factor, self.factor)
        misses = misses.add(reading, odd | (abs(reading.miss) > tuned.WILD_MISS * noise))
        return after, misses, Verdict(believed.load, reading.forecast, rescaled, event)

    @property
    def multiplier(self) -> Scalar:
        return self.settled * self.factor

    def is_stuck(self, grid: Grid, hours: int = tuned.LASTING_HOURS) -> Bool[Array, ""]:
        return jnp.logical_and(
            self.runs.weights[_STUCK] > 0.5, self.runs.psi[_STUCK] >= grid.steps(hours)
        )

    def runlengths(self, grid: Grid) -> tuple[Int[Array, " kinds"], PerHypothesis]:
        """Of the regime, under each hypothesis. Most faults leave it the usual one's."""
        lengths = hypotheses.lengths(self.runs, grid)
        return jnp.where(CHANGES, lengths, lengths[0]), self.runs.weights

    def changepoint_probability(self, grid: Grid) -> Scalar:
        new = self.runs.weights @ (
            CHANGES & (hypotheses.lengths(self.runs, grid) < hypotheses.windows(grid))
        )
        confirmed = self.change.probability * (self.change.recent > 0)
        return jnp.minimum(new + (1 - new) * confirmed, 1)

    def mixed(self, load: Scalar, past: PerDay, slot: Slot, lead: ArrayLike, grid: Grid) -> Scalar:
        """The model's forecast, and those of a new habit and of a recalled regime, by weight.

        In the first hours the last readings know more than any past day.
        """
        since = since_onset(self.runs.psi[_HABIT] + lead, past, slot, grid)
        before = before_onset(self.change.departed + lead, past, slot, grid)
        weights = jax.nn.softmax(self.runs.log_weights[np.array([0, _HABIT, _RECALLED])])
        share = jnp.clip((lead - grid.hour) / grid.steps(tuned.LASTING_HOURS), 0, 1)
        return load + share * weights[1:] @ filled(jnp.stack([since, before]) - load)

    def without_interlude(self, loads: Daily, slot: Slot, grid: Grid) -> Daily:
        """Once an old regime has been back for a day, the days in between are forgotten."""
        length, weight = self.runs.psi[_RECALLED], self.runs.weights[_RECALLED]
        ages = (np.arange(len(loads.values)) + slot.day - loads.day) * grid.day
        between = (ages > length) & (ages <= self.change.departed)
        back = (weight > tuned.ALERT_PROBABILITY) & (length >= grid.day)
        return loads._replace(values=only_if(~(between & back), loads.values))

    def _observation(self, reading: Reading, noise: Scalar, misses: Misses) -> Observation:
        excused = misses.excused(reading, self.excursion.length)
        meter = Meter.of(
            reading,
            jnp.maximum(noise, excused / 2),
            self.previous / self.settled,
            only_if(_differ(self.former, self.settled), self.former / self.settled),
            self.runs.psi[0] / reading.grid.day,
            self.excursion.length > 0,
            excused > 0,
        )
        as_spike = meter.as_wild + jnp.log(tuned.SPIKE_HAZARD / reading.grid.hour)
        seems_sound = (self.excursion.length == 0) & (meter.as_sound > as_spike)
        sound = reading._replace(load=only_if(seems_sound, reading.load))
        lean = self.shape.lean(reading)
        return Observation(meter, Load(sound, self.residuals, lean, self.change.departed))

    def _verdict(
        self, reading: Reading, weights: PerHypothesis, factors: PerHypothesis
    ) -> tuple[Bool[Array, ""], Scalar]:
        """Whether the reading is likeliest sound; and its factor, or NaN if it is held out."""
        heaviest = jnp.argmax((weights * ~SOUND).at[0].set(weights @ SOUND))
        sound, factor = heaviest == 0, factors[heaviest]
        within = abs(reading.load / factor) <= (1 + tuned.LOAD_MARGIN) * reading.peak
        within &= abs(jnp.log(abs(factor * self.settled))) < _MOST_LOG_MULTIPLIER
        return sound, only_if(jnp.where(sound, ~reading.implausible, within), factor)

    def _noted(self, reading: Reading, believed: Reading, odd: Array, factor: Scalar) -> "Screen":
        """With what the likelihoods keep of a reading. The year's end is no day's usual shape."""
        ordinary = believed._replace(load=only_if(reading.slot.year_end == 0, believed.load))
        return self._replace(
            factor=jnp.where(jnp.isnan(reading.load), self.factor, filled(factor, 1)),
            previous=filled(reading.load * self.settled, self.previous),
            tails=self.tails.after(reading, odd & (self.excursion.length == 0)),
            residuals=self.residuals.add(believed),
            shape=self.shape.add(ordinary),
        )

    def _adopted(self, new: Confirmed, grid: Grid) -> "Screen":
        """With a confirmed run as the usual one. A habit stays apart, while it beats the model."""
        ended = new.is_(~among("habit")) & (new.kind | STEPS | among("shape"))
        age = self.runs.psi[0]
        lengths = self.runs.psi.at[0].set(
            jnp.where(new.kind.any(), jnp.minimum(new.length, age), age)
        )
        return self._replace(
            runs=agent(grid).without(self.runs, ended)._replace(psi=lengths),
            settled=jnp.where(new.is_(among("restored")), self.former, self.settled * new.factor),
            former=jnp.where(age >= tuned.RECENT_CHANGE_DAYS * grid.day, self.settled, self.former),
            factor=self.factor / new.factor,
            change=self.change.after(new, grid),
        )

    def _followed(
        self, reading: Reading, odd: Array, held: Array
    ) -> tuple["Screen", list[Candidate]]:
        """With the excursion one step on; and the faults that this step may report."""
        last, runs, soundness = self.excursion, self.runs, self.runs.weights @ SOUND
        stuck = self.is_stuck(reading.grid) & ~last.reported
        excursion = last.after(reading, odd & (soundness < 0.5), held, stuck)
        return self._replace(excursion=excursion), [
            ("stuck", stuck, runs.psi[_STUCK], excursion.size, runs.weights[_STUCK]),
            ("spike", last.was_spike(reading, ~odd & ~held), last.length, last.size, soundness),
        ]


def _differ(factor: Scalar, other: Scalar) -> Bool[Array, ""]:
    return abs(factor / other - 1) > 2 * tuned.LEAST_NOISE

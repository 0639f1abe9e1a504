"""Hypotheses under which a reading is sound, and the load itself has changed.

The next step's forecast follows such a change within hours, so it cannot tell of it. Each is
scored on what has not yet followed, and gives its log Bayes factor against the usual regime.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, Average, clipped, filled, only_if
from bone_core.forecasting.features.similar_days import PerDay, Views, mean
from bone_core.forecasting.screening.reading import Reading, heavy_tailed, normal
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.grid import Grid
from bone_core.runs import IMPOSSIBLE, Run, Score


class Residuals(NamedTuple):
    """From the forecast of a day before. Usually each is a share of the last hour's, plus noise."""

    hour: Average  # relative, as a miss is
    moments: Average  # for the regression that finds that share
    noise: Average  # in errors of the next step
    size: Average  # in the load's unit, over the last day

    @staticmethod
    def none() -> "Residuals":
        return Residuals(Average.of(), Average.of(jnp.zeros(2)), Average.of(1, 1), Average.of())

    @property
    def persistence(self) -> Scalar:
        return jnp.clip(filled(jnp.divide(*self.moments.value), 1), 0, 1)

    def innovation(self, reading: Reading) -> Scalar:
        residual = reading.relative(reading.load, reading.day_ahead)
        return residual - self.persistence * self.hour.value

    def add(self, reading: Reading) -> "Residuals":
        grid, hour = reading.grid, only_if(jnp.isfinite(reading.load), self.hour.value)
        residual = reading.relative(reading.load, reading.day_ahead)
        noise = jnp.minimum(abs(self.innovation(reading)) / _error(reading), tuned.ERROR_LIMIT)
        memory = tuned.MEMORY_DAYS * grid.day
        return Residuals(
            self.hour.add(residual, grid.hour),
            self.moments.add(hour * jnp.stack([residual, hour]), memory),
            self.noise.add(noise, memory),
            self.size.add(abs(reading.load - reading.day_ahead), grid.day),
        )


class Load(NamedTuple):
    """A reading, which is NaN unless it seems sound, and what the load did before."""

    reading: Reading
    residuals: Residuals
    lean: Scalar  # of a workday that has just ended
    departed: Int[Array, ""]  # steps since the load left its last long regime


def usual(run: Run, load: Load) -> Score:
    return Score(0.0)


def stepped(sign: int, run: Run, load: Load) -> Score:
    """A step of θ in logs, which does not stand out at once from a noisy load.

    It is scored at the least size that matters, as in Page's test. After a day the forecast from
    a day before has followed it, and nothing more can be learnt.
    """
    reading, residuals, grid = load.reading, load.residuals, load.reading.grid
    first, persistence = run.length == 0, residuals.persistence
    slope = reading.share(reading.forecast, reading.forecast)
    slope *= 1 - persistence + persistence * (1 - 1 / grid.hour) ** run.length.astype(float)
    innovation = jnp.where(first, reading.miss, residuals.innovation(reading))
    noise = _error(reading) * jnp.where(first, 1, residuals.noise.value)
    noise = jnp.maximum(noise, reading.least_noise / 2)
    step = sign * tuned.STEP_SIZE / jnp.sqrt(reading.sensitivity)
    with_it, without = heavy_tailed(innovation - jnp.stack([slope * step, 0]), noise)
    counts = (reading.slot.year_end == 0) & (reading.days >= 7)
    factor = only_if(counts, with_it - without) / jnp.where(first, 1, grid.hour)
    factor = jnp.where(run.length < grid.day, factor, IMPOSSIBLE)
    return _if_known(run, Score(factor, 1, slope, innovation - slope * run.mean, noise))


def reshaped(run: Run, load: Load) -> Score:
    """Workdays lean by θ deviations. Seasons move them too, but less far; and some days are odd."""
    lean, spread = load.lean, jnp.sqrt(1 + run.variance)
    seasonal = clipped(lean, tuned.SHAPE_SEASONAL / jnp.sqrt(load.reading.sensitivity))
    odd = jnp.log(tuned.SHAPE_ODD_DAYS) + normal(lean, tuned.SHAPE_SPREAD)
    either = normal(lean - jnp.stack([run.mean, seasonal]), jnp.stack([spread, 1]))
    with_it, without = jnp.logaddexp(either, odd)
    noise = jnp.hypot(1, (lean - run.mean) / (spread * tuned.OUTLIER_THRESHOLD))
    daily = jnp.log(load.reading.grid.hour) * (run.length == 0)  # its hazard is not by the hour
    return _if_known(run, Score(with_it - without + daily, 1, 1, lean - run.mean, noise))


def habit(run: Run, load: Load) -> Score:
    """The days since its onset foretell the load, which is higher by a share θ.

    It shows only when it comes round again, so its onset is a day before its first reading.
    """
    reading = load.reading
    since = since_onset(run.length, reading.past_loads, reading.slot, reading.grid)
    excess = (reading.load - reading.day_ahead) / (reading.history.magnitude.value + TINY)
    # A holiday is like the Sunday before it, but that Sunday was nothing new.
    novelty = abs(since - reading.past_loads[7])
    return _if_known(run, Score(_advantage(since, run, load, novelty), 1, 1, excess - run.mean))


def recalled(run: Run, load: Load) -> Score:
    """The days before the load left its last long regime foretell it again."""
    reading = load.reading
    before = before_onset(load.departed, reading.past_loads, reading.slot, reading.grid)
    since = since_onset(load.departed, reading.past_loads, reading.slot, reading.grid)
    return _if_known(run, Score(_advantage(before, run, load, abs(before - since))))


def since_onset(length: ArrayLike, past_loads: PerDay, slot: Slot, grid: Grid) -> Scalar:
    return mean(Views.of(slot).fast * ((AGES - 1) * grid.day <= length), past_loads)


def before_onset(length: ArrayLike, past_loads: PerDay, slot: Slot, grid: Grid) -> Scalar:
    before = ((AGES - 1) * grid.day > length) & (AGES <= tuned.RECENT_DAYS)
    return mean(Views.of(slot).usual * before, past_loads)


def _advantage(forecast: Scalar, run: Run, load: Load, novelty: Scalar) -> Scalar:
    """Of a forecast over the model's from a day before, under Laplace errors.

    To take the lead it must be clearly better; to keep it, only no worse. On its first day it
    earns no more than its `novelty`: how far its days differ from the others. The rest is luck.
    """
    reading = load.reading
    gain = abs(reading.load - reading.day_ahead) - abs(reading.load - forecast)
    least = tuned.HABIT_LEAST_ERROR * reading.history.magnitude.value + TINY
    gain = jnp.fmin(gain, only_if(run.length < reading.grid.day, novelty)) / (
        load.residuals.size.value + least
    )
    handicap = tuned.HABIT_HANDICAP * (run.weight < 0.5)
    return (clipped(gain, tuned.HABIT_MOST_GAIN) - handicap) / reading.grid.hour


def _if_known(run: Run, score: Score) -> Score:
    """With no evidence, a run goes on as it was, and none begins."""
    known = jnp.isfinite(score.log_likelihood)
    log_factor = jnp.where(known, score.log_likelihood, only_if(run.length > 0, 0.0))
    return score._replace(log_likelihood=log_factor, slope=only_if(known, score.slope))


def _error(reading: Reading) -> Scalar:
    return reading.share(reading.error, reading.forecast) + tuned.LEAST_UNIT

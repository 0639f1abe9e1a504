"""Hypotheses under which a reading is not the load: it is wild, or stuck, or a multiple of it.

They are scored on the forecast from the step before. The model learns the load as the heaviest
hypothesis has it, so that forecast stays true through a fault, and nothing learnt is lost.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import filled, only_if
from bone_core.forecasting.features.similar_days import Views, mean
from bone_core.forecasting.screening.reading import Reading, heavy_tailed, normal
from bone_core.runs import IMPOSSIBLE, Run, Score

DECADE = np.log(10)


class Meter(NamedTuple):
    """A reading, and what its meter did before."""

    reading: Reading
    noise: Scalar  # the standard deviation of a sound reading's miss
    former: Scalar  # the last long regime's multiplier, over this one's; NaN if they are the same
    age: Scalar  # of this regime, in days
    was_odd: Bool[Array, ""]  # the last reading was not taken as sound
    as_sound: Scalar  # the log-likelihood of the reading, if it is the load
    as_wild: Scalar  # likewise, if it could be anything
    still: Bool[Array, ""]  # it is the last reading again, or both are all but zero
    surprise: Scalar  # −log of the chance of that, going by the similar days; 0 if it is likely
    alive: Scalar  # the evidence, in the sign of a tiny reading, that it follows the load

    @staticmethod
    def of(
        reading: Reading,
        noise: Scalar,
        previous: Scalar,
        former: Scalar,
        age: Scalar,
        was_odd: Array,
        excused: Array,
    ) -> "Meter":
        """An `excused` reading was foretold, or is odd as others were at its time of day.

        That makes idling likely, but no other flat line: weather may foretell any value by chance.
        """
        load, forecast, history = reading.load, reading.forecast, reading.history
        is_tiny = reading.is_tiny

        def is_still(load: Array, before: Array) -> Array:
            least = tuned.STILL_CHANGE * history.step_unit + tuned.ROUNDING * abs(load)
            return (is_tiny(load) & is_tiny(before)) | (abs(load - before) <= least)

        past, before = reading.past_loads, history.past_loads
        were_still = only_if(jnp.isfinite(past + before), is_still(past, before))
        # A day that was idle an hour ago tells most about whether an idle one goes on.
        alike = (is_tiny(before) == is_tiny(previous)) + tuned.OTHER_TYPE_WEIGHT**2
        chance = filled(mean(Views.of(reading.slot).usual * alike, were_still), 1.0)
        chance = jnp.where((excused & is_tiny(load)) | (chance > 0.5), 1, chance)
        chance *= ~(reading.implausible & (history.movement.value > 0))
        surprise = -jnp.log(jnp.maximum(chance, tuned.STILL_LEAST_CHANCE))
        vanished = is_tiny(load) & ~is_tiny(forecast) & (surprise > 0)
        as_sound = only_if(~reading.implausible, normal(reading.miss, noise))
        return Meter(
            reading,
            noise,
            former,
            age,
            was_odd,
            jnp.fmax(as_sound, IMPOSSIBLE / 2),
            normal(tuned.WILD_MISS * noise, noise),
            is_still(load, previous),
            surprise,
            vanished * (1 + surprise) * jnp.sign(load * forecast),
        )


def wild(run: Run, meter: Meter) -> Score:
    """Any value at all."""
    return Score(meter.as_wild, jnp.nan)


def garbled(run: Run, meter: Meter) -> Score:
    """Likewise, and for long. In a noisy series much of that may look like a load."""
    return Score(jnp.maximum(meter.as_wild, np.log(tuned.WILD_DENSITY)), jnp.nan)


def stuck(run: Run, meter: Meter) -> Score:
    """Any value, and then that same one. A solar site's nights are still, but no evidence."""
    stays, surprising = normal(0.0, meter.noise) + meter.surprise, meter.surprise > 0
    first = only_if(surprising, jnp.where(meter.still, stays, meter.as_wild))
    later = jnp.where(surprising, stays, jnp.maximum(meter.as_sound, meter.as_wild))
    return Score(jnp.where(run.length == 0, first, only_if(meter.still, later)), jnp.nan)


def scaled(run: Run, meter: Meter) -> Score:
    """The load times any factor, whose log is θ: a new level, or a new unit.

    Once a reading has been learnt as it was, the forecast has followed it, and this is over.
    """
    reading, noise = meter.reading, meter.noise
    load, forecast = reading.load, reading.forecast
    slope, log_ratio = reading.share(forecast, forecast), jnp.log(load / forecast)
    # A large rise that is mostly within the range of the load so far is a peak.
    peak = log_ratio > jnp.maximum(np.log(tuned.PEAK_FACTOR), 3 * jnp.log(abs(load) / reading.peak))
    possible = jnp.isfinite(log_ratio) & (abs(slope) > 0.5) & (reading.days >= 2) & ~peak
    first = Score(only_if(possible, meter.as_wild), load / forecast, 1, log_ratio, noise / slope)

    residual = reading.relative(load / jnp.exp(run.mean), forecast)
    variance = noise**2 + run.variance * slope**2
    log_factor = _to_decades(run.mean + run.variance * slope * residual / variance, noise)
    fit = only_if(meter.was_odd, normal(residual, jnp.sqrt(variance)) + meter.alive)
    later = Score(fit, jnp.exp(log_factor), slope, residual, noise)
    return Score(*jnp.where(run.length == 0, jnp.array(first), jnp.array(later)))


def restored(run: Run, meter: Meter) -> Score:
    """The multiplier is the former one again, or never was another.

    The longer a change has held, the less likely it is to be undone.
    """
    score = _times(meter.former, run, meter)
    hazard = (run.length == 0) * jnp.log(tuned.RETURN_DAYS / (1 + meter.age))
    return score._replace(log_likelihood=score.log_likelihood + hazard)


def negated(run: Run, meter: Meter) -> Score:
    """The load with the opposite sign. One that this time of day has had proves nothing."""
    reading = meter.reading
    news = ~jnp.any(reading.load * reading.past_loads >= 0) & (reading.days > 2)
    return _times(only_if(news | (run.weight > 0.5), -1.0), run, meter)


def _times(factor: Scalar, run: Run, meter: Meter) -> Score:
    """The load times a known factor.

    Until this hypothesis leads, the forecast may have followed the readings as they were. So it
    is not blamed for that one, and the forecast from a day before tells what no jump did.
    """
    reading = meter.reading
    own = normal(reading.relative(reading.load / factor, reading.forecast), meter.noise)
    # Tiny readings have little room to differ, so it is telling when they fit.
    own -= jnp.log(abs(factor)) * (
        reading.is_tiny(reading.load) & ~reading.is_tiny(reading.load / factor)
    )
    fit = jnp.maximum(own, jnp.where(run.weight > 0.5, IMPOSSIBLE, meter.as_sound))
    spread = reading.share(reading.day_error, reading.day_ahead) + reading.least_noise
    loads = reading.load / jnp.stack([factor, 1])
    with_it, without = heavy_tailed(reading.relative(loads, reading.day_ahead), spread)
    evidence = filled(with_it - without) / (tuned.DEVIATION_HOURS * reading.grid.hour)
    return Score(fit + evidence, factor)


def _to_decades(log_factor: Scalar, noise: Scalar) -> Scalar:
    """A factor that is close to a power of ten is a change of unit, and is exactly that."""
    decades = jnp.round(log_factor / DECADE)
    close = abs(log_factor - decades * DECADE) < jnp.minimum(3 * noise, abs(decades) / 4)
    return jnp.where(close, decades * DECADE, log_factor)

"""The runlength agent that screens readings: what may be going on, and the likelihood of each.

A score's factor says how the hypothesis sees the readings of its run: as the usual load times
that factor, or with NaN as saying nothing of it.
"""

from math import gamma
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online.envelope import Envelope
from bone_core.forecasting.online.expectation import Expectation
from bone_core.runs import IMPOSSIBLE, Kind, Run, Runs, Score

USUAL, PATTERN, SCALED, NEGATED, RESTORED, AFRESH, SPIKE, STUCK = range(8)
KINDS = 8

_REGIME_HOURS = 1 / tuned.CHANGE_HAZARD  # that one lasts, once it is confirmed
_RETURN_HAZARD = 1 / (24 * tuned.RECENT_DAYS)
_WILD_SPREAD = 1 / (2 * tuned.WILD_DENSITY)  # in logs, the range of the wild values of one sign


class Case(NamedTuple):
    """A reading, and all that it is judged by."""

    load: Scalar
    repeats: Bool[Array, ""]  # the reading before
    expected: Expectation
    noise: Scalar  # the deviation of an ordinary miss
    envelope: Envelope
    last_factor: Scalar  # of a change of level that can still be undone; else NaN
    scaled_by: Scalar  # the part of that factor by which the history has been scaled
    flattening: Scalar  # of a workday that has just ended, in deviations; else NaN
    hour: int  # steps


def agent(hour: int, sensitivity: ArrayLike = 1.0) -> Runs[Case]:
    regimes = [
        Kind(_usual, 0.0, _REGIME_HOURS),
        Kind(_pattern, tuned.CHANGE_HAZARD * hour, _REGIME_HOURS, tuned.PATTERN_SPREAD),
        Kind(_scaled, tuned.CHANGE_HAZARD, tuned.JUMP_HOURS, _WILD_SPREAD),
        Kind(_negated, tuned.FAULT_HAZARD, tuned.JUMP_HOURS),
        Kind(_restored, _RETURN_HAZARD, _REGIME_HOURS),
        Kind(_afresh, tuned.CHANGE_HAZARD, tuned.JUMP_HOURS),
    ]
    faults = [
        Kind(_spike, tuned.SPIKE_HAZARD, tuned.SPIKE_HOURS),
        Kind(_stuck, tuned.FAULT_HAZARD, tuned.JUMP_HOURS),
    ]
    return Runs(regimes, faults, hour, sensitivity)


def _usual(run: Run, case: Case) -> Score:
    return Score(_normal(case, 1.0))


def _pattern(run: Run, case: Case) -> Score:
    """Workdays are flatter by θ, or less flat. It is judged once a day."""
    deviation = jnp.sqrt(1 + run.variance)
    residual = case.flattening - run.mean
    evidence = _heavy_tailed(residual, deviation) - _heavy_tailed(case.flattening, 1.0)
    between_days = jnp.where(run.length > 0, 0, IMPOSSIBLE)
    evidence = jnp.where(jnp.isnan(evidence), between_days, evidence)
    slope = jnp.isfinite(residual)
    return Score(_normal(case, 1.0) + evidence, slope=slope, residual=residual)


def _scaled(run: Run, case: Case) -> Score:
    """The load is exp(θ) times what it was. Its first reading could be anything, and tells θ."""
    expected = jnp.maximum(abs(case.expected.load), case.expected.error)
    ratio = abs(case.load) / expected
    first = run.length == 0
    possible = (case.load * case.expected.load > 0) & ~_wakes(case)
    factor = jnp.where(first, ratio, jnp.exp(run.mean))
    return Score(
        jnp.where(first, _only_if(possible, _wild(case)), _normal(case, factor)),
        factor,
        slope=case.load != 0,
        residual=jnp.log(ratio) - run.mean,
        noise=jnp.minimum(case.noise / expected, 1),
    )


def _negated(run: Run, case: Case) -> Score:
    return Score(_only_if(case.envelope.one_signed, _normal(case, -1.0)), -1.0)


def _restored(run: Run, case: Case) -> Score:
    """The last change of level is over. The load has jumped back, or has drifted back."""
    expected = case.expected
    deviation = expected.former_error + case.noise
    miss_as_before = case.load * case.scaled_by - expected.former_load
    as_before = _heavy_tailed(miss_as_before, deviation)
    as_changed = _heavy_tailed(case.load - expected.former_load, deviation)
    evidence = (as_before - as_changed) / (tuned.ERROR_MEMORY_HOURS * case.hour)
    factor = 1 / case.last_factor
    likelihood = jnp.maximum(_normal(case, factor), _normal(case, 1.0) + evidence)

    # After huge values, the forecast and its noise may be garbage. The old days are not.
    spread = expected.former_error + tuned.LEAST_NOISE * abs(expected.former_load)
    in_the_old_unit = _heavy_tailed(miss_as_before, spread) + jnp.log(abs(case.scaled_by))
    # So heavy a tail would otherwise let the last wild readings pass for the first of the return.
    in_the_old_unit = _only_if(in_the_old_unit > _wild(case), in_the_old_unit)
    after_huge_values = abs(case.scaled_by) > tuned.PLAUSIBLE_FACTOR
    telling = after_huge_values & (case.load != 0) & (spread > 0)
    return Score(jnp.where(telling, in_the_old_unit, likelihood), factor)


def _afresh(run: Run, case: Case) -> Score:
    """A meter that was idle has come into use. Its readings are unlike the old, but not wild."""
    narrower = jnp.where(run.length > 0, -np.log(tuned.WILD_DENSITY), 0)
    return Score(_only_if(_wakes(case), _wild(case) + narrower), jnp.nan)


def _spike(run: Run, case: Case) -> Score:
    return Score(_wild(case), jnp.nan)


def _stuck(run: Run, case: Case) -> Score:
    """The very same reading again, or next to nothing. At an end of its range a load may rest."""
    envelope = case.envelope
    resting = (case.load == envelope.low) | (case.load == envelope.high) | _wakes(case)
    dead = envelope.is_dead_at(case.load)
    certainty = -jnp.log(np.sqrt(2 * np.pi) * case.noise * case.expected.stillness)
    return Score(_only_if((case.repeats & ~resting) | dead, certainty), jnp.nan)


def _wakes(case: Case) -> Bool[Array, ""]:
    return case.envelope.idle & case.envelope.dwarfed_by(case.load)


def _normal(case: Case, factor: ArrayLike) -> Scalar:
    """The noise is a generous one, so no factor gains by shrinking it for a plausible load."""
    deviation = case.noise * jnp.maximum(jnp.abs(factor), ~case.envelope.excludes(case.load))
    miss = (case.load - factor * case.expected.load) / deviation
    return -(miss**2) / 2 - jnp.log(np.sqrt(2 * np.pi) * deviation)


def _wild(case: Case) -> Scalar:
    return jnp.log(tuned.WILD_DENSITY / jnp.maximum(abs(case.load), case.noise))


def _heavy_tailed(miss: Scalar, deviation: ArrayLike) -> Scalar:
    """The log of the density of Student's t."""
    degrees = tuned.TAIL_DEGREES
    height = gamma((degrees + 1) / 2) / (gamma(degrees / 2) * np.sqrt(np.pi * degrees))
    falling_off = (degrees + 1) / 2 * jnp.log1p((miss / deviation) ** 2 / degrees)
    return jnp.log(height / deviation) - falling_off


def _only_if(condition: Array, log_likelihood: Scalar) -> Scalar:
    return jnp.where(condition, log_likelihood, IMPOSSIBLE)

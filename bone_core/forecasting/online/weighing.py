"""One step of the runlength agent: how well each hypothesis explains a reading."""

import jax.numpy as jnp
from jaxtyping import Array

from bone_core._arrays import choose
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online import hypotheses
from bone_core.forecasting.online.envelope import Envelope
from bone_core.forecasting.online.expectation import Expectation
from bone_core.forecasting.online.history import DAYS
from bone_core.forecasting.online.hypotheses import RESTORED, SCALED, Case
from bone_core.forecasting.online.moments import Moment
from bone_core.forecasting.online.pattern import DEVIATION
from bone_core.forecasting.online.screen import Screen

_SMALLEST = 1e-30  # a noise that single precision can still divide by


def weighed(
    state: Screen,
    moment: Moment,
    expected: Expectation,
    envelope: Envelope,
    observed: Array,
    planned: Array,
    hour: int,
) -> Screen:
    """After one step of the runlength agent. A reading in a known event is taken as it comes."""
    day = 24 * hour
    unit = jnp.maximum(envelope.peak, _SMALLEST)
    noise = _noise(expected, envelope, state.since_followed / hour) / jnp.sqrt(moment.sensitivity)
    ordinary = abs(moment.load - expected.load) < tuned.OUTLIER_THRESHOLD * noise
    undisturbed = observed & ordinary & (state.since_followed == 1) & (state.excursion.length == 0)
    change = jnp.where(undisturbed, moment.load - state.last_load, jnp.nan)
    in_units = expected._replace(
        usual_change=expected.usual_change / unit, flattening=expected.flattening / unit
    )
    pattern, flattening = state.pattern.after(change / unit, in_units, moment.day_ends, day)
    case = Case(
        load=moment.load,
        repeats=moment.load == state.last_load,
        expected=expected,
        noise=noise,
        envelope=envelope,
        last_factor=state.change.factor,
        scaled_by=state.change.applied,
        flattening=jnp.where(state.settled_for > DAYS * day, flattening, jnp.nan),
        hour=hour,
    )
    agent = hypotheses.agent(hour, moment.sensitivity)
    runs, factors = agent.step(state.runs, case, observed)
    runs = choose(planned, agent.init()._replace(psi=runs.psi), runs)
    factors = jnp.where(observed, factors, state.factors)

    # A noisy load that stays within reach of its range has a new habit as likely as a new scale.
    precise = case.noise < tuned.SCALABLE_NOISE * abs(expected.load)
    scalable = precise | envelope.excludes(moment.load)
    lasting = factors.at[SCALED].set(jnp.where(scalable, factors[SCALED], 1))
    lasting = lasting.at[RESTORED].set(1 / state.change.applied)
    lasting = jnp.where(observed, lasting, state.lasting_factors)
    return state._replace(runs=runs, factors=factors, lasting_factors=lasting, pattern=pattern)


def _noise(expected: Expectation, envelope: Envelope, hours_since_followed: Scalar) -> Scalar:
    """The largest of the reasons not to be surprised, and more for each hour without a reading."""
    reasons = [
        DEVIATION * expected.error,
        tuned.LEAST_NOISE * jnp.maximum(abs(expected.load), abs(envelope.mean) / 2),
        tuned.SURPRISE_SHARE * envelope.surprise,
        # A young series has not yet shown all that its load can do.
        tuned.PLAUSIBLE_FACTOR * envelope.peak / (1 + envelope.days) ** 2,
        _SMALLEST,
    ]
    return jnp.max(jnp.array(reasons)) * jnp.sqrt(jnp.clip(hours_since_followed, 1, 24))

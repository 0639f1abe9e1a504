"""One step, up to the agent: screen the reading, remember it, and let the network forecast."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting import layers
from bone_core.forecasting.online.envelope import Envelope
from bone_core.forecasting.online.expectation import Expectation
from bone_core.forecasting.online.history import (
    DAYS,
    ERROR_DAYS,
    LAST,
    OFFSETS,
    History,
    Revision,
    at_ages,
)
from bone_core.forecasting.online.hypotheses import SPIKE, STUCK, USUAL
from bone_core.forecasting.online.moments import Moment, leads
from bone_core.forecasting.online.network import Network, Prediction, past_errors
from bone_core.forecasting.online.screen import Screen
from bone_core.forecasting.online.screening import Verdict, screen
from bone_core.forecasting.timeline.calendar import Dates

_UNLIKE = 1e-6  # the weight of a day of the other kind, which counts only if there is no like one
_RECENCY = np.exp2(-np.arange(DAYS, dtype=np.float32) / tuned.LEVEL_HALF_LIFE_DAYS)


class State(NamedTuple):
    screen: Screen
    expected: Expectation

    @staticmethod
    def initial(hour: int) -> "State":
        return State(Screen.initial(hour), Expectation.none())


class Screened(NamedTuple):
    """What screening has to report."""

    bounds: Float[Array, " 2"]  # no quantile is below the first, and no median above the second
    flat: Scalar  # the load of a flat line that has lasted, which is then the forecast; else NaN
    verdict: Verdict
    runs: Float[Array, "kinds 3"]  # each one's weight, length and factor
    held_out: Int[Array, ""]  # SPIKE or STUCK, if readings have been for hours; else USUAL


class Draft(NamedTuple):
    """What the agent is handed."""

    load: Scalar
    prediction: Prediction  # for each lead
    screened: Screened
    probability: Scalar
    runlength: Scalar


def step(
    weights: layers.Weights, state: State, history: History, moment: Moment, hour: int
) -> tuple[State, History, Draft]:
    envelope = Envelope.of(history, state.screen.excursion.length, hour)
    screened, verdict = screen(state.screen, moment, state.expected, envelope, hour)
    # Forecasts from forecasts drift, so they stand in for some hours only.
    fresh = (moment.elapsed == 1) & (state.screen.since_followed <= tuned.BRIDGED_HOURS * hour)
    forecast = jnp.where(fresh, state.expected.load, jnp.nan)
    history = history.after(moment.elapsed, moment.load, forecast)
    history = history.revised(*verdict.revisions)

    # The network works in the unit of the usual regime, on the readings as the leader sees them.
    leader = screened.leader
    factor = screened.factors[leader]
    view = Revision(screened.lengths[leader], 0, 1 / factor)
    lags = 24 * hour * np.arange(DAYS + 1, dtype=np.int32) + moment.shifts
    ages = lags[..., None] - np.outer(leads(hour), OFFSETS).astype(np.int32)[:, None]
    doubted = Revision(screened.excursion.length, screened.lengths[leader], jnp.nan)
    loads = at_ages(history.loads, ages) * view.factors(ages) * doubted.factors(ages)
    forecasts = at_ages(history.forecasts, ages[:, : ERROR_DAYS + 1])
    prediction = jax.vmap(_predicted, (None, 0, 0, 0, 0))(
        weights, loads, forecasts[:, 0], moment.dates, moment.hours
    )
    errors = past_errors(loads[0, : ERROR_DAYS + 1] - forecasts[0], moment.dates[0])
    inputs = layers.side_by_side(
        prediction.median.shape, prediction.inputs, errors / prediction.size[:, None]
    )
    former = lags[0, 1:] > screened.change.length
    expected = Expectation.of(
        prediction.median[0], prediction.size[0], loads[0, 1:], moment.dates[0], former
    )

    factor = jnp.where(jnp.isnan(factor), 1, factor)
    doubt = jnp.clip(screened.since_followed, screened.excursion.length > 0, 24 * hour)  # in steps
    widening = abs(factor) * (1 + doubt) ** tuned.ERROR_GROWTH
    settled = (screened.excursion.length == 0) & (verdict.revisions[0].factor == 1)
    never_negative = (envelope.low >= 0) & (factor > 0) & ~(moment.load < 0)
    capped = envelope.capped & settled & ~(moment.load > envelope.high)
    flat = (leader == STUCK) & (screened.excursion.length >= tuned.BRIDGED_HOURS * hour)
    long_held = (leader >= SPIKE) & (screened.excursion.length >= tuned.LASTING_HOURS * hour)
    shares = screened.runs.weights[:SPIKE]
    runlengths = screened.lengths - 1
    summary = Screened(
        bounds=jnp.where(
            jnp.stack([never_negative, capped]),
            jnp.stack([0, envelope.high]),
            np.array([-np.inf, np.inf], np.float32),
        ),
        flat=jnp.where(flat, screened.last_load, jnp.nan),
        verdict=verdict,
        runs=jnp.stack([screened.runs.weights, screened.lengths, screened.lasting_factors], 1),
        held_out=jnp.where(long_held, leader, USUAL),
    )
    draft = Draft(
        load=moment.load,
        prediction=Prediction(factor * prediction.median, widening * prediction.offsets, inputs),
        screened=summary,
        probability=screened.probability,
        runlength=shares @ runlengths[:SPIKE] + (1 - shares.sum()) * runlengths[USUAL],
    )
    return State(screened, expected), history, draft


def _predicted(
    weights: layers.Weights,
    loads: Float[Array, "days+1 offsets"],
    stand_ins: Float[Array, " offsets"],
    dates: Int[Array, "days+1 columns"],
    hour: Scalar,
) -> Prediction:
    """A reading of today that is missing is what had been forecast; the last, failing that, is the
    mean of the like days."""
    today = jnp.where(jnp.isnan(loads[0]), stand_ins, loads[0])
    unknown_last = jnp.isnan(today) & (OFFSETS == 0)
    day_off = Dates.of(dates).day_off
    known = jnp.isfinite(loads[1:, LAST])
    likeness = known * _RECENCY * jnp.where(day_off[1:] == day_off[0], 1, _UNLIKE)
    usual = jnp.where(known, loads[1:, LAST], 0) @ likeness / likeness.sum()
    today = jnp.where(unknown_last, usual, today)
    loads = jnp.concatenate([today[None], loads[1:]])
    # The network has learnt from loads, so a meter that only ever exports is turned over.
    sign = jnp.where((loads > 0).any(), 1.0, -1.0)
    scale = sign * jnp.fmax(abs(loads), 1e-30).max()
    made: Any = Network().apply(weights, loads / scale, dates, hour)
    offsets = scale * jnp.where(sign > 0, made.offsets, made.offsets[::-1])
    return Prediction(scale * made.median, offsets, sign * made.inputs)

"""The rest of a step: an agent corrects the network for this series, and the band is calibrated.

This part is compiled by itself, so that a configured agent costs no more than its own compilation.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

import bone_core
from bone_core import Agent, methods, models, posteriors
from bone_core._arrays import each, push, repeat, take
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.layers import squash
from bone_core.forecasting.online.moments import leads
from bone_core.forecasting.online.step import Draft, Screened
from bone_core.forecasting.results import BAND, LEVELS
from bone_core.forecasting.timeline.grid import DAYS_A_WEEK

Recipe: TypeAlias = Callable[[int], Agent]  # from the number of inputs

INPUTS = 38
# An agent sees errors and inputs in a unit that makes a usual error this large.
USUAL_ERROR = 0.3

_LONGEST_CORRECTION = 2 * tuned.AGENT_REACH
_WIDEST = np.log(tuned.PLAUSIBLE_FACTOR)  # the most that a band is widened or narrowed, in logs
_GAUGE_HOURS = 24 * DAYS_A_WEEK  # their memory, and the warm-up: every weekday is in it
_MISSES = 2 * LEVELS[BAND[0]]  # the share of loads that should fall outside the band
_UP_TO_THE_MEDIAN = np.array(LEVELS) <= 0.5
_MIDDLE = abs(np.array(LEVELS) - 0.5) <= tuned.FLAT_LINE_LASTS - 0.5


def default(inputs: int) -> Agent:
    """A robust Kalman filter for weights that drift."""
    model = models.linear(inputs, noise=USUAL_ERROR**2, prior_variance=tuned.AGENT_PRIOR)
    robust = posteriors.Robust(posteriors.Conjugate(), tuned.AGENT_THRESHOLD)
    return methods.c_aci(model, drift=tuned.AGENT_DRIFT, posterior=robust)


def paper(inputs: int) -> Agent:
    """The BONE paper's: RL[1]-OUPR on a small network."""
    return methods.rl_oupr(models.mlp(inputs))


class Issue(NamedTuple):
    """A forecast that waits for its reading."""

    inputs: Float[Array, "*n inputs"]
    median: Float[Array, "*n"]  # the network's
    size: Float[Array, "*n"]
    band: Float[Array, "*n 3"]
    last_load: Float[Array, "*n"]


class Gauges(NamedTuple):
    """Means over about a week, an hour ahead."""

    error: Scalar
    naive_error: Scalar
    coverage: Scalar
    load: Scalar


class State(NamedTuple):
    agents: bone_core.State  # one for each lead
    log_widths: Float[Array, " leads"]  # of the bands, relative to the network's
    issues: Issue  # for each step of the last hour, newest first, and each lead
    gauges: Gauges
    scored: Scalar  # readings in the gauges
    readings: Scalar

    @staticmethod
    def initial(recipe: Recipe, hour: int) -> "State":
        shape = hour, len(leads(hour))
        widths = (INPUTS,), (), (), (len(BAND),), ()
        return State(
            agents=repeat(recipe(INPUTS).init(), shape[1]),
            log_widths=jnp.zeros(shape[1]),
            issues=Issue._make(jnp.full((*shape, *width), jnp.nan) for width in widths),
            gauges=Gauges._make(jnp.zeros(len(Gauges._fields))),
            scored=jnp.zeros(()),
            readings=jnp.zeros(()),
        )


class Report(NamedTuple):
    """All that a step gives out."""

    band: Float[Array, " 3"]  # that had been issued for this reading an hour before
    knots: Float[Array, "leads levels"]
    example: Float[Array, " inputs+1"]  # that the next step's agent has just seen, its target last
    gauges: Gauges
    ready: Bool[Array, ""]
    inaccurate: Bool[Array, ""]
    probability: Scalar
    runlength: Scalar
    screened: Screened


def step(recipe: Recipe, state: State, draft: Draft, hour: int) -> tuple[State, Report]:
    agent = recipe(INPUTS)
    due: Issue = jax.tree.map(lambda queue: _due(queue, hour), state.issues)
    load = jnp.where(draft.screened.verdict.sound, draft.load, jnp.nan)
    misses = (load - due.median) / due.size
    targets = USUAL_ERROR * jnp.clip(misses, -2 * _LONGEST_CORRECTION, 2 * _LONGEST_CORRECTION)
    agents = each(lambda *given: agent.step(*given)[0], state.agents, due.inputs, targets)

    # An odd reading counts against the band too, or the band would hold only those that were not.
    scored = jnp.isfinite(draft.load + due.band[:, 1])
    inside = (due.band[:, 0] <= draft.load) & (draft.load <= due.band[:, 2])
    pace = tuned.BAND_PACE / hour
    log_widths = jnp.clip(state.log_widths + scored * pace * (~inside - _MISSES), -_WIDEST, _WIDEST)

    prediction = draft.prediction
    unit = tuned.AGENT_REACH / 2
    inputs = USUAL_ERROR * unit * squash(jnp.nan_to_num(prediction.inputs) / unit)
    corrections = each(lambda *given: agent.predict(*given).mean, agents, inputs) / USUAL_ERROR
    corrections = jnp.clip(jnp.nan_to_num(corrections), -_LONGEST_CORRECTION, _LONGEST_CORRECTION)
    medians = prediction.median + prediction.size * corrections
    knots = medians[:, None] + jnp.exp(log_widths)[:, None] * prediction.offsets
    knots = _with_a_flat_line(knots, draft.screened.flat)
    knots = within(knots, draft.screened.bounds)
    last_loads = jnp.broadcast_to(load, medians.shape)
    issue = Issue(inputs, prediction.median, prediction.size, knots[:, BAND], last_loads)

    gauges, count = _gauged(state, load, take(due, -1), inside[-1], draft, hour)
    readings = state.readings + jnp.isfinite(draft.load)
    naive_error = gauges.naive_error + tuned.LEAST_NOISE * gauges.load
    probability, runlength = _runlength_gauges(agent, take(agents, 0), draft, hour)
    report = Report(
        band=due.band[-1],
        knots=knots,
        example=jnp.append(due.inputs[0], targets[0]),
        gauges=jax.tree.map(lambda gauge: jnp.where(count > 0, gauge, jnp.nan), gauges),
        ready=readings >= _GAUGE_HOURS * hour,
        inaccurate=(count >= 24 * hour) & (gauges.error > tuned.DEGRADED_RATIO * naive_error),
        probability=probability,
        runlength=runlength,
        screened=draft.screened,
    )
    issues = jax.tree.map(push, state.issues, issue)
    return State(agents, log_widths, issues, gauges, count, readings), report


def within(knots: Any, bounds: Any) -> Any:
    """No quantile goes below the first bound, and no median above the second."""
    arrays = knots.__array_namespace__()
    capped = arrays.where(_UP_TO_THE_MEDIAN, arrays.minimum(knots, bounds[1]), knots)
    return arrays.maximum(capped, bounds[0])


def _with_a_flat_line(knots: Array, flat: Scalar) -> Array:
    """It takes the middle quantiles, and the outer ones still reach to the usual load."""
    reaching = jnp.where(_UP_TO_THE_MEDIAN, jnp.minimum(knots, flat), jnp.maximum(knots, flat))
    return jnp.where(jnp.isnan(flat), knots, jnp.where(_MIDDLE, flat, reaching))


def _due(queue: Array, hour: int) -> Array:
    return jnp.stack([queue[lead - 1, n] for n, lead in enumerate(leads(hour))])


def _gauged(
    state: State, load: Scalar, due: Issue, inside: Array, draft: Draft, hour: int
) -> tuple[Gauges, Scalar]:
    """They count the readings that are learnt from, and follow a change of level or unit."""
    values = jnp.stack([abs(load - due.band[1]), abs(load - due.last_load), inside, abs(load)])
    counts = jnp.isfinite(values).all()
    count = jnp.minimum(state.scored + counts, _GAUGE_HOURS * hour)
    factor = abs(jnp.nan_to_num(draft.screened.verdict.revisions[0].factor, nan=1))
    means = jnp.stack(state.gauges) * jnp.stack([factor, factor, 1, factor])
    return Gauges._make(jnp.where(counts, means + (values - means) / count, means)), count


def _runlength_gauges(
    agent: Agent, state: bone_core.State, draft: Draft, hour: int
) -> tuple[Scalar, Scalar]:
    """The probability of a change, and the expected runlength: the agent's own, if it has any."""
    runlengths = agent.runlengths(state)
    if runlengths is None:
        return draft.probability, draft.runlength
    lengths, weights = runlengths
    # Its first run begins with the series, and is no change.
    recent = (lengths < 24 * hour) & (lengths + 1 < draft.screened.runs[0, 1] - 1)
    return jnp.maximum(draft.probability, weights @ recent), weights @ lengths

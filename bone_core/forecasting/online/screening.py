"""Each reading is weighed by the runlength agent, and all else follows from its posterior.

The heaviest hypothesis says how the next step sees the readings of its run. A regime that lasts is
confirmed: it revises the history, raises an event, and becomes the usual one. The readings from the
first odd one to the return, or to that confirmation, are an excursion. When it is over, it is held
out only if it was surely a fault. Otherwise the meter is believed.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from bone_core._arrays import choose
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online import hypotheses
from bone_core.forecasting.online.envelope import RULING_OUT_DAYS, Envelope
from bone_core.forecasting.online.expectation import Expectation
from bone_core.forecasting.online.history import DAYS, FOREVER, Revision
from bone_core.forecasting.online.hypotheses import (
    KINDS,
    NEGATED,
    PATTERN,
    RESTORED,
    SCALED,
    SPIKE,
    STUCK,
    USUAL,
)
from bone_core.forecasting.online.moments import Moment
from bone_core.forecasting.online.pattern import DEVIATION
from bone_core.forecasting.online.screen import Change, Confirmation, Excursion, Outlier, Screen
from bone_core.forecasting.online.weighing import weighed
from bone_core.runs import IMPOSSIBLE


class Finding(NamedTuple):
    """What an event is made of. `kind` is a hypothesis, and USUAL if there is no event."""

    kind: ArrayLike
    length: ArrayLike
    factor: ArrayLike
    probability: ArrayLike


class Verdict(NamedTuple):
    revisions: tuple[Revision, Revision]
    finding: Finding
    ended: Float[Array, " 2"]  # the length of what has ended, or 0; and of what has followed it
    sound: Bool[Array, ""]  # the reading is an ordinary one, after an ordinary one


class _Judgement(NamedTuple):
    """What the posterior says of this reading. All but the first three are true or false."""

    leader: Array
    length: Scalar  # of the leader's run
    excursion: Excursion  # with this reading
    confirmed: Array  # the leader is a regime, and becomes the usual one
    stuck: Array  # a flat line has lasted, and is reported now
    returned: Array  # the load is back from its excursion
    over: Array  # the excursion has ended, by a return or a confirmation
    implausible: Array  # and it had gone beyond the envelope
    faulty: Array  # and it is held out

    @property
    def restored(self) -> Array:
        return self.confirmed & (self.leader == RESTORED)

    @property
    def rescaled(self) -> Array:
        return self.confirmed & ((self.leader == SCALED) | (self.leader == NEGATED))

    @property
    def since(self) -> Scalar:
        """The steps that have followed the excursion."""
        return jnp.where(self.returned, 1, self.length)


def screen(
    before: Screen, moment: Moment, expected: Expectation, envelope: Envelope, hour: int
) -> tuple[Screen, Verdict]:
    load = moment.load
    planned = moment.planned & ~envelope.dwarfed_by(load)
    observed = jnp.isfinite(load + expected.load) & (envelope.days >= 1) & ~planned
    state = before.aged(moment.elapsed, hour)
    state = weighed(state, moment, expected, envelope, observed, planned, hour)
    judged = _judged(state, before.leader, load, expected.load, envelope, observed, hour)

    flat_line = judged.excursion.length * (judged.over & judged.excursion.stuck)
    ended = jnp.where(judged.restored, state.change.length, flat_line)
    verdict = Verdict(
        revisions=_revisions(state, judged, envelope, hour),
        finding=_finding(state, judged, load - expected.load),
        ended=jnp.stack([ended, judged.since]),
        sound=observed & (judged.excursion.length == 0) & (before.since_followed == 0),
    )
    return _carried_on(state, judged, load, hour), verdict


def _judged(
    state: Screen,
    last_leader: Array,
    load: Scalar,
    forecast: Scalar,
    envelope: Envelope,
    observed: Array,
    hour: int,
) -> _Judgement:
    leader = state.leader
    length = state.lengths[leader]
    odd = leader > PATTERN
    sure = observed & (state.runs.weights[leader] > tuned.ALERT_PROBABILITY)
    lasting = sure & (length > tuned.LASTING_HOURS * hour)
    may_be_stuck = state.runs.weights[STUCK] > tuned.NEGLIGIBLE_SHARE
    # A run also grows during a fault, so one wild reading that happens to fit it proves nothing.
    no_fault = (leader < SPIKE) & (last_leader < SPIKE) & ~may_be_stuck
    confirmed = lasting & (leader != USUAL) & no_fault
    excursion = state.excursion.extended(load, forecast, odd, length)
    stuck = lasting & (leader == STUCK) & ~excursion.stuck
    returned = ~odd & (excursion.length > 0) & jnp.isfinite(load)
    over = returned | (confirmed & odd)
    implausible = over & envelope.excludes(excursion.furthest)
    habitual = state.outlier.recurs_in(excursion, envelope, hour)
    faulty = jnp.where(implausible, ~habitual, over & excursion.stuck)
    return _Judgement(
        leader, length, excursion, confirmed, stuck, returned, over, implausible, faulty
    )


def _revisions(
    state: Screen, judged: _Judgement, envelope: Envelope, hour: int
) -> tuple[Revision, Revision]:
    """The first scales all that came before a change. The second holds readings out."""
    onset = jnp.where(judged.restored, state.change.length, judged.length)
    scaling = Revision(FOREVER, onset, state.lasting_factors[judged.leader])

    day = 24 * hour
    excursion = Revision(judged.excursion.length, judged.since, jnp.nan).only_if(judged.faulty)
    undone_change = Revision(onset, judged.since, jnp.nan)
    implausible_start = Revision(DAYS * day + 1, RULING_OUT_DAYS * day, jnp.nan)
    holding_out = choose(judged.restored & state.change.faulty, undone_change, excursion)
    holding_out = choose(envelope.implausible_start & ~judged.over, implausible_start, holding_out)
    return scaling.only_if(judged.confirmed), holding_out


def _finding(state: Screen, judged: _Judgement, miss: Scalar) -> Finding:
    leader = judged.leader
    excursion = judged.excursion
    gone_back = abs(miss) < abs(excursion.furthest - excursion.forecast) / 2
    spike = judged.returned & ~excursion.stuck & (gone_back | judged.faulty)
    is_a_change = judged.confirmed & (leader != NEGATED)
    reported = judged.stuck | (judged.confirmed & ~judged.restored)

    flattening = state.runs.beliefs.mean[PATTERN, 0] * DEVIATION * state.pattern.usual_size
    excess = excursion.furthest / excursion.forecast
    factor = jnp.where(judged.rescaled, state.factors[leader], excess)
    return Finding(
        kind=jnp.where(spike, SPIKE, jnp.where(reported, leader, USUAL)),
        length=jnp.where(judged.confirmed, judged.length, excursion.length),
        factor=jnp.where(leader == PATTERN, 1 - flattening, factor),
        probability=jnp.where(is_a_change, state.probability, state.runs.weights[leader]),
    )


def _carried_on(state: Screen, judged: _Judgement, load: Scalar, hour: int) -> Screen:
    excursion = judged.excursion._replace(stuck=judged.excursion.stuck | judged.stuck)
    outlier = Outlier(excursion.length, excursion.furthest)
    followed = jnp.isfinite(load) & (jnp.isfinite(state.factors[judged.leader]) | judged.confirmed)
    # A flat line explains the jump that began it, so it can end only in the usual regime.
    jumps = np.isin(range(KINDS), (SCALED, NEGATED))
    log_weights = state.runs.log_weights
    no_jumps = jnp.where(jumps, log_weights[USUAL] + IMPOSSIBLE, log_weights)
    flat = excursion.stuck & (judged.leader == STUCK)
    state = state._replace(
        runs=state.runs._replace(log_weights=jnp.where(flat, no_jumps, log_weights)),
        last_load=jnp.where(jnp.isnan(load), state.last_load, load),
        since_followed=jnp.where(followed, 0, state.since_followed),
        excursion=choose(judged.over, Excursion.none(), excursion),
        outlier=choose(judged.implausible, outlier, state.outlier),
    )
    return choose(judged.confirmed, _with_a_new_usual(state, judged, hour), state)


def _with_a_new_usual(state: Screen, judged: _Judgement, hour: int) -> Screen:
    """The leader's run goes on as the usual one, and all others start again."""
    leader = judged.leader
    runs = hypotheses.agent(hour).init()
    earlier = state.change
    first = jnp.isnan(earlier.factor)
    longer = Change(
        length=jnp.where(first, judged.length, earlier.length),
        factor=jnp.where(first, 1, earlier.factor) * state.factors[leader],
        applied=earlier.applied * state.lasting_factors[leader],
        faulty=earlier.faulty | judged.faulty,
    )
    days_recent = jnp.where(leader == PATTERN, tuned.RECENT_DAYS, 1)
    steps_left = days_recent * 24 * hour - judged.length + 1
    return state._replace(
        runs=runs._replace(psi=runs.psi.at[USUAL].set(state.runs.psi[leader])),
        factors=jnp.ones_like(state.factors),
        lasting_factors=jnp.ones_like(state.factors),
        change=choose(judged.rescaled, longer, choose(leader == PATTERN, earlier, Change.none())),
        confirmation=Confirmation(state.probability * ~judged.restored, steps_left),
        settled_for=jnp.zeros(()),
    )

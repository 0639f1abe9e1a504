"""The forecast at any lead: the regression, read by the network, stacked and mixed.

There are two of all that follows the regression: one for forecasts that know the weather, and one
for those that do not. Each reading is the outcome of a forecast at every lead. Those that are due
are made again from what was known at their origins, so nothing waits in a queue.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from bone_core import State
from bone_core._arrays import choose, repeat, take
from bone_core._types import Scalar
from bone_core.forecasting.averages import Average, only_if
from bone_core.forecasting.features.history import Day, History, Moment
from bone_core.forecasting.features.lags import Design
from bone_core.forecasting.features.selection import SELECTED
from bone_core.forecasting.features.similar_days import Daily, Views, mean
from bone_core.forecasting.features.tokens import DAYS, Query, Tokens
from bone_core.forecasting.features.weather import Described
from bone_core.forecasting.predictors import mixture, network
from bone_core.forecasting.predictors.column import EARLIER, LAST
from bone_core.forecasting.predictors.mixture import Experts
from bone_core.forecasting.predictors.network import Prior
from bone_core.forecasting.predictors.regression import Fit, Regression
from bone_core.forecasting.predictors.stackers import Evidence, Stackers
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.grid import DAY, EARLY, MAX_HORIZON, Grid
from bone_core.forecasting.uncertainty.bands import Bands, flat_profile

BLIND, INFORMED = 0, 1  # the axis `modes`: without and with the weather
_MODES = np.array([False, True])
_FIELDS = len(Moment._fields)


class Shared(NamedTuple):
    """Every array has a leading axis of modes."""

    stackers: State
    expert_errors: Average
    bands: Bands


class Paged(NamedTuple):
    """The past days at one time of day."""

    loads: Daily
    days: Daily  # of `Day`
    snapshots: Daily  # each day's Moment, then its Fit
    profiles: Average  # of the next step's error, for each mode


class Target(NamedTuple):
    """What the columns say of the step to forecast."""

    weather: Described
    rival: Scalar
    extrapolation: Scalar  # the error that rare weather adds


class Issued(NamedTuple):
    """A forecast and its workings, each with an axis of modes."""

    design: Design
    experts: Experts
    load: Float[Array, " modes"]
    unit: Float[Array, " modes"]  # of its error, for the bands


@dataclass(frozen=True)
class Leads:
    grid: Grid
    regression: Regression
    stackers: Stackers

    def init(self) -> tuple[Shared, Paged]:
        paged = Paged(
            Daily.empty(AGES[-1]),
            Daily.empty(len(DAYS), len(Day._fields)),
            Daily.empty(MAX_HORIZON // DAY, _FIELDS + SELECTED + 1 + self.regression.size),
            repeat(flat_profile(), 2),
        )
        return repeat(
            Shared(self.stackers.init(), mixture.init(self.grid), Bands.wide(self.grid)), 2
        ), paged

    def explained(self, paged: Paged, slot: Slot, days: ArrayLike, target: Target) -> Array:
        """`Regression.predict`, as it was fitted `days` before the slot."""
        snapshot = paged.snapshots.before(slot.day, days)
        return self.regression.predict(Fit.of(snapshot[_FIELDS:]), slot, target.weather)

    def issue(
        self,
        shared: Shared,
        paged: Paged,
        slot: Slot,
        target: Target,
        origin: Moment,
        lead: Array,
        days: Array,
    ) -> Issued:
        """The forecast from `origin`, which is `lead` steps before the slot.

        It reads the slot's time of day as it was known `days` before.
        """
        grid, past = self.grid, paged.days.until(slot.day - 1)
        loads = only_if(days <= AGES, paged.loads.before(slot.day, AGES))
        levels = Views.of(slot).means(loads)
        usual, explained = regression = self.explained(paged, slot, days, target)
        residuals = only_if(days <= DAYS, Day(*past.T).residual)
        residual = mean(Views.of(slot).fast[: len(DAYS)], residuals)

        def from_network() -> Prior:
            weights, tokens = network.shipped(), Tokens.of(loads, past, days, origin, slot)
            keys = network.encode(weights, tokens)

            def in_mode(informed: Array) -> Prior:
                query = Query.of(tokens, origin, slot, lead, regression, informed, grid)
                return network.predict(weights, tokens, keys, query)

            priors: Prior = jax.lax.map(in_mode, _MODES)
            return priors

        def stacked(own: Shared, prior: Prior, informed: Array) -> Issued:
            reads, rival = informed | (lead > 1), only_if(informed, target.rival)
            expected = only_if(reads, jnp.where(informed, explained, usual))
            evidence = Evidence(
                prior.load, origin, levels, expected, only_if(reads, residual), rival
            )
            # At short leads, the last reading has most of the effect of rare weather in it.
            rare = informed * target.extrapolation * jnp.minimum(lead / grid.day, 1) ** 0.5
            return self._stacked(own, evidence, slot, lead, jnp.hypot(prior.scale, rare))

        priors = jax.lax.cond(lead > 1, from_network, lambda: _next_step(origin, paged))
        return jax.vmap(stacked)(shared, priors, jnp.asarray(_MODES))

    def next_step(self, shared: Shared, paged: Paged, slot: Slot, origin: Moment) -> Issued:
        """What `issue` gives a step ahead without weather, at a fraction of the work."""
        levels = Views.of(slot).means(paged.loads.before(slot.day, AGES))
        own, prior = take((shared, _next_step(origin, paged)), BLIND)
        evidence = Evidence(prior.load, origin, levels, *jnp.full(3, jnp.nan))
        return repeat(self._stacked(own, evidence, slot, 1, prior.scale), 2)

    def _stacked(
        self, own: Shared, evidence: Evidence, slot: Slot, lead: Array | int, unit: Scalar
    ) -> Issued:
        """In one mode. A user's agent has the last word, so the mixture then steps aside."""
        design, shares = self.stackers.design(evidence, slot, lead), self.grid.shares(lead)
        stacked = self.stackers.predict(own.stackers, design, shares)
        experts = Experts(stacked, evidence.levels.weekday, evidence.rival)
        mixed = mixture.predict(own.expert_errors, experts, shares)
        return Issued(design, experts, stacked if self.stackers.recipe else mixed, unit)

    def reissue(
        self,
        shared: Shared,
        paged: Paged,
        slot: Slot,
        target: Callable[[Array], Target],
        history: History,
    ) -> tuple[Issued, Moment]:
        """The forecasts of the step after the newest at `Grid.due`, and their origins.

        `target` gives the weather of a track.
        """
        grid = self.grid

        def again(lead: Array) -> tuple[Issued, Moment]:
            days = -(-lead // grid.day)
            days_ago = paged.snapshots.before(slot.day, days)[:_FIELDS]
            hours_ago = history.moments[jnp.minimum(lead, len(history.moments)) - 1]
            origin = Moment(*jnp.where(lead < grid.day, hours_ago, days_ago))
            none = history.newest._replace(measured=jnp.zeros(()))
            origin = choose(jnp.isnan(origin.load), none, origin)
            foreseen = target(jnp.where(lead * grid.step >= EARLY, EARLIER, LAST))
            return self.issue(shared, paged, slot, foreseen, origin, lead, days), origin

        leads = jnp.asarray(grid.leads)[grid.due(slot.day, slot.page)]
        result: tuple[Issued, Moment] = jax.lax.map(again, leads)
        return result

    def learn(
        self,
        shared: Shared,
        paged: Paged,
        due: Int[Array, " due"],
        issued: Issued,
        loads: Float[Array, "due modes"],
        scales: Float[Array, "due modes"],
    ) -> tuple[Shared, Paged]:
        """From the load, which is NaN for each forecast that is not to count."""

        def in_mode(
            own: Shared, profile: Average, made: Issued, loads: Array, scales: Array
        ) -> tuple[Shared, Average]:
            misses = (loads - made.load) / scales
            bands, profile = own.bands.learn(profile, due, misses, self.grid)
            stackers = self.stackers.learn(own.stackers, due, made.design, loads, scales)
            misses = ((loads - jnp.stack(made.experts)) / scales).T
            errors = mixture.learn(own.expert_errors, due, misses, self.grid)
            return Shared(stackers, errors, bands), profile

        by_mode = jax.vmap(in_mode, (0, 0, 1, 1, 1))
        shared, profiles = by_mode(shared, paged.profiles, issued, loads, scales)
        return shared, paged._replace(profiles=profiles)


def _next_step(origin: Moment, paged: Paged) -> Prior:
    return Prior(jnp.full(2, origin.next_load), origin.step_unit * paged.profiles.value)


def remember(paged: Paged, slot: Slot, load: Scalar, day: Day, fit: Fit) -> Paged:
    """Add a day. Its moment is noted later, once the forecast from it has been made."""
    snapshot = jnp.concatenate([jnp.zeros(_FIELDS), fit.row])
    return paged._replace(
        loads=paged.loads.add(slot.day, load),
        days=paged.days.add(slot.day, jnp.stack(day)),
        snapshots=paged.snapshots.add(slot.day, snapshot),
    )


def note(paged: Paged, moment: Moment) -> Paged:
    values = paged.snapshots.values.at[0, :_FIELDS].set(jnp.stack(moment))
    return paged._replace(snapshots=paged.snapshots._replace(values=values))

"""The forecast at any lead: the regression, read by the network, stacked and mixed.

There are two of all that follows the regression: one for forecasts that know the weather, and one
for those that do not. The weather that was expected arrives only with a reading, so the forecasts
that are then due are made again, from what was known at their origins.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bone_core._arrays import choose, repeat, take
from bone_core._types import Scalar
from bone_core.forecasting.averages import Average, only_if
from bone_core.forecasting.features.column import EARLIER, LAST
from bone_core.forecasting.features.history import Day, Moment
from bone_core.forecasting.features.lags import Design
from bone_core.forecasting.features.selection import SELECTED
from bone_core.forecasting.features.similar_days import Daily, Views, mean
from bone_core.forecasting.features.tokens import DAYS, Query, Tokens
from bone_core.forecasting.features.weather import Described
from bone_core.forecasting.stages import mixture, network
from bone_core.forecasting.stages.bands import Band, flat_profile, profile_after
from bone_core.forecasting.stages.mixture import Experts
from bone_core.forecasting.stages.network import Prior
from bone_core.forecasting.stages.regression import Fit, Regression
from bone_core.forecasting.stages.stackers import Evidence, Stackers
from bone_core.forecasting.stages.turns import BEYOND_A_DAY, COUNT, NEXT, WITHIN_A_DAY, Turns
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.grid import EARLY, HOUR

BLIND, INFORMED = 0, 1  # the axis `modes`: without and with the weather
_MODES = np.array([False, True])
_FIELDS = len(Moment._fields)


class Learnt(NamedTuple):
    """At one lead, in one mode."""

    stacker: Any
    expert_errors: Average
    band: Band


class Origins(NamedTuple):
    """Steps that some leads will be forecast from: each one's `Moment`, and on a page its `Fit`."""

    numbers: Int[Array, " origins"]
    rows: Float[Array, "origins fields"]

    @staticmethod
    def none(count: int, size: int) -> "Origins":
        never = jnp.full(count, np.iinfo(np.int32).min, jnp.int32)
        return Origins(never, jnp.full((count, size), jnp.nan))

    def add(self, wanted: Bool[Array, " origins"], now: Array, row: Array) -> "Origins":
        return Origins(
            jnp.where(wanted, now, self.numbers), jnp.where(wanted[:, None], row, self.rows)
        )


class Shared(NamedTuple):
    learnt: Learnt  # with leading axes of modes and leads
    origins: Origins  # of the leads within a day


class Paged(NamedTuple):
    """The past days at one time of day."""

    loads: Daily
    days: Daily  # of `Day`
    latest: Origins  # one
    origins: Origins  # of the leads beyond a day
    profiles: Average  # of the next step's error, for each mode

    @property
    def fit(self) -> Fit:
        return Fit.of(self.latest.rows[0, _FIELDS:])

    def remembered(self, slot: Slot, load: Scalar, day: Day) -> "Paged":
        days = self.days.add(slot.day, jnp.stack(day))
        return self._replace(loads=self.loads.add(slot.day, load), days=days)


class Target(NamedTuple):
    """What the columns say of the step to forecast."""

    weather: Described
    external: Scalar  # another party's forecast
    extrapolation: Scalar  # the error that rare weather adds


class Issued(NamedTuple):
    """A forecast and its workings, each with an axis of modes."""

    design: Design
    experts: Experts
    load: Float[Array, " modes"]
    unit: Float[Array, " modes"]  # of its error, for the bands


@dataclass(frozen=True)
class Leads:
    turns: Turns
    regression: Regression
    stackers: Stackers

    def init(self) -> tuple[Shared, Paged]:
        size = _FIELDS + SELECTED + 1 + self.regression.size
        paged = Paged(
            Daily.empty(AGES[-1]),
            Daily.empty(len(DAYS), len(Day._fields)),
            Origins.none(1, size),
            Origins.none(len(BEYOND_A_DAY), size),
            repeat(flat_profile(), 2),
        )
        bands = [Band.wide(lead == NEXT) for lead in range(COUNT)]
        band = jax.tree.map(lambda *each: jnp.stack(each), *bands)
        learnt = Learnt(*repeat((self.stackers.init(), mixture.init()), COUNT), band)
        return Shared(repeat(learnt, 2), Origins.none(len(WITHIN_A_DAY), _FIELDS)), paged

    def issue(
        self,
        shared: Shared,
        paged: Paged,
        slot: Slot,
        target: Target,
        origin: Moment,
        fit: Fit,
        lead: Array,
        days: Array,
    ) -> Issued:
        """The forecast from `origin`, which is `lead` steps before the slot.

        It reads the slot's time of day as it was known, and fitted, `days` before.
        """
        grid, shares = self.turns.grid, self.turns.shares(lead)
        loads = only_if(days <= AGES, paged.loads.before(slot.day, AGES))
        levels, past = Views.means(slot, loads), paged.days.until(slot.day - 1)
        usual, explained = regression = self.regression.predict(fit, slot, target.weather)
        residuals = only_if(days <= DAYS, Day(*past.T).residual)
        residual = mean(Views.of(slot).fast[: len(DAYS)], residuals)

        def from_next_step() -> Prior:
            return Prior(jnp.full(2, origin.next_load), origin.step_unit * paged.profiles.value)

        def from_network() -> Prior:
            weights, tokens = network.shipped(), Tokens.of(loads, levels, past, days, origin, slot)
            keys = network.encode(weights, tokens)

            def from_mode(mode: Array, priors: Prior) -> Prior:
                query = Query.of(tokens, origin, slot, lead, regression, mode == INFORMED, grid)
                return choose(mode <= _MODES, network.predict(weights, tokens, keys, query), priors)

            modes = 1 + target.weather.known.any()  # with no weather, the second repeats the first
            priors: Prior = jax.lax.fori_loop(0, modes, from_mode, from_next_step())
            return priors

        def stacked(own: Learnt, prior: Prior, informed: Array) -> Issued:
            """A user's agent has the last word, so the mixture then steps aside."""
            reads, external = informed | (lead > 1), only_if(informed, target.external)
            expected = only_if(reads, jnp.where(informed, explained, usual))
            evidence = Evidence(
                prior.load, origin, levels, expected, only_if(reads, residual), external
            )
            design = self.stackers.design(evidence, slot, lead)
            load = self.stackers.predict(own.stacker, design, shares)
            experts = Experts(load, levels.weekday, external)
            if not self.stackers.recipe:
                load = mixture.predict(shares @ own.expert_errors.value, experts)
            # At short leads, the last reading has most of the effect of rare weather in it.
            rare = informed * target.extrapolation * jnp.minimum(lead / grid.day, 1) ** 0.5
            return Issued(design, experts, load, jnp.hypot(prior.scale, rare))

        priors = jax.lax.cond(lead > 1, from_network, from_next_step)
        return jax.vmap(stacked)(shared.learnt, priors, jnp.asarray(_MODES))

    def reissue(
        self,
        shared: Shared,
        paged: Paged,
        slot: Slot,
        target: Callable[[Array], Target],
        newest: Moment,
    ) -> tuple[Issued, Float[Array, "due modes"], Bool[Array, " due"]]:
        """The forecasts of the step after the `newest` that are due; the errors that they expected;
        and whether each had a reading at its origin. `target` gives the weather of a track.
        """
        grid, now, last = self.turns.grid, self._number(slot), jnp.stack(newest)
        days = jax.tree.map(lambda *both: jnp.concatenate(both), paged.latest, paged.origins)
        numbers = jnp.concatenate([now[None] - 1, shared.origins.numbers, days.numbers])
        moments = jnp.concatenate([last[None], shared.origins.rows, days.rows[:, :_FIELDS]])

        def again(which: Array) -> tuple[Issued, Array, Array]:
            lead = self.turns.leads[which]
            known = numbers[which] == now - lead
            origin = Moment(*jnp.where(known, moments[which], last))
            fit = Fit.of(days.rows[jnp.maximum(which - BEYOND_A_DAY[0] + 1, 0), _FIELDS:])
            foreseen = target(jnp.where(lead >= grid.steps(EARLY // HOUR), EARLIER, LAST))
            before = -(-lead // grid.day)
            issued = self.issue(shared, paged, slot, foreseen, origin, fit, lead, before)
            sizes = self.sizes(shared, origin.volatility)[:, which]
            return issued, issued.unit * sizes, known & (origin.measured > 0)

        result: tuple[Issued, Array, Array] = jax.lax.map(again, self.turns.due(now))
        return result

    def sizes(self, shared: Shared, volatility: Scalar) -> Float[Array, "modes leads"]:
        return shared.learnt.band.scale(volatility, self.turns.hours)

    def learn(
        self,
        shared: Shared,
        paged: Paged,
        slot: Slot,
        issued: Issued,
        loads: Float[Array, "due modes"],
        scales: Float[Array, "due modes"],
    ) -> tuple[Shared, Paged]:
        """From the load, which is NaN for each forecast that is not to count."""
        turns, grid, now = self.turns, self.turns.grid, self._number(slot)
        due = turns.due(now)

        def at_lead(index: Array, learnt: Learnt) -> Learnt:
            which = due[index]
            lead, period = turns.leads[which], turns.periods[which]
            overlap = jnp.maximum(jnp.minimum(lead, grid.day) / period, 1)

            def in_mode(each: Learnt, made: Issued, load: Scalar, scale: Scalar) -> Learnt:
                own, elapsed = take(each, which), period / grid.hour
                misses = (load - jnp.stack(made.experts)) / scale
                return Learnt(
                    self.stackers.learn(own.stacker, made.design, load, scale, overlap, grid.hour),
                    mixture.learn(own.expert_errors, misses, elapsed),
                    own.band.learn((load - made.load) / scale, lead / grid.hour, elapsed),
                )

            new = jax.vmap(in_mode)(learnt, *take((issued, loads, scales), index))
            put = partial(jax.lax.dynamic_update_index_in_dim, index=which, axis=1)
            updated: Learnt = jax.tree.map(put, learnt, new)
            return updated

        learnt = jax.lax.fori_loop(0, 2 + (due[2] != NEXT), at_lead, shared.learnt)
        profiles = profile_after(paged.profiles, ((loads - issued.load) / scales)[NEXT])
        return shared._replace(learnt=learnt), paged._replace(profiles=profiles)

    def noted(
        self, shared: Shared, paged: Paged, slot: Slot, moment: Moment, fit: Fit
    ) -> tuple[Shared, Paged]:
        """With this step as the origin of each lead whose next turn lies that far ahead."""
        now, row = self._number(slot).astype(jnp.int32), jnp.append(jnp.stack(moment), fit.row)
        wanted = self.turns.are_due(now + self.turns.leads)
        within = shared.origins.add(wanted[WITHIN_A_DAY], now, row[:_FIELDS])
        beyond = paged.origins.add(wanted[BEYOND_A_DAY], now, row)
        latest = Origins(now[None], row[None])
        return shared._replace(origins=within), paged._replace(latest=latest, origins=beyond)

    def _number(self, slot: Slot) -> Int[Array, ""]:
        """Of a step, by the local clock."""
        number: Array = slot.day * self.turns.grid.day + slot.page
        return number

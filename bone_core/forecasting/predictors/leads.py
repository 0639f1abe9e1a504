"""The forecast at any lead: regression and lags, stacked, mixed, and given a band.

There are two of all that follows the regression: one for forecasts that know the weather, and one
for those that do not. Each reading is the outcome of one forecast at every scored lead. Those are
made again from what was known at their origins, so nothing waits in a queue.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from bone_core import State
from bone_core._arrays import repeat, take
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import Average, filled, only_if
from bone_core.forecasting.features.blocks import Inputs
from bone_core.forecasting.features.history import History, Moment
from bone_core.forecasting.features.lags import Design, later
from bone_core.forecasting.features.similar_days import Daily, Views, mean
from bone_core.forecasting.predictors import lags, mixture
from bone_core.forecasting.predictors.mixture import Experts
from bone_core.forecasting.predictors.regression import Fit, Regression
from bone_core.forecasting.predictors.stackers import Evidence, Stackers
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.grid import DAY, MAX_HORIZON, Grid
from bone_core.forecasting.uncertainty.bands import Bands, flat_profile

BLIND, INFORMED = 0, 1  # the axis `modes`: without and with the weather


class Shared(NamedTuple):
    """Every array has a leading axis of modes."""

    stackers: State
    expert_errors: Average
    bands: Bands


class Paged(NamedTuple):
    """The past days at one time of day, and what has been learnt for it."""

    loads: Daily
    residuals: Daily
    snapshots: Daily  # each day's Moment, then its Fit
    filters: lags.Filters
    profiles: Average  # of the error, for each mode


class Target(NamedTuple):
    """What is known ahead of the step to forecast."""

    slot: Slot
    inputs: Inputs  # of the regression
    rival: Scalar


class Past(NamedTuple):
    """The target's time of day, as it was known some days before."""

    same_time: Moment
    fit: Fit
    levels: Views
    residuals: Views


class Issued(NamedTuple):
    """A forecast and its workings. All but the first have an axis of modes."""

    lag_design: Design
    design: Design
    experts: Experts
    load: Float[Array, " modes"]


@dataclass(frozen=True)
class Leads:
    grid: Grid
    regression: Regression
    stackers: Stackers

    def init(self) -> tuple[Shared, Paged]:
        grid = self.grid
        paged = Paged(
            Daily.empty(AGES[-1]),
            Daily.empty(tuned.RESIDUAL_DAYS),
            Daily.empty(MAX_HORIZON // DAY, len(Moment._fields) + 1 + self.regression.size),
            lags.init(grid),
            repeat(flat_profile(grid), 2),
        )
        return repeat(Shared(self.stackers.init(), mixture.init(grid), Bands.wide(grid)), 2), paged

    def past(self, paged: Paged, slot: Slot, days: ArrayLike) -> Past:
        """As known `days` before the slot."""
        views, fields = Views.of(slot), len(Moment._fields)
        snapshot = paged.snapshots.before(slot.day, days)

        def means(daily: Daily, ages: np.ndarray) -> Views:
            return views.means(only_if(ages >= days, daily.before(slot.day, ages)))

        return Past(
            Moment(*snapshot[:fields]),
            Fit(snapshot[fields + 1 :], snapshot[fields]),
            means(paged.loads, AGES),
            means(paged.residuals, AGES[: tuned.RESIDUAL_DAYS]),
        )

    def issue(
        self,
        shared: Shared,
        paged: Paged,
        target: Target,
        unit: Scalar,
        past: Past,
        origin: Moment,
        lead: Array,
    ) -> Issued:
        """The forecast from `origin`, which is `lead` steps before the target."""
        grid, same_time, levels = self.grid, past.same_time, past.levels
        lag_design = later(origin, same_time, levels, unit, target.slot, lead / grid.hour)
        # On the day itself, the deviation at the origin has that effect in it already.
        borrowed = self.regression.for_lags(past.fit, target.inputs) * (lead > target.slot.page)
        lag_design = lag_design._replace(base=lag_design.base + borrowed)
        lagged = lags.predict(paged.filters, lag_design, lead, grid)
        lagged = jnp.where(lead == 1, origin.next_load, lagged)

        def in_mode(
            own: Shared, regression: Scalar, rival: Scalar, share: Scalar, informed: Array
        ) -> tuple[Design, Experts, Scalar]:
            evidence = Evidence(
                lagged, regression, rival, levels.weekday, origin, same_time, past.residuals
            )
            design = self.stackers.design(evidence, share, lead, unit)
            stacked = self.stackers.predict(own.stackers, design, lead)
            experts = Experts(
                only_if(informed | (lead > 1), stacked),
                lagged,
                levels.weekday,
                only_if(lead > 1, levels.fast),
                rival,
            )
            shares = grid.shares(lead, grid.scored_leads)
            mixed = mixture.predict(own.expert_errors, experts, shares)
            return (
                design,
                experts,
                filled(experts.stacker, lagged) if self.stackers.recipe else mixed,
            )

        design, experts, load = jax.vmap(in_mode)(
            shared,
            self.regression.predict(past.fit, target.inputs),
            jnp.array([jnp.nan, target.rival]),
            jnp.array(tuned.REGRESSION_SHARES),
            jnp.array([False, True]),
        )
        return Issued(lag_design, design, experts, load)

    def next_step(self, shared: Shared, paged: Paged, slot: Slot, lagged: Scalar) -> Scalar:
        """What `issue` gives a step ahead without weather, at a fraction of the work."""
        if self.stackers.recipe:
            return lagged
        similar = mean(Views.of(slot).weekday, paged.loads.before(slot.day, AGES))
        absent, shares = jnp.array(jnp.nan), self.grid.shares(1, self.grid.scored_leads)
        experts = Experts(absent, lagged, similar, absent, absent)
        return mixture.predict(take(shared.expert_errors, BLIND), experts, shares)

    def origins(self, paged: Paged, history: History, slot: Slot) -> Moment:
        """For each scored lead, the moment that long before the step after the newest."""
        leads, day = np.array(self.grid.scored_leads), self.grid.day
        days_ago = paged.snapshots.before(slot.day, leads[leads >= day] // day)
        hours_ago = history.moments[leads[leads < day] - 1]
        return Moment(*jnp.concatenate([hours_ago, days_ago[:, : len(Moment._fields)]]).T)

    def reissue(
        self, shared: Shared, paged: Paged, target: Target, unit: Scalar, origins: Moment
    ) -> Issued:
        """The forecasts of the step after the newest moment, with a leading axis of leads."""
        leads = np.array(self.grid.scored_leads)
        days, which = np.unique(-(-leads // self.grid.day), return_inverse=True)
        pasts = jax.vmap(partial(self.past, paged, target.slot))(days)
        pasts = jax.tree.map(lambda leaf: leaf[which], pasts)
        return jax.vmap(partial(self.issue, shared, paged, target, unit))(
            pasts, origins, jnp.array(leads)
        )

    def scales(
        self, shared: Shared, paged: Paged, volatility: Array, history: History
    ) -> Float[Array, "modes leads"]:
        """The mean absolute error to expect."""
        scales = partial(Bands.scales, volatility=volatility, history=history, grid=self.grid)
        return jax.vmap(scales)(shared.bands, paged.profiles)

    def learn(
        self,
        shared: Shared,
        paged: Paged,
        slot: Slot,
        issued: Issued,
        loads: Float[Array, "modes leads"],
        scales: Float[Array, "modes leads"],
    ) -> tuple[Shared, Paged]:
        """From the load, which is NaN for each forecast that is not to count."""
        grid = self.grid
        turn = (slot.day + slot.page) % len(grid.stacker_leads)
        for_stacker = jnp.asarray(np.searchsorted(grid.scored_leads, grid.stacker_leads))[turn]

        def in_mode(
            own: Shared, profile: Average, made: Issued, loads: Array, scales: Array
        ) -> tuple[Shared, Average]:
            lesson = take((made.design, loads, scales), for_stacker)
            misses = ((loads - jnp.stack(made.experts)) / scales).T
            bands, profile = own.bands.learn(profile, (loads - made.load) / scales, grid)
            stackers = self.stackers.learn(own.stackers, turn, *lesson)
            return Shared(stackers, mixture.learn(own.expert_errors, misses, grid), bands), profile

        by_mode = jax.vmap(in_mode, (0, 0, Issued(None, 1, 1, 1), 0, 0))  # type: ignore[arg-type]
        shared, profiles = by_mode(shared, paged.profiles, issued, loads, scales)
        lessons = issued.lag_design, loads[BLIND], scales[BLIND]
        filters = tuple(
            lags.learn(state, *take(lessons, grid.scored_leads.index(lead)))
            for state, lead in zip(paged.filters, grid.lag_leads, strict=True)
        )
        return shared, paged._replace(filters=filters, profiles=profiles)


def remember(paged: Paged, slot: Slot, load: Scalar, residual: Scalar, fit: Fit) -> Paged:
    """Add a day. Its moment is noted later, once the forecast from it has been made."""
    snapshot = jnp.concatenate(
        [jnp.zeros(len(Moment._fields)), fit.usual_effect[None], fit.weights]
    )
    return paged._replace(
        loads=paged.loads.add(slot.day, load),
        residuals=paged.residuals.add(slot.day, residual),
        snapshots=paged.snapshots.add(slot.day, snapshot),
    )


def note(paged: Paged, moment: Moment) -> Paged:
    values = paged.snapshots.values.at[0, : len(moment)].set(jnp.stack(moment))
    return paged._replace(snapshots=paged.snapshots._replace(values=values))

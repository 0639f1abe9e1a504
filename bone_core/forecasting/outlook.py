"""What the model says from a state: the quantiles of a coming load, and how sure it is."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import filled
from bone_core.forecasting.features.similar_days import Views, mean
from bone_core.forecasting.features.weather import Conditions, Described
from bone_core.forecasting.model import Model
from bone_core.forecasting.stages.bands import around_flat_line, at_least, with_error
from bone_core.forecasting.stages.effects import factors_of
from bone_core.forecasting.stages.leads import BLIND, INFORMED
from bone_core.forecasting.stages.turns import NEXT
from bone_core.forecasting.state import Page, Shared
from bone_core.forecasting.timeline.calendar import AGES, Slot
from bone_core.forecasting.timeline.grid import Grid

Knots = Float[Array, " levels"]


def quantiles(
    model: Model, shared: Shared, page: Page, slot: Slot, lead: Array, coming: Conditions
) -> Knots:
    """Of the load `lead` steps ahead, whose page, slot and weather these are."""
    grid, history, turbulence, paged = model.grid, shared.history, shared.turbulence, page.leads
    weather = shared.columns.described(coming)
    target, days = model.target(shared, weather), slot.day - paged.loads.day
    *_, loads, units = model.leads.issue(
        shared.leads, paged, slot, target, history.newest, paged.fit, lead, days
    )
    known = model.regression.covered(shared.regression, weather)
    trust = jnp.minimum(known / tuned.ENOUGH_WEATHER, 1)
    load = loads[BLIND] + trust * (loads[INFORMED] - loads[BLIND])
    load = shared.screen.mixed(load, paged.loads.before(slot.day, AGES), slot, lead, grid)

    sizes = model.leads.sizes(shared.leads, turbulence.volatility)
    one_step = sizes[BLIND, NEXT] * history.step_unit * paged.profiles.value[BLIND]
    scales = turbulence.widened(units[:, None] * sizes, one_step)
    shares = jnp.outer(jnp.stack([1 - known, known]), model.leads.turns.shares(lead))
    offsets = jnp.sum((shares * scales)[:, :, None] * shared.leads.learnt.band.knots, axis=(0, 1))
    return _as_metered(shared, slot, weather, load, jax.lax.cummax(offsets), grid)


def _as_metered(
    shared: Shared, slot: Slot, weather: Described, load: Scalar, offsets: Knots, grid: Grid
) -> Knots:
    """Put back what screening takes out: known events, a flat line, and the multiplier."""
    history, screen, health = shared.history, shared.screen, shared.health
    magnitude, flat = history.magnitude.value, screen.previous / screen.multiplier
    effect = shared.effects.of(factors_of(slot, weather), magnitude)
    offsets = at_least(offsets, tuned.LEAST_ERROR * magnitude - history.wander.value)
    knots = effect.applied(load) + with_error(
        effect.factor * offsets, effect.uncertainty * magnitude
    )
    followed = screen.is_stuck(grid, tuned.STILL_FOLLOWED_HOURS)
    followed &= ~health.is_implausible(flat, grid)
    knots = jnp.where(followed, around_flat_line(knots, flat), knots)
    knots = jnp.where(health.envelope.low >= 0, jnp.maximum(knots, 0), knots)
    return screen.multiplier * jnp.where(screen.multiplier < 0, knots[::-1], knots)


def usual(shared: Shared, page: Page, slot: Slot) -> Scalar:
    """The load on the days like a step's."""
    load = mean(Views.of(slot).weekday, page.leads.loads.before(slot.day, AGES))
    return shared.screen.multiplier * filled(load, shared.history.newest.day_mean)


def runlengths(model: Model, shared: Shared) -> tuple[Array, Array]:
    """Those of the user's agent if it has them, else the screening's."""
    return model.next_step.runlengths(shared.next_step) or shared.screen.runlengths(model.grid)


def changepoint_probability(model: Model, shared: Shared) -> Scalar:
    """The screening's; or that the user's agent began a run in the last day, if that is more.

    The start of the series is no change.
    """
    probability = shared.screen.changepoint_probability(model.grid)
    if own := model.next_step.runlengths(shared.next_step):
        lengths, weights = own
        recent = lengths < jnp.minimum(model.grid.day, shared.record.steps - 1)
        return jnp.clip(jnp.sum(weights * recent), probability, 1)
    return probability


def gauges(model: Model, shared: Shared) -> Float[Array, " 6"]:
    """Those of a `Result`, from `changepoint_probability` on."""
    (lengths, weights), size = runlengths(model, shared), abs(shared.screen.multiplier)
    return jnp.array(
        [
            changepoint_probability(model, shared),
            jnp.sum(lengths * weights),
            *shared.record.scores.known * jnp.stack([size, size, 1]),
            shared.record.is_ready(model.grid),
        ]
    )

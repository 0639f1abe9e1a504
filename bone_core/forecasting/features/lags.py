"""Inputs made of the load's own past: a first guess, and named features that correct it."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import bounded, clipped
from bone_core.forecasting.features.history import History
from bone_core.forecasting.features.similar_days import PerDay, Views, mean, nearest
from bone_core.forecasting.timeline.calendar import FRIDAY, MONDAY, SATURDAY, SUNDAY, Slot
from bone_core.forecasting.timeline.grid import Grid


class Design(NamedTuple):
    """load = base + unit · f(x), where f is to be learnt."""

    x: Float[Array, " inputs"]
    base: Scalar
    unit: Scalar

    @staticmethod
    def of(features: dict[str, ArrayLike], base: Scalar, unit: Scalar) -> "Design":
        return Design(bounded(jnp.array(list(features.values()), float)), base, unit)

    def load(self, output: Array) -> Array:
        return self.base + self.unit * output

    def target(self, load: Array) -> Array:
        return (load - self.base) / self.unit


class Temperature(NamedTuple):
    """What the next step reads of the leading column, which is mostly a temperature."""

    anomaly: Scalar
    warming: Scalar  # the change in that
    standardised: Scalar  # about −1 in winter and 1 in summer: it tells heating from cooling


def next_step(
    history: History, past_loads: PerDay, temperature: Temperature, slot: Slot, grid: Grid
) -> Design:
    """What the similar days did in this step, and how today has departed from them."""
    now, unit, level_unit = history.newest, history.step_unit, tuned.LEVEL_SCALE * history.step_unit
    weights = jnp.vstack([Views.weights(slot), nearest(slot, history.distance)])

    def under_views(values: PerDay) -> tuple[Views, Scalar]:
        *means, of_nearest = bounded(mean(weights, values))
        return Views(*means), of_nearest

    coming, nearest_coming = under_views((past_loads - history.past_loads) / unit)
    passed, nearest_passed = under_views(history.past_changes / unit)
    above, above_nearest = under_views((now.load - history.past_loads) / level_unit)
    guess = (nearest_coming + (coming.fast + coming.weekday) / 2) / 2
    day, loads = grid.day, history.loads
    backs = jnp.array([0, 1, day - 1, day])  # the last steps, and yesterday's around this time
    changes = (loads[backs] - loads[backs + 1]) / unit
    surprises = history.surprises[jnp.array([0, 1, 2, day - 2, day - 1])] / unit
    features = {
        **{f"coming change, {view} days": change for view, change in coming._asdict().items()},
        "coming change, nearest days": nearest_coming,
        "coming change, a week ago": (past_loads[6] - history.past_loads[6]) / unit,
        "coming change, by the sun": history.habits[day - 1] / unit - coming.latest,
        "last change, latest days": passed.latest,
        "last change, a year ago": passed.year,
        "last change, nearest days": nearest_passed,
        "above the latest days": above.latest,
        "above the usual": above.usual,
        "above the nearest days": above_nearest,
        "above the day's mean": (now.load - now.day_mean) / level_unit,
        "above the day's floor": (now.load - now.floor) / level_unit,
        **{f"change {n}": change for n, change in enumerate(changes)},
        **{f"surprise {n}": surprise for n, surprise in enumerate(surprises)},
        "size of the last change": abs(changes[0]),
        "guess, scaled by the level": guess * clipped(above.usual, tuned.STRETCH_LIMIT) / 2,
        "guess, stretched": guess * history.stretch[0] / (history.stretch[1] + tuned.STRETCH_PRIOR),
        "surprise, by the season": surprises[0] * (now.load - now.season_mean) / (2 * level_unit),
        "warming": tuned.LEVEL_SCALE * temperature.warming,
        "heating or cooling": temperature.anomaly * temperature.standardised,
        "temperature": temperature.standardised,
        "holiday": slot.holiday,
        "before a holiday": slot.before_holiday,
        "season": jnp.cos(slot.season),
        **_kind_of_day(slot),
    }
    return Design.of(features, now.load + guess * unit, unit)


def _kind_of_day(slot: Slot) -> dict[str, ArrayLike]:
    days = {"Monday": MONDAY, "Friday": FRIDAY, "Saturday": SATURDAY, "Sunday": SUNDAY}
    return {"any day": 1, **{name: slot.kind == day for name, day in days.items()}}

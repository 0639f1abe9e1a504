"""What the network reads: a token for each past day, and a query about the step to forecast.

Loads are given as differences, in the unit of the forecast's origin, so no series' size shows.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, filled, only_if
from bone_core.forecasting.features.history import Day, Moment
from bone_core.forecasting.features.similar_days import PerDay, Views, likeness
from bone_core.forecasting.timeline.calendar import AGES, FRIDAY, MONDAY, SATURDAY, SUNDAY, Slot
from bone_core.forecasting.timeline.grid import Grid

DAYS = AGES[: tuned.NETWORK_DAYS]
_LIMIT = 1e3  # units: far beyond any real difference, and well within single precision


class Tokens(NamedTuple):
    """The target's time of day on past days. The same with and without a weather forecast."""

    known: Bool[Array, " days"]
    values: Float[Array, "days values"]  # to average: the load, the weather's effect, then others
    features: Float[Array, "days features"]
    levels: Views
    base: Scalar  # the load that differences are taken from
    unit: Scalar

    @staticmethod
    def of(
        loads: PerDay,
        levels: Views,
        days: Float[Array, "days fields"],
        first: Array,
        origin: Moment,
        slot: Slot,
    ) -> "Tokens":
        """From the past loads and their means, and a `Day` for each. `first` is the least age."""
        known, unit = first <= DAYS, origin.unit + TINY
        load, days = only_if(known, loads[: len(DAYS)]), only_if(known[:, None], days)
        base = filled(levels.usual, origin.load)
        day, later = Day(*days.T), Day(*jnp.roll(days, 1, 0).at[0].set(jnp.nan).T)
        differences = {
            "load": load - base,
            "weather's effect": day.weather_effect,
            "the hour before": day.hour_before - load,
            "the hour after": later.hour_after - load,
            "the hours before": day.hours_before - load,
            "the hours after": later.hours_after - load,
            "the day's mean since": origin.day_mean - day.day_mean,
            "residual": day.residual,
            "residual over hours": day.hours_residual,
            "residual over the day": day.day_residual,
            "weather's effect since": origin.day_weather_effect - day.day_weather_effect,
            "the next day's mean": later.day_mean - day.day_mean,
        }
        values = _scaled(jnp.stack(list(differences.values()), 1), unit)
        kinds = slot.past_kinds[: len(DAYS)]
        same_weekday, same_type = (alike[: len(DAYS)] for alike in likeness(slot))
        facts = {
            "size": _compressed(abs(values[:, 0])),
            "newness": 1 / jnp.maximum(DAYS - first + 1, 1),
            "age": DAYS / len(DAYS),
            "whole weeks": DAYS % 7 == 0,
            "same weekday": same_weekday,
            "same type": same_type,
            "day off": kinds >= SATURDAY,
            "both off or both not": (kinds >= SATURDAY) == slot.day_off,
            "holiday": kinds != (slot.weekday - DAYS) % 7,
            "year's end": slot.past_year_end[: len(DAYS)],
            "has a residual": jnp.isfinite(day.residual),
            "has a next day": jnp.isfinite(later.day_mean),
        }
        features = jnp.c_[_compressed(values), jnp.stack(list(facts.values()), 1, dtype=float)]
        return Tokens(jnp.isfinite(load), values, features, levels, base, unit)


class Query(NamedTuple):
    """The step to forecast, and how things stood at the origin."""

    values: Float[Array, " values"]  # to add shares of: the weather's effect, the regression, ...
    features: Float[Array, " features"]

    @staticmethod
    def of(
        tokens: Tokens,
        origin: Moment,
        slot: Slot,
        lead: Array,
        regression: Float[Array, " 2"],
        informed: ArrayLike,
        grid: Grid,
    ) -> "Query":
        """`regression` is the load under the usual weather, and under that which is to come."""
        hour, lead = slot.page / grid.hour, jnp.maximum(lead / grid.hour, 1)
        base, usual = tokens.base, regression[0]
        expected = jnp.where(informed, regression[1], usual)
        loads = expected, *tokens.levels, origin.load, origin.day_mean, origin.floor
        differences = (
            expected - usual,
            *(load - base for load in loads),
            *(getattr(origin, name) for name in _CHANGES),
        )
        sizes = (
            origin.step_unit * grid.hour**0.5,  # over an hour, as for a random walk
            origin.residual_size,
            origin.day_deviation_size,
            origin.day_residual_size,
            origin.day_mean - origin.season_mean,
            origin.day_mean - origin.floor,
            base / _LEVEL,
            origin.day_mean / _LEVEL,
        )
        values = _scaled(jnp.stack(differences), tokens.unit)
        counts = jnp.stack([jnp.ones(len(AGES)), *likeness(slot)])[:, : len(DAYS)]
        angles = 2 * np.pi / 24 * jnp.stack([hour, 2 * hour, hour - lead])
        facts = (
            _compressed(jnp.append(values, _scaled(jnp.stack(sizes), tokens.unit))),
            1 / (1 + jnp.sum(counts * tokens.known, axis=1)) ** 0.5,
            jnp.sin(angles),
            jnp.cos(angles),
            1 / (1 + lead / np.array([2, 12, 72])),
            slot.kind == np.array([MONDAY, FRIDAY, SATURDAY, SUNDAY]),
            jnp.stack([slot.holiday, slot.before_holiday, slot.after_holiday, slot.bridge]),
            jnp.stack([slot.year_end, origin.day_off, origin.measured, lead <= hour]),
            jnp.array([informed, jnp.isfinite(usual)]),
        )
        return Query(values, jnp.concatenate(facts, dtype=float))


_CHANGES = (
    "deviation",
    "trend",
    "latest_deviation",
    "year_deviation",
    "hours_deviation",
    "day_deviation",
    "week_deviation",
    "residual",
    "hours_residual",
    "day_residual",
    "week_residual",
    "weather_effect",
    "day_weather_effect",
)
_LEVEL = 10  # a load is about this many units


def _scaled(differences: Array, unit: Scalar) -> Array:
    return jnp.clip(filled(differences / unit), -_LIMIT, _LIMIT)


def _compressed(x: Array) -> Array:
    """Linear near zero, and never beyond INPUT_LIMIT."""
    return 2 * x / (1 + 2 * abs(x) / tuned.INPUT_LIMIT)

"""What the outlook's network learns from, and by which loss.

A stretch is some weeks of a run around one fit of the regressions. An example is cut from it at a
random hour of the days that this fit would serve.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.random import Generator

from bone_core.forecasting.layers import Weights
from bone_core.forecasting.outlook import regression
from bone_core.forecasting.outlook.network import FURTHEST_DAY, Network
from bone_core.forecasting.outlook.table import Table
from bone_core.forecasting.outlook.window import PAST_DAYS, Targets, Window
from training import losses, runs

BATCH = 64
# A run's days of history at its last fit: its share of the runs, and how many fits it gives.
AGES = {9: (0.25, 6), 32: (0.38, 8), 130: (0.21, 8), 600: (0.16, 10)}
WEEK = 7
TODAY = PAST_DAYS - 1
STRETCH_DAYS = PAST_DAYS + WEEK - 1 + FURTHEST_DAY
# Each example has tomorrow as a target, which is what is bid, and one of these days too.
OTHER_DAYS = (0, 0, 0, *range(2, FURTHEST_DAY + 1))
TARGET_WEIGHTS = np.array([0.65, 0.35], np.float32)
UNFORESEEN_SHARE = 0.15  # of the stretches, whose coming weather ends early


class Stretches(NamedTuple):
    """A row for each. Loads and effects are in usual errors, and in half precision around 0."""

    level: Any
    load: Any
    sound: Any
    effects: Any
    foreseen: Any
    dates: Any
    fitted_days: Any
    days_served: Any


class Example(NamedTuple):
    window: Window
    targets: Targets
    truth: Any  # NaN where it does not count


def corpus(random: Generator, count: int, draw: Callable[[int], runs.Run]) -> Stretches:
    """Its arrays are filled in place, as a second copy would not fit in memory."""
    endless = _endless(random, draw)
    first = next(endless)
    arrays = Stretches._make(np.repeat(np.array([part]), count, 0) for part in first)
    for row, stretch in zip(range(1, count), endless, strict=False):
        for array, part in zip(arrays, stretch, strict=True):
            array[row] = part
    return arrays


def batch(random: Generator, stretches: Stretches, size: int = BATCH) -> Example:
    rows = random.integers(len(stretches.level), size=size)
    todays = TODAY + random.integers(stretches.days_served[rows])
    issue_hours = random.integers(1, 25, size=size)
    ahead = np.column_stack([np.ones(size, int), random.choice(OTHER_DAYS, size)])
    past = rows[:, None], todays[:, None] + np.arange(-TODAY, 1)
    coming = rows[:, None], todays[:, None] + ahead

    level = stretches.level[rows, None, None]
    load = level + stretches.load[past]
    later = np.arange(24) >= issue_hours[:, None]
    load[:, TODAY][later] = np.nan
    counts = stretches.sound[coming] & ((ahead[..., None] > 0) | later[:, None])
    counts &= np.isfinite(load).any((1, 2), keepdims=True)
    window = Window(
        load, stretches.effects[past], stretches.dates[past], stretches.fitted_days[rows]
    )
    targets = Targets(
        ahead, stretches.effects[coming], stretches.dates[coming], stretches.foreseen[coming]
    )
    return Example(window, targets, np.where(counts, level + stretches.load[coming], np.nan))


def initial_weights(key: Array, example: Example) -> Weights:
    return dict(Network().init(key, *_single_precision(example)[:2]))


def loss(weights: Weights, example: Example) -> tuple[Array, losses.Scores]:
    window, targets, truth = _single_precision(example)
    made: Any = Network().apply(weights, window, targets)
    quantiles, unit = made
    errors, band_losses, scores = losses.of(quantiles, truth, unit)
    # A day's error is damped, as nothing foretells the largest. The band's loss is not.
    daily = losses.damped(errors.mean(1)) + band_losses.mean(1)
    return daily @ TARGET_WEIGHTS, jax.tree.map(lambda days: days[0].sum(), scores)


def _single_precision(example: Example) -> Example:
    def widened(array: Array) -> Array:
        return array.astype(jnp.float32) if array.dtype == jnp.float16 else array

    return Example._make(jax.tree.map(widened, example))


def _endless(random: Generator, draw: Callable[[int], runs.Run]) -> Iterator[Stretches]:
    shares = [share for share, _ in AGES.values()]
    while True:
        age = random.choice(list(AGES), p=shares)
        yield from _stretches(random, draw(age + WEEK + FURTHEST_DAY), AGES[age][1])


def _stretches(random: Generator, run: runs.Run, count: int) -> list[Stretches]:
    days = len(run.table.load)
    ages = np.arange(days - WEEK - FURTHEST_DAY + 1)
    ages = random.choice(ages[len(ages) // 6 if len(ages) > 10 else 0 :], count, replace=False)
    stretches = [_stretch(random, run, int(age)) for age in ages]
    error = _usual_error(stretches)
    if not error > 0:
        return []
    return list(_packed(stretches, error))


def _stretch(random: Generator, run: runs.Run, age: int) -> Stretches:
    """Around the fit that is made after so many days."""
    fitted = regression.fit(run.table.days(0, age))
    days = np.arange(age - TODAY, age - TODAY + STRETCH_DAYS)
    born = days[:, None] >= 0

    def cut(cells: np.ndarray) -> np.ndarray:
        return np.where(born, cells[days.clip(0)], np.nan)

    columns = {column.name: cut(run.table.columns[column.name]) for column in fitted.columns}
    # The service refits a young series daily. Here a fit serves longer, for more examples from it.
    days_served = min(2 + age // 6, WEEK)
    if columns and random.random() < UNFORESEEN_SHARE:
        days_served = 1
        end = 24 * TODAY + random.choice([random.integers(24), random.integers(24 * WEEK)])
        for name in random.choice(list(columns), random.choice([1, 9, 9])):
            columns[name].flat[end:] = np.nan
    # Before its birth a run has the dates of its first week.
    dates = run.table.dates[np.where(days < 0, days % WEEK, days)]
    table = Table(run.table.first_day + days[0], dates, cut(run.table.load), columns)
    effects = fitted.effects(table)
    return Stretches(
        level=0.0,
        load=table.load,
        sound=run.sound[days.clip(0)] & born,
        effects=effects - effects[TODAY].mean(0),
        foreseen=regression.foreseen(table, fitted),
        dates=dates,
        fitted_days=np.float32(fitted.days),
        days_served=days_served,
    )


def _usual_error(stretches: list[Stretches]) -> float:
    """Of a plain forecast from the regression. As the unit of the loss, it evens out the runs."""
    loads = np.ma.masked_invalid([np.where(one.sound, one.load, np.nan) for one in stretches])
    residuals = loads - np.array([one.effects[..., regression.LASTING] for one in stretches])
    last_week = residuals[:, TODAY - WEEK : TODAY + 1].mean(1, keepdims=True)
    daily = abs(residuals[:, TODAY + 1 :] - last_week).mean(2).compressed()
    if not len(daily):
        return 0.0
    return float((daily.mean() + np.median(daily)) / 2 + 0.002 * abs(loads).mean())


def _packed(stretches: list[Stretches], error: float) -> Iterator[Stretches]:
    for stretch in stretches:
        known = stretch.load[np.isfinite(stretch.load)]
        if stretch.sound[TODAY + 1].any() and np.isfinite(stretch.load[:PAST_DAYS]).any():
            level = known.mean()
            yield stretch._replace(
                level=np.float32(level / error),
                load=_half_precision((stretch.load - level) / error),
                effects=_half_precision(stretch.effects / error),
                foreseen=_half_precision(stretch.foreseen),
            )


def _half_precision(values: np.ndarray) -> np.ndarray:
    return values.clip(-6e4, 6e4).astype(np.float16)

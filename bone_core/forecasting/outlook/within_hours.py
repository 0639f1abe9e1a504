"""From hours to finer steps: a smooth line through them, and the shape that past days had."""

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.outlook.table import Table
from bone_core.forecasting.outlook.window import PAST_DAYS
from bone_core.forecasting.results import Floats, widened
from bone_core.forecasting.timeline.calendar import Dates
from bone_core.forecasting.timeline.grid import DAY, HOUR


def neighbours(seconds: NDArray[np.int64], step: int) -> tuple[NDArray[np.int64], Floats]:
    """For each step, the two hours whose middles are around its own, and the second one's weight.

    Times are on the local clock, in seconds from a table's start.
    """
    if step == HOUR:
        return np.repeat(seconds[:, None] // HOUR, 2, axis=1), np.zeros(len(seconds))
    before, beyond = np.divmod(seconds // step * step + (step - HOUR) // 2, HOUR)
    return before[:, None] + np.arange(2), beyond / HOUR


def smooth(hourly: Floats, seconds: NDArray[np.int64], step: int) -> Floats:
    """`hourly` has a row for each of a table's cells."""
    cells, weights = neighbours(seconds, step)
    pairs = hourly.take(cells, axis=0, mode="clip")
    return np.asarray(pairs[:, 0] + weights[:, None] * (pairs[:, 1] - pairs[:, 0]))


def shaped(
    knots: Floats,
    coming: NDArray[np.int64],
    table: Table,
    past: NDArray[np.int64],
    loads: Floats,
    step: int,
) -> Floats:
    """Add how like days left the smooth line at each step, and widen by how that has varied."""
    departures = np.full((PAST_DAYS + 1, DAY // step), np.nan)
    departures.flat[past // step] = loads - smooth(table.load.reshape(-1, 1), past, step)[:, 0]
    departures = departures[:PAST_DAYS]
    known = np.isfinite(departures)
    departures[~known] = 0
    day_off = Dates.of(table.dates).day_off
    recency = np.exp2(-np.arange(PAST_DAYS)[::-1] / tuned.RECENT_DAYS)

    # Workdays, then days off. One day of no departure is added to each, as a prior.
    weights = (recency * (day_off[:PAST_DAYS] == np.c_[[False, True]]))[..., None] * known
    shapes = (weights * departures).sum(1) / (weights.sum(1) + 1)
    misses = abs(departures - shapes[day_off[:PAST_DAYS].astype(int)])
    sizes = (weights * misses).sum((0, 1)) / np.maximum(weights.sum((0, 1)), 1)

    days, slots = np.divmod(coming // step, DAY // step)
    return widened(knots + shapes[day_off[days].astype(int), slots, None], sizes[slots])

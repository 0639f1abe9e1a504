"""A feature that is the load again would explain all of it, and never be known ahead."""

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.results import Floats

_MOST_PAIRS = 1000  # which bounds the cost


def is_the_load_again(values: Floats, loads: Floats, follows: NDArray[np.bool_]) -> bool:
    """In another unit, or as a running sum. `follows` marks the rows a step before the next."""
    rows = np.flatnonzero(follows & np.isfinite(np.diff(values + loads)))[-_MOST_PAIRS:]
    changes = values[rows + 1] - values[rows]
    rising = changes >= 0  # a sum falls where it is reset
    pairs = [
        (changes, loads[rows + 1] - loads[rows]),
        (changes[rising], loads[rows + 1][rising]),
        (changes[rising], loads[rows][rising]),
    ]
    return any(abs(_correlation(*pair)) > tuned.COPY_CORRELATION for pair in pairs)


def _correlation(first: Floats, second: Floats) -> float:
    if len(first) < tuned.COPY_READINGS:
        return 0.0
    first = first - first.mean()
    second = second - second.mean()
    size = np.sqrt(first @ first) * np.sqrt(second @ second)
    return float(first @ second / size) if size else 0.0

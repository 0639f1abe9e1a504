"""Columns that are the load again: in another unit, as its running sum, or as its parts.

They are not known ahead, and a backtest that read them would be told the answer. A copy u keeps its
ratio to the load y from one row to the next, so u'y = uy' but for rounding. Even a good forecast of
the load misses by far more than that.
"""

from collections.abc import Sequence

import numpy as np

from . import sums
from .table import Floats, Measured, Series

_FEWEST_CHANGES = 12
_MOST_ROWS = 2000  # more would tell no more
_LEAST_SHARE = 0.6  # of the rows, which leaves room for resets, gaps and corrected loads
_MOST_ROUNDING = 0.25  # of the load's change. A constant misses by a half.
_PRECISION = 1e-6
_PLACES = 10.0 ** -np.arange(7)
_MOST_SEARCHED = 10  # series, for sums. A column means the same in all of a file's series.


def find(all_series: Sequence[Series | Measured]) -> list[str]:
    """What is the load again in one series is known ahead in none."""
    found: set[str] = set()
    longest_first = sorted(all_series, key=lambda series: -len(series.loads))
    for rank, series in enumerate(longest_first):
        others = {name: values for name, values in series.features.items() if name not in found}
        # What gives a part of the load away is not known ahead either.
        answers = [series.loads]
        while answers:
            names = [name for name, values in others.items() if _is_copy(values, answers[-1])]
            if not names and rank < _MOST_SEARCHED:
                names = _parts(answers[-1], others)
            if not names:
                answers.pop()
            answers += [others.pop(name) for name in names]
            found.update(names)
    return sorted(found)


def _parts(total: Floats, columns: dict[str, Floats]) -> list[str]:
    if np.isfinite(total).sum() <= _FEWEST_CHANGES:
        return []
    rounding = float(np.median(_last_place(total[np.isfinite(total)][-_MOST_ROWS:])))
    return sums.parts_of(total, columns, rounding)


def _is_copy(values: Floats, loads: Floats) -> bool:
    rows = np.flatnonzero(np.isfinite(values + loads))[-_MOST_ROWS:]
    values = values[rows]
    loads = loads[rows]
    if len(rows) <= _FEWEST_CHANGES or np.isin(values, (0, 1)).all():
        return False
    rises = np.diff(values)
    of_values = _last_place(values)
    of_loads = _last_place(loads)
    return (
        _proportional(values, loads, of_values, of_loads)
        or _proportional(rises, loads[1:], 2 * of_values[1:], of_loads[1:])
        or _proportional(rises, loads[:-1], 2 * of_values[1:], of_loads[1:])
    )


def _proportional(u: Floats, y: Floats, u_places: Floats, y_places: Floats) -> bool:
    u_size = abs(u[1:]) + abs(u[:-1])
    y_size = abs(y[1:]) + abs(y[:-1])
    change = abs(np.diff(y))
    allowed = (y_places[1:] * u_size + u_places[1:] * y_size) / 2 + _PRECISION * u_size * y_size
    miss = abs(u[:-1] * y[1:] - u[1:] * y[:-1])
    kept = (miss < np.minimum(allowed, _MOST_ROUNDING * change * u_size))[change > 0]
    return len(kept) >= _FEWEST_CHANGES and bool(kept.mean() >= _LEAST_SHARE)


def _last_place(values: Floats) -> Floats:
    """The unit of each value's last decimal, such as 0.01 for 3.25."""
    counts = values[:, None] / _PLACES
    places: Floats = (_PLACES * (abs(counts - counts.round()) < 1e-4)).max(1)
    return places

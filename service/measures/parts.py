"""Rows that each tell of a part of a step: samples of power, amounts of energy, finer intervals."""

import numpy as np

from .steps import ENOUGH, LONGEST_HOLD, Floats, Grid, tidied

_HOLE = 1.5  # times the spacing of the rows around it
_STEADY_ROWS = 30  # enough to show that a meter reports at a fixed pace
_STEADY_SHARE = 0.75  # of those, since a message may be lost
_PACE_ERROR = 0.25  # of the pace, as messages are stamped on arrival


def of_samples(times: Floats, values: Floats, grid: Grid, final: bool) -> tuple[Floats, Floats]:
    """A sample holds until the next row, unless its meter is away. NaN starts an outage."""
    ends = _ends(times, grid, final)
    held = np.where(ends - times <= LONGEST_HOLD, values, np.nan)
    starts, means, known = _means(grid, times, _before_outages(times, ends, values, grid), held)
    complete = grid.within(starts, times[0], ends[-1]) & (known >= ENOUGH)
    return starts, np.where(complete, means, np.nan)


def averaged(times: Floats, values: Floats, grid: Grid, final: bool) -> tuple[Floats, Floats]:
    """Each step that has a row gets the mean by time of what is there. Nothing holds over a gap."""
    gaps = np.diff(times, prepend=-np.inf, append=np.inf)
    lengths = np.where(gaps[1:] <= grid.step, gaps[1:], np.minimum(gaps[:-1], grid.step))
    starts, means, _ = _means(grid, times, times + lengths, values)
    jitter = np.minimum(lengths / 10, 60)
    return starts, np.where(np.isin(starts, grid.floor(times + jitter)), means, np.nan)


def of_energy(times: Floats, values: Floats, grid: Grid, final: bool) -> tuple[Floats, Floats]:
    """An amount belongs to the step of its stamp. Rows that are missing must not lower the sum."""
    steps = grid.floor(times)
    gaps = np.diff(times, prepend=np.nan, append=np.nan)
    starts, which = np.unique(steps, return_inverse=True)
    too_long = np.fmin(gaps[:-1], gaps[1:]) > _HOLE * grid.step
    sums = np.bincount(which, np.where(too_long, np.nan, values))

    # A hole is a long wait between rows that are evenly spaced; or the time before the first row.
    before = np.r_[np.nan, gaps[:-2]]
    gap = gaps[:-1]
    after = gaps[1:]
    before = np.where(np.isnan(before), after, before)
    even = np.isclose(before, np.where(np.isnan(after), before, after), rtol=0.05)
    hole = even & (gap > _HOLE * before)
    lost_from = np.where(hole, times - gap + before, times)
    if times[0] - steps[0] >= ENOUGH * gaps[1]:
        lost_from[0] = steps[0]
    lost_from = np.maximum(lost_from, times - LONGEST_HOLD)
    holed, _, shares = grid.share_out(lost_from, times, np.ones(len(times)))
    known = np.ones(len(starts))
    known[np.isin(starts, holed)] -= shares[np.isin(holed, starts)]

    complete = (starts + grid.step <= _ends(times, grid, final)[-1]) & (known >= ENOUGH)
    loads = np.where(complete, sums / np.maximum(known, ENOUGH), np.nan)
    return starts, tidied(loads, loads)


def _before_outages(times: Floats, ends: Floats, values: Floats, grid: Grid) -> Floats:
    """A meter that had reported at a steady pace, and stops, is away: its sample lasts one beat.

    A log of changes may look steady too, and its silence means no change. But it never repeats.
    """
    waits = ends - times
    rows = np.flatnonzero(waits > grid.step)
    rows = rows[rows >= _STEADY_ROWS]
    earlier = rows[:, None] - np.arange(1, _STEADY_ROWS + 1)
    pace = np.median(waits[earlier], axis=1)
    on_time = abs(waits[earlier] - pace[:, None]) <= _PACE_ERROR * pace[:, None]
    is_steady = on_time.mean(axis=1) >= _STEADY_SHARE
    repeats = (values[earlier] == values[earlier + 1]).any(axis=1)
    is_away = is_steady & repeats & (waits[rows] > _HOLE * pace)
    shortened = ends.copy()
    shortened[rows[is_away]] = (times[rows] + pace)[is_away]
    return shortened


def _ends(times: Floats, grid: Grid, final: bool) -> Floats:
    """When each row gives way to the next. A final one goes no further than its step's end."""
    last = times[-1]
    if final and len(times) > 1:
        last = min(last + (last - times[-2]), grid.floor(times[-1:])[0] + grid.step)
    return np.append(times[1:], last)


def _means(grid: Grid, starts: Floats, ends: Floats, values: Floats) -> tuple[Floats, ...]:
    steps, amounts, known = grid.share_out(starts, ends, values)
    means = amounts / (known * grid.step)
    return steps, tidied(means, means), known

"""A cumulative register's rise in each step.

Rows that the register takes back are dropped first: a false zero, or a stray high value. Between
the others it rises evenly. A span in which it falls, leaps or is silent is unknown, which covers a
rollover and a swapped meter. Only a fall at local midnight is understood: as a daily reset. And a
register that reports at each tick, such as a whole kWh, is silent only as the next has yet to come.
"""

from datetime import datetime, time
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from ..times import CLOCK_ERROR
from .steps import ENOUGH, LONGEST_HOLD, Floats, Grid, tidied

NEIGHBOURS = 100
"""A row is judged by this many on either side: a day of quarter-hours."""

_LEAP = 100  # times the rises around it; a car's charger in a quiet home stays below that
_LEAPS_TOGETHER = 2  # more such rises than this among the neighbours are real
_LEAST_SMALLER_RISES = 3  # without which nothing shows what is usual
_BRIEF_DIP = 3  # rows: at midnight, a longer one is a reset
_SILENCE = 1.9  # steps: so a row may be late, but one that is missing leaves a gap
_TICK_NEIGHBOURS = 24  # rises on either side, which show the size of a tick
_TICK_ERROR = 0.05  # of a tick, as a register is sent a little after it has passed one
_TICK_SHARE = 0.75  # of those rises: a few follow a start, a reset or a swap
_MOST_TICKS = 3  # in the row that ends a silence, where the register is polled

Mask = NDArray[np.bool_]


def rises(times: Floats, values: Floats, grid: Grid, final: bool) -> tuple[Floats, Floats]:
    """A step is complete once there is a row at or after its end, `final` or not."""
    for false in (_dips, _strays):
        true = ~false(times, values, grid)
        times = times[true]
        values = values[true]
    starts = times[:-1].copy()
    ends = times[1:]
    before = values[:-1].copy()
    after = values[1:]
    first = times[0]
    falls = np.flatnonzero(after < before).tolist()
    resets = {n: at for n in falls if (at := _reset(times, n, grid)) is not None}
    for span, midnight in resets.items():
        starts[span] = midnight
        before[span] = 0
    if resets and min(resets) < NEIGHBOURS and times[0] - _midnight(times[0], grid) > CLOCK_ERROR:
        first = _midnight(times[0], grid)
        starts = np.r_[first, starts]
        ends = times
        before = np.r_[0, before]
        after = values

    lengths = ends - starts
    amounts = tidied(after - before, after)
    waited = _waits_for_tick(amounts, lengths, lengths > _SILENCE * grid.step)
    longest = np.where((amounts == 0) | waited, LONGEST_HOLD, _SILENCE * grid.step)
    sound = (amounts >= 0) & (lengths > 0) & (lengths <= longest)
    rates = np.divide(amounts, lengths, out=np.full(len(lengths), np.nan), where=sound)
    rates[_leaps(rates, np.minimum(lengths / grid.step, 1))] = np.nan
    steps, sums, known = grid.share_out(starts, ends, rates)
    loads = np.where(grid.within(steps, first, times[-1]) & (known >= ENOUGH), sums / known, np.nan)
    return steps, tidied(loads, loads)


def _waits_for_tick(amounts: Floats, lengths: Floats, silent: Mask) -> Mask:
    """The silent spans that rise by one tick: the rises around are whole numbers of theirs.

    Near those, also the ones that rise by a few ticks. Elsewhere that is a sign of lost rows.
    """
    spans = np.flatnonzero(silent & (amounts > 0))
    waited = np.zeros(len(amounts), bool)
    others = spans[:, None] + np.r_[-_TICK_NEIGHBOURS:0, 1 : _TICK_NEIGHBOURS + 1]
    inside = (others >= 0) & (others < len(amounts))
    others = others.clip(0, len(amounts) - 1)
    rising = inside & (amounts[others] > 0)
    # Rises on a schedule, such as each day's, may be much alike without being ticks.
    scheduled = abs(lengths[others] - lengths[spans, None]) <= CLOCK_ERROR
    for ticks in range(1, _MOST_TICKS + 1):
        counts = ticks * amounts[others] / amounts[spans, None]
        error = abs(counts - np.maximum(counts.round(), 1))
        whole = (rising & (error <= np.where(scheduled, 1e-6, _TICK_ERROR))).sum(1)
        fits = whole >= np.maximum(_TICK_SHARE * rising.sum(1), 1)
        if ticks == 1:
            waited[spans] = fits
            habitual = (inside & waited[others]).any(1)
        waited[spans] |= fits & habitual
    return waited


def _dips(times: Floats, values: Floats, grid: Grid) -> Mask:
    """Rows after a fall that the register makes good at a stroke, and zeros after any other."""
    false = np.zeros(len(values), bool)
    for last in np.flatnonzero(np.diff(values) < 0).tolist():
        if false[last]:
            continue
        reset = _reset(times, last, grid) is not None
        coming = values[last + 1 : last + 2 + (_BRIEF_DIP if reset else NEIGHBOURS)]
        back = int(np.argmax(coming >= values[last]))
        if back and 2 * (coming[back] - coming[back - 1]) > values[last] - coming[0]:
            false[last + 1 : last + 1 + back] = True
        elif not reset:
            row = last + 1
            while row < len(values) and values[row] == 0:
                false[row] = True
                row += 1
    return false


def _strays(times: Floats, values: Floats, grid: Grid) -> Mask:
    """Rows above both their neighbours, where the register goes on from the earlier one."""
    false = np.zeros(len(values), bool)
    false[1:-1] = (values[:-2] <= values[2:]) & (values[2:] < values[1:-1])
    for row in np.flatnonzero(false).tolist():
        false[row] = _reset(times, row, grid) is None
    return false


def _leaps(rates: Floats, shares: Floats) -> NDArray[np.intp]:
    """The spans whose rise dwarfs those around it. One that is a `share` of a step counts so."""
    padded = np.pad(rates, NEIGHBOURS, constant_values=np.nan)
    suspects = np.flatnonzero(rates > 0)
    peers, smaller_rises = np.zeros((2, len(rates)), np.int64)
    for offset in sorted(range(-NEIGHBOURS, NEIGHBOURS + 1), key=abs):
        other = padded[suspects + NEIGHBOURS + offset]
        alike = _LEAP * other >= rates[suspects] * shares[suspects]
        peers[suspects] += alike
        smaller_rises[suspects] += ~alike & (other > 0)
        if not len(suspects := suspects[peers[suspects] <= _LEAPS_TOGETHER]):
            break
    return suspects[smaller_rises[suspects] >= _LEAST_SMALLER_RISES]


def _reset(times: Floats, row: int, grid: Grid) -> float | None:
    """The local midnight between a row and the next, if there is one."""
    midnight = _midnight(times[row + 1] + CLOCK_ERROR, grid)
    if midnight < times[row] - CLOCK_ERROR:
        return None
    return float(np.clip(midnight, times[row], times[row + 1]))


def _midnight(at: float, grid: Grid) -> float:
    zone = ZoneInfo(grid.zone)
    return datetime.combine(datetime.fromtimestamp(at, zone), time(), zone).timestamp()

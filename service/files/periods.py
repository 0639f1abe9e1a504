"""When each row's interval starts, in a file that numbers the periods of each day."""

import numpy as np

from ..times import DAY, HOUR
from . import clock
from .candidates import HOURS
from .columns import named
from .options import STEPS, FileError, ReadOptions
from .sides import Starts
from .table import Floats, Ints
from .timing import Timing


def by_periods(
    timing: Timing, days: Floats, rows: Ints, zone: str, step: int | None, options: ReadOptions
) -> tuple[Starts, int | None, str]:
    length, first = _numbering(timing, step, options)
    periods = timing.values[rows] - first
    wall = days[rows] + periods * length
    if timing.span[0] < first:  # hour 0 ends the day before
        times, skipped = clock.to_utc(wall, zone)
    else:
        times, skipped = clock.periods_to_utc(days[rows], periods, length, zone)
    stated = wall - timing.offsets[rows]
    starts = Starts(np.where(np.isnan(stated), times, stated), skipped & np.isnan(stated))
    return starts, length, f"Period {first} of each day starts at midnight."


def _numbering(timing: Timing, step: int | None, options: ReadOptions) -> tuple[int, int]:
    """The length of a period, and the number of the one that starts at midnight."""
    name = timing.clock_column
    lowest, highest = timing.span
    hours = named(HOURS, name) and highest <= 25
    fitting = [size for size in STEPS if DAY - HOUR <= (highest + 1) * size <= DAY + 2 * HOUR]
    if hours:
        length = HOUR
    elif fitting and timing.several_days:
        length = fitting[0]
    elif step:
        length = step
    elif fitting and lowest <= 1 and highest >= 46:
        length = fitting[0]
    else:
        raise FileError(f"The periods in {name!r} do not show their length. Give --step.")
    if lowest == 0:
        return length, int(options.stamps == "end")
    if not hours or highest >= 24:
        return length, 1
    if side := options.stamps or timing.side:
        return length, int(side == "end")
    raise FileError(f"Hours in {name!r} may count from 0 or from 1. Give --stamps start or end.")

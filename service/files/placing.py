"""One series' rows, placed in time under one reading of the file's dates."""

from dataclasses import dataclass

import numpy as np

from ..measures import Grid, Method
from ..measures.steps import LONGEST_HOLD
from ..times import HOUR, format_duration
from . import grid, lengths
from .options import STEPS, FileError, ReadOptions
from .periods import by_periods
from .sides import by_stamps
from .table import Floats, Ints
from .timing import Timing

WIDEST_SPACING = 6 * HOUR  # that of a weather forecast
_NO_ZONE = "has no offset, and the series has no time zone. Add one, or set the zone"
_FIXED_CLOCK = "If the file's clock never changes, give the --timezone and --standard-time"
_OFF_GRID = (
    "Give the right --step. Rows that are finer or irregular also need --average if they are a "
    "power, or else --measure energy or register"
)


@dataclass(frozen=True)
class Placement:
    """The rows that found a place, and why the others did not.

    `times` are on the grid. `instants` differ from them only where a `method` is to fill the steps,
    or where the rows are `uneven`: they state lengths other than the step.
    """

    step: int
    rows: Ints
    times: Ints
    instants: Floats
    refused: dict[str, Ints]
    note: str
    ends: bool = False
    uneven: bool = False

    @property
    def repeats(self) -> int:
        return len(self.instants) - len(np.unique(self.instants))

    def steps_reached(self, method: Method | None) -> int:
        """About how many steps the rows are spread over, without spreading them."""
        gaps = np.diff(np.unique(self.instants))
        if method in (None, "average"):
            reach = HOUR if self.uneven else self.step
        elif method == "sample":
            gaps = gaps[gaps <= LONGEST_HOLD]
            reach = LONGEST_HOLD
        else:
            reach = LONGEST_HOLD
        return int(np.minimum(gaps, reach).sum() // self.step) + 1

    @property
    def flaws(self) -> int:
        """How far this is from an unbroken grid."""
        gaps = np.diff(np.unique(self.times)).astype(float)
        usual = min(float(np.median(gaps)), WIDEST_SPACING) if len(gaps) else self.step
        holes = np.maximum(gaps // usual - 1, 0).sum()
        return int(holes) + self.repeats + sum(map(len, self.refused.values()))


def place(
    timing: Timing,
    days: Floats,
    rows: Ints,
    zone: str | None,
    step: int | None,
    options: ReadOptions,
    method: Method | None,
) -> Placement:
    """`zone` is None where stamps without an offset are to be refused."""
    refused = {}
    if zone is None:
        local = np.isnan(timing.offsets[rows])
        refused[_NO_ZONE] = rows[local]
        rows = rows[~local]
        zone = "UTC"
    if not len(rows):
        return Placement(step or HOUR, rows, rows, np.empty(0), refused, "")
    stated = lengths.common_step(timing.lengths[rows])
    if not (options.step or stated or timing.numbered) and method in (None, "average"):
        one_date = timing.dates_only and not timing.several_days
        grid.refuse_if_coarse(days[rows] + timing.values[rows], step, one_date)
    step = step or stated

    (times, skipped, ends), spacing, note = (
        by_periods(timing, days, rows, zone, step, options)
        if timing.numbered
        else by_stamps(timing, days, rows, zone, step, options, method)
    )
    because = f"in {zone}, because of a clock change"
    refused[f"does not exist {because}. {_FIXED_CLOCK}"] = rows[skipped]
    unsettled = rows[np.isnan(times) & ~skipped]
    refused[f"occurs twice {because}, and nothing says which is meant. {_FIXED_CLOCK}"] = unsettled
    rows = rows[~np.isnan(times)]
    times = times[~np.isnan(times)]
    if method and step is None and spacing not in STEPS:
        grid.refuse_if_coarse(times, HOUR, one_date=False)
        raise FileError("These rows do not show what step to make of them. Add one: --step 1h.")
    step = step or grid.infer_step(spacing, len(rows))

    if method and len(rows):
        starts = Grid.local(step, zone, times[0]).floor(times).astype(np.int64)
        return Placement(step, rows, starts, times.round(3), refused, note, ends)
    if np.any((timing.lengths[rows] > 0) & (timing.lengths[rows] != step)):
        starts = (times // step * step).astype(np.int64)
        return Placement(step, rows, starts, times, refused, note, ends, uneven=True)
    starts, on_grid = grid.snap(times, step)
    between = f"between steps of {format_duration(step)}"
    strays = (~on_grid).sum()
    if strays > max(2, len(rows) / 20):
        raise FileError(f"{strays:,} of {len(rows):,} readings lie {between}. {_OFF_GRID}.")
    refused[f"lies {between}. {_OFF_GRID}"] = rows[~on_grid]
    return Placement(
        step, rows[on_grid], starts[on_grid], starts[on_grid].astype(float), refused, note, ends
    )

"""When each row's interval starts, given a stamp that may mark either of its ends."""

from typing import NamedTuple

import numpy as np

from ..measures import Method
from ..times import DAY, HOUR
from . import clock, grid
from .options import FileError, ReadOptions
from .table import Floats, Ints, Mask
from .timing import Side, Timing

# In fewer rows, a stamp that fits no clock is more likely a slip than a convention.
_TELLING_ROWS = 48
_FEWEST_IN_A_DAY = 23


class Starts(NamedTuple):
    """When each row's interval starts: NaN if unknown, and `skipped` if no such time exists."""

    times: Floats
    skipped: Mask
    from_ends: bool = False

    @property
    def troubles(self) -> int:
        return len(self.times) - len(np.unique(self.times[~np.isnan(self.times)]))


def by_stamps(
    timing: Timing,
    days: Floats,
    rows: Ints,
    zone: str,
    step: int | None,
    options: ReadOptions,
    method: Method | None,
) -> tuple[Starts, int | None, str]:
    seconds = timing.values[rows]
    offsets = timing.offsets[rows]
    wall = days[rows] + seconds
    local = np.isnan(offsets)
    spacing = grid.usual_spacing(wall - np.nan_to_num(offsets))
    usual = min((spacing if method or not step else None) or step or 0, HOUR)
    stated = np.isfinite(timing.lengths[rows]).any()
    length = np.nan_to_num(timing.lengths[rows], nan=usual)

    def earlier(on_clock: Floats | int, in_utc: Floats | int) -> Starts:
        times = wall - on_clock - offsets
        skipped = np.zeros(len(rows), bool)
        if local.any():
            times[local], skipped[local] = clock.to_utc((wall - on_clock)[local], zone)
        return Starts(times - in_utc, skipped)

    def from_ends() -> Starts:
        # At a clock change some publishers label an interval by its start plus its length on the
        # clock face (01:00, 02:00, 04:00), others by the instant of its end (01:00, 03:00, 04:00).
        starts = min(earlier(length, 0), earlier(0, length), key=lambda starts: starts.troubles)
        starts = starts._replace(from_ends=True)
        if stated or not method:
            return starts
        return starts._replace(times=_since_previous(starts.times + usual, step or usual))

    if method == "register" and (timing.fixed or (stated and options.stamps == "start")):
        return earlier(0, -length), spacing, "The register was read at the end of each interval."
    if method == "register" or (method == "sample" and not timing.fixed and not options.stamps):
        return earlier(0, 0), spacing, "Each stamp is the instant of its row."
    side, why = _side(timing, seconds, options)
    if side is None and _runs_to_midnight(timing, wall, earlier(0, 0).times, length, zone):
        side = "end"
        why = ", as whole days run from a step after midnight to midnight"
    if side == "start" and local.all():
        wall = clock.over_skipped_hour(wall, zone)
    if side == "end":
        if not (usual or stated):
            raise FileError("One stamp does not show how long its interval is. Give --step.")
        return from_ends(), spacing, f"Stamps mark the end of each interval{why}."
    starts = earlier(0, 0)
    doubtful = side is None and len(rows) >= _TELLING_ROWS and starts.troubles
    if doubtful and not (ends := from_ends()).troubles:
        return ends, spacing, "Stamps mark the end of each interval, as the clock change shows."
    return starts, spacing, f"Stamps mark the start of each interval{why}."


def _since_previous(ends: Floats, longest: int) -> Floats:
    """The starts of rows of any length. After a gap, a row is as long as the next."""
    distinct, which = np.unique(ends, return_inverse=True)
    gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
    before = gaps[:-1]
    after = np.fmin(gaps[1:], longest)
    is_gap = (before > longest) | ((before > 1.5 * after) & (before > 1.5 * np.roll(before, 1)))
    starts: Floats = (distinct - np.where(is_gap, after, before))[which]
    return starts


def _runs_to_midnight(
    timing: Timing, wall: Floats, instants: Floats, lengths: Floats, zone: str
) -> bool:
    """Whether the rows are whole local days by their ends.

    Programs also cut their exports at UTC's midnight, or at any hour. So those that start a day of
    UTC are starts if they are stamped in UTC, or are in the API's own `timestamp`. If they are
    both, it takes whole months to show that they are ends.
    """
    ends = [wall.argmin(), wall.argmax()]
    in_utc = not np.nan_to_num(timing.offsets[np.isfinite(timing.values)], nan=1).any()
    as_in_the_api = timing.columns == ["timestamp"]
    edges = wall[ends]
    # Stamps may be on another clock than the meter's, unless their own cuts the days.
    foreign = zone != "UTC" and np.isfinite(instants[ends]).all() and (edges % DAY).all()
    if in_utc or foreign:
        edges = clock.from_utc(instants[ends], zone)
    edges[0] -= lengths[ends[0]]
    if len(wall) < _FEWEST_IN_A_DAY or (edges % DAY).any():
        return False
    if np.fmin.reduce(instants) % DAY == 0 and (in_utc or as_in_the_api):
        return False
    days = edges.astype("datetime64[s]")
    return not (in_utc and as_in_the_api) or bool((days == days.astype("datetime64[M]")).all())


def _side(timing: Timing, seconds: Floats, options: ReadOptions) -> tuple[Side | None, str]:
    if timing.fixed:
        return timing.side, ", as the file gives both ends"
    if options.stamps:
        other = timing.side not in (None, options.stamps)
        return options.stamps, ", though the column's name says otherwise" * other
    if timing.side:
        return timing.side, ", as the column's name says"
    if (seconds == DAY).any() and not (seconds == 0).any():
        return "end", ", as days run to 24:00"
    return None, "; give --stamps end if they mark its end"

"""The step of a series, and its readings put on that grid."""

import numpy as np

from ..times import DAY, HOUR, format_duration
from .options import STEPS, FileError
from .table import Floats, Ints, Mask

FEW_ROWS = 24  # too few to show their step
_LONGEST_MONTH = 31 * DAY + HOUR
_QUARTER = 900  # every zone is a whole number of these from UTC


def usual_spacing(times: Floats) -> int | None:
    """The commonest time between readings, less the jitter of a meter's clock."""
    gaps = np.diff(np.unique(times.round()))
    if not len(gaps):
        return None
    unit = 60 if np.median(gaps) >= 55 else 1
    sizes, counts = np.unique(np.maximum((gaps / unit).round(), 1) * unit, return_counts=True)
    return int(sizes[counts.argmax()])


def refuse_if_coarse(wall: Floats, step: int | None, one_date: bool) -> None:
    """Rows for a day or a month each are never those of a step; nor are many at a wider spacing.

    A file of `one_date` and no time of day shows no spacing, but is a day's too.
    """
    gaps = np.diff(np.unique(wall.round()))
    spacing = usual_spacing(wall)
    whole_days = (gaps > DAY / 2) & (abs(gaps - (gaps / DAY).round() * DAY) <= HOUR)
    daily = whole_days.all() and len(gaps) > (0 if wall[0] % DAY == 0 else 1)
    if one_date or (daily and gaps.min() <= _LONGEST_MONTH):
        raise _too_coarse(spacing or DAY)
    steady = spacing and len(gaps) >= FEW_ROWS - 1 and (abs(gaps - spacing) < 60).mean() > 0.5
    if step and spacing and steady and spacing > step:
        raise _too_coarse(spacing)


def _too_coarse(spacing: int) -> FileError:
    need = "forecasts need one an hour or more" if spacing > HOUR else "the series' are closer"
    return FileError(
        f"Readings are mostly {format_duration(spacing)} apart, and {need}. Export finer data, "
        "or give --time-column DATE,TIME if the time stands apart."
    )


def infer_step(spacing: int | None, count: int) -> int:
    if spacing in STEPS:
        return spacing
    if spacing is None or (count < FEW_ROWS and spacing % STEPS[-1] == 0):
        return STEPS[-1]
    if spacing > STEPS[-1]:
        raise _too_coarse(spacing)
    coarser = next(step for step in STEPS if step >= spacing)
    raise FileError(
        f"Readings are mostly {format_duration(spacing)} apart, which is none of the steps "
        f"{', '.join(map(format_duration, STEPS))}. "
        f"If they are a power, give --step {format_duration(coarser)} --average. For amounts to "
        "add up, or a register, give --measure energy or register in place of --average."
    )


def snap(times: Floats, step: int) -> tuple[Ints, Mask]:
    """The nearest times on the grid that most readings lie on, and which readings lie on it."""
    tolerance = min(60, step / 10)
    phases = range(0, step, _QUARTER) if step != 600 else (0, 300)
    grids = [((times - phase) / step).round() * step + phase for phase in phases]
    nearest = max(grids, key=lambda grid: (np.abs(times - grid) <= tolerance).sum())
    return nearest.astype(np.int64), np.abs(times - nearest) <= tolerance

"""Each row's time as the file gives it: a date, a time of day, and perhaps an offset."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from ..times import DAY
from . import lengths, spans, stamps, zones
from .candidates import END, Candidates, period_number
from .columns import Kind, named
from .options import DateOrder, ReadOptions
from .sheet import Sheet
from .table import Floats

Side = Literal["start", "end"]


@dataclass(frozen=True)
class Timing:
    """Each row's time, parsed as far as can be without knowing date order and zone.

    `values` are seconds since midnight or, if `numbered`, the numbers of periods in the day.
    `side` is the end of the interval that the layout marks; if `fixed`, no flag changes it.
    `zones` is a column of names such as Europe/Paris. `lengths` are those of the intervals, where
    the file states them; `length_columns` has them by column, as each load may have its own.
    `unused` are other columns that tell time, and so are no features.
    """

    columns: list[str]
    clock_column: str
    unused: list[str]
    dates: "pd.Series[str]"
    values: Floats
    offsets: Floats
    zones: "pd.Series[str] | None"
    zone_note: str
    lengths: Floats
    length_columns: dict[str, Floats]
    numbered: bool
    dates_only: bool
    side: Side | None
    fixed: bool

    @cached_property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest period. A mistyped one, far above the others, is not it."""
        numbers = np.unique(self.values[~np.isnan(self.values)])
        in_a_run = numbers[1:][np.diff(numbers) <= 2]
        return float(numbers[0]), float(in_a_run[-1] if len(in_a_run) else numbers[-1])

    @cached_property
    def several_days(self) -> bool:
        return self.dates[self.dates != ""].nunique() > 1

    def roughly(self, days: Mapping[DateOrder, Floats]) -> Floats:
        """Each row's time, to put rows in order before their zone and order of dates are known."""
        closest = min(days.values(), key=lambda read: np.fmax.reduce(read) - np.fmin.reduce(read))
        counts = self.numbered and np.isfinite(self.values).any()
        seconds = self.values * DAY / (self.span[1] + 1) if counts else self.values
        return closest + seconds - np.nan_to_num(self.offsets)


def find_timing(sheet: Sheet, options: ReadOptions, own_zone: bool = True) -> Timing:
    """Unless it is the file's `own_zone`, that of the options gives way to any that it states."""
    found = Candidates(sheet.cells, sheet.kinds, options.time_column)
    choice = found.choose()
    used, dates, clocks, is_start, header = choice
    name = used[-1]
    dates_only = len(used) == 1 and not clocks.ne("").any()
    counted = name in found.periods

    # Numbers of four digits are clock times: 0030, 0100, … 2400.
    numbered = counted and clocks.str.fullmatch("[0-9]{4}").mean() < 0.25
    if numbered:
        values = np.where(dates == "", np.nan, stamps.by_value(clocks, period_number))
        offsets = np.full(len(dates), np.nan)
    else:
        clocks = clocks.replace("", "00:00") if len(used) == 1 else clocks
        clocks = clocks.str.zfill(4) if counted else clocks
        values, offsets = stamps.by_value(
            clocks, lambda c: stamps.parse_clock(c, options.timezone)
        ).T
    stated = zones.find(sheet, used, options, own_zone)
    fixed = is_start or any(map(stamps.is_range, clocks[:20]))
    is_end = not fixed and named(END, header)
    length_columns = lengths.find(sheet.cells, sheet.columns_of(Kind.TEXT))
    row_lengths = next(iter(length_columns.values()), None)
    for other_end in found.other_ends(choice) if row_lengths is None and not numbered else ():
        row_lengths = spans.between(dates, values, offsets, other_end, is_end, options)
        if row_lengths is not None:
            fixed = not is_end
            break
    return Timing(
        columns=[*used, *stated.columns],
        clock_column=name,
        unused=[column for column in found.all if column not in used] + list(length_columns),
        dates=dates,
        values=values,
        offsets=np.where(np.isnan(offsets), stated.offsets, offsets),
        zones=stated.zones,
        zone_note=stated.note if np.isnan(offsets[(dates != "") & (values >= 0)]).any() else "",
        lengths=np.full(len(dates), np.nan) if row_lengths is None else row_lengths,
        length_columns=length_columns,
        numbered=numbered,
        dates_only=dates_only,
        side="start" if fixed else "end" if is_end else None,
        fixed=fixed,
    )

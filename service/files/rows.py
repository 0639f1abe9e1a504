"""What each row says: its date, its series and its numbers, or why it says nothing."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from . import units
from .columns import Kind, listed
from .layout import Layout
from .numbers import find_missing, find_sentinels, flags_as_numbers, parse_numbers
from .options import MAX_LOAD, FileError, ReadOptions
from .stamps import parse_dates
from .table import Floats, Ints, Mask, Rejection
from .timing import Timing

_SUMMARY = r"\W*((grand |sub)?total|sum|gesamt|average|mean|min|max)"
_SPACES = "[\u00a0\u2007\u2009\u202f]"  # those that look like the plain one
_OVERLAP = 0.2  # of the rows: a tariff may change within one
_BAD_TIME = "is not a time from 1970 on. Write it as 2025-03-07 10:00, or check --date-order"
_BAD_LOAD = f"is not a number within ±{MAX_LOAD:g}. Mend that load, or leave it empty"
_OVERFULL = "has more fields than the header. Name every column, and quote decimal commas"


class Rows:
    """`series` maps a name to its load column, and to its rows that have a time and a load.

    With `keep_unloaded`, a feature will do in place of the load. `blanks` are a series' rows whose
    load is marked as missing. `days` has each row's midnight, under every order in which the dates
    can be read, and `times` put the rows in order. `units` has each series' unit, if it is stated.
    """

    def __init__(self, layout: Layout, options: ReadOptions, keep_unloaded: bool) -> None:
        self.layout = layout
        self.notes: list[str] = []
        self.rejected: list[Rejection] = []
        self.days = parse_dates(layout.timing.dates, options.date_order)
        self.times = layout.timing.roughly(self.days)
        timed = np.isfinite(layout.timing.values + sum(self.days.values()))
        self.numbers, unreadable = self._parse_numbers(options, timed)
        self._drop_marked(unreadable, timed)
        usable = np.flatnonzero(timed & ~layout.sheet.overfull)
        loads = layout.loads
        if layout.summed:
            loads = [self._add_up(unreadable)]
        self._account_for(np.flatnonzero(~timed), np.flatnonzero(timed & layout.sheet.overfull))

        self.series: dict[str, tuple[str, Ints]] = {}
        self.blanks: dict[str, Ints] = {}
        empty: list[int] = []
        kept = np.zeros(len(timed), bool)
        for column in layout.features.values() if keep_unloaded else ():
            kept |= np.isfinite(self.numbers[column])
        for name, (load, rows) in self._group(usable, loads, options).items():
            absent = np.isnan(self.numbers[load][rows])
            bad = unreadable[load][rows]
            absent &= bad | ~kept[rows]
            self.series[name] = load, rows[~absent]
            quoted = layout.loads if layout.summed else [load]
            self.rejected += self.rejections(rows[bad], quoted, _BAD_LOAD)
            self.blanks[name] = rows[absent & ~bad]
            empty += self.blanks[name].tolist()
        self.units = self._unify_units()
        if empty:
            line = layout.sheet.lines[min(empty)]
            what = "Values" if layout.is_weather else "Loads"
            self.notes.append(
                f"{what} marked as missing: {len(empty):,}, the first on line {line}."
            )

    def timing_of(self, name: str) -> Timing:
        return self.layout.timings.get(self._load_column(name), self.layout.timing)

    def _load_column(self, name: str) -> str:
        """The series' column in the file. Of several that are added up, the first."""
        return self.layout.loads[0] if self.layout.summed else self.series[name][0]

    def rejections(self, rows: Ints, columns: Sequence[str], reason: str) -> list[Rejection]:
        """Refuse rows, quoting what they hold in the columns."""
        if not len(rows):
            return []
        sheet = self.layout.sheet
        found = zip(
            rows.tolist(), sheet.lines[rows].tolist(), self._text(rows, columns), strict=True
        )
        return [Rejection(row, line, f"{text[:80]!r} {reason}.") for row, line, text in found]

    def _text(self, rows: Ints, columns: Sequence[str]) -> "pd.Series[str]":
        cells = self.layout.sheet.cells[list(columns)].take(rows)
        first = cells.iloc[:, 0]
        others = cells.iloc[:, 1:]
        return first.str.cat(others, sep=" ") if len(columns) > 1 else first

    def _parse_numbers(
        self, options: ReadOptions, timed: Mask
    ) -> tuple[dict[str, Floats], dict[str, Mask]]:
        """Each column's numbers, and where it has something else that does not mean missing."""
        layout = self.layout
        sheet = self.layout.sheet
        names = [*layout.loads, *layout.features.values(), *layout.rivals]
        columns = {name: sheet.cells[name].str.normalize("NFKC") for name in names}
        for name in names:
            if name not in layout.loads or sheet.kinds[name] is Kind.FLAG:
                columns[name] = flags_as_numbers(columns[name])
        month_first = list(self.days) == ["mdy"]
        numbers, notes = parse_numbers(columns, options.decimal, sheet.plain_points, month_first)
        unreadable = {}
        for name, values in numbers.items():
            values[np.abs(values) > MAX_LOAD] = np.nan
            unreadable[name] = np.isnan(values) & ~find_missing(columns[name]) & timed
            is_load = name in layout.loads and not layout.is_weather
            if not is_load and unreadable[name].any():
                line = sheet.lines[unreadable[name].argmax()]
                notes.append(f"Text in {name!r}, first on line {line}, is taken as missing.")
                unreadable[name][:] = False
            if (sentinels := find_sentinels(values)).any():
                notes.append(f"{values[sentinels][0]:g} in {name!r} is taken as missing.")
                values[sentinels] = np.nan
        self.notes += notes
        return numbers, unreadable

    def _drop_marked(self, unreadable: dict[str, Mask], timed: Mask) -> None:
        sheet = self.layout.sheet
        for name, (marked, subjects) in self.layout.marks.items():
            columns = [column for column in subjects if column in self.numbers]
            rows = np.flatnonzero(marked & timed)
            for column in columns:
                self.numbers[column][rows] = np.nan
                unreadable[column][rows] = False
            if columns and len(rows):
                self.notes.append(
                    f"Values of {listed(columns)} left out, as {name!r} says "
                    f"{listed(sheet.cells[name].take(rows).unique())}: {len(rows):,}."
                )

    def _unify_units(self) -> dict[str, units.Unit | None]:
        """Put each series in its latest unit, and refuse the rows that cannot be."""
        found: dict[str, units.Unit | None] = {}
        names: dict[str, list[str]] = defaultdict(list)
        for name, (load, rows) in self.series.items():
            column = self.layout.unit_columns.get(self._load_column(name))
            if column is None or not len(rows):
                found[name] = units.in_header(load)
                continue
            values = self.numbers[load][rows]
            stated = self.layout.sheet.cells[column].take(rows)
            self.numbers[load][rows], (*others, unit) = units.in_latest(
                values, stated, self.times[rows]
            )
            foreign = np.isnan(self.numbers[load][rows]) & ~np.isnan(values)
            reason = f"is no multiple of {unit.name}. Give --series-column {column!r} to keep both"
            self.rejected += self.rejections(rows[foreign], [column], reason)
            self.series[name] = (load, rows[~foreign])
            found[name] = unit
            converted = " and ".join(other.name for other in others if other.base == unit.base)
            shown = f"{unit.name}, converted from {converted} in part" if converted else unit.name
            names[shown].append(name)
        for shown, having in names.items():
            if shown:
                self.notes.append(f"Unit: {shown}{f', for {listed(having)}' * (len(found) > 1)}.")
        return found

    def _add_up(self, unreadable: dict[str, Mask]) -> str:
        """Where the columns take turns, as tariffs do, an empty cell is a zero."""
        columns = self.layout.loads
        name = " + ".join(columns)
        parts = np.array([self.numbers[load] for load in columns])
        total = parts.sum(0)
        if ((np.nan_to_num(parts) != 0).sum(0) > 1).mean() < _OVERLAP:
            total = np.where((np.nan_to_num(parts) != 0).any(0), np.nansum(parts, 0), total)
        unreadable[name] = np.logical_or.reduce([unreadable[load] for load in columns])
        self.numbers[name] = np.where(unreadable[name], np.nan, total)
        return name

    def _account_for(self, untimed: Ints, overfull: Ints) -> None:
        """A row without a time is a title, a total or a footer, unless it has a load of its own."""
        layout = self.layout
        loaded = np.any([~np.isnan(self.numbers[load][untimed]) for load in layout.loads], axis=0)
        labels = dict.fromkeys([layout.sheet.cells.columns[0], *layout.timing.columns])
        for column in labels:
            loaded &= ~self._text(untimed, [column]).str.match(_SUMMARY, case=False).to_numpy(bool)
        self.rejected += self.rejections(untimed[loaded], layout.timing.columns, _BAD_TIME)
        self.rejected += self.rejections(overfull, layout.timing.columns, _OVERFULL)
        if len(lines := np.unique(layout.sheet.lines[untimed[~loaded]])):
            shown = ", ".join(map(str, lines[:8])) + (" and more" if len(lines) > 8 else "")
            self.notes.append(f"Lines left out as not data: {shown}.")

    def _group(
        self, rows: Ints, loads: list[str], options: ReadOptions
    ) -> dict[str, tuple[str, Ints]]:
        layout = self.layout
        wanted = options.series and re.sub(_SPACES, " ", options.series)
        if layout.series_columns:
            names = self._text(rows, layout.series_columns)
            names = names.str.replace(_SPACES, " ", regex=True).replace("", "default")
            groups = names.groupby(names, sort=False).indices
            found = {str(name): (loads[0], rows[at]) for name, at in groups.items()}
        elif options.wide:
            found = {name: (name, rows) for name in loads}
        else:
            found = {wanted or "default": (loads[0], rows)}
        if not (wanted and found):
            return found
        if len(alike := [name for name in found if name.casefold() == wanted.casefold()]) == 1:
            return {wanted: found[alike[0]]}
        ending = [name for name in found if name.casefold().endswith(f" {wanted.casefold()}")]
        if not alike and len(ending) == 1:  # a channel, which keeps its meter's id
            return {ending[0]: found[ending[0]]}
        if wanted not in found:
            raise FileError(
                f"No series is named {wanted!r}. Give --series one of: {listed(found)}."
            )
        return {wanted: found[wanted]}

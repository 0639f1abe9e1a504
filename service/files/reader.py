"""Reading a file: first what each row says, then when it happened."""

from collections.abc import Mapping

import numpy as np

from service.files import clock, grid
from service.files.columns import listed
from service.files.layout import find_layout
from service.files.options import DateOrder, FileError, ReadOptions
from service.files.placing import Placement, place
from service.files.rows import Rows
from service.files.sheet import load_sheet
from service.files.table import Floats, Series, Table
from service.times import format_stamp

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_FEW_ROWS = 24


def read(data: bytes, options: ReadOptions | None = None, keep_unloaded: bool = False) -> Table:
    """Read a file's series, or raise `FileError`. Stamps without an offset default to UTC.

    With `keep_unloaded`, a row that has features and no load is a reading whose load is NaN.
    """
    table = scan(data, options or ReadOptions(), keep_unloaded=keep_unloaded).table()
    if not table.series:
        _, line, reason = table.rejected[0]
        raise FileError(f"No row gives a reading. Line {line}: {reason}")
    return table


def scan(
    data: bytes, options: ReadOptions, text_only: bool = False, keep_unloaded: bool = False
) -> "Source":
    """The first half of `read`, for a caller that knows each series' zone and step by its name."""
    layout = find_layout(load_sheet(data, options, text_only), options)
    return Source(Rows(layout, options, keep_unloaded), options)


class Source:
    """A file whose columns and series are known, and whose stamps await their zone."""

    def __init__(self, rows: Rows, options: ReadOptions) -> None:
        self._rows, self._options = rows, options
        self._layout, self._timing = rows.layout, rows.layout.timing

    @property
    def names(self) -> list[str]:
        return list(self._rows.series)

    def table(
        self, zones: Mapping[str, str | None] | None = None, steps: Mapping[str, int] | None = None
    ) -> Table:
        """A zone of None refuses a series' stamps that lack an offset. Options come first."""
        readings = {
            order: self._place(days, zones or {}, steps or {})
            for order, days in self._rows.days.items()
        }
        placements, date_note = self._settle_dates(readings)
        series, rejected = {}, list(self._rows.rejected)
        for name in self.names:
            for reason, rows in placements[name].refused.items():
                rejected += self._rows.rejections(rows, self._timing.columns, reason)
            if len(placements[name].rows):
                series[name] = self._assemble(name, placements[name])
        if not (series or rejected):
            raise FileError(
                f"Every load is missing in {listed(self._layout.loads)}. Check --load-column."
            )
        duplicates = sum(placement.repeats for placement in placements.values())
        notes = [
            *self._layout.sheet.notes,
            *self._roles(),
            *self._rows.notes,
            date_note,
            *(placement.note for placement in placements.values()),
            "" if zones else self._zone_note(),
        ]
        if duplicates:
            notes.append(f"Rows that repeat an instant, and count once: {duplicates:,}.")
        if self._options.average:
            notes.append("Readings are averaged over each step.")
        if rising := [name for name, one in series.items() if _only_rises(one.loads)]:
            notes.append(
                f"Load only ever rises in {listed(rising)}. If it is a register, take differences."
            )
        return Table(series, sorted(rejected), duplicates, list(dict.fromkeys(filter(None, notes))))

    def _place(
        self, days: Floats, zones: Mapping[str, str | None], steps: Mapping[str, int]
    ) -> dict[str, Placement]:
        """A series too short to show its step takes that of the longest."""
        options, placements, usual = self._options, {}, None
        for name, (_, rows) in sorted(self._rows.series.items(), key=lambda s: -len(s[1][1])):
            stated = self._timing.zones
            zone = stated.iloc[rows[0]] if stated is not None and len(rows) else None
            zone = zone or options.timezone or zones.get(name, "UTC")
            step = options.step or steps.get(name, usual if len(rows) < _FEW_ROWS else None)
            placements[name] = place(self._timing, days, rows, zone, step, options)
            usual = usual or placements[name].step
        return placements

    def _settle_dates(
        self, readings: Mapping[DateOrder, dict[str, Placement]]
    ) -> tuple[dict[str, Placement], str]:
        """Where dates read in several orders, take the only one that gives an unbroken grid."""
        timing = self._timing
        if len(readings) == 1:
            ((order, placements),) = readings.items()
            numeric = timing.dates.str.match(r"\d\d?\W+\d\d?\W+\d").any()
            return placements, f"Dates are {_ORDERS[order]}." if numeric else ""
        flaws = {
            order: sum(placement.flaws for placement in placements.values())
            + (not clock.is_real(self._rows.days[order] + timing.values, timing.offsets))
            for order, placements in readings.items()
        }
        best, second, *_ = sorted(flaws, key=flaws.__getitem__)
        count = sum(len(rows) for _, rows in self._rows.series.values())
        if flaws[best] <= count and 10 * flaws[best] < flaws[second]:
            return readings[best], f"Dates are {_ORDERS[best]}: no other order fits the stamps."
        example = next(date for date in timing.dates if date)
        raise FileError(
            f"The date {example!r} may be {' or '.join(_ORDERS[order] for order in flaws)}, and "
            f"the other rows do not say. Give --date-order {' or '.join(flaws)}."
        )

    def _assemble(self, name: str, placement: Placement) -> Series:
        order = np.argsort(placement.instants, kind="stable")
        rows, times, instants = (
            placement.rows[order],
            placement.times[order],
            placement.instants[order],
        )
        numbers, load = self._rows.numbers, self._rows.series[name][0]
        repeated = np.diff(instants) == 0
        clashes = np.flatnonzero(repeated & (abs(np.diff(numbers[load][rows])) > 0))
        if len(clashes) and not self._options.keep_last:
            at = clashes[0]
            first, second = self._layout.sheet.lines[rows[at : at + 2]]
            raise FileError(
                f"Lines {first} and {second} give different loads for {format_stamp(instants[at])}"
                ". If a clock went back there, give the --timezone; if they belong to different "
                "series, the --series-column; if the later one is a correction, --keep-last."
            )
        rows, times = rows[np.append(~repeated, True)], times[np.append(~repeated, True)]
        last = np.append(np.diff(times) > 0, True)

        def values(column: str) -> Floats:
            own = numbers[column][rows]
            return own if last.all() else grid.average(times, own)

        features = {key: values(column) for key, column in self._layout.features.items()}
        return Series(placement.step, times[last], values(load), features, rows[last])

    def _roles(self) -> list[str]:
        roles = {
            "Time": self._timing.columns,
            "Series": self._layout.series_columns,
            "Load": self._layout.loads,
            "Features": list(self._layout.features),
        }
        return [f"{role}: {listed(columns)}." for role, columns in roles.items() if columns]

    def _zone_note(self) -> str:
        timing = self._timing
        if timing.zones is not None or not np.isnan(timing.offsets[timing.values >= 0]).any():
            return ""
        zone = self._options.timezone or "UTC; give --timezone if they are local time"
        return f"Stamps without an offset are read in {zone}."


def _only_rises(loads: Floats) -> bool:
    changes = np.diff(loads)
    return len(changes) >= 48 and bool((changes >= 0).all() and (changes > 0).mean() > 0.5)

"""Reading a file: first what each row says, then when it happened."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from .. import words
from ..measures import Measure, Method
from ..times import HOUR
from . import copies, doubts, forms, grid, units, zones
from .assembly import Assembly
from .columns import listed
from .layout import find_layout
from .options import STEPS, DateOrder, FileError, ReadOptions, TooManyReadings
from .placing import WIDEST_SPACING, Placement, place
from .rows import Rows
from .table import Floats, Ints, Measured, Series, Table
from .upload import Upload

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_TOO_LONG = (
    "starts a row of over an hour, and forecasts need one an hour or more. Export finer data"
)
_FEATURES_PER_READING = 8  # that cost about as much memory as the reading does
_METHODS = {
    "average": "Readings are averaged over each step, by time.",
    "sample": "Each row holds until the next. A step's load is the mean by time.",
    "energy": "A step's load is the sum of its rows.",
    "register": "A step's load is the register's rise. Where that cannot be known, there is a gap.",
}


def read(
    data: bytes,
    options: ReadOptions | None = None,
    keep_unloaded: bool = False,
    compare: str | None = None,
    max_readings: int | None = None,
) -> Table:
    """Read a file's series, or raise `FileError`. Stamps without an offset default to UTC.

    With `keep_unloaded`, a row that has features and no load is a reading whose load is NaN.
    `compare` names columns that hold others' forecasts. `max_readings` is as for `Source.table`.
    """
    source = scan(data, options or ReadOptions(), False, keep_unloaded, compare)
    return require_readings(source.table(max_readings=max_readings))


def require_readings(table: Table) -> Table:
    if not (table.series or table.rejected):
        raise FileError(
            "The rows complete no step. Give more, or a --step no shorter than their spacing."
        )
    if not table.series:
        _, line, reason = table.rejected[0]
        raise FileError(f"No row gives a reading. Line {line}: {reason}")
    return table


def scan(
    data: bytes,
    options: ReadOptions,
    text_only: bool = False,
    keep_unloaded: bool = False,
    compare: str | None = None,
    weather: bool = False,
    borrowed_zone: bool = False,
) -> "Source":
    """The first half of `read`, for a caller that knows each series' zone and step by its name.

    A `borrowed_zone` was given for another file, and gives way to any that this one states.
    """
    sheet = forms.plain_table(Upload(data, options, text_only))
    implied = {name: value for name, value in sheet.implied.items() if not getattr(options, name)}
    for name in ("stamps", "measure"):
        flag = getattr(options, name)
        stated = sheet.implied.get(name)
        # Adding up or averaging a file's intervals is no contradiction.
        if flag and stated and flag != stated and flag not in ("energy", "sample"):
            sheet.notes.append(f"--{name} {flag} is followed, though the file says {stated}.")
    options = options.model_copy(update=implied)
    layout = find_layout(sheet, options, compare, weather, borrowed_zone)
    if weather and layout.timing.side:
        options = options.model_copy(update={"stamps": None})
    return Source(Rows(layout, options, keep_unloaded), options, weather)


class Known(NamedTuple):
    """What a service knows of a series. A zone of None refuses stamps that lack an offset.

    The `step` of one that is `new` serves only where the file does not show its own.
    """

    zone: str | None = "UTC"
    step: int | None = None
    measure: Measure | None = None
    new: bool = False
    features: Collection[str] = ()


class Source:
    """A file whose columns and series are known, and whose stamps await their zone."""

    def __init__(self, rows: Rows, options: ReadOptions, weather: bool) -> None:
        self._rows = rows
        self._options = options
        self._weather = weather
        self._layout = rows.layout
        self._timing = rows.layout.timing

    @property
    def names(self) -> list[str]:
        return list(self._rows.series)

    @property
    def size(self) -> int:
        """The rows of all series that have a time and a load."""
        return sum(len(rows) for _, rows in self._rows.series.values())

    def table(
        self, known: Mapping[str, Known] | None = None, max_readings: int | None = None
    ) -> Table:
        """Options come before what is `known`.

        Rows that would make more than `max_readings` are refused before any is made.
        """
        given = {name: (known or {}).get(name, Known()) for name in self.names}
        for name, of_series in given.items():
            if not (self._options.measure or of_series.measure or self._stated(name) == "register"):
                self._check_measure(name)
        readings = {order: self._place(days, given) for order, days in self._rows.days.items()}
        placements, date_note = self._settle_dates(readings)
        if max_readings is not None:
            self._check_size(placements, given, max_readings)
        assembly = Assembly(self._rows, self._options)
        series = {}
        measured = {}
        rejected = list(self._rows.rejected)
        methods = []
        for name in self.names:
            placement = placements[name]
            zone = self._zone(name, given[name]) or "UTC"
            for reason, rows in placement.refused.items():
                rejected += self._rows.rejections(rows, self._timing.columns, reason)
            if not len(placement.rows):
                continue
            method = self._method(name, given[name])
            unit = units.of_steps(self._rows.units[name], method)
            if method:
                measured[name] = replace(assembly.measured(name, placement, method), unit=unit)
                one = assembly.filled(name, measured[name], zone)
                how = _METHODS[method]
            elif placement.uneven:
                one, how = assembly.regridded(name, placement, zone)
            else:
                one = assembly.on_grid(name, placement)
                how = ""
            methods.append("" if self._weather else how)
            if len(one.times):
                shown = self._shown_zone(name, placement)
                likely = self._likely_zone(placement)
                series[name] = replace(one, zone=shown, likely_zone=likely, unit=unit)
        too_long = np.unique(
            [row for name in self.names for row in self._too_long(name, given[name])]
        ).astype(np.int64)
        if not methods:
            rejected += self._rows.rejections(too_long, self._timing.columns, _TOO_LONG)
        if not (series or rejected or methods):
            raise FileError(
                f"Every load is missing in {listed(self._layout.loads)}. Check --load-column."
            )
        all_series: list[Series | Measured] = [*series.values(), *measured.values()]
        again = copies.find(all_series)
        labels = self._labels(all_series, given)
        for one_series, feature in product(all_series, again + labels):
            del one_series.features[feature]
        duplicates = sum(placement.repeats for placement in placements.values())
        notes = [
            *self._layout.sheet.notes,
            *self._roles(again, labels),
            *self._rows.notes,
            self._too_long_note(too_long) if methods else "",
            date_note,
            *(placement.note for placement in placements.values()),
            self._timing.zone_note or ("" if known else self._zone_note()),
            *methods,
        ]
        if duplicates:
            notes.append(f"Rows that repeat an instant, and count once: {duplicates:,}.")
        notes = list(dict.fromkeys(filter(None, notes)))
        local = self._timing.zones is not None or bool(np.nan_to_num(self._timing.offsets).any())
        naive = bool(self._zone_note())
        ends = any(placement.ends for placement in placements.values())
        return Table(series, sorted(rejected), duplicates, notes, measured, local, ends, naive)

    def _method(self, name: str, known: Known) -> Method | None:
        measure = self._options.measure or known.measure
        if self._options.average and measure in (None, "interval"):
            return "average"
        measure = measure or self._stated(name)
        return None if measure == "interval" else measure

    def _too_long(self, name: str, known: Known) -> Ints:
        """Totals among the readings: rows that outlast any step, or a row with the same stamp."""
        rows = self._rows.series[name][1]
        if self._method(name, known) in ("register", "sample"):
            return rows[:0]
        longest = WIDEST_SPACING if self._weather else HOUR
        lengths = self._rows.timing_of(name).lengths[rows]
        if len(np.unique(lengths[lengths > 0])) < 2:
            return rows[lengths > longest]
        shortest = pd.Series(lengths).groupby(self._rows.times[rows]).transform("min").to_numpy()
        return rows[(lengths > longest) | (lengths > shortest)]

    def _too_long_note(self, rows: Ints) -> str:
        if not len(rows):
            return ""
        line = self._layout.sheet.lines[rows].min()
        return (
            f"Rows left out, as totals of a longer time: {len(rows):,}, the first on line {line}."
        )

    def _check_size(
        self, placements: Mapping[str, Placement], given: Mapping[str, Known], limit: int
    ) -> None:
        count = sum(
            placement.steps_reached(self._method(name, given[name]))
            for name, placement in placements.items()
        )
        if count > limit:
            raise TooManyReadings(
                f"It has over {limit:,} readings. Split it, or use `bone import`."
            )
        if (count - self.size) * len(self._layout.features) > _FEATURES_PER_READING * limit:
            raise TooManyReadings(
                f"Its rows would make {count:,} readings, too many with all of its features. "
                "Split it, or use `bone import`."
            )

    def _stated(self, name: str) -> Measure:
        measures = self._layout.sheet.measures
        rows = self._rows.series[name][1]
        return measures[rows[0]] if measures and len(rows) else "interval"

    def _named_zone(self, name: str) -> str | None:
        stated = self._timing.zones
        rows = self._rows.series[name][1]
        return (stated.iloc[rows[0]] or None) if stated is not None and len(rows) else None

    def _zone(self, name: str, known: Known) -> str | None:
        return self._named_zone(name) or self._options.timezone or known.zone

    def _shown_zone(self, name: str, placement: Placement) -> str | None:
        offsets = self._timing.offsets[placement.rows]
        stamped = self._rows.times[placement.rows]
        return self._named_zone(name) or zones.making(zones.changes(stamped, offsets))

    def _likely_zone(self, placement: Placement) -> str | None:
        """Stamps in UTC say nothing of where the meter is."""
        offsets = self._timing.offsets[placement.rows]
        if not np.nan_to_num(offsets).any():
            return None
        return zones.making(zones.ends(placement.instants, offsets))

    def _check_measure(self, name: str) -> None:
        column, rows = self._rows.series[name]
        rows = rows[np.isfinite(self._rows.numbers[column][rows])]
        rows = rows[np.argsort(self._rows.times[rows], kind="stable")]
        times = self._rows.times[rows]
        values = self._rows.numbers[column][rows]
        doubts.refuse_if_register(column, times, values)
        lengths = self._rows.timing_of(name).lengths[rows]
        if self._stated(name) == "interval" and np.isnan(lengths).all():
            doubts.refuse_if_energy_changes_spacing(column, times, values)

    def _place(self, days: Floats, given: Mapping[str, Known]) -> dict[str, Placement]:
        """A series too short to show its step takes that of the longest."""
        options = self._options
        placements = {}
        usual = None
        for name, (_, rows) in sorted(self._rows.series.items(), key=lambda s: -len(s[1][1])):
            known = given[name]
            method = self._method(name, given[name])
            timing = self._rows.timing_of(name)
            rows = rows[~np.isin(rows, self._too_long(name, known))]
            if method == "sample":  # a row without a number ends the one before it
                rows = np.sort(np.r_[rows, self._rows.blanks[name]])
            few = len(rows) < grid.FEW_ROWS
            stated = (timing.lengths[rows] > 0).any()
            step = options.step or known.step or (usual if few and not stated else None)
            if known.new and not (options.step or options.average):
                spacing = grid.usual_spacing(days[rows] + timing.values[rows])
                coarser = few and step and spacing and spacing % step == 0
                shown = timing.several_days if timing.numbered else spacing in STEPS
                step = None if stated or (shown and not coarser) else step
            zone = self._zone(name, known)
            placements[name] = place(timing, days, rows, zone, step, options, method)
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
            + self._has_unreal_changes(self._rows.days[order])
            for order, placements in readings.items()
        }
        best, second, *_ = sorted(flaws, key=flaws.__getitem__)
        if flaws[best] <= self.size and 10 * flaws[best] < flaws[second]:
            return readings[best], f"Dates are {_ORDERS[best]}: no other order fits the stamps."
        example = next(date for date in timing.dates if date)
        raise FileError(
            f"The date {example!r} may be {' or '.join(_ORDERS[order] for order in flaws)}, and "
            f"the other rows do not say. Give --date-order {' or '.join(flaws)}."
        )

    def _has_unreal_changes(self, days: Floats) -> bool:
        offsets = self._timing.offsets
        changes = zones.changes(days + self._timing.values - offsets, offsets)
        return bool(changes) and zones.making(changes) is None

    def _labels(self, all_series: list[Series | Measured], given: Mapping[str, Known]) -> list[str]:
        """Words that change in no series, such as a town's, unless named or known as features."""
        if self._options.features:
            return []
        kept = {feature for one in given.values() for feature in one.features}
        columns = list(filter(words.is_worded, self._layout.features))
        for one in all_series:
            used = [name for name in columns if (one.features[name] > 0).any()]
            # One word, typed in two ways, is no change.
            distinct = {normalize("NFKC", name).rstrip("."): name for name in used}
            counts = Counter(map(words.feature_of, distinct.values()))
            kept |= {feature for feature, count in counts.items() if count > 1}
        return [name for name in columns if words.feature_of(name) not in kept]

    def _roles(self, again: list[str], labels: list[str]) -> list[str]:
        roles = {
            "Time": self._timing.columns,
            "Series": self._layout.series_columns,
            "Weather" if self._weather else "Load": self._layout.loads,
            "Features": words.features_of(self._layout.features.keys() - {*again, *labels}),
            "Left out, as the load again": [self._layout.features[name] for name in again],
            "Compared": self._layout.rivals,
        }
        return [f"{role}: {listed(columns)}." for role, columns in roles.items() if columns]

    def _zone_note(self) -> str:
        timing = self._timing
        if timing.zones is not None or not np.isnan(timing.offsets[timing.values >= 0]).any():
            return ""
        zone = self._options.timezone or "UTC; give --timezone if they are local time"
        return f"Stamps without an offset are read in {zone}."

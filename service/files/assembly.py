"""A series from its rows, once they are placed in time."""

import numpy as np
import pandas as pd

from ..measures import Grid, Method, to_steps
from ..times import format_duration, format_stamp
from . import lengths
from .options import FileError
from .placing import Placement
from .rows import Rows
from .table import Floats, Ints, Measured, Series


class Assembly:
    def __init__(self, rows: Rows, keep_last: bool) -> None:
        self._rows, self._layout, self._keep_last = rows, rows.layout, keep_last

    def on_grid(self, name: str, placement: Placement) -> Series:
        rows, instants = self._in_order(name, placement)
        loads, features, rivals = self._columns(name, rows)
        return Series(placement.step, instants.astype(np.int64), loads, features, rows, rivals)

    def regridded(self, name: str, placement: Placement, zone: str) -> tuple[Series, str]:
        """From rows that state lengths other than the step; and a note that says how."""
        rows, starts = self._in_order(name, placement)
        stated, step = pd.Series(self._layout.timing.lengths[rows]), placement.step
        own = np.asarray(stated.where(stated > 0).ffill().bfill().fillna(step), float)
        shown = " and ".join(format_duration(int(one)) for one in np.unique(own))
        if not ((unit := self._rows.units[name]) and (unit.is_energy or unit.is_power)):
            raise FileError(
                f"Rows of {shown} must make steps of {format_duration(step)}, and the file states "
                "no unit. Give --measure energy to add them up, or --average for a power."
            )
        steps = Grid.local(step, zone, starts[0])
        if (own == step).any():
            steps = steps._replace(phase=int(starts[own == step][0] % step))
        loads, features, rivals = self._columns(name, rows)
        times, loads = lengths.regridded(starts, own, loads, steps, unit.is_energy)

        def alike(values: Floats, summed: bool) -> Floats:
            known, found = lengths.regridded(starts, own, values, steps, summed)
            return np.asarray(pd.Series(found, known).reindex(times), float)

        series = Series(
            step,
            times.astype(np.int64),
            loads,
            {key: alike(values, False) for key, values in features.items()},
            rows[np.searchsorted(starts, times + step) - 1],
            {key: alike(values, unit.is_energy) for key, values in rivals.items()},
        )
        how = "keeping their sum" if unit.is_energy else "by their mean"
        return series, f"Rows of {shown} make steps of {format_duration(step)}, {how}."

    def measured(self, name: str, placement: Placement, method: Method) -> Measured:
        rows, instants = self._in_order(name, placement)
        return Measured(method, placement.step, instants, *self._columns(name, rows)[:2], rows)

    def filled(self, name: str, measured: Measured, zone: str) -> Series:
        loads, features, rivals = self._columns(name, measured.rows)
        values = np.column_stack([loads, *features.values(), *rivals.values()])
        steps = Grid.local(measured.step, zone, measured.times[0])
        starts, values = to_steps(measured.method, measured.times, values, steps, final=True)
        columns = iter(values.T.copy())
        loads, features = next(columns), {key: next(columns) for key in features}
        rows = measured.rows[np.searchsorted(measured.times, starts + steps.step) - 1]
        rivals = dict(zip(rivals, columns, strict=True))
        return Series(steps.step, starts.astype(np.int64), loads, features, rows, rivals)

    def _in_order(self, name: str, placement: Placement) -> tuple[Ints, Floats]:
        """A row for each instant, with that instant."""
        order = np.argsort(placement.instants, kind="stable")
        rows, instants = placement.rows[order], placement.instants[order]
        numbers, load = self._rows.numbers, self._rows.series[name][0]
        repeated = np.diff(instants) == 0
        clashes = np.flatnonzero(repeated & (abs(np.diff(numbers[load][rows])) > 0))
        if len(clashes) and not self._keep_last:
            at = clashes[0]
            first, second = self._layout.sheet.lines[rows[at : at + 2]]
            raise FileError(
                f"Lines {first} and {second} give different loads for {format_stamp(instants[at])}"
                ". If a clock went back there, give the --timezone; if they belong to different "
                "series, the --series-column; if the later one is a correction, --keep-last."
            )
        return rows[np.append(~repeated, True)], instants[np.append(~repeated, True)]

    def _columns(
        self, name: str, rows: Ints
    ) -> tuple[Floats, dict[str, Floats], dict[str, Floats]]:
        """The loads, the features and the rivals."""
        numbers, layout = self._rows.numbers, self._layout
        features = {key: numbers[column][rows] for key, column in layout.features.items()}
        rivals = {column: numbers[column][rows] for column in layout.rivals}
        return numbers[self._rows.series[name][0]][rows], features, rivals

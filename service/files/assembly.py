"""A series from its rows, once they are placed in time."""

import numpy as np
import pandas as pd

from ..measures import Grid, Method, to_steps
from ..times import format_duration
from . import lengths
from .options import FileError, ReadOptions
from .placing import Placement
from .repeats import one_per_instant
from .rows import Rows
from .table import Floats, Ints, Measured, Series


class Assembly:
    def __init__(self, rows: Rows, options: ReadOptions) -> None:
        self._rows = rows
        self._layout = rows.layout
        self._options = options

    def on_grid(self, name: str, placement: Placement) -> Series:
        rows, instants = self._in_order(name, placement)
        loads, features, rivals = self._columns(name, rows)
        return Series(placement.step, instants.astype(np.int64), loads, features, rows, rivals)

    def regridded(self, name: str, placement: Placement, zone: str) -> tuple[Series, str]:
        """From rows that state lengths other than the step; and a note that says how."""
        rows, starts = self._in_order(name, placement)
        stated = pd.Series(self._rows.timing_of(name).lengths[rows])
        step = placement.step
        row_lengths = np.asarray(stated.where(stated > 0).ffill().bfill().fillna(step), float)
        shown = " and ".join(format_duration(int(one)) for one in np.unique(row_lengths))
        if not ((unit := self._rows.units[name]) and (unit.is_energy or unit.is_power)):
            raise FileError(
                f"Rows of {shown} must make steps of {format_duration(step)}, and the file states "
                "no unit. Give --measure energy to add them up, or --average for a power."
            )
        steps = Grid.local(step, zone, starts[0])
        if (row_lengths == step).any():
            steps = steps._replace(phase=int(starts[row_lengths == step][0] % step))
        loads, features, rivals = self._columns(name, rows)
        times, loads = lengths.regridded(starts, row_lengths, loads, steps, unit.is_energy)

        def alike(values: Floats, summed: bool) -> Floats:
            known, found = lengths.regridded(starts, row_lengths, values, steps, summed)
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
        loads = next(columns)
        features = {key: next(columns) for key in features}
        rows = measured.rows[np.searchsorted(measured.times, starts + steps.step) - 1]
        rivals = dict(zip(rivals, columns, strict=True))
        return Series(steps.step, starts.astype(np.int64), loads, features, rows, rivals)

    def _in_order(self, name: str, placement: Placement) -> tuple[Ints, Floats]:
        return one_per_instant(self._rows, name, placement.rows, placement.instants, self._options)

    def _columns(
        self, name: str, rows: Ints
    ) -> tuple[Floats, dict[str, Floats], dict[str, Floats]]:
        """The loads, the features and the rivals."""
        numbers = self._rows.numbers
        layout = self._layout
        features = {key: numbers[column][rows] for key, column in layout.features.items()}
        rivals = {column: numbers[column][rows] for column in layout.rivals}
        return numbers[self._rows.series[name][0]][rows], features, rivals

"""The regressions' inputs: the kind of day, the season, and each column's curves."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting.outlook.columns import Column
from bone_core.forecasting.outlook.table import Table
from bone_core.forecasting.timeline.calendar import FRIDAY, MONDAY, SATURDAY, SUNDAY, Dates
from bone_core.forecasting.timeline.grid import DAYS_A_YEAR

DAY_KINDS = 9
DAILY = DAY_KINDS + 4  # inputs, with the seasons. Those of the columns follow.

_SHARED = 8  # tables of inputs that are kept: a fit's and a forecast's, for a few stations


def inputs(table: Table, columns: Sequence[Column]) -> NDArray[np.float32]:
    """[days, 24, inputs], read-only. Series with the same calendar and weather share them."""
    weather = tuple((column, table.columns[column.name].tobytes()) for column in columns)
    return _inputs(table.first_day, table.dates.tobytes(), weather)


@lru_cache(_SHARED)
def _inputs(
    first_day: int, calendar: bytes, weather: tuple[tuple[Column, bytes], ...]
) -> NDArray[np.float32]:
    dates = Dates.of(np.frombuffer(calendar, np.int8).reshape(-1, len(Dates._fields)))
    columns = [column for column, _ in weather]
    days = len(dates.weekday)
    result = np.empty((days, 24, len(groups(columns))), np.float32)
    result[..., :DAY_KINDS] = _day_kinds(dates)[:, None]
    result[..., DAY_KINDS:DAILY] = _seasons(first_day + np.arange(days))[:, None]
    for (column, cells), span in zip(weather, spans(columns), strict=True):
        curves = column.inputs(np.frombuffer(cells).reshape(days, 24), dates.day_off)
        result[..., span] = curves.T.reshape(days, 24, -1)
    result.flags.writeable = False
    return result


def spans(columns: Sequence[Column]) -> list[slice]:
    """Where each column's inputs are."""
    ends = DAILY + np.cumsum([len(column.groups) for column in columns], dtype=int)
    return [slice(end - len(column.groups), end) for column, end in zip(columns, ends, strict=True)]


def groups(columns: Sequence[Column]) -> NDArray[np.intp]:
    """For each input, the number of the group that it shares a prior with."""
    numbers = [0] * DAY_KINDS + [1] * (DAILY - DAY_KINDS)
    for column in columns:
        first = max(numbers) + 1
        numbers += [first + group for group in column.groups]
    return np.array(numbers)


def _day_kinds(dates: Dates) -> NDArray[np.bool_]:
    weekdays = dates.kind[:, None] == np.array([MONDAY, FRIDAY, SATURDAY, SUNDAY])
    near_holidays = [dates.before_holiday, dates.after_holiday, dates.bridge, dates.year_end]
    on_workdays = np.stack(near_holidays, axis=1) * ~dates.day_off[:, None]
    return np.column_stack([weekdays, dates.holiday, on_workdays]).astype(bool)


def _seasons(days: NDArray[np.int64]) -> NDArray[np.float64]:
    angles = 2 * np.pi / DAYS_A_YEAR * np.outer(days, [1, 2])
    return np.hstack([np.sin(angles), np.cos(angles)])

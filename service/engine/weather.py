"""A series' weather forecasts: the current one, and the last that was stored for each past step.

The current one is the field `weather`. The others lie in `expected:N`, for day N since 1970, apart
from the log. So a reading finds the forecast for its time however late it comes.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import isnan

import numpy as np
import orjson
from numpy.typing import NDArray

from bone_core.forecasting import Readings

from ..errors import Invalid
from ..times import DAY, Instant
from . import grid
from .head import Head
from .record import Record

MAX_ROWS = 16 * 288
_AHEAD = 16 * DAY

Features = Mapping[str, float | None]
Rows = Sequence[tuple[Instant, Features]]
_Day = dict[str, dict[str, float]]  # by feature, then by second of the day


def place(head: Head, rows: Rows) -> dict[int, Features]:
    """The rows that lie after the series' last reading, by their time on its grid."""
    weather = {}
    times = grid.place(head, [stamp for stamp, _ in rows], time.time() + _AHEAD)
    for position, (at, (_, features)) in enumerate(zip(times, rows, strict=True)):
        if isinstance(at, Invalid):
            raise Invalid(f"weather.{position}.{at}")
        unknown = {
            name for name in features.keys() - head.model_features if features[name] is not None
        }
        if head.summary.last is not None and unknown:
            raise Invalid(
                f"weather.{position}.features: the series has not learnt from {min(unknown)!r}. "
                f"Its features are {head.model_features}; send others with its readings first."
            )
        if at > (head.summary.last or 0):
            weather[at] = features
    return dict(sorted(weather.items()))


def as_readings(weather: Mapping[int, Features]) -> Readings:
    names = {name for features in weather.values() for name in features}
    columns = {n: np.array([row.get(n) for row in weather.values()], float) for n in names}
    return Readings(np.array(list(weather), np.int64), np.full(len(weather), np.nan), columns)


async def replace(record: Record, weather: dict[int, Features]) -> None:
    """Store a new forecast. What was expected for the steps before its first is kept."""
    head = record.head
    start = min(weather, default=(head.summary.last or 0) + 1)
    days = {*_days(head, start, head.weather_until + 1), *(at // DAY for at in weather)}
    await record.fetch(fields(days))
    expected: dict[int, _Day] = defaultdict(dict)
    for day in days:
        for name, values in _get(record, day).items():
            kept = {second: v for second, v in values.items() if day * DAY + int(second) < start}
            expected[day] |= {name: kept} if kept else {}

    steps = np.arange(0, DAY, head.step) + start % head.step
    given = as_readings(weather)
    for day in {at // DAY for at in weather}:
        times = day * DAY + steps[day * DAY + steps >= start]
        for name, column in given.features_at(times).items():
            for at, value in zip(times.tolist(), column.tolist(), strict=True):
                if not isnan(value):
                    expected[day].setdefault(name, {})[str(at % DAY)] = value
    for day, name in zip(days, fields(days), strict=True):
        record.put(name, orjson.dumps(expected[day]) if expected[day] else None)
    record.put_list("weather", list(weather.items()))
    head.weather_until = max(weather, default=0)
    if weather:
        first, last = head.expected_days or (start // DAY, start // DAY)
        head.expected_days = [min(first, start // DAY), max(last, head.weather_until // DAY)]


def fields(days: Iterable[int]) -> list[str]:
    return [f"expected:{day}" for day in days]


async def fetch(record: Record, start: int, end: int) -> None:
    await record.fetch(fields(_days(record.head, start, end)))


def expected_at(record: Record, at: int) -> dict[str, float | None]:
    """The features that were forecast for a step, whose day was fetched."""
    return {name: values.get(str(at % DAY)) for name, values in _get(record, at // DAY).items()}


def expected(record: Record, times: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
    """The same for many rising times, with NaN for none."""
    columns: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.full(len(times), np.nan))
    for day in np.unique(times // DAY).tolist():
        rows = slice(*np.searchsorted(times, [day * DAY, (day + 1) * DAY]))
        for name, values in _get(record, day).items():
            columns[name][rows] = [values.get(str(at % DAY)) for at in times[rows].tolist()]
    return dict(columns)


def trim(record: Record, cutoff: int) -> None:
    """Drop the days, all fetched, that end by `cutoff`."""
    head = record.head
    for name in fields(_days(head, 0, cutoff)):
        if record.get(name) is not None:
            record.put(name, None)
    if head.expected_days:
        head.expected_days[0] = max(head.expected_days[0], cutoff // DAY)


def _days(head: Head, start: int, end: int) -> range:
    """The days that may have forecasts for times from `start` to before `end`."""
    first, last = head.expected_days or (0, -1)
    return range(max(first, start // DAY), min(last, (end - 1) // DAY) + 1)


def _get(record: Record, day: int) -> _Day:
    stored = _days(record.head, day * DAY, (day + 1) * DAY) and record.get(f"expected:{day}")
    values: _Day = orjson.loads(stored) if stored else {}
    return values

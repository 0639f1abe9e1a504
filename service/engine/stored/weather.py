"""A series' weather forecasts: the current one, and the last that was stored for each past step.

The current one is the field `weather`. The others lie in `expected:N`, for day N since 1970, apart
from the log. So a reading finds the forecast for its time however late it comes. Beside the last
forecast of a column NAME, `early:NAME` is the first that was made `EARLY` or more ahead.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import isnan

import numpy as np
import orjson
from numpy.typing import NDArray

from bone_core.forecasting import EARLY, Readings

from ... import words
from ...errors import Invalid, TooLarge
from ...times import DAY, END, Instant
from . import grid
from .head import Head
from .record import Record

MAX_ROWS = 16 * 288
_AHEAD = 16 * DAY
_EARLY = "early:"

Features = Mapping[str, float | None]
Rows = Sequence[tuple[Instant, Features]]
_Day = dict[str, dict[str, float]]  # by feature, then by second of the day


def place(head: Head, rows: Rows) -> dict[int, Features]:
    """The rows that lie after the series' last reading, by their time on its grid."""
    weather, given = {}, _columns(features for _, features in rows)
    if len(given) > words.MAX_COLUMNS:
        raise TooLarge(
            f"weather: it takes at most {words.MAX_COLUMNS} features, counting each word."
        )
    known = words.features_of(head.inputs)
    if head.summary.last is not None and given and not set(words.features_of(given)) & set(known):
        raise Invalid(
            f"weather: the series has learnt from none of its features, such as {min(given)!r}. "
            f"Its own are {known}; send others with its readings first."
        )
    times = grid.place(head, [stamp for stamp, _ in rows], time.time() + _AHEAD)
    for position, (at, (_, features)) in enumerate(zip(times, rows, strict=True)):
        if isinstance(at, Invalid):
            raise Invalid(f"weather.{position}.{at}")
        if at > (head.summary.last or 0):
            weather[at] = features
    return dict(sorted(weather.items()))


def laid_over(head: Head, stored: Mapping[int, Features], own: Rows) -> dict[int, Features]:
    """A word of a request's own rows takes the place of the stored one."""
    weather = dict(stored)
    for at, features in place(head, own).items():
        weather[at] = {**weather.get(at, {}), **words.spread(features, weather.get(at, {}))}
    return weather


def unused(head: Head, weather: Mapping[int, Features]) -> tuple[str, ...]:
    """A warning, if the weather has columns or words that the series has not learnt from."""
    if not (others := sorted(_columns(weather.values()) - set(head.inputs))):
        return ()
    return (f"The series has not learnt from {', '.join(map(repr, others))}. The rest is used.",)


def as_readings(head: Head, weather: Mapping[int, Features]) -> Readings:
    names = _columns(weather.values()).union(filter(words.is_worded, head.inputs))
    rows = [words.spread(row, names) for row in weather.values()]
    columns = {name: np.array([row.get(name) for row in rows], float) for name in names}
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
            until = END if name.startswith(_EARLY) else start
            kept = {second: v for second, v in values.items() if day * DAY + int(second) < until}
            expected[day] |= {name: kept} if kept else {}

    steps = np.arange(0, DAY, head.step) + start % head.step
    given, early = as_readings(head, weather), (head.summary.last or END) + EARLY
    for day in {at // DAY for at in weather}:
        times = day * DAY + steps[day * DAY + steps >= start]
        for name, column in given.features_at(times).items():
            for at, value in zip(times.tolist(), column.tolist(), strict=True):
                if not isnan(value):
                    expected[day].setdefault(name, {})[str(at % DAY)] = value
                    if at >= early:
                        expected[day].setdefault(_EARLY + name, {}).setdefault(str(at % DAY), value)
    for day, name in zip(days, fields(days), strict=True):
        record.put(name, orjson.dumps(expected[day]) if expected[day] else None)
    record.put_list("weather", list(weather.items()))
    head.weather_until = max(weather, default=0)
    if weather:
        first, last = head.expected_days or (start // DAY, start // DAY)
        head.expected_days = [min(first, start // DAY), max(last, head.weather_until // DAY)]


def fields(days: Iterable[int]) -> list[str]:
    return [f"expected:{day}" for day in days]


def fields_between(head: Head, start: int, end: int) -> list[str]:
    return fields(_days(head, start, end))


def expected(record: Record, times: Sequence[int], names: Sequence[str]) -> NDArray[np.float64]:
    """By time, lead and name: as last and as early forecast, or NaN. The days must be fetched."""
    days = {day: _get(record, day) for day in {at // DAY for at in times}}
    keys = [*names, *(_EARLY + name for name in names)]
    values = [[days[at // DAY].get(key, {}).get(str(at % DAY)) for key in keys] for at in times]
    return np.array(values, float).reshape(len(times), 2, len(names))


def trim(record: Record, cutoff: int) -> None:
    """Drop the days that end by `cutoff`."""
    head = record.head
    for name in fields(_days(head, 0, cutoff)):
        record.put(name, None)
    if head.expected_days:
        head.expected_days[0] = max(head.expected_days[0], cutoff // DAY)


def _columns(rows: Iterable[Features]) -> set[str]:
    return {name for row in rows for name, value in row.items() if value is not None}


def _days(head: Head, start: int, end: int) -> range:
    """The days that may have forecasts for times from `start` to before `end`."""
    first, last = head.expected_days or (0, -1)
    return range(max(first, start // DAY), min(last, (end - 1) // DAY) + 1)


def _get(record: Record, day: int) -> _Day:
    stored = _days(record.head, day * DAY, (day + 1) * DAY) and record.get(f"expected:{day}")
    values: _Day = orjson.loads(stored) if stored else {}
    return values

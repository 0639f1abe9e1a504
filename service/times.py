"""Stamps and durations as users write them. Inside the service both are seconds."""

import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import BeforeValidator, PlainValidator, TypeAdapter, ValidationError, WithJsonSchema

HOUR = 3600
DAY = 24 * HOUR
END = 2**40
"""A time after every other."""
CLOCK_ERROR = 60
"""Seconds by which a meter's clock may be off."""
_UNITS = {"d": DAY, "h": HOUR, "min": 60, "s": 1}
_LAST_YEAR = 9000
_ISO_DURATION = TypeAdapter(timedelta)

Instant = float | datetime
"""Seconds since 1970, or a wall-clock time that awaits its series' time zone."""
Day = date | Literal["today", "tomorrow"]
"""A calendar day in a series' time zone."""


def parse_duration(text: object) -> int:
    """Seconds in `15min`, `48h`, `400d` or an ISO 8601 duration."""
    seconds = 0.0
    if isinstance(text, str):
        if short := re.fullmatch(r"([0-9]{1,9}) ?(d|h|min|s)", text):
            seconds = int(short[1]) * _UNITS[short[2]]
        elif text.startswith("P"):
            try:
                seconds = _ISO_DURATION.validate_python(text).total_seconds()
            except ValidationError:
                seconds = 0
    if seconds < 1:
        raise ValueError("expected a positive duration such as 15min, 1h, 48h or PT30M")
    return int(seconds)


def format_duration(seconds: int) -> str:
    unit = next(unit for unit, size in _UNITS.items() if seconds % size == 0)
    return f"{seconds // _UNITS[unit]}{unit}"


def parse_stamp(text: object) -> Instant:
    try:
        stamp = datetime.fromisoformat(text.upper() if isinstance(text, str) else "")
    except ValueError:
        raise ValueError("expected an RFC 3339 stamp such as 2025-03-07T10:00:00Z") from None
    if not 1969 <= stamp.year <= _LAST_YEAR:
        raise ValueError("the year is out of range; stamps start in 1970")
    return stamp.timestamp() if stamp.tzinfo else stamp


def parse_day(text: object) -> Day:
    word = text.lower() if isinstance(text, str) else ""
    if word in ("today", "tomorrow"):
        return "today" if word == "today" else "tomorrow"
    with suppress(ValueError):
        if 1970 <= (day := date.fromisoformat(word)).year <= _LAST_YEAR:
            return day
    raise ValueError("expected today, tomorrow or a date such as 2025-03-08")


@lru_cache(4096)  # the series of a fleet share their times
def format_stamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


Duration = Annotated[
    int,
    BeforeValidator(parse_duration),
    WithJsonSchema({"type": "string", "examples": ["1h", "15min", "PT30M"]}),
]
CalendarDay = Annotated[
    Day,
    PlainValidator(parse_day),
    WithJsonSchema({"type": "string", "examples": ["tomorrow", "2025-03-08"]}),
]
Stamp = Annotated[
    Instant,
    PlainValidator(parse_stamp),
    WithJsonSchema({"type": "string", "format": "date-time", "examples": ["2025-03-07T10:00:00Z"]}),
]

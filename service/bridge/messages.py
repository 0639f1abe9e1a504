"""What a message says: its series by its topic, and its time and load by its payload."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from math import isfinite
from typing import Any

import orjson

from bone_client import Reading

from ..errors import Invalid

SERIES = "{series}"
NO_FIELD = "none"
_LONGEST_PAYLOAD = 1 << 20
_MILLISECONDS_ABOVE = 1e11  # as seconds, that is the year 5138


class Topic:
    """An MQTT filter in which one level has `{series}`."""

    def __init__(self, template: str) -> None:
        levels = template.split("/")
        wild = [n for n, level in enumerate(levels) if "+" in level or "#" in level]
        if template.count(SERIES) != 1:
            raise Invalid(
                f"--topic: {template!r} needs {SERIES} once, as in meters/{SERIES}/power."
            )
        if any(levels[n] != "+" and (levels[n], n) != ("#", len(levels) - 1) for n in wild):
            raise Invalid(f"--topic: in {template!r}, + must be a whole level, and # the last one.")
        self.filter = "/".join("+" if SERIES in level else level for level in levels)
        pattern = re.escape(template).replace(re.escape(SERIES), "([^/]+)")
        self._pattern = re.compile(pattern.replace(r"\+", "[^/]*").replace(r"/\#", "(?:/.*)?"))

    def series(self, topic: str) -> str | None:
        return match[1] if (match := self._pattern.fullmatch(topic)) else None


class Format:
    def __init__(self, topics: Sequence[str], time_field: str, load_field: str) -> None:
        self.topics = list(map(Topic, topics))
        self._time_field, self._load_field = time_field, load_field

    def read(self, topic: str, payload: bytes, arrived: float) -> tuple[Reading, bool]:
        """The reading, and whether it has a stamp of its own. Or `Invalid`."""
        if not (series := next(filter(None, (one.series(topic) for one in self.topics)), None)):
            raise Invalid("Its topic fits no --topic.")
        if len(payload) > _LONGEST_PAYLOAD:
            raise Invalid(f"It is longer than {_LONGEST_PAYLOAD:,} bytes.")
        try:
            content = orjson.loads(payload)
        except orjson.JSONDecodeError:
            content = payload.decode(errors="replace")  # such as +5 or .5
        stamp: object = arrived
        if stamped := isinstance(content, dict | list):
            if stamped := self._time_field != NO_FIELD:
                stamp = _field(content, self._time_field, "--time-field")
            content = _field(content, self._load_field, "--load-field")
        if (load := _number(content)) is None:
            raise Invalid("Its load is not a number.")
        return {"series": series, "timestamp": _stamp(stamp), "load": load}, stamped


def _field(content: Any, path: str, flag: str) -> object:
    if isinstance(content, dict) and path in content:
        return content[path]
    try:
        for name in path.split("."):
            content = content[int(name) if isinstance(content, list) else name]
    except (LookupError, TypeError, ValueError):
        raise Invalid(f"It has no field {path!r}. Name another with {flag}.") from None
    return content


def _number(value: object) -> float | None:
    with suppress(ValueError):
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            return number if isfinite(number := float(value)) else None
    return None


def _stamp(value: object) -> str | datetime:
    """Text is the service's to judge. A number is Unix time, in seconds or milliseconds."""
    if (number := _number(value)) is not None:
        with suppress(OverflowError, OSError, ValueError):
            seconds = number / 1000 if number > _MILLISECONDS_ABOVE else number
            return datetime.fromtimestamp(seconds, UTC)
    if not isinstance(value, str):
        raise Invalid("Its time is neither an RFC 3339 stamp nor Unix time.")
    return value[:64]

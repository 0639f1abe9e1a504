"""What is sent, as plain dictionaries, and what comes back, as frozen objects."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NotRequired, TypedDict

from pydantic import BaseModel, ConfigDict


class Reading(TypedDict):
    """`timestamp` is the start of the interval: a datetime or RFC 3339 text."""

    series: NotRequired[str]
    timestamp: datetime | str
    load: float
    features: NotRequired[Mapping[str, float | None]]


class Weather(TypedDict):
    """The features expected for a coming step."""

    timestamp: datetime | str
    features: Mapping[str, float | None]


class _Reply(BaseModel):
    """Fields that a later service adds are ignored."""

    model_config = ConfigDict(frozen=True)


class Rejection(_Reply):
    index: int
    reason: str


class Receipt(_Reply):
    """How many readings had each outcome."""

    applied: int
    duplicates: int
    corrected: int
    expired: int
    rejected: list[Rejection]


class Point(_Reply):
    """`load` is the median. `parts` add up to it, if they were asked for."""

    timestamp: datetime
    load: float
    quantiles: dict[float, float]
    parts: dict[str, float] | None = None


class Forecast(_Reply):
    series: str
    status: str
    observations: int
    last_timestamp: datetime
    age_seconds: int
    changepoint_probability: float | None
    points: list[Point]
    status_reason: str | None = None
    warnings: list[str] = []


class SeriesInfo(_Reply):
    """A series' settings and state. `agent`, `sensitivity` and `features` are None in a list."""

    id: str
    description: str
    step: str | None
    timezone: str | None
    country: str | None
    status: str
    observations: int
    last_timestamp: datetime | None
    changepoint_probability: float | None
    agent: str | dict[str, Any] | None = None
    sensitivity: float | None = None
    features: list[str] | None = None
    status_reason: str | None = None
    warnings: list[str] = []


class PastReading(_Reply):
    """A stored reading, with the forecast that was issued for it an hour before."""

    timestamp: datetime
    load: float
    features: dict[str, float]
    forecast: float | None
    q05: float | None
    q95: float | None
    changepoint_probability: float | None
    excluded: bool


class Event(_Reply):
    """`kind` is `regime_change` or `data_fault`."""

    kind: str
    reason: str
    onset: datetime
    detected: datetime
    size: float | None
    probability: float | None


class CalendarEvent(_Reply):
    start: datetime
    end: datetime
    name: str
    factor: float | None


class Exclusion(_Reply):
    start: datetime
    end: datetime
    reason: str

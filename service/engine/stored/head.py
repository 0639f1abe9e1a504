"""The head of a series: its settings and all that can be said of it without its model."""

import time
from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, Self, TypedDict

import orjson

from bone_core.forecasting import CalendarEvent, Forecaster

from ... import words
from ...agents import stored_recipe, why_missing
from ...measures import Measure, Method
from ...times import END, HOUR
from .migrations import FORMAT, Stored, migrated
from .runs import Runs

COMPLETENESS = "%measured"
"""A column of a total's log that is no feature: the share of its members that were measured."""

_REASONS = {
    "stuck": "The readings are stuck: they stand still, or at zero, where they usually move.",
    "implausible": "The readings of the last hours are implausible, and have not been learnt.",
    "inaccurate": "Forecasts have been much worse than naive ones. The model resets if it lasts.",
}


@dataclass
class Summary:
    """A model's view of its series after the last reading that it learnt."""

    observations: int = 0
    last: int | None = None
    ready: bool = False
    load: float | None = None
    forecast: float | None = None
    q05: float | None = None
    q95: float | None = None
    changepoint_probability: float | None = None
    expected_runlength: float | None = None
    error: float | None = None
    naive_error: float | None = None
    coverage: float | None = None
    ahead: list[float] = field(default_factory=list)
    """The knots of the forecast for one hour after `last`."""
    trouble: str | None = None

    @classmethod
    def decode(cls, stored: Stored) -> Self:
        return cls(*_values(cls, stored))


class RestorePoint(TypedDict):
    """The head's part of a state that ended at `last`, and the fields that are `saved` of it."""

    last: int
    summary: Stored
    pages: Runs
    saved: list[str]


class Exclusion(NamedTuple):
    start: int
    end: int
    reason: str


@dataclass
class Head:
    step: int
    timezone: str | None
    country: str | None
    agent: str
    """The agent in full, as JSON, so that a change of the service's defaults leaves it alone."""
    sensitivity: float
    created: int
    features: list[str] | None = None
    """The features that the model uses; None for all that the readings bring."""
    description: str = ""
    measure: Measure = "interval"
    limit: float | None = None
    lower_limit: float | None = None
    format: int = FORMAT

    columns: list[str] = field(default_factory=list)
    """The features in the log, in order of arrival."""
    began: dict[str, float] = field(default_factory=dict)
    """The time of each one's first value."""
    first: int | None = None
    newest: int | None = None
    """The span of the log, excluded readings included."""
    reached: int = END
    """Readings after this were stamped ahead of the clock, and wait for their time."""
    days: Runs = field(default_factory=list)
    """The days that must have a field, so that a lost one is noticed."""
    floor: int = 0
    trimmed: int = 0
    """Readings before `floor` have left the log; `trimmed` of them were learnt."""
    exclusions: list[list[int | str]] = field(default_factory=list)
    calendar: list[list[Any]] = field(default_factory=list)

    layout: str | None = None
    """The fingerprint of the model that wrote the state and the checkpoints; None if none has."""
    checkpoints: dict[str, int] = field(default_factory=dict)
    """For each stored checkpoint, the time before which it has learnt every reading."""
    pages: Runs = field(default_factory=list)
    restore_points: list[RestorePoint] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    alerts: dict[str, int] = field(default_factory=dict)
    """For each kind of event, the wall-clock time of the last live one."""
    settled: int = 0
    """Events up to this time were reported by an earlier model."""
    weather_until: int = 0
    expected_days: list[int] | None = None
    """The first and the last day for which a weather forecast may be stored."""
    kept: dict[str, list[int]] = field(default_factory=dict)
    """For each name of kept forecasts, the first and the last day that may have points."""
    limit_probability: float | None = None
    assess_at: int | None = None
    """When that probability is due to be renewed."""

    method: Method | None = None
    chunks: list[list[int]] = field(default_factory=list)
    rows_floor: float = 0
    """Of the rows in `metering`: what they are, each chunk's start and size, and the oldest."""
    metered_until: float = END
    """The clock when readings were last worked out from those rows."""

    members: int = 0
    """How many series this one is the total of."""
    completeness: float | None = None
    totals: list[str] = field(default_factory=list)
    """The totals that are told of this series' readings."""

    @classmethod
    def decode(cls, data: bytes) -> Self:
        stored = migrated(orjson.loads(data))
        stored["summary"] = Summary.decode(stored["summary"])
        return cls(*_values(cls, stored))

    def encode(self) -> bytes:
        return orjson.dumps(self)

    @property
    def feature_columns(self) -> list[str]:
        return [name for name in self.columns if name != COMPLETENESS]

    @property
    def limits(self) -> tuple[float | None, float | None]:
        return self.limit, self.lower_limit

    @property
    def limit_risk(self) -> float | None:
        """`limit_probability`, unless no replica has renewed it for too long."""
        current = self.assess_at is not None and time.time() < self.assess_at + HOUR
        return self.limit_probability if current else None

    @property
    def feature_names(self) -> list[str]:
        return words.features_of(self.feature_columns) if self.features is None else self.features

    @property
    def model_features(self) -> list[str]:
        """In the order in which they began, so a new one displaces none, however rows arrive."""
        listed = self.features
        used = (n for n in self.feature_columns if listed is None or words.feature_of(n) in listed)
        return sorted(used, key=lambda name: (self.began.get(name, 0), name))

    @property
    def forecaster(self) -> Forecaster:
        settings = self.step, self.timezone, self.country, self.agent, self.sensitivity
        return _forecaster(*settings, tuple(self.model_features), tuple(self.known_events))

    @property
    def known_events(self) -> list[CalendarEvent]:
        return [CalendarEvent._make(event) for event in self.calendar]

    @property
    def excluded(self) -> list[Exclusion]:
        return [Exclusion._make(exclusion) for exclusion in self.exclusions]

    @property
    def status(self) -> str:
        if self.summary.last is None:
            return "empty"
        if self.status_reason:
            return "degraded"
        return "ok" if self.summary.ready else "warming_up"

    @property
    def status_reason(self) -> str | None:
        return why_missing(self.agent) or (self.summary.trouble and _REASONS[self.summary.trouble])

    @property
    def last_heard(self) -> int:
        return self.created if self.summary.last is None else self.summary.last

    def scores(self) -> tuple[float, ...]:
        """The series' place in each of the store's `RANKS`: the higher, the more it stands out."""
        summary = self.summary
        error, naive = summary.error or 0, summary.naive_error or 0
        return (
            self.alerts.get("regime_change", 0),
            self.alerts.get("data_fault", 0),
            summary.changepoint_probability or 0,
            -self.last_heard,
            min(error / naive, 1e6) if summary.ready and naive else 0,
            int(self.status_reason is not None),
            self.limit_probability or 0,
            0 if self.assess_at is None else END - self.assess_at,
        )


def _values(kind: Any, stored: Stored) -> list[Any]:
    """A value for each field, by default where none is stored. Keywords would be slower."""
    return [stored[name] if name in stored else default() for name, default in _defaults(kind)]


@cache
def _defaults(kind: Any) -> list[tuple[str, Callable[[], Any]]]:
    def default(one: Field[Any]) -> Any:
        if one.default is MISSING:
            raise ValueError(f"its head lacks {one.name!r}")
        return one.default

    return [
        (one.name, partial(default, one) if one.default_factory is MISSING else one.default_factory)
        for one in fields(kind)
    ]


@lru_cache(4096)
def _forecaster(
    step: int,
    timezone: str | None,
    country: str | None,
    agent: str,
    sensitivity: float,
    features: tuple[str, ...],
    calendar: tuple[CalendarEvent, ...],
) -> Forecaster:
    return Forecaster(
        step=step,
        timezone=timezone or "UTC",
        country=country,
        agent=stored_recipe(agent),
        sensitivity=sensitivity,
        features=features,
        calendar=calendar,
    )

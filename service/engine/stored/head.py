"""The head of a series: its settings and all that can be said of it without its model."""

import time
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from bone_core.forecasting import CalendarEvent, Forecaster, Unit, conversion

from ...agents import stored_recipe, why_missing
from ...measures import Measure, Method
from ...points import Grid
from ...stores.base import folded
from ...times import DAY, END, HOUR
from .contents import Contents

FORMAT = 5
"""See `migrations`."""

COMPLETENESS = "%measured"
"""A column of a total's log that is no feature: the share of its load that was measured."""
RESTATED = "%restated"
"""Another: see `members`."""

_REASONS = {
    "stuck": "The readings are stuck: they stand still, or at zero, where they usually move.",
    "excluded": "Its readings are excluded until further notice, and the forecast is ageing.",
    "implausible": "The readings of the last hours are implausible, and have not been learnt.",
    "inaccurate": "Forecasts have been much worse than naive ones.",
}


class Summary(Struct, omit_defaults=True, gc=False):
    """A model's view of its series after the last reading that it learnt."""

    observations: int = 0
    last: int | None = None
    ready: bool = False
    load: float | None = None
    size: float = 0
    """The mean absolute load, over about four weeks."""
    forecast: float | None = None
    q05: float | None = None
    q95: float | None = None
    changepoint_probability: float | None = None
    expected_runlength: float | None = None
    error: float | None = None
    naive_error: float | None = None
    coverage: float | None = None
    ahead: list[float | None] = field(default_factory=list)
    """The knots of the forecast for one hour after `last`."""
    trouble: str | None = None


class Exclusion(NamedTuple):
    start: int
    end: int
    reason: str


class Like(Struct, frozen=True):
    """Another series, whose history stands in for this one's, and this one's size beside it."""

    series: str
    factor: float = 1.0


class Head(Struct, tag_field="format", tag=FORMAT, omit_defaults=True, gc=False):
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
    unit: Unit | None = None
    limit: float | None = None
    lower_limit: float | None = None
    station: str | None = None
    like: Like | None = None
    stale_after: int | None = None

    columns: list[str] = field(default_factory=list)
    """The features in the log, in order of arrival."""
    log: Contents = field(default_factory=Contents)
    first: int | None = None
    newest: int | None = None
    """The span of the log, excluded readings included."""
    reached: int = END
    """Readings after this were stamped ahead of the clock, and wait for their time."""
    floor: int = 0
    trimmed: int = 0
    """Readings before `floor` have left the log; `trimmed` of them were learnt."""
    exclusions: list[Exclusion] = field(default_factory=list)
    calendar: list[CalendarEvent] = field(default_factory=list)

    layout: str | None = None
    """The fingerprint of the model that wrote the state; None if none has."""
    checkpoints: list[int] = field(default_factory=list)
    """Their days, rising."""
    stood_in: bool = False
    """Whether its agent was missing when it last learnt."""
    summary: Summary = field(default_factory=Summary)
    alerts: dict[str, int] = field(default_factory=dict)
    """For each kind of event, the wall-clock time of the last live one."""
    settled: int = 0
    """Events up to this time were reported by an earlier model."""
    weather_until: int = 0
    expected: Contents = field(default_factory=Contents)
    expected_columns: list[str] = field(default_factory=list)
    """Of the table of weather as it was forecast."""
    kept: dict[str, list[int]] = field(default_factory=dict)
    """For each name of kept forecasts, the first and the last day that may have points."""
    limit_probability: float | None = None
    assess_at: int | None = None
    """When that probability is due to be renewed."""
    overdue: bool = False
    """Whether it had passed its own `stale_after` at its last commit."""

    method: Method | None = None
    chunks: list[list[int]] = field(default_factory=list)
    rows_floor: float = 0
    """Of the rows in `metering`: what they are, each chunk's start and size, and the oldest."""
    metered_until: float = END
    """The clock when readings were last worked out from those rows."""

    members: int = 0
    """How many series this one is, was or will be the total of."""
    unsummed: int = END
    """Its members have been changed from this time on, and have yet to be summed."""
    completeness: float | None = None
    totals: list[str] = field(default_factory=list)
    """The totals that are told of this series' readings."""

    migrating: bool = False
    """Whether its other fields are still in an earlier format."""

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @staticmethod
    def absent(name: str) -> str:
        return (
            f"There is no series {name!r}. Send it a reading with POST /update, or see GET /series."
        )

    @property
    def feature_columns(self) -> list[str]:
        return [name for name in self.columns if name not in (COMPLETENESS, RESTATED)]

    @property
    def remembers_trimmed(self) -> bool:
        """Whether the model has learnt readings that have left the log."""
        return bool(self.checkpoints) and self.checkpoints[0] * DAY == self.floor

    @property
    def grid(self) -> Grid:
        return Grid(self.step, self.timezone or "UTC", self.unit)

    @property
    def limits(self) -> tuple[float | None, float | None]:
        return self.limit, self.lower_limit

    @property
    def limit_risk(self) -> float | None:
        """`limit_probability`, unless no replica has renewed it for too long."""
        current = self.assess_at is not None and time.time() < self.assess_at + HOUR
        return self.limit_probability if current else None

    @property
    def excess(self) -> float | None:
        """How far the last reading, believed or not, is past a limit. None if it is not.

        It is a share of the larger of the two, as a limit may be 0.
        """
        load = self.summary.load
        if load is None:
            return None
        if self.limit is not None and load > self.limit:
            passed = self.limit
        elif self.lower_limit is not None and load < self.lower_limit:
            passed = self.lower_limit
        else:
            return None
        return abs(load - passed) / max(abs(load), abs(passed))

    @property
    def forecaster(self) -> Forecaster:
        """For learning, which reads no features."""
        return self.forecaster_with(())

    def forecaster_with(self, features: tuple[str, ...]) -> Forecaster:
        settings = self.step, self.timezone, self.country, self.agent, self.sensitivity
        return _forecaster(*settings, features, tuple(self.calendar))

    @property
    def status(self) -> str:
        if self.summary.last is None:
            return "empty"
        if self.status_reason:
            return "degraded"
        return "ok" if self.summary.ready else "warming_up"

    @property
    def status_reason(self) -> str | None:
        if self.excluded_since is not None:
            return _REASONS["excluded"]
        return why_missing(self.agent) or (self.summary.trouble and _REASONS[self.summary.trouble])

    @property
    def excluded_since(self) -> int | None:
        """The start of an exclusion that has no end, if the newest reading lies in that."""
        start, end, _ = self.exclusions[-1] if self.exclusions else (0, 0, "")
        return start if end == END and start <= (self.newest or -1) else None

    @property
    def last_seen(self) -> int:
        """A reading that is excluded counts. One that is stamped ahead of the clock does not."""
        if self.newest is not None and self.newest <= self.reached:
            return self.newest
        return self.created if self.summary.last is None else self.summary.last

    def conversion_to(self, other: "Head") -> float:
        """The factor from this series' mean load to the same power as a load of another."""
        if self.unit is None or other.unit is None:
            return 1.0
        return float(conversion(self.unit, self.step, other.unit, other.step))

    def label(self, name: str) -> str:
        return folded(f"{name}\n{self.description}")

    def required(self) -> list[str]:
        readings = [chunk.field("log") for chunk in self.log.chunks()]
        return readings + [chunk.field("expected") for chunk in self.expected.chunks()]

    def scores(self) -> dict[str, float]:
        """The series' place in each of the store's `RANKS`: the higher, the more it stands out.

        Shares are cut to hundredths, so that most readings move a series in one rank only.
        """
        summary = self.summary
        error = summary.error or 0
        naive = summary.ready and summary.naive_error
        excess = self.excess
        stale = -self.last_seen
        due = END if self.assess_at is None else self.assess_at
        if self.stale_after:  # the rank knows only the default, so `clock` moves it at its time
            stale += END if self.overdue else -END
            due = due if self.overdue else min(due, self.last_seen + self.stale_after)
        return {
            "regime_change": self.alerts.get("regime_change", 0),
            "data_fault": self.alerts.get("data_fault", 0),
            "changing": int(100 * (summary.changepoint_probability or 0)) / 100,
            "stale": stale,
            "worse_than_naive": int(100 * min(error / naive, 1e6)) / 100 if naive else 0,
            "degraded": int(bool(summary.trouble or self.stood_in or self.excluded_since)),
            "limit_at_risk": self.limit_probability or 0,
            "over_limit": 0 if excess is None else 1 + int(100 * excess) / 100,
            "due": END - due,
        }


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

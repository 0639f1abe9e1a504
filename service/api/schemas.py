"""The bodies of requests, which are validated, and of replies, which document the API."""

from typing import Annotated, Literal, NotRequired, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    Strict,
    model_validator,
    with_config,
)
from typing_extensions import TypedDict

from service.agents import AgentSpec
from service.engine.weather import MAX_ROWS as MAX_WEATHER_ROWS
from service.fields import (
    MAX_FEATURES,
    Country,
    EventName,
    FeatureName,
    Features,
    Horizon,
    Number,
    Sensitivity,
    SeriesId,
    Step,
    Timezone,
)
from service.times import HOUR, CalendarDay, Stamp

_WEATHER: JsonValue = [{"timestamp": "2025-03-07T11:00:00Z", "features": {"temperature": 5.5}}]
OBSERVATION = {
    "series": "nyc",
    "timestamp": "2025-03-07T10:00:00Z",
    "load": 5712.0,
    "features": {"temperature": 4.5},
}

Status = Literal["empty", "warming_up", "ok", "degraded", "corrupt"]
EventKind = Literal["regime_change", "data_fault"]
Level = Annotated[float, Field(gt=0, lt=1, allow_inf_nan=False)]


def _example(body: JsonValue) -> ConfigDict:
    return ConfigDict(extra="forbid", json_schema_extra={"examples": [body]})


@with_config(extra="forbid")
class Observation(TypedDict):
    series: NotRequired[SeriesId]
    timestamp: Stamp
    load: Number
    features: NotRequired[Features | None]


class WeatherRow(BaseModel, extra="forbid"):
    timestamp: Stamp
    features: Features


class Weather(BaseModel):
    model_config = _example({"weather": _WEATHER})

    weather: list[WeatherRow] = Field(max_length=MAX_WEATHER_ROWS)


class ForecastRequest(BaseModel):
    model_config = _example({"series": "nyc", "horizon": "24h", "weather": _WEATHER})

    series: SeriesId = "default"
    horizon: Horizon = Field(default_factory=lambda: HOUR, description="1h by default.")
    quantiles: tuple[Level, ...] = Field((0.05, 0.5, 0.95), max_length=99)
    weather: list[WeatherRow] = Field([], max_length=MAX_WEATHER_ROWS)
    day: CalendarDay | None = Field(None, description="A local day, in place of `horizon`.")
    explain: bool = Field(False, description="Give each point its `parts`.")

    @model_validator(mode="after")
    def _one_span(self) -> Self:
        if self.day and "horizon" in self.model_fields_set:
            raise ValueError("give either day or horizon, not both")
        return self


class SeriesSettings(BaseModel):
    """Fields that are left out keep their values. Null restores a field's default."""

    model_config = _example({"step": "1h", "timezone": "America/New_York", "country": "US"})

    step: Step | None = None
    timezone: Timezone | None = None
    country: Country | None = None
    agent: AgentSpec | None = None
    sensitivity: Annotated[Sensitivity, Strict()] | None = None
    features: (
        Annotated[
            list[FeatureName],
            Field(max_length=MAX_FEATURES),
            AfterValidator(lambda names: list(dict.fromkeys(names))),
        ]
        | None
    ) = Field(None, description="The features to learn from. By default, all that are sent.")
    description: str | None = Field(None, max_length=200)


class NewExclusion(BaseModel):
    model_config = _example(
        {"start": "2025-03-07T10:00:00Z", "end": "2025-03-07T16:00:00Z", "reason": "wrong unit"}
    )

    start: Stamp
    end: Stamp
    reason: str = Field("", max_length=200)


class NewCalendarEvent(BaseModel):
    model_config = _example(
        {"start": "2025-03-08T00:00:00Z", "end": "2025-03-10T00:00:00Z", "name": "shutdown"}
    )

    start: Stamp
    end: Stamp
    name: EventName = Field(
        description="Events of one name share an effect. `holiday` is a day off."
    )
    factor: Number | None = Field(None, description="Times the load, until the effect is learnt.")


class Problem(TypedDict):
    type: str
    title: str
    status: int
    detail: str


class Progress(TypedDict):
    observations: int
    last_timestamp: str | None
    changepoint_probability: float | None


class Rejection(TypedDict):
    index: int
    reason: str


class Updated(TypedDict):
    applied: int
    duplicates: int
    corrected: int
    expired: int
    rejected: list[Rejection]
    series: dict[str, Progress]


class Point(TypedDict):
    timestamp: str
    load: float
    quantiles: dict[str, float]
    parts: NotRequired[dict[str, float]]


class ForecastReply(Progress):
    series: str
    status: Status
    status_reason: str | None
    warnings: list[str]
    age_seconds: int
    points: list[Point]


class SeriesEntry(Progress):
    id: str
    description: str
    status: Status
    status_reason: str | None
    step: str | None
    timezone: str | None
    country: str | None


class SeriesPage(TypedDict):
    series: list[SeriesEntry]
    total: int
    next: str | None


class Runlength(TypedDict):
    steps: float
    weight: float


class SeriesDetail(SeriesEntry):
    agent: JsonValue
    sensitivity: float
    features: list[str]
    first_timestamp: str | None
    error: float | None
    naive_error: float | None
    coverage: float | None
    expected_runlength: float | None
    runlengths: list[Runlength]
    warnings: list[str]


class PastReading(TypedDict):
    timestamp: str
    load: float
    forecast: float | None
    q05: float | None
    q95: float | None
    changepoint_probability: float | None
    excluded: bool
    features: dict[str, float]


class History(TypedDict):
    series: str
    readings: list[PastReading]
    next: str | None


class Event(TypedDict):
    kind: EventKind
    reason: str
    onset: str
    detected: str
    size: float | None
    probability: float | None


class Events(TypedDict):
    series: str
    events: list[Event]


class CalendarEvent(TypedDict):
    start: str
    end: str
    name: str
    factor: float | None


class Calendar(TypedDict):
    series: str
    calendar: list[CalendarEvent]


class Exclusion(TypedDict):
    start: str
    end: str
    reason: str


class Exclusions(TypedDict):
    series: str
    exclusions: list[Exclusion]

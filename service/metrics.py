"""The metrics of the stored fleet. They are read at each scrape, so every replica agrees."""

import asyncio
from collections.abc import Callable, Iterable, Mapping

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily

from bone_core.forecasting import LEVELS

from .engine import watch
from .engine.engine import Engine
from .engine.queries.attention import thresholds
from .engine.stored.head import Head
from .errors import Unavailable
from .instruments import EVENT_KINDS
from .stores.base import CONDITIONS
from .times import HOUR

_MEDIAN = LEVELS.index(0.5)
_GAUGES: dict[str, tuple[str, Callable[[Head], float | None]]] = {
    "changepoint_probability": (
        "Probability of an abrupt change in the last 24 hours, or a new pattern in 14 days.",
        lambda head: head.summary.changepoint_probability,
    ),
    "expected_runlength_seconds": (
        "Expected age of the current regime.",
        lambda head: (steps := head.summary.expected_runlength) and steps * head.step,
    ),
    "load": ("The last reading.", lambda head: head.summary.load),
    "load_forecast": (
        "The median forecast made for the last reading, an hour before it.",
        lambda head: head.summary.forecast,
    ),
    "load_forecast_q05": ("That forecast's 5 % quantile.", lambda head: head.summary.q05),
    "load_forecast_q95": ("That forecast's 95 % quantile.", lambda head: head.summary.q95),
    "next_forecast": (
        "The median forecast for an hour after the last reading.",
        lambda head: head.summary.ahead[_MEDIAN] if head.summary.ahead else None,
    ),
    "forecast_error": (
        "Recent mean absolute error of the hour-ahead forecast.",
        lambda head: head.summary.error,
    ),
    "naive_error": (
        "Recent mean absolute error of the naive forecast.",
        lambda head: head.summary.naive_error,
    ),
    "band_coverage": (
        "Recent share of readings within the 5-95 % band.",
        lambda head: head.summary.coverage,
    ),
    "limit_probability": (
        "Probability of passing the series' limit in the next 24 hours.",
        lambda head: head.limit_risk,
    ),
    "over_limit": (
        "1 while the last reading is past one of the series' limits.",
        lambda head: None if head.limits == (None, None) else head.excess is not None,
    ),
    "completeness": (
        "Share of a total's load that was measured in its last reading.",
        lambda head: head.completeness,
    ),
    "series_ready": ("1 once the series is past warming up.", lambda head: head.summary.ready),
    "series_degraded": (
        "1 while the forecasts are not to be trusted.",
        lambda head: head.status_reason is not None,
    ),
    "series_stale_after_seconds": (
        "The series' own stale_after, if it has one.",
        lambda head: head.stale_after,
    ),
    "observations": ("Readings learnt.", lambda head: head.summary.observations),
    "step_seconds": ("The series' step.", lambda head: head.step),
    "last_reading_timestamp_seconds": (
        "The stamp of the last reading, excluded or not.",
        lambda head: head.summary.last and head.last_seen,
    ),
}


async def scrape(engine: Engine) -> bytes:
    """All metrics as Prometheus text. With the store down, the process's own still come."""
    try:
        await watch.check(engine)
        families = await _fleet(engine)
    except Unavailable:
        families = []
    up = GaugeMetricFamily("bone_store_up", "1 if the store answered.", bool(families))
    return generate_latest(engine.instruments.registry) + generate_latest(_Fixed([up, *families]))


async def _fleet(engine: Engine) -> list[Metric]:
    settings = engine.settings
    store = engine.store
    least = thresholds(settings, lately=HOUR)
    total = await store.count()
    cap = settings.metrics_series
    share = cap // len(CONDITIONS) if total > cap else 0
    surveys = await asyncio.gather(*(store.leaders(r, least[r], share) for r in CONDITIONS))
    conditions = GaugeMetricFamily(
        "bone_fleet_series_in", "Series in each condition.", labels=["condition"]
    )
    notable = []
    counts = {}
    for rank, (count, leaders) in zip(CONDITIONS, surveys, strict=True):
        conditions.add_metric([rank], count)
        counts[rank] = count
        notable += leaders
    for rank in ("over_limit", "limit_at_risk"):  # each such series has an alert of its own
        if counts[rank] > share and total > cap > 0:
            notable += (await store.leaders(rank, least[rank], min(counts[rank], cap)))[1]
    others = dict.fromkeys([*notable, *await store.names("", cap)])
    chosen = dict.fromkeys([*settings.metrics_watch, *list(others)[:cap]])
    reach = GaugeMetricFamily(
        "bone_station_reach_seconds", "How far past now its weather reaches.", labels=["station"]
    )
    _, shortest = await engine.stations.store.leaders("stale", 0, max(cap, 1))
    for name, station in (await engine.stations.heads(shortest)).items():
        if station:
            reach.add_metric([name], station.reach)
    return [
        reach,
        GaugeMetricFamily("bone_fleet_series", "Series stored.", total),
        GaugeMetricFamily(
            "bone_stale_after_seconds",
            "The age of the last reading at which a series is stale.",
            settings.stale_after,
        ),
        conditions,
        *_per_series(await engine.heads(list(chosen))),
    ]


def _per_series(heads: Mapping[str, Head | None]) -> Iterable[Metric]:
    sound = {series: head for series, head in heads.items() if head is not None}
    for name, (meaning, read) in _GAUGES.items():
        family = GaugeMetricFamily(f"bone_{name}", meaning, labels=["series"])
        for series, head in sound.items():
            if (value := read(head)) is not None:
                family.add_metric([series], value)
        yield family

    alerts = GaugeMetricFamily(
        "bone_last_alert_timestamp_seconds",
        "When the last live event of each kind was stored; 0 if none was.",
        labels=["series", "kind"],
    )
    for series, head in sound.items():
        for kind in EVENT_KINDS:
            alerts.add_metric([series, kind], head.alerts.get(kind, 0))
    yield alerts

    corrupt = GaugeMetricFamily(
        "bone_series_corrupt", "1 if the series' head cannot be read.", labels=["series"]
    )
    for series in heads:
        corrupt.add_metric([series], series not in sound)
    yield corrupt


class _Fixed:
    """A collector of metrics that are already known."""

    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families

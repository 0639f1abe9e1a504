"""The list of series, and each one's settings, exclusions and stored weather."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Query, Request, Response

from service.api import replies, schemas
from service.engine import edits, queries
from service.engine.engine import Engine
from service.engine.head import Exclusion, Head, Summary
from service.engine.weather import Features
from service.errors import NotFound
from service.fields import SeriesId
from service.times import Stamp, format_duration, format_stamp

router = APIRouter(prefix="/series", tags=["series"])

Id = Annotated[SeriesId, Path(alias="id")]


@router.get("", response_model=schemas.SeriesPage)
async def list_series(
    request: Request,
    after: Annotated[str, Query(max_length=128, description="The last page's `next`.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """A page of series, in order of id."""
    engine = replies.engine_of(request)
    names = await engine.store.names(after, limit + 1)
    heads = await engine.heads(names[:limit])
    return replies.json(
        {
            "series": [_entry(series, head) for series, head in heads.items()],
            "total": await engine.store.count(),
            "next": names[limit - 1] if len(names) > limit else None,
        }
    )


@router.put(
    "/{id}",
    response_model=schemas.SeriesDetail,
    responses={201: {"model": schemas.SeriesDetail, "description": "Created"}},
)
async def configure_series(
    request: Request,
    series: Id,
    settings: schemas.SeriesSettings | None = None,
    relearn: Annotated[bool, Query(description="Rebuild the model, changed or not.")] = False,
) -> Response:
    """Create a series, or change the fields given and relearn from its retained readings."""
    engine = replies.engine_of(request)
    defaults = engine.new_head()
    changes = settings.model_dump(exclude_unset=True) if settings else {}
    if settings and settings.agent:
        changes["agent"] = settings.agent.model_dump_json()
    changes |= {name: getattr(defaults, name) for name, value in changes.items() if value is None}
    created = await edits.configure(engine, series, changes, relearn)
    return replies.json(await _detail(engine, series), 201 if created else 200)


@router.get("/{id}", response_model=schemas.SeriesDetail)
async def get_series(request: Request, series: Id) -> Response:
    """A series' settings, counts, recent accuracy and runlength weights."""
    return replies.json(await _detail(replies.engine_of(request), series))


@router.delete("/{id}", status_code=204)
async def delete_series(request: Request, series: Id) -> Response:
    """Remove a series with its readings, model and metrics."""
    if not await replies.engine_of(request).store.delete(series):
        raise NotFound(f"There is no series {series!r}. See GET /series.")
    return Response(status_code=204)


@router.get("/{id}/exclusions", response_model=schemas.Exclusions)
async def list_exclusions(request: Request, series: Id) -> Response:
    """The intervals that are not learnt from."""
    return _exclusions(series, (await queries.head(replies.engine_of(request), series)).excluded)


@router.post("/{id}/exclusions", response_model=schemas.Exclusions)
async def exclude(request: Request, series: Id, interval: schemas.NewExclusion) -> Response:
    """Make the series as if its readings from `start` to before `end` had never come."""
    engine = replies.engine_of(request)
    excluded = await edits.exclude(engine, series, interval.start, interval.end, interval.reason)
    return _exclusions(series, excluded)


@router.delete("/{id}/exclusions", response_model=schemas.Exclusions)
async def include(
    request: Request, series: Id, start: Annotated[Stamp, Query()], end: Annotated[Stamp, Query()]
) -> Response:
    """Learn from the readings from `start` to before `end` again."""
    engine = replies.engine_of(request)
    return _exclusions(series, await edits.exclude(engine, series, start, end, reason=None))


@router.get("/{id}/weather", response_model=schemas.Weather)
async def get_weather(request: Request, series: Id) -> Response:
    """The stored weather forecast, for the steps after the last reading."""
    return _weather(await queries.weather(replies.engine_of(request), series))


@router.put("/{id}/weather", response_model=schemas.Weather)
async def set_weather(request: Request, series: Id, body: schemas.Weather) -> Response:
    """Replace the stored weather forecast, which every forecast of this series then uses."""
    rows = [(row.timestamp, row.features) for row in body.weather]
    return _weather(await edits.set_weather(replies.engine_of(request), series, rows))


def _entry(series: str, head: Head | None) -> dict[str, Any]:
    return {
        "id": series,
        "description": head.description if head else "",
        "status": head.status if head else "corrupt",
        "status_reason": head and head.status_reason,
        "step": head and format_duration(head.step),
        "timezone": head and head.timezone,
        "country": head and head.country,
        **replies.progress(head.summary if head else Summary()),
    }


async def _detail(engine: Engine, series: str) -> dict[str, Any]:
    head, runlengths = await queries.describe(engine, series)
    return _entry(series, head) | {
        "agent": orjson.loads(head.agent),
        "sensitivity": head.sensitivity,
        "features": head.model_features,
        "first_timestamp": replies.stamp(head.first),
        "error": head.summary.error,
        "naive_error": head.summary.naive_error,
        "coverage": head.summary.coverage,
        "expected_runlength": head.summary.expected_runlength,
        "runlengths": [{"steps": steps, "weight": weight} for steps, weight in runlengths],
        "warnings": head.forecaster.hints,
    }


def _exclusions(series: str, excluded: Sequence[Exclusion]) -> Response:
    intervals = [
        {"start": format_stamp(start), "end": format_stamp(end), "reason": reason}
        for start, end, reason in excluded
    ]
    return replies.json({"series": series, "exclusions": intervals})


def _weather(weather: Mapping[int, Features]) -> Response:
    rows = [{"timestamp": format_stamp(at), "features": row} for at, row in weather.items()]
    return replies.json({"weather": rows})

"""GET and POST /forecast."""

import time
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from service.api import replies
from service.api.schemas import ForecastReply, ForecastRequest
from service.engine import forecasts
from service.errors import Invalid
from service.fields import explain
from service.times import format_stamp

router = APIRouter(tags=["forecasts"])

_DEFAULTS = {"series": "default", "horizon": "1h", "quantiles": "0.05,0.5,0.95", "explain": "false"}
_PARAMETERS = [
    *(
        {"name": n, "in": "query", "schema": {"type": "string", "default": d}}
        for n, d in _DEFAULTS.items()
    ),
    {"name": "day", "in": "query", "schema": {"type": "string", "examples": ["tomorrow"]}},
]


@router.get("/forecast", response_model=ForecastReply, openapi_extra={"parameters": _PARAMETERS})
async def get_forecast(request: Request) -> Response:
    """Every step from the last reading to the horizon, or of a day. `load` is the median."""
    return await forecast_with_weather(request, _parse_query(request.scope["query_string"]))


@router.post("/forecast", response_model=ForecastReply)
async def forecast_with_weather(request: Request, asked: ForecastRequest) -> Response:
    """The same, with weather for the coming steps. It is laid over any that is stored."""
    weather = [(row.timestamp, row.features) for row in asked.weather]
    engine = replies.engine_of(request)
    span = asked.day or asked.horizon
    head, forecast, parts = await forecasts.forecast(
        engine, asked.series, span, weather, asked.explain
    )
    labels = [str(level) for level in asked.quantiles]
    values = forecast.quantiles((0.5, *asked.quantiles)).tolist()
    points = [
        {
            "timestamp": format_stamp(at),
            "load": median,
            "quantiles": dict(zip(labels, quantiles, strict=True)),
        }
        for at, (median, *quantiles) in zip(forecast.times.tolist(), values, strict=True)
    ]
    for row, point in enumerate(points if parts else ()):
        point["parts"] = {name: part.item(row) for name, part in parts.items()}
    return replies.json(
        {
            "series": asked.series,
            "status": head.status,
            "status_reason": head.status_reason,
            "warnings": forecast.warnings,
            **replies.progress(head.summary),
            "age_seconds": int(time.time()) - (head.summary.last or 0),
            "points": points,
        }
    )


@lru_cache(1024)
def _parse_query(query: bytes) -> ForecastRequest:
    fields: dict[str, Any] = dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True))
    if "quantiles" in fields:
        fields["quantiles"] = fields["quantiles"].split(",") if fields["quantiles"] else []
    try:
        return ForecastRequest.model_validate(fields)
    except ValidationError as error:
        raise Invalid(explain(error.errors())) from None

"""The FastAPI application that describes and routes the requests."""

from functools import cache
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException

from . import web
from .api import (
    access,
    backtests,
    calendar,
    fleet,
    forecasts,
    health,
    history,
    inspecting,
    kept,
    members,
    query,
    replies,
    scores,
    series,
    stations,
    updates,
)
from .api.schemas import Problem
from .errors import BoneError

BUSIEST = {("POST", "/update"): updates.update, ("GET", "/forecast"): forecasts.get_forecast}
"""The gate calls these itself."""

_REFUSED = (BoneError, RequestValidationError, HTTPException, Exception)


@cache
def routes(is_keyed: bool) -> FastAPI:
    """It is slow to build and has no state: a route finds the engine in its request."""
    problem = {"schema": TypeAdapter(Problem).json_schema()}
    app = FastAPI(
        title="BONE",
        summary="Real-time electricity load forecasting by Bayesian online learning.",
        version=version("bone"),
        docs_url=None,  # FastAPI's viewers load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,  # behind a proxy with TLS, the redirect would lead to http://
        dependencies=[Depends(access.hold_to_prefixes), Depends(query.refuse_undescribed)],
        exception_handlers=dict.fromkeys(_REFUSED, _refuse),
        responses={"default": {"description": "A problem", "content": {replies.PROBLEM: problem}}},
    )
    for module in (
        updates,
        inspecting,
        forecasts,
        fleet,
        series,
        members,
        calendar,
        history,
        kept,
        backtests,
        scores,
        stations,
        health,
        web,
    ):
        app.include_router(module.router)
    if is_keyed:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    return replies.refusal(error, request.scope)

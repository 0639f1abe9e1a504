"""Liveness, readiness, metrics, and what the caller's key allows."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from .. import metrics
from ..errors import Unavailable
from . import replies, schemas
from .access import key_of

router = APIRouter(tags=["operations"])


@router.get("/healthz", openapi_extra={"security": []})
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "alive"}


@router.get("/readyz", openapi_extra={"security": []})
async def ready(request: Request) -> dict[str, str]:
    """The default model is compiled, and the store, or any shard of it, takes writes."""
    if not request.state.compiled.is_set():
        raise Unavailable("The service is starting. Try again shortly.")
    try:
        await replies.engine_of(request).ping()
    except Unavailable:
        # This route needs no key, so it keeps the store's address to itself.
        raise Unavailable("The store takes no writes. Check it; the service reconnects.") from None
    return {"status": "ready"}


@router.get("/key", response_model=schemas.Key)
async def get_key(request: Request) -> Response:
    """What the request's key allows. If the service has no keys, its name is null."""
    key = key_of(request.scope)
    prefixes = key.prefixes if key.is_held else None
    return replies.json({"name": key.name, "access": key.access, "prefixes": prefixes})


@router.get("/metrics", response_class=PlainTextResponse)
async def scrape(request: Request) -> Response:
    """Prometheus metrics."""
    text = await metrics.scrape(replies.engine_of(request))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

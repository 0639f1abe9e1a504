"""The application, and what it does as it starts and stops."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog
from starlette.routing import Router
from starlette.types import ASGIApp

from . import demo
from .api.access import Access
from .api.gate import Gate
from .api.keys import Keyring
from .engine import clock, watch
from .engine.engine import Engine
from .errors import BoneError, Unavailable
from .places.fetching import Fetcher
from .routes import BUSIEST, routes
from .settings import Settings
from .stores import open_store

_log = structlog.get_logger()


def create_app(settings: Settings) -> ASGIApp:
    engine = Engine(open_store(settings), settings)
    keys = Keyring(settings, engine.instruments.keys_broken)

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[dict[str, Any]]:
        compiled = asyncio.Event()
        fetcher = Fetcher(engine)
        jobs = _start(engine, compiled), keys.follow(), fetcher.run()
        background = [asyncio.create_task(job) for job in jobs]
        yield {"engine": engine, "compiled": compiled, "fetcher": fetcher}
        for task in background:
            task.cancel()
        await asyncio.wait(background)
        await engine.close()

    app = Router(default=routes(settings.is_keyed), lifespan=lifespan, redirect_slashes=False)
    return Gate(app, Access(settings, keys), settings, engine.instruments, BUSIEST)


async def _start(engine: Engine, compiled: asyncio.Event) -> None:
    """Compile and wait for the store, while /healthz answers already."""
    settings = engine.settings
    _log.info("compiling the model, which takes some seconds the first time")
    try:
        await engine.models.compiled(engine.new_head())
        while not await _prepare_store(engine):
            await asyncio.sleep(1)
    except Exception:
        _log.exception("start-up failed")
        raise SystemExit(1) from None  # alive and never ready, it would not be restarted
    # JAX's many objects would make each full collection pause for a tenth of a second.
    gc.freeze()
    compiled.set()
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"{'https' if settings.tls_cert else 'http'}://{host}:{settings.port}"
    _log.info("ready", url=url, device=settings.device)
    if settings.demo:
        print(demo.things_to_try(url, keyed=settings.is_keyed), flush=True)
    duties = [watch.run, clock.run, *([demo.run] if settings.demo else [])]
    await asyncio.gather(*(duty(engine) for duty in duties))


async def _prepare_store(engine: Engine) -> bool:
    try:
        await engine.store.ping()
    except BoneError as error:
        _log.warning("waiting for the store", detail=str(error))
        return False
    with suppress(Unavailable):
        await watch.check(engine)
    for risk in await engine.store.risks():
        _log.warning("the store is not set up safely", detail=risk)
    if engine.settings.demo:
        await demo.catch_up(engine)
    return True

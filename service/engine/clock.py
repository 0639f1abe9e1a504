"""Renewing what time alone has outdated. Every replica does so; the first one counts."""

import asyncio
import time
from contextlib import suppress

import structlog

from ..errors import BoneError
from ..times import END
from . import edits
from .engine import Engine
from .queries.attention import ranked

_EVERY = 2  # seconds
_AT_ONCE = 32


async def run(engine: Engine) -> None:
    while True:
        renewed = 0
        with suppress(BoneError):
            renewed = await renew(engine)
        await asyncio.sleep(0 if renewed else _EVERY)


async def renew(engine: Engine) -> int:
    """Some series whose risk or silence is due, or that a query found behind. Returns how many."""
    _, due = await ranked(engine, "due", END - time.time(), 8 * _AT_ONCE)
    names = {*due, *(engine.behind.pop() for _ in range(min(len(engine.behind), _AT_ONCE)))}
    slots = asyncio.Semaphore(_AT_ONCE)

    async def one(series: str) -> bool:
        try:
            async with slots:
                await edits.upgrade(engine, series)
        except Exception as error:
            if not isinstance(error, BoneError):
                structlog.get_logger().exception("the series was not renewed", series=series)
            return False
        return True

    return sum(await asyncio.gather(*map(one, names)))

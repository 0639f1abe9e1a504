"""Renewing the risks that time alone has outdated. Every replica does so; the first one counts."""

import asyncio
import time
from contextlib import suppress
from functools import partial

import structlog

from ..errors import BoneError
from ..times import END
from .engine import Engine
from .queries.attention import ranked
from .stored.record import Record

_EVERY = 2  # seconds
_AT_ONCE = 256


async def run(engine: Engine) -> None:
    while True:
        renewed = 0
        with suppress(BoneError):
            renewed = await renew(engine)
        await asyncio.sleep(0 if renewed else _EVERY)


async def renew(engine: Engine) -> int:
    """Some of the series that are due. Returns how many."""
    _, names = await ranked(engine, "due", END - time.time(), _AT_ONCE)

    async def one(series: str) -> bool:
        try:
            async with engine.query_slots:
                await engine.change(series, partial(_renew, engine))
        except Exception as error:
            if not isinstance(error, BoneError):
                structlog.get_logger().exception("the risk was not renewed", series=series)
            return False
        return True

    return sum(await asyncio.gather(*map(one, names)))


async def _renew(engine: Engine, record: Record) -> None:
    await engine.upgrade(record)
    await engine.commit(record)

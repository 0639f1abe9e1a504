"""Noticing that the store has come back without its data.

Senders would create their series anew, with the default settings, and nothing else would tell.
"""

import asyncio
from contextlib import suppress

import structlog

from ..errors import Unavailable
from .engine import Engine

_EVERY = 5  # seconds


async def run(engine: Engine) -> None:
    while True:
        with suppress(Unavailable):
            await check(engine)
        await asyncio.sleep(_EVERY)


async def check(engine: Engine) -> None:
    """A series that is gone was lost, rather than deleted, if another server now answers."""
    witness = engine.witness
    heads = await engine.heads([witness[0]] if witness else await engine.store.names("", 1))
    found = next(((name, head.created) for name, head in heads.items() if head), None)
    restarted, engine.watched = await engine.store.restarted() and engine.watched, True
    if witness and witness == engine.witness != found and restarted:
        engine.instruments.store_losses.inc()
        structlog.get_logger().error(
            "the store has lost data",
            detail=f"It restarted or failed over, and series {witness[0]!r} was gone. Check its "
            "persistence, then run `bone restore --replace` and send the readings since.",
        )
    if witness == engine.witness:
        engine.witness = found

"""A small simulated fleet that runs live, so that a new installation has something to show.

A meter's readings are a function of time and of when its series was created. A restart, or a
second replica, therefore sends the same readings, and they count once.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import structlog

from bone_core.forecasting import simulate

from .engine import edits
from .engine.engine import Engine
from .engine.ingest import ingest
from .engine.queries import series as queries
from .engine.update.placing import Outcome, Row
from .errors import BoneError
from .times import DAY, HOUR, format_stamp

SERIES = "simulated-meter"
TOTAL = "simulated-feeder"
_STEP = 300
_HISTORY = 28 * DAY


class _Meter(NamedTuple):
    description: str
    load: Callable[[float, int], float]
    """From the simulated town's load, and the seconds since the series was created."""


def _shifting(load: float, age: int) -> float:
    age += 5 * HOUR
    return load * (0.75 if age >= 0 and age // (14 * DAY) % 2 == 0 else 1)


def _sticking(load: float, age: int) -> float:
    age += 8 * HOUR
    return 9.0 if age >= 0 and age % (2 * DAY) < 16 * HOUR else load / 10


_METERS = {
    SERIES: _Meter("Its level changes every two weeks.", _shifting),
    "simulated-east": _Meter("The east side of the feeder.", lambda load, _: 0.6 * load),
    "simulated-west": _Meter("The west side of the feeder.", lambda load, _: 0.4 * load),
    "simulated-faulty": _Meter("It sticks every other day.", _sticking),
}
_MEMBERS = {"simulated-east": 1.0, "simulated-west": 1.0}
_LIMIT = 88.0  # the town's daily peak is above this in every season


def things_to_try(url: str, keyed: bool) -> str:
    curl = 'curl -H "Authorization: Bearer $BONE_API_KEY"' if keyed else "curl"
    stamp = format_stamp(time.time() // HOUR * HOUR)
    return f"""
BONE is serving a few simulated meters. Things to try:

  Watch it        {url}/
  Forecast        {curl} '{url}/forecast?series={SERIES}&horizon=1h'
  Send a reading  {curl} {url}/update -H 'Content-Type: application/json' \\
                    -d '{{"series": "mine", "timestamp": "{stamp}", "load": 42}}'
  Read the API    {url}/docs
"""


async def catch_up(engine: Engine, meters: Iterable[str] = (SERIES,)) -> None:
    """Create the meters that are absent, and send the readings that they lack up to now."""
    try:
        for meter in meters:
            await _send(engine, meter)
        if len(await engine.heads(list(_MEMBERS))) == len(_MEMBERS):
            await _create(engine, TOTAL, "East plus west, with a limit.", _MEMBERS, limit=_LIMIT)
    except BoneError as error:
        structlog.get_logger().warning("the simulated meters are behind", detail=str(error))


async def run(engine: Engine) -> None:
    """Fill in the fleet, and keep up."""
    while True:
        await catch_up(engine, _METERS)
        await asyncio.sleep(10)


async def _create(
    engine: Engine, series: str, about: str, members: dict[str, float] | None = None, **more: float
) -> None:
    if not await engine.heads([series]):
        description = f"A simulated meter, not real data. {about}"
        settings = {"step": _STEP, "timezone": "UTC", "description": description, **more}
        await edits.configure(engine, series, settings, False, members)


async def _send(engine: Engine, series: str) -> None:
    meter = _METERS[series]
    seed = list(_METERS).index(series)
    await _create(engine, series, meter.description)
    head = await queries.head(engine, series)
    now = int(time.time()) // _STEP * _STEP
    start = max(now - _HISTORY, (head.newest or 0) + _STEP)
    if start >= now:
        return
    readings = await asyncio.to_thread(simulate, start, (now - start) // _STEP, _STEP, seed)
    rows = []
    for position, at in enumerate(readings.times.tolist()):
        load = meter.load(readings.loads.item(position), at - head.created)
        features = {name: values.item(position) for name, values in readings.features.items()}
        rows.append(Row(position, at, load, features))
    await ingest(engine, {series: rows}, Outcome())

"""What the service's benchmarks share: a running service, and a fleet of simulated meters in it."""

import asyncio
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import orjson
import psutil

from bone_core.forecasting import simulate
from bone_service.engine.stored.head import Head
from bone_service.engine.stored.record import decode_head
from bone_service.settings import Settings
from bone_service.stores import open_store
from bone_service.stores.base import REVISION, Read, Write, new_revision
from bone_service.times import HOUR, format_stamp
from tests import servers

START = 1_262_304_000
WARM_HOURS = 3 * 168
_METER = simulate(START, 20_000)
LOADS = _METER.loads.round(3).tolist()
TEMPERATURES = _METER.features["temperature"].round(1).tolist()
JSON = {"content-type": "application/json"}


class Fleet:
    """Meters m0, m1, ... that have each learnt three weeks, and take their readings in step."""

    def __init__(
        self,
        folder: Path,
        redis: servers.Redis,
        service: servers.Service,
        url: str,
        row: Callable[[int, int], dict],
    ) -> None:
        self.folder, self.redis, self.service = folder, redis, service
        self.url, self.row = url, row
        self.http = httpx.Client(base_url=service.url, timeout=600)
        self.process = psutil.Process(service.process.pid)
        self.size, self.hour = 1, WARM_HOURS
        self.post([row(0, hour) for hour in range(WARM_HOURS)])

    def post(self, rows: list[dict]) -> dict:
        response = self.http.post("/update", content=orjson.dumps(rows), headers=JSON)
        return response.raise_for_status().json()

    def grow(self, size: int) -> None:
        """Copy m0 in the store, which is quicker than having every meter learn its three weeks."""

        async def copy() -> None:
            store = open_store(Settings(redis_url=self.url, redis_timeout=120))
            [fields] = await store.read([Read("m0")])
            del fields[REVISION]
            head = decode_head("m0", fields, Head)
            for first in range(self.size, size, 100):
                names = [f"m{n}" for n in range(first, min(first + 100, size))]
                writes = [
                    Write(name, b"", new_revision(), fields, [], head.scores(), head.label(name))
                    for name in names
                ]
                assert set(await store.commit(writes)) == {True}
            await store.close()

        asyncio.run(copy())
        self.size = size
        rewriting = b"aof_rewrite_in_progress:1"
        servers.wait_for(lambda: rewriting not in self.redis.call("INFO"), "Redis to rest", 600)

    def send_hour(self, batch: int = 1000) -> float:
        """Send every meter's next reading on two connections, and return the seconds it took."""
        rows = [self.row(meter, self.hour) for meter in range(self.size)]
        batches = [rows[at : at + batch] for at in range(0, self.size, batch)]
        started = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            replies = list(pool.map(self.post, batches))
        seconds = time.perf_counter() - started
        assert sum(reply["applied"] for reply in replies) == self.size
        self.hour += 1
        return seconds

    def info(self, name: str) -> int:
        lines = self.redis.call("INFO").decode().splitlines()
        return int(dict(line.split(":", 1) for line in lines if ":" in line)[name])

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


def reading(meter: int, hour: int) -> dict:
    stamp = format_stamp(START + hour * HOUR)
    return {"series": f"m{meter}", "timestamp": stamp, "load": LOADS[hour]}


def with_weather(meter: int, hour: int) -> dict:
    return reading(meter, hour) | {"features": {"temperature": TEMPERATURES[hour]}}


@contextmanager
def running(
    *redis_config: str, row: Callable[[int, int], dict] = reading, cluster: bool = False
) -> Iterator[Fleet]:
    """On the server that REDIS_SERVER names, or on a Cluster of them."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if cluster:
            url, (redis, *_) = stack.enter_context(servers.cluster(folder))
        else:
            redis = stack.enter_context(servers.Redis(folder / "redis", *redis_config))
            url = redis.url
        service = servers.Service(folder / "service", redis_url=url, redis_timeout=30)
        yield Fleet(folder, redis, stack.enter_context(service), url, row)

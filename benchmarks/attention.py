"""What the live page's fleet view costs, as healthy series are added to 100 silent ones.

python -m benchmarks.attention
"""

import tempfile
import time
from pathlib import Path
from statistics import median

from bone_service.times import HOUR, format_stamp
from tests import servers
from tests.service.support import Api, in_process

VIEW = ("/attention?limit=5", "/series?limit=50")
SEARCH = ("/series?limit=50&search=no+such+meter",)


def milliseconds(api: Api, paths: tuple[str, ...]) -> float:
    def once() -> float:
        return sum(api.client.get(p).raise_for_status().elapsed.total_seconds() for p in paths)

    return 1000 * median(once() for _ in range(41))


def measure(store: str, **settings: object) -> None:
    with in_process(**settings) as api:
        for series, at in (("silent", 0), ("healthy", time.time() // HOUR * HOUR)):
            api.update({"series": series, "timestamp": format_stamp(at + HOUR), "load": 1})
        api.copy_head("silent", [f"silent-{n}" for n in range(99)])
        size, first = 0, None
        for target in (3000, 30_000, 100_000):
            for start in range(size, target, 1000):
                api.copy_head("healthy", [f"m{n}" for n in range(start, start + 1000)])
            size, view = target, milliseconds(api, VIEW)
            first = first or view
            print(
                f"{store}, {size:,} healthy: the view {view:.1f} ms, {view / first:.2f} x the "
                f"first; a search that finds nothing {milliseconds(api, SEARCH):.0f} ms"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, servers.Redis(Path(folder)) as redis:
        measure("Redis", redis_url=redis.url)
        measure("SQLite", data_dir=folder)

"""The time to readiness, with nothing compiled and with the cache that the first start leaves.

python -m benchmarks.start
"""

import tempfile
import time
from pathlib import Path
from statistics import median

from tests import servers

ROUNDS = 3


def seconds_to_ready(folder: Path) -> float:
    service = servers.Service(folder / "service")
    service.env["JAX_COMPILATION_CACHE_DIR"] = str(folder / "cache")
    started = time.perf_counter()
    with service:
        return time.perf_counter() - started


def cold_and_warm() -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return seconds_to_ready(Path(folder)), seconds_to_ready(Path(folder))


if __name__ == "__main__":
    cold, warm = map(median, zip(*(cold_and_warm() for _ in range(ROUNDS)), strict=True))
    print(f"Ready in {cold:.1f} s with nothing cached, and in {warm:.1f} s after that.")

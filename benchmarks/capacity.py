"""What a fleet costs as it grows, as it runs on, and after it is deleted.

    python -m benchmarks.capacity growth|store|cluster|soak|churn

One worker, the default agent and simulated hourly meters. Redis runs with `appendfsync always`,
except in `soak` and `churn`, which are about the service's own memory and keys.
"""

import argparse
import random
import statistics
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks._fleet import YEAR, Fleet, reading, running, with_weather
from tests import servers

MB = 1e6


def scrape(fleet: Fleet) -> str:
    replies = [fleet.http.get("/metrics").raise_for_status() for _ in range(9)]
    median = statistics.median(reply.elapsed.total_seconds() for reply in replies)
    return f"/metrics {1000 * median:.0f} ms, {len(replies[-1].content) / 1000:.0f} KB"


def memory(fleet: Fleet) -> str:
    return f"process {fleet.process.memory_info().rss / MB:.0f} MB"


def growth() -> None:
    with running() as fleet:
        for size in (100, 1000, 10_000):
            fleet.grow(size)
            received, cpu = fleet.info("total_net_input_bytes"), fleet.cpu_seconds()
            rounds = 3
            seconds = statistics.median(fleet.send_hour(1000) for _ in range(rounds))
            sent = (fleet.info("total_net_input_bytes") - received) / rounds / size
            cpu = (fleet.cpu_seconds() - cpu) / rounds / size
            print(
                f"{size:>6,} series: {1e6 * seconds / size:.0f} µs a reading ({1e6 * cpu:.0f} of "
                f"the service's CPU), {sent / 1000:.1f} KB sent to Redis a reading, Redis "
                f"{fleet.info('used_memory') / MB:.0f} MB, {memory(fleet)}, {scrape(fleet)}"
            )


def store(cluster: bool = False) -> None:
    """For comparing servers: the batch rate, and the size of 1,000 series a year old."""
    with running(row=with_weather, cluster=cluster, hours=YEAR) as fleet:
        fleet.grow(1000)
        seconds = statistics.median(fleet.send_hour(1000) for _ in range(25))
        if fleet.redis.is_kvrocks:
            fleet.redis.call("COMPACT")
            servers.wait_for(lambda: b"is_compacting:no" in fleet.redis.call("INFO"), "compaction")
        disk = sum(file.stat().st_size for file in fleet.redis.folder.rglob("*") if file.is_file())
        resident = psutil.Process(fleet.redis.process.pid).memory_info().rss
        print(
            f"{fleet.size / seconds:,.0f} readings a second. The first server holds "
            f"{resident / MB:,.0f} MB in memory and {disk / MB:,.0f} MB on disk."
        )


def cluster() -> None:
    store(cluster=True)


def soak() -> None:
    chance = random.Random(0)
    with running("appendonly no") as fleet:
        fleet.grow(250)
        for tenth in range(1, 11):
            end = fleet.hour + 400
            for _ in range(200):
                fleet.send_hour(batch=chance.randint(1, 250))
            while hours := range(fleet.hour, min(end, fleet.hour + chance.randint(2, 100))):
                fleet.post([reading(meter, hour) for meter in range(250) for hour in hours])
                fleet.hour = hours.stop
            print(f"{tenth * 100_000:>9,} updates: {memory(fleet)}", flush=True)


def churn() -> None:
    meters = 50_000
    with running("appendonly no") as fleet:
        for first in range(1, meters, 5000):
            fleet.post([reading(meter, 0) for meter in range(first, min(first + 5000, meters))])
        print(f"{meters:,} series: {scrape(fleet)}, {memory(fleet)}")
        with ThreadPoolExecutor(4) as pool:
            deleted = pool.map(
                lambda n: fleet.http.delete(f"/series/m{n}").status_code, range(meters)
            )
            assert set(deleted) == {204}
        labels = fleet.http.get("/metrics").text.count('series="')
        print(f"deleted: {scrape(fleet)}, {labels} labels, {fleet.redis.call('DBSIZE')} keys")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (growth, store, cluster, soak, churn)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()

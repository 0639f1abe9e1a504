"""Readings through Mosquitto and `bone bridge`, against the same readings in direct batches.

python -m benchmarks.bridge

The messages wait at the broker before the clock starts, so that publishing them, which meters do
on machines of their own, is not counted. The rounds take turns.
"""

import time
from statistics import median

import orjson
from paho.mqtt import publish

from benchmarks._fleet import Fleet, running
from tests import servers

METERS, ROUNDS = 4000, 5
TOPIC = "meters/{series}/power"


def through_bridge(fleet: Fleet, broker: servers.Mosquitto, bridge: servers.Bridge) -> float:
    rows = [fleet.row(meter, fleet.hour) for meter in range(fleet.size)]
    fleet.hour += 1
    with bridge.paused():
        messages = [(TOPIC.format(**row), orjson.dumps(row), 1, False) for row in rows]
        publish.multiple(messages, "127.0.0.1", broker.port)
    started, last = time.perf_counter(), rows[-1]

    def stored(row: dict) -> bool:
        page = fleet.http.get("/series", params={"prefix": row["series"], "limit": 1}).json()
        return page["series"][0]["last_timestamp"] == row["timestamp"]

    servers.wait_for(lambda: all(map(stored, [last, *rows[::-500]])), "the bridge")
    return time.perf_counter() - started


if __name__ == "__main__":
    with running() as fleet, servers.Mosquitto(fleet.folder / "broker") as broker:
        fleet.grow(METERS)
        flags = broker.url, "--topic", TOPIC, "--url", fleet.service.url
        with servers.Bridge(fleet.folder / "bridge", *flags) as bridge:
            fleet.send_hour()
            rounds = [
                (METERS / fleet.send_hour(), METERS / through_bridge(fleet, broker, bridge))
                for _ in range(ROUNDS)
            ]
            fleet.send_hour()
        counts = {
            one["observations"] for one in fleet.http.get("/series?limit=1000").json()["series"]
        }
        assert counts == {fleet.hour}, "a reading was lost"
    direct, bridged = map(median, zip(*rounds, strict=True))
    ratios = sorted(ours / theirs for theirs, ours in rounds)
    print(
        f"Readings a second: {direct:,.0f} direct, {bridged:,.0f} through the bridge. "
        f"Ratio {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})."
    )

"""What totals and stations cost, and what asking in bulk saves. See docs/performance.md.

python -m benchmarks.fleet
"""

import time
from collections import defaultdict
from statistics import median

from benchmarks._fleet import START, TEMPERATURES, Fleet, reading, running, with_weather
from bone_service.times import HOUR, format_stamp

METERS = 1000
ROUNDS = 5
BATCHES = (1000, 100)


def total(fleet: Fleet) -> None:
    """Rounds with and without the total alternate, so that both meet the same machine."""
    members = [f"m{n}" for n in range(METERS)]
    seconds = {(summed, batch): [] for summed in (False, True) for batch in BATCHES}
    for _ in range(ROUNDS):
        for summed in (False, True):
            if summed:
                started = time.perf_counter()
                fleet.http.put("/series/total", json={"sum": members}).raise_for_status()
                defining = time.perf_counter() - started
            for batch in BATCHES * 2:
                seconds[summed, batch].append(fleet.send_hour(batch))
        assert fleet.http.get("/series/total").json()["observations"] == fleet.hour
        fleet.http.delete("/series/total").raise_for_status()
    for batch in BATCHES:
        alone, summed = (median(seconds[summed, batch]) for summed in (False, True))
        print(f"batches of {batch}: {alone:.3f} s, and with a total {summed / alone:.2f} x that")
    print(f"defining the total over {fleet.hour} hours: {defining:.1f} s")


def bulk(fleet: Fleet, keep: bool) -> None:
    names, singly, together = sorted(f"m{n}" for n in range(METERS)), [], []
    for _ in range(3):
        one, every = ({"horizon": "24h"} | ({"keep": name} if keep else {}) for name in "ab")
        started = time.perf_counter()
        singles = [fleet.http.post("/forecast", json={"series": n, **one}).json() for n in names]
        middle = time.perf_counter()
        reply = fleet.http.request("POST" if keep else "GET", "/forecasts", params=every).json()
        singly.append(middle - started)
        together.append(time.perf_counter() - middle)
        assert [one["points"] for one in singles] == [one["points"] for one in reply["forecasts"]]
        fleet.send_hour()
    what, seconds = "kept" if keep else "made", median(together)
    print(f"{METERS} {what} in one call: {seconds:.2f} s, {median(singly) / seconds:.1f} x as fast")


def stations(fleet: Fleet) -> None:
    """Meters take their weather from a station, and as many others carry it in their readings."""

    def put(station: str, hours: range, warmer: float = 0) -> float:
        rows = [
            {
                "timestamp": format_stamp(START + n * HOUR),
                "features": {"temperature": TEMPERATURES[n] + warmer},
            }
            for n in hours
        ]
        reply = fleet.http.put(f"/stations/{station}/weather", json={"weather": rows})
        return reply.raise_for_status().elapsed.total_seconds()

    for station in ("many", "one"):
        put(station, range(fleet.hour))
        fleet.http.put(f"/series/{station}", json={"station": station}).raise_for_status()
        fleet.post([reading(0, hour) | {"series": station} for hour in range(fleet.hour)])
    fed = [f"fed{n}" for n in range(fleet.size)]
    fleet.copy("many", fed)
    seconds = defaultdict(list)
    for turn in range(5 * ROUNDS):
        for station in ("many", "one"):
            seconds[station].append(put(station, range(fleet.hour, fleet.hour + 168), turn % 2))
        seconds["fed"].append(fleet.timed([reading(0, fleet.hour) | {"series": n} for n in fed]))
        seconds["carried"].append(fleet.send_hour())
    many, one, with_station, without = map(median, seconds.values())
    print(
        f"a week's forecast for {len(fed):,} series: {1000 * many:.1f} ms, {many / one:.2f} x one's"
    )
    print(f"a batch of readings with a station: {without / with_station:.2f} x the rate without")


if __name__ == "__main__":
    with running(row=with_weather) as meters:
        meters.grow(METERS)
        bulk(meters, keep=False)
        bulk(meters, keep=True)
        total(meters)
        meters.grow(2 * METERS)
        stations(meters)

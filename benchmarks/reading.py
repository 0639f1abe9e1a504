"""How the time and memory to read a file grow with its rows, for simulated files of each kind.

python -m benchmarks.reading
"""

import time
import tracemalloc

import numpy as np
import pandas as pd

from bone_service.files import ReadOptions, read

ROWS = 35_040  # a year of quarter-hours


def files(count: int) -> dict[str, tuple[str, dict[str, str]]]:
    times = pd.date_range("2010-01-01", periods=count, freq="15min")
    stamps, loads = times.strftime("%FT%TZ"), np.random.default_rng(0).uniform(1, 5, count).round(3)
    plain = pd.DataFrame({"time": stamps, "load": loads})
    register = plain.assign(load=np.where(np.arange(count) % 500, loads.cumsum().round(3), 0))
    tariffs = plain.assign(register=np.where(times.hour < 7, "Offtake Night", "Offtake Day"))
    days = zip(times[::96], loads.reshape(-1, 96), strict=True)
    nem12 = (f"300,{day:%Y%m%d},{','.join(map(str, own))},A" for day, own in days)
    xml = (
        f"<IntervalReading><start>{at.timestamp():.0f}</start><value>{load}</value></IntervalReading>"
        for at, load in zip(times, loads, strict=True)
    )
    stated = plain.assign(
        unit=np.where(np.arange(count) < count // 2, "Wh", "kWh"),
        resolution=np.where(np.arange(count) < count - 96, "PT15M", "PT5M"),
        status=np.where(np.arange(count) % 500, "valid", "invalid"),
        kw=4 * loads,
    )
    ticks = pd.to_datetime((3000 * loads).cumsum().round(), unit="s", origin="2010-01-01")
    ticking = pd.DataFrame({"time": ticks, "load": np.arange(count)})
    states = pd.DataFrame({"entity_id": "sensor.power", "state": loads, "last_changed": stamps})
    return {
        "interval": (plain.to_csv(index=False), {}),
        "sample": (plain.to_csv(index=False), {"measure": "sample", "step": "1h"}),
        "energy": (plain.to_csv(index=False), {"measure": "energy", "step": "1h"}),
        "register": (register.to_csv(index=False), {"measure": "register"}),
        "whole kWh": (ticking.to_csv(index=False), {"measure": "register", "step": "1h"}),
        "stated": (stated.to_csv(index=False), {}),
        "Home Assistant": (states.to_csv(index=False), {}),
        "tariffs": (tariffs.to_csv(index=False), {}),
        "stacked": (plain.to_csv(index=False) + plain.assign(load=-loads).to_csv(index=False), {}),
        "NEM12": ("\n".join(["200,6001234567,E1,E1,E1,N1,M7,kWh,15,", *nem12]), {}),
        "Green Button": (f"<feed>{''.join(xml)}</feed>", {}),
    }


def seconds(text: str, options: dict[str, str]) -> float:
    data, started = text.encode(), time.process_time()
    read(data, ReadOptions(**options))
    return time.process_time() - started


def peak_bytes(text: str, options: dict[str, str]) -> int:
    data = text.encode()
    tracemalloc.start()
    read(data, ReadOptions(**options))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    large = files(10 * ROWS)
    for name, small in files(ROWS).items():
        # Ten small reads last as long as a large one, so both meet the same noise.
        rounds = [
            (np.mean([seconds(*small) for _ in range(10)]), seconds(*large[name])) for _ in range(5)
        ]
        one, ratio = np.median([(one, ten / one) for one, ten in rounds], axis=0)
        memory = peak_bytes(*large[name]) / peak_bytes(*small)
        print(
            f"{name}: {one:.2f} s. Ten times the rows take {ratio:.1f} x the time and "
            f"{memory:.1f} x the memory",
            flush=True,
        )

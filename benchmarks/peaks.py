"""Tomorrow's peak, mean and risk of passing a limit, on measured fleets. See docs/accuracy.md.

python -m benchmarks.peaks DATA_FOLDER [N]

With N, only every Nth member of each fleet is forecast.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._data import markdown, readings_of
from bone_core.forecasting import Forecast, Forecaster, Readings, mean_load, peak

FLEETS = {"new_york": ("America/New_York", "US"), "campus": ("Europe/London", "GB-ENG")}
ISSUE_HOUR = 8
WARM_UP_DAYS = 56
LIMIT_LEVEL = 0.9


def bids(forecaster: Forecaster, readings: Readings) -> Iterator[tuple[Forecast, np.ndarray]]:
    """Each whole local day's forecast, as made the morning before, with its readings."""
    local = pd.to_datetime(readings.times, unit="s", utc=True).tz_convert(forecaster.timezone)
    days = local.normalize()
    state, learnt = forecaster.init(), 0
    for issue in np.flatnonzero(local.hour == ISSUE_HOUR)[WARM_UP_DAYS:-2]:
        state, _ = forecaster.learn(state, readings[learnt:issue])
        learnt = issue
        tomorrow = readings[np.asarray(days == days[issue] + pd.DateOffset(days=1))]
        if len(tomorrow) >= 23 and np.isfinite([*tomorrow.loads, readings.loads[issue - 1]]).all():
            forecast = forecaster.forecast(state, int(tomorrow.times[-1]) - state.last)
            yield forecast[np.isin(forecast.times, tomorrow.times)], tomorrow.loads


def tally(days: list[tuple[Forecast, np.ndarray]], limit: float) -> dict[str, float]:
    peaks = [(peak(forecast, (0.05, 0.95), limit), loads.max()) for forecast, loads in days]
    means = [(mean_load(forecast, (0.05, 0.95)), loads.mean()) for forecast, loads in days]
    return {
        "days": len(peaks),
        "held": sum(one.quantiles[0] <= top <= one.quantiles[1] for one, top in peaks),
        "mean held": sum(low <= mean <= high for (low, high), mean in means),
        "predicted": sum(one.exceedance for one, _ in peaks),
        "observed": sum(top > limit for _, top in peaks),
    }


def fleet(folder: Path, name: str, every: int) -> Iterator[tuple[str, list, float]]:
    table, forecaster = (
        readings_of(folder / "fleets" / f"{name}.csv"),
        Forecaster(3600, *FLEETS[name]),
    )
    members = list(table.features.items())[::every]
    for series, loads in [*members, ("total", sum(table.features.values()))]:
        days = list(bids(forecaster, Readings(table.times, loads)))
        yield series, days, np.nanquantile(loads, LIMIT_LEVEL)


def main(folder: Path, every: int = 1) -> None:
    rows = {}
    for name in FLEETS:
        each = pd.DataFrame(
            {s: tally(days, limit) for s, days, limit in fleet(folder, name, every)}
        ).T
        members = each.drop("total")
        rows |= {f"{name}, members": members.sum(), f"{name}, total": each.loc["total"]}
        held, ratio = members["held"] / members["days"], members["predicted"] / members["observed"]
        print(
            f"{name}, each member: the band held on {held.min():.0%} to {held.max():.0%} of days; "
            f"predicted over observed is {ratio.min():.2f} to {ratio.max():.2f}."
        )
    table = pd.DataFrame(rows).T
    table["held %"] = 100 * table.pop("held") / table["days"]
    table["mean held %"] = 100 * table.pop("mean held") / table["days"]
    table["predicted ÷ observed"] = table["predicted"] / table["observed"]
    print(markdown(table, 2))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))

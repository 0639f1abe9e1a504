"""Tomorrow and the week ahead with weather, on measured load. It prints docs/accuracy.md's tables.

python -m benchmarks.ahead DATA_FOLDER
"""

import sys
from dataclasses import replace
from datetime import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._data import Series, markdown, nmae, read_weather_sets
from bone_core.forecasting import Trace, backtest, backtest_bids

ISSUE = time(8)
LONG = 8760  # readings: a shorter set has too few weeks for a score a week ahead
COMPETITION = slice("2021-01-18", "2021-02-16")  # the days that were scored on `city`


def second_half(series: Series) -> pd.Series:
    loads = series.loads
    return loads.iloc[len(loads) // 2 :].dropna()


def scores(series: Series, trace: Trace, test: str) -> dict[str, float]:
    actual = second_half(series)
    forecast, low, high = (
        series.dated(v)[actual.index] for v in (trace.forecast, trace.q05, trace.q95)
    )
    error = nmae(forecast, actual)
    return {
        "nMAE %": error,
        **{f"÷ {peer}": error / theirs for peer, theirs in series.peers[test].items()},
        "coverage %": 100 * actual.between(low, high)[forecast.notna()].mean(),
    }


def bid(folder: Path, series: Series) -> dict[str, float]:
    trace = backtest_bids(series.forecaster, series.readings, ISSUE, future_features=True)
    result = scores(series, trace, "bid")
    if (path := folder / "chronos2" / "bid" / f"{series.name}.csv").exists():
        table = pd.read_csv(path)
        peer = table.set_index(pd.to_datetime(table["timestamp"], utc=True))["forecast"]
        actual = second_half(series).reindex(peer.index).dropna()
        result["÷ Chronos-2"] = nmae(series.dated(trace.forecast), actual) / nmae(peer, actual)
    return result


def by_weather(series: Series) -> pd.DataFrame:
    """The bid test of a set that has archived weather forecasts, with and without them."""
    observed = replace(series.readings, expected={})
    runs = {
        "none": (observed, False),
        "as forecast": (series.readings, True),
        "true": (observed, True),
    }
    rows = {}
    for name, (readings, foresee) in runs.items():
        trace = backtest_bids(series.forecaster, readings, ISSUE, future_features=foresee)
        errors = (series.dated(trace.forecast) - series.loads).abs().loc[COMPETITION]
        own = scores(series, trace, "bid")
        rows[name] = {key: own[key] for key in ("nMAE %", "coverage %")}
        rows[name] |= {"MAE in the competition": errors.mean(), "its hours": errors.count()}
    return pd.DataFrame(rows).T


def show(rows: dict[str, dict[str, float]]) -> None:
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = np.exp(np.log(table.filter(like="÷")).mean())
    print(markdown(table), flush=True)


def main(folder: Path) -> None:
    sets = list(read_weather_sets(folder))
    show({series.name: bid(folder, series) for series in sets})
    show(
        {
            s.name: scores(s, backtest(s.forecaster, s.readings, 7 * 86400, True), "7d")
            for s in sets
            if len(s.readings) > LONG
        }
    )
    for series in sets:
        if series.readings.expected:
            print(series.name, markdown(by_weather(series)), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

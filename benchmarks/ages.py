"""Tomorrow's error by a series' age, on series that nothing was trained or tuned on.

python -m benchmarks.ages DATA_FOLDER
"""

import sys
from collections.abc import Iterator
from datetime import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._data import markdown
from bone_core.forecasting import Forecaster, Readings, backtest_bids

PLACES = {
    "substations": ("Pacific/Auckland", "NZ"),
    "buildings_us": ("America/Chicago", "US"),
    "buildings_gb": ("Europe/London", "GB-ENG"),
    "homes": ("Europe/London", "GB-ENG"),
}
BIRTHS = (40, 150, 260)  # the days of a series on which a copy of it starts with no history


def bids(rows: pd.DataFrame, place: tuple[str, str]) -> pd.DataFrame:
    features = {name: rows[name].to_numpy(float) for name in rows.filter(["temperature"])}
    times = rows["timestamp"].dt.as_unit("s").astype("int64").to_numpy()
    forecaster = Forecaster(3600, *place, features=tuple(features))
    readings = Readings(times, rows["load"].to_numpy(float), features)
    trace = backtest_bids(forecaster, readings, time(8), future_features=True)
    return rows.assign(forecast=trace.forecast, held=rows["load"].between(trace.q05, trace.q95))


def by_age(rows: pd.DataFrame, place: tuple[str, str]) -> dict[str, pd.DataFrame]:
    dates = rows["timestamp"].dt.tz_convert(place[0]).dt.tz_localize(None).dt.normalize()
    days, name = (dates - dates.min()).dt.days, rows["series"].iloc[0]
    young = pd.concat(
        bids(rows.assign(series=f"{name}@{birth}", day=days - birth).query("0 <= day < 30"), place)
        for birth in BIRTHS
    )
    return {
        "days 3 to 8": young.query("2 <= day < 8"),
        "days 9 to 30": young.query("8 <= day"),
        "grown": bids(rows, place)[days > days.max() / 2],
    }


def scores(folder: Path) -> Iterator[dict[str, object]]:
    peer = pd.read_csv(folder / "chronos2.csv", parse_dates=["timestamp"])
    for kind, place in PLACES.items():
        for _, rows in (
            pd.read_parquet(folder / f"{kind}.parquet").dropna(subset="load").groupby("series")
        ):
            for age, own in by_age(rows, place).items():
                both = own.merge(peer).dropna(subset="chronos2")
                errors = both[["forecast", "chronos2"]].fillna(0).sub(both["load"], axis=0).abs()
                yield {
                    "kind": kind,
                    "age": age,
                    "÷ Chronos-2": errors["forecast"].sum() / errors["chronos2"].sum(),
                    "nMAE %": 100
                    * (own["forecast"] - own["load"]).abs().mean()
                    / own["load"].abs().mean(),
                    "coverage %": 100 * own["held"].mean(),
                }


def main(folder: Path) -> None:
    table = pd.DataFrame(scores(folder / "unseen")).set_index(["age", "kind"])
    for keys in (["age"], ["age", "kind"]):
        print(markdown(np.exp(np.log(table).groupby(keys).mean())))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

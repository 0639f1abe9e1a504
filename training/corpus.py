"""The corpus: measured series, cut into runs that each start with no history."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bone_core.forecasting.results import Floats

HELD_OUT = 6  # one series in so many is never trained on
WILD = 4  # times the range of the middle 98 % of the loads: what lies further out is a fault
LEAST_COVER = 0.8  # of a run's hours, that must have a reading that differs from the last


class Run(NamedTuple):
    """Whole days of hourly values, by the local clock."""

    source: str
    country: str | None
    first_day: int  # since the epoch
    loads: Floats
    features: dict[str, Floats]


def read(folder: Path) -> Iterator[tuple[Run, bool]]:
    """Each series of each Parquet file, and whether it is held out.

    The columns are timestamp, series, load, timezone and country; any others are features.
    """
    for path in sorted(folder.glob("*.parquet")):
        for number, (_, rows) in enumerate(pd.read_parquet(path).groupby("series")):
            zone, country = rows.pop("timezone").iloc[0], rows.pop("country").iloc[0]
            yield (
                run_of(path.stem, rows.drop(columns="series"), zone, country),
                number % HELD_OUT == 0,
            )


def run_of(source: str, rows: pd.DataFrame, zone: str, country: str | None) -> Run:
    local = rows["timestamp"].dt.tz_convert(zone).dt.tz_localize(None)
    table = rows.select_dtypes("number").groupby(local.dt.floor("h")).mean()
    first, last = table.index[0].ceil("D"), table.index[-1].floor("D")
    table = table.reindex(pd.date_range(first, last, freq="h", inclusive="left"))
    columns = {str(name): table[name].to_numpy(float) for name in table}
    return Run(
        source, country, (first - pd.Timestamp(0)).days, _cleaned(columns.pop("load")), columns
    )


def cut(series: Run, days: int, random: np.random.Generator) -> Run | None:
    """So many days from anywhere, or all if there are fewer. None for a mostly dead meter."""
    start = int(random.integers(max(len(series.loads) // 24 - days, 0) + 1))
    hours = slice(24 * start, 24 * (start + days))
    loads = series.loads[hours]
    if np.mean(np.diff(loads) ** 2 > 0) < LEAST_COVER or np.isnan(loads[0]):
        return None
    features = {name: values[hours] for name, values in series.features.items()}
    return series._replace(first_day=series.first_day + start, loads=loads, features=features)


def _cleaned(loads: Floats) -> Floats:
    """Without the faults that the forecaster holds out: wild values, false zeros and flat days."""
    low, high = np.nanquantile(loads, [0.01, 0.99])
    wild = (loads > high + WILD * (high - low)) | (loads < low - (high - low))
    flat = pd.Series(loads).diff().abs().rolling(24, center=True).max().to_numpy() == 0
    return np.where(wild | flat | ((loads == 0) & (low > 0)), np.nan, loads)

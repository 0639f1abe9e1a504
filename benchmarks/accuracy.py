"""The forecaster's error on measured load, beside its peers'. It prints docs/accuracy.md's tables.

    python -m benchmarks.accuracy DATA_FOLDER

It needs the `benchmarks` extra.
"""

import sys
from pathlib import Path

import holidays
import lightgbm
import numpy as np
import pandas as pd

from benchmarks._data import Series, markdown, nmae, read
from bone_core.forecasting import backtest

WARM_UP = pd.Timedelta(days=56)
REFIT_HOURS = 28 * 24


def scored(series: Series) -> pd.Series:
    """The loads that count: after the warm-up, where every naive forecast exists."""
    loads = series.loads
    counts = last_week_step(loads).notna() & (loads.index >= loads.index[0] + WARM_UP)
    return loads[counts].dropna()


def last_week_step(loads: pd.Series) -> pd.Series:
    hour, week, earlier = (loads.shift(hours, "h").reindex(loads.index) for hours in (1, 168, 169))
    return hour + week - earlier


def ours(series: Series, hours: int, weather: bool = False) -> tuple[pd.Series, float]:
    """The forecasts, and the percentage of readings within the 5-95 % band."""
    trace = backtest(series.forecaster, series.readings, hours * 3600, weather)
    loads, forecast = series.readings.loads, series.dated(trace.forecast)
    within = series.dated(((trace.q05 <= loads) & (loads <= trace.q95)).astype(float))
    return forecast, 100 * within[forecast.notna()].reindex(scored(series).index).mean()


def boosted_trees(series: Series) -> pd.Series:
    """LightGBM on the hourly change, refitted on all history every four weeks."""
    loads, country = series.loads, series.forecaster.country
    change, local = loads.diff(), loads.index.tz_convert(series.forecaster.timezone)
    days_off = holidays.country_holidays(country) if country else ()
    lags = [1, 2, 3, 4, 23, 24, 25, 48, 167, 168, 169, 336]
    features = pd.DataFrame({f"change_{lag}": change.shift(lag) for lag in lags}).assign(
        level=loads.shift(1),
        above_mean=(loads - loads.rolling(24, min_periods=1).mean()).shift(1),
        hour=local.hour,
        weekday=local.day_of_week,
        day=local.day_of_year,
        holiday=[day in days_off for day in local.date],
    )
    if "temperature" in series.readings.features:
        temperature = series.dated(series.readings.features["temperature"]).shift(1)
        features = features.assign(temperature=temperature, warming=temperature.diff())
    predicted = pd.Series(np.nan, loads.index)
    settings = {"objective": "l1", "verbose": -1, "num_threads": 1, "deterministic": True}
    for start in range(WARM_UP // pd.Timedelta(hours=1), len(loads), REFIT_HOURS):
        past, coming = change.iloc[:start].dropna(), slice(start, start + REFIT_HOURS)
        model = lightgbm.train(settings, lightgbm.Dataset(features.loc[past.index], past), 300)
        predicted.iloc[coming] = model.predict(features.iloc[coming])
    return loads.shift(1) + predicted


def against_chronos(folder: Path, series: Series, forecast: pd.Series, horizon: str) -> float:
    path = folder / "chronos2" / f"{series.name}.csv"
    if not path.exists():
        return np.nan
    table = pd.read_csv(path)
    peer = table.set_index(pd.to_datetime(table["timestamp"], utc=True))[horizon].dropna()
    actual = scored(series).reindex(peer.index).dropna()
    return nmae(forecast, actual) / nmae(peer, actual)


def hour_ahead(folder: Path, series: Series) -> dict[str, float]:
    (forecast, coverage), actual = ours(series, 1), scored(series)
    error = nmae(forecast, actual)
    return {
        "nMAE %": error,
        "÷ last reading": error / nmae(series.loads.shift(1), actual),
        "÷ LightGBM, run here": error / nmae(boosted_trees(series), actual),
        "÷ LightGBM, on file": error / series.peers.get("1h", {}).get("lightgbm", np.nan),
        "÷ Chronos-2": against_chronos(folder, series, forecast, "1h"),
        "coverage %": coverage,
    }


def day_ahead(folder: Path, series: Series) -> dict[str, float]:
    (forecast, coverage), actual = ours(series, 24), scored(series)
    error, has_weather = nmae(forecast, actual), bool(series.readings.features)
    return {
        "nMAE %": error,
        "÷ last week": error / nmae(series.loads.shift(168), actual),
        "÷ direct Kalman": error / series.peers.get("24h", {}).get("kalman_per_hour", np.nan),
        "÷ Chronos-2": against_chronos(folder, series, forecast, "24h"),
        "coverage %": coverage,
        "nMAE %, weather known": nmae(ours(series, 24, True)[0], actual) if has_weather else np.nan,
    }


def sub_hourly(series: Series) -> dict[str, float]:
    (forecast, coverage), actual = ours(series, 1), scored(series)
    error = nmae(forecast, actual)
    naive = nmae(last_week_step(series.loads), actual)
    return {"nMAE %": error, "÷ last week's step": error / naive, "coverage %": coverage}


def by_lead(hourly: list[Series], hours: int) -> dict[str, float]:
    forecasts, coverages = zip(*(ours(series, hours) for series in hourly), strict=True)
    errors = [nmae(forecast, scored(s)) for forecast, s in zip(forecasts, hourly, strict=True)]
    return {
        "nMAE %, geometric mean": np.exp(np.log(errors).mean()),
        "least coverage %": min(coverages),
        "most coverage %": max(coverages),
    }


def main(folder: Path) -> None:
    hourly = list(read(folder))
    for measure in (day_ahead, hour_ahead):
        table = pd.DataFrame({series.name: measure(folder, series) for series in hourly}).T
        table.loc["geometric mean"] = np.exp(np.log(table.filter(like="÷")).mean())
        print(measure.__name__, markdown(table), sep="\n", flush=True)
    print(markdown(pd.DataFrame({s.name: sub_hourly(s) for s in read(folder, "subhourly")}).T))
    leads = {f"{hours} h": by_lead(hourly, hours) for hours in (2, 4, 9, 18, 36, 48, 96, 192)}
    print(markdown(pd.DataFrame(leads).T, 1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

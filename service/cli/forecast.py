"""`bone forecast`: what comes after the end of a file, with no service."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
import typer

from ..files import FileError
from ..times import format_stamp
from . import modelling
from .files import check_outputs, rows, stamps
from .place import At, fetch_weather
from .reading import Config, LoadFile, reads_file, zone_notes

if TYPE_CHECKING:
    from ..points import Points


@reads_file
def forecast(
    file: LoadFile,
    horizon: Annotated[
        str, typer.Option(help="How far past the last reading, up to 366d.")
    ] = "24h",
    resolution: Annotated[
        str | None,
        typer.Option(metavar="STEP", help="5min to 1h, or 1d or 1mo for local days and months."),
    ] = None,
    unit: Annotated[
        str | None, typer.Option(help="W, kW, MW, Wh, kWh or MWh: what the forecast is to be in.")
    ] = None,
    load_unit: Annotated[
        str | None, typer.Option(metavar="UNIT", help="That of the loads, if the file states none.")
    ] = None,
    paths: Annotated[
        int, typer.Option(metavar="N", min=0, help="Add so many possible courses of the load.")
    ] = 0,
    shift: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FEATURE=AMOUNT",
            help="Add this to the coming weather, as in temperature=-5. It can be repeated.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write here, not to standard output.")
    ] = None,
    observed: modelling.Weather = None,
    weather_forecast: modelling.WeatherForecast = None,
    weather_timezone: modelling.WeatherTimezone = None,
    at: At = None,
    agent: modelling.Agent = None,
    config: Config = None,
) -> None:
    """Learn a file, and forecast past its end. Rows with no load give the coming weather."""
    from bone_core.forecasting import MAX_HORIZON, Readings

    from ..device import use_device
    from ..points import Points
    from ..settings import load
    from .terms import check, grid_of, terms_of

    check_outputs([file.path, observed, weather_forecast], out)
    terms = terms_of(resolution, unit, paths, shift or [])
    settings = load(config, agent=agent, timezone=file.options.timezone, country=file.country)
    table = file.read(keep_unloaded=True)
    steps = {series.step for series in table.series.values()}
    seconds = modelling.horizon_of(horizon, steps, MAX_HORIZON)
    came = modelling.add_weather(observed, file, table, weather_timezone)
    if at:
        fetched = fetch_weather(at, settings, table, ahead=seconds)
        came = modelling.lay_beneath(table, fetched, "--at: Open-Meteo") | came
    weather = modelling.weather_of(weather_forecast, file, table, weather_timezone)
    use_device(settings.device)
    notes = [*table.notes, *zone_notes(table, settings.timezone)]
    frames = []
    for name, series in table.series.items():
        forecaster = modelling.forecaster_of(series, settings)
        grid = grid_of(series, forecaster.timezone, load_unit)
        check(terms, grid, seconds, series)
        expected = modelling.weather_at(weather, series.times)
        readings = Readings(series.times, series.loads, series.features, expected)
        state, trace = forecaster.learn(forecaster.init(), readings)
        if state.last is None:
            raise FileError(f"Every load of {name!r} is missing. Check --load-column or --series.")

        times = state.last + np.arange(series.step, seconds + 1, series.step)
        coming = readings[readings.times > state.last].features_at(times)
        for feature, values in modelling.weather_at(came, times).items():
            coming[feature] = np.where(np.isnan(coming[feature]), values, coming[feature])
        for feature, values in modelling.weather_at(weather, times).items():
            coming[feature] = np.where(np.isnan(values), coming[feature], values)
        future = Readings(times, np.zeros(len(times)), coming)
        made = forecaster.forecast(state, seconds, future, shift=terms.shift)
        points = Points(made, grid, terms.resolution, terms.unit)
        frames.append(rows(name, points.forecast.times, _columns(points, paths)))

        known = "".join(f"; {f} known for {np.isfinite(v).sum()}" for f, v in coming.items())
        caution = "" if trace.ready[-1] else " With under a week of readings, it is warming up."
        after = f"{len(times)} steps after {format_stamp(state.last)}"
        if trouble := forecaster.trouble(state):
            caution = f" Do not trust it: the latest readings or forecasts are {trouble}."
        notes += [*forecaster.hints, *made.warnings, f"{name}: {after}{known}.{caution}"]
    typer.echo("\n".join(dict.fromkeys(notes)), err=out is None)
    pd.concat(frames).to_csv(out or sys.stdout, index=False)


def _columns(points: "Points", paths: int) -> dict[str, Any]:
    median, low, high = points.forecast.quantiles([0.5, 0.05, 0.95]).T
    columns = {"forecast": median, "q05": low, "q95": high, "mean": points.forecast.means}
    if points.resolution:
        columns["end"] = stamps(points.ends)
    if paths:
        columns |= {f"path_{number}": path for number, path in enumerate(points.paths(paths), 1)}
    return columns

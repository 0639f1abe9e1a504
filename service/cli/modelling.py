"""What the commands that forecast from a file share: their flags, and the forecaster."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from ..errors import Invalid
from ..files import FileError, Series, Table, copies
from ..files.columns import listed
from ..files.table import Floats, Ints
from ..times import format_duration, parse_duration
from .reading import LoadFile, read_weather_file

if TYPE_CHECKING:
    from bone_core.forecasting import Forecaster

    from ..settings import Settings

Agent = Annotated[str | None, typer.Option(metavar="NAME", help="The agent, such as rl-oupr.")]
WeatherForecast = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", dir_okay=False, help="The features as they were forecast, by time."
    ),
]
Weather = Annotated[
    Path | None,
    typer.Option(
        "--weather", metavar="FILE", dir_okay=False, help="The weather as it came, by time."
    ),
]
WeatherTimezone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="The zone of the weather's stamps, if not the loads'."),
]


def forecaster_of(series: Series, settings: "Settings") -> "Forecaster":
    from bone_core.forecasting import Forecaster

    return Forecaster(
        series.step,
        settings.timezone or series.zone or "UTC",
        settings.country,
        settings.agent.recipe(),
        settings.sensitivity,
        tuple(sorted(series.features)),
    )


def duration(flag: str, text: str) -> int:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise Invalid(f"{flag}: {error}.") from None


def horizon_of(text: str, steps: Iterable[int], longest: int) -> int:
    seconds = duration("--horizon", text)
    if seconds > longest:
        raise Invalid(f"--horizon: the longest is {format_duration(longest)}.")
    for step in steps:
        if seconds % step:
            raise Invalid(f"--horizon: it must be a multiple of the step, {format_duration(step)}.")
    return seconds


def add_weather(
    path: Path | None, file: LoadFile, table: Table, timezone: str | None
) -> dict[str, Series]:
    """Give every series the columns of a file of weather, beneath its own. Returns them."""
    if path is None:
        return {}
    weather = read_weather_file("--weather", path, file, table, timezone, every_word=True)
    return lay_beneath(table, weather, f"--weather: {path.name}")


def lay_beneath(table: Table, weather: Mapping[str, Series], source: str) -> dict[str, Series]:
    """Give every series some weather, where it has none of its own. Returns what they took."""
    for name, series in table.series.items():
        features = weather_at(weather, series.times)
        if not any(np.isfinite(values).any() for values in features.values()):
            raise FileError(f"{source} has no row within the time of {name!r}. Check its dates.")
        for feature, in_file in series.features.items():
            features[feature] = np.where(np.isnan(in_file), features.get(feature, np.nan), in_file)
        table.series[name] = replace(series, features=features)
    if again := copies.find(list(table.series.values())):
        table.notes.append(f"Left out, as the load again: {listed(again)}.")
        for series, feature in product(table.series.values(), again):
            del series.features[feature]
    return {feature: values for feature, values in weather.items() if feature not in again}


def weather_of(
    path: Path | None, file: LoadFile, table: Table, timezone: str | None
) -> dict[str, Series]:
    """The columns of a weather forecast that are features of the file, whose notes it adds to."""
    if path is None:
        return {}
    features = {name for series in table.series.values() for name in series.features}
    weather = read_weather_file("--weather-forecast", path, file, table, timezone)
    if not (shared := {name: one for name, one in weather.items() if name in features}):
        raise FileError(
            f"--weather-forecast: its columns, {listed(weather)}, are no features of "
            f"{file.path.name}, which has {listed(sorted(features)) or 'none'}. Name them alike."
        )
    return shared


def weather_at(weather: Mapping[str, Series], times: Ints) -> dict[str, Floats]:
    from bone_core.forecasting import Readings

    return {
        name: Readings(one.times, one.loads, {name: one.loads}).features_at(times)[name]
        for name, one in weather.items()
    }

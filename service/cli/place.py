"""`--at`: the weather of a place, for a file."""

import asyncio
import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from bone_client import Client

from ..files import Series, Table
from ..places.open_meteo import CREDIT, Coordinates, OpenMeteo, WeatherError
from ..times import HOUR

if TYPE_CHECKING:
    from ..settings import Settings

_DEGREES = r"\s*([-+]?\d+(?:\.\d+)?)\s*"
_TERMS = f"{CREDIT} Its free service is for non-commercial use."
_PATIENCE = 120  # seconds for the service to fetch it


def _coordinates(text: str) -> Coordinates:
    numbers = re.fullmatch(f"{_DEGREES},{_DEGREES}", text.replace("\N{MINUS SIGN}", "-"))
    if not numbers or abs(float(numbers[1])) > 90 or abs(float(numbers[2])) > 180:
        raise typer.BadParameter(
            "expected a latitude up to 90 and a longitude up to 180, as in 48.85,2.35. "
            "South and west are negative."
        )
    return Coordinates(float(numbers[1]), float(numbers[2]))


At = Annotated[
    Coordinates | None,
    typer.Option(
        metavar="LATITUDE,LONGITUDE",
        parser=_coordinates,
        help="Take this place's weather from Open-Meteo, which is sent the place and the dates.",
    ),
]


def fetch_weather(
    place: Coordinates, settings: "Settings", table: Table, ahead: int = 0
) -> dict[str, Series]:
    """For all of a file's series, and some seconds `ahead` of them. It adds to the file's notes."""
    start = min(int(series.times[0]) for series in table.series.values())
    end = max(int(series.times[-1]) for series in table.series.values()) + ahead + HOUR
    try:
        weather = asyncio.run(OpenMeteo(settings).between(place, start, end))
    except WeatherError as error:
        raise WeatherError(f"--at: {error}") from None
    table.notes.append(_TERMS)
    rows = np.arange(len(weather.times))
    return {
        name: Series(HOUR, weather.times, values, {}, rows)
        for name, values in weather.features.items()
    }


def station_at(place: Coordinates, client: Client) -> str:
    """An id that the client's key reaches, such as `48.85N 2.35E`. The page makes the same."""
    prefix = (client.key().prefixes or [""])[0]
    latitude, longitude = (f"{abs(degrees):.4f}".rstrip("0").rstrip(".") for degrees in place)
    north_or_south = "S" if place.latitude < 0 else "N"
    east_or_west = "W" if place.longitude < 0 else "E"
    return f"{prefix}{latitude}{north_or_south} {longitude}{east_or_west}"


def give_weather(
    client: Client, name: str, place: Coordinates, series: Mapping[str, Series]
) -> None:
    """Give stored series a station, and wait for its weather, so that a forecast can follow."""
    for series_id in series:
        client.configure(series_id, station=name)
    client.place_station(name, *place)  # which at once fetches all that its series need
    first = min(int(one.times[0]) for one in series.values())
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        station = client.station(name)
        if station.fetched_from and station.fetched_from.timestamp() <= first:
            typer.echo(f"The station {name!r} has their weather. {_TERMS}")
            return
        if station.fetch_error:
            break
        time.sleep(0.25)
    cause = station.fetch_error or "It is taking long."
    message = f"The station {name!r} lacks their weather. {cause} The service keeps trying."
    typer.secho(message, err=True, fg="yellow")

"""Keeping each station that has a place supplied with its weather.

Every replica looks for what is missing. The one whose claim on a station is committed first makes
one request, stores the rows as a sender would, and notes the outcome in the station's `Place`.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from math import isnan

import structlog

from ..engine import stations
from ..engine.engine import Engine
from ..engine.stored.record import H
from ..engine.stored.station import Place, Station, StationHead, named_as_station
from ..engine.transactions import Transactions
from ..errors import BoneError, NotFound
from ..times import DAY, END, HOUR
from . import open_meteo
from .open_meteo import ARCHIVE_DAYS, Coordinates, OpenMeteo, Weather, WeatherError

REFRESH = 3 * HOUR
"""Most of Open-Meteo's models run every three or six hours."""
CLAIM = 180
"""Seconds for a request and its storing. Then the replica is taken for dead, and another asks."""
FIRST_RETRY = 30
"""Seconds after a failure. They double with each further one, up to `_LONGEST_RETRY`."""
_LONGEST_RETRY = HOUR
_REST_PER_SURVEY = 50  # so that looking for work takes 2 % of the time, in any fleet
_SHORTEST_REST = 2  # seconds
_LONGEST_REST = 600
_PAGE = 250

_log = structlog.get_logger()


class Fetcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._source = OpenMeteo(engine.settings)
        self._woken = asyncio.Event()

    async def place(self, name: str, where: Coordinates | None) -> tuple[StationHead, bool]:
        """Give a station a place, or take it away. Also says whether that created the station."""

        async def edit(record: Station) -> tuple[StationHead, bool]:
            head = record.head
            is_new = not record.revision
            if is_new:
                await stations.check_room(self._engine)
            if where is None:
                head.place = None
            elif head.place and _coordinates(head.place) == where:
                head.place.retry_at = 0
            else:
                # A claim stays, so that the old place's rows never land on top of the new one's.
                head.place = Place(*where, head.place.claimed_until if head.place else 0)
            await self._engine.stations.commit(record)
            return head, is_new

        with named_as_station():
            placed = await self._engine.stations.change(name, edit, StationHead if where else None)
        self._woken.set()
        return placed

    async def run(self) -> None:
        while True:
            self._woken.clear()
            started = time.monotonic()
            due: dict[str, int] = {}
            with suppress(BoneError):
                due = await self._survey()
            rest = _REST_PER_SURVEY * (time.monotonic() - started)
            for name, needed_from in due.items():
                await self._supply(name, needed_from)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(max(rest, _SHORTEST_REST), _LONGEST_REST)):
                    await self._woken.wait()

    async def _survey(self) -> dict[str, int]:
        """The stations to fetch for, each with the time of its series' first reading."""
        places = {n: head.place async for n, head in _heads(self._engine.stations) if head.place}
        needed_from = dict.fromkeys(places, END)
        if places:
            async for _, head in _heads(self._engine):
                if head.station in places and head.first is not None:
                    needed_from[head.station] = min(needed_from[head.station], head.first)
        return {name: first for name, first in needed_from.items() if _is_due(places[name], first)}

    async def _supply(self, name: str, needed_from: int) -> None:
        try:
            while place := await self._claim(name, needed_from):
                await self._fetch(name, place, needed_from)
        except Exception as error:
            if not isinstance(error, BoneError):
                _log.exception("the weather was not fetched", station=name)

    async def _claim(self, name: str, needed_from: int) -> Place | None:
        async def edit(record: Station) -> Place | None:
            place = record.head.place
            if not (place and _is_due(place, needed_from)):
                return None
            place.claimed_until = int(time.time()) + CLAIM
            await self._engine.stations.commit(record)
            return place

        return await self._engine.stations.change(name, edit)

    async def _fetch(self, name: str, claimed: Place, needed_from: int) -> None:
        """The forecast if it is old, and else the next piece of the past."""
        where = _coordinates(claimed)
        now = int(time.time())
        fetched_from = claimed.fetched_from
        fetched_at = claimed.fetched_at
        try:
            if now >= fetched_at + REFRESH:
                weather = await self._source.forecast(where)
                if fetched_at < open_meteo.recent_start(now):  # it joins nothing that is stored
                    fetched_from = open_meteo.recent_start(now)
                fetched_at = now
            else:
                start = max(open_meteo.midnight(needed_from), fetched_from - ARCHIVE_DAYS * DAY)
                weather = await self._source.archive(where, start, fetched_from)
                fetched_from = start
            await stations.put(self._engine, name, _rows(weather), create=False)
        except NotFound:
            return
        except BoneError as error:
            _log.warning("the weather was not fetched", station=name, detail=str(error))
            await self._release(name, where, _failure(error))
        else:
            await self._release(name, where, _success(fetched_from, fetched_at))

    async def _release(self, name: str, where: Coordinates, note: Callable[[Place], None]) -> None:
        async def edit(record: Station) -> None:
            if place := record.head.place:
                place.claimed_until = 0
                if _coordinates(place) == where:
                    note(place)
                await self._engine.stations.commit(record)

        await self._engine.stations.change(name, edit)


def _is_due(place: Place, needed_from: int) -> bool:
    now = time.time()
    if now < max(place.claimed_until, place.retry_at):
        return False
    return now >= place.fetched_at + REFRESH or needed_from < place.fetched_from


def _success(fetched_from: int, fetched_at: int) -> Callable[[Place], None]:
    def note(place: Place) -> None:
        place.fetched_from = fetched_from
        place.fetched_at = fetched_at
        place.failures = 0
        place.error = None

    return note


def _failure(error: BoneError) -> Callable[[Place], None]:
    def note(place: Place) -> None:
        back_off = min(FIRST_RETRY * 2**place.failures, _LONGEST_RETRY)
        not_before = error.retry_at if isinstance(error, WeatherError) else 0
        place.retry_at = max(int(time.time()) + back_off, not_before)
        place.failures += 1
        place.error = str(error)

    return note


def _coordinates(place: Place) -> Coordinates:
    return Coordinates(place.latitude, place.longitude)


def _rows(weather: Weather) -> stations.Rows:
    """A null is left out, so that it clears no value that is stored."""
    columns = (values.tolist() for values in weather.features.values())
    return [
        (at, {name: x for name, x in zip(weather.features, values, strict=True) if not isnan(x)})
        for at, *values in zip(weather.times.tolist(), *columns, strict=True)
    ]


async def _heads(records: Transactions[H]) -> AsyncIterator[tuple[str, H]]:
    """All that can be read."""
    after = ""
    while names := await records.store.names(after, _PAGE):
        for name, head in (await records.heads(names)).items():
            if head:
                yield name, head
        after = names[-1]

"""The client: a method for each thing the API does, over one request that retries."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from time import sleep
from typing import Any, Self
from urllib.parse import quote

import httpx
import orjson

from bone_client._errors import ClientError, RowsRejected
from bone_client._types import (
    CalendarEvent,
    Event,
    Exclusion,
    Forecast,
    PastReading,
    Reading,
    Receipt,
    SeriesInfo,
    Weather,
)

_Stamp = datetime | str
_TRANSIENT = frozenset({429, 502, 503, 504})
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 30.0


class Client:
    """A connection to one service, which threads may share. Close it, or use it in `with`.

    A request that fails on the way, or meets a busy service, is sent again up to `retries` times.
    That is safe for writes too: the service counts a repeated reading once.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        timeout: float = 60.0,
        retries: int = 5,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise ClientError("The service's URL must start with http:// or https://.")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise ClientError("The API key must be printable ASCII. Look for a stray line break.")
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        try:
            self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        except httpx.InvalidURL as error:
            raise ClientError(f"The service's URL is malformed: {error}.") from None
        self._retries = retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def update(self, readings: Iterable[Reading]) -> Receipt:
        """Store readings, of any series, in one request. Raises `RowsRejected` if some are bad."""
        return Receipt.model_validate(self._request("POST", "/update", list(readings)))

    def forecast(
        self,
        series: str = "default",
        *,
        horizon: str | None = None,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        weather: Iterable[Weather] = (),
        day: date | str | None = None,
        explain: bool = False,
    ) -> Forecast:
        """Every step from the last reading to the horizon, by default an hour; or of a `day`."""
        body = _given(series=series, horizon=horizon, day=day, explain=explain or None)
        body |= {"quantiles": [*quantiles], "weather": [*weather]}
        return Forecast.model_validate(self._request("POST", "/forecast", body))

    def configure(
        self,
        series: str,
        *,
        step: str | None = None,
        timezone: str | None = None,
        country: str | None = None,
        agent: str | Mapping[str, Any] | None = None,
        sensitivity: float | None = None,
        features: Sequence[str] | None = None,
        description: str | None = None,
    ) -> SeriesInfo:
        """Create a series, or change the settings given. None leaves a setting as it is."""
        body = _given(
            step=step,
            timezone=timezone,
            country=country,
            agent=agent,
            sensitivity=sensitivity,
            features=features,
            description=description,
        )
        return SeriesInfo.model_validate(self._request("PUT", _path(series), body))

    def series(self, series: str) -> SeriesInfo:
        return SeriesInfo.model_validate(self._request("GET", _path(series)))

    def list_series(self) -> Iterator[SeriesInfo]:
        """Every series, fetched a page at a time."""
        return map(SeriesInfo.model_validate, self._pages("/series", "series", "after"))

    def delete(self, series: str) -> None:
        self._request("DELETE", _path(series))

    def history(
        self, series: str, *, start: _Stamp | None = None, end: _Stamp | None = None
    ) -> Iterator[PastReading]:
        """The readings from `start` up to but not including `end`, fetched a page at a time."""
        rows = self._pages(f"{_path(series)}/history", "readings", "start", start=start, end=end)
        return map(PastReading.model_validate, rows)

    def events(
        self, series: str, *, start: _Stamp | None = None, end: _Stamp | None = None
    ) -> list[Event]:
        reply = self._request("GET", f"{_path(series)}/events", start=start, end=end)
        return [Event.model_validate(event) for event in reply["events"]]

    def exclude(
        self, series: str, start: _Stamp, end: _Stamp, *, reason: str | None = None
    ) -> list[Exclusion]:
        """Unlearn an interval. Returns all that is now excluded."""
        body = _given(start=start, end=end, reason=reason)
        return _exclusions(self._request("POST", f"{_path(series)}/exclusions", body))

    def include(self, series: str, start: _Stamp, end: _Stamp) -> list[Exclusion]:
        """Undo `exclude`. Returns all that is still excluded."""
        path = f"{_path(series)}/exclusions"
        return _exclusions(self._request("DELETE", path, start=start, end=end))

    def calendar(self, series: str) -> list[CalendarEvent]:
        return _calendar(self._request("GET", f"{_path(series)}/calendar"))

    def add_to_calendar(
        self, series: str, start: _Stamp, end: _Stamp, name: str, *, factor: float | None = None
    ) -> list[CalendarEvent]:
        """Tell of an event, past or future. Returns the whole calendar."""
        body = _given(start=start, end=end, name=name, factor=factor)
        return _calendar(self._request("POST", f"{_path(series)}/calendar", body))

    def remove_from_calendar(
        self,
        series: str,
        start: _Stamp | None = None,
        end: _Stamp | None = None,
        name: str | None = None,
    ) -> list[CalendarEvent]:
        """Clear an interval, of all events or of those with a name. Returns what is left."""
        path = f"{_path(series)}/calendar"
        return _calendar(self._request("DELETE", path, start=start, end=end, name=name))

    def weather(self, series: str) -> list[Weather]:
        """The stored weather forecast, for the steps after the last reading."""
        return [
            {"timestamp": datetime.fromisoformat(row["timestamp"]), "features": row["features"]}
            for row in self._request("GET", f"{_path(series)}/weather")["weather"]
        ]

    def set_weather(self, series: str, weather: Iterable[Weather]) -> None:
        """Replace the stored weather forecast. The service learns its errors as readings come."""
        self._request("PUT", f"{_path(series)}/weather", {"weather": [*weather]})

    def _pages(self, path: str, field: str, cursor: str, **query: _Stamp | None) -> Iterator[Any]:
        while True:
            page = self._request("GET", path, None, **query)
            yield from page[field]
            if page["next"] is None:
                return
            query[cursor] = page["next"]

    def _request(
        self, method: str, path: str, body: object = None, /, **query: _Stamp | None
    ) -> Any:
        request = self._http.build_request(method, path, params=_query(query), **_content(body))
        for attempt in range(self._retries + 1):
            wait = _FIRST_WAIT * 2**attempt
            try:
                response = self._http.send(request)
            except httpx.TransportError as error:
                address = f"{request.url.scheme}://{request.url.netloc.decode()}"
                failure = ClientError(
                    f"No answer from {address} ({error or type(error).__name__}). "
                    "Check the URL, and that `bone serve` is running."
                )
            else:
                if attempt and method == "DELETE" and not query and response.status_code == 404:
                    return None  # an earlier attempt did it, and its answer was lost
                if response.is_success:
                    return _parsed(response) if response.content else None
                failure = _failure(response)
                if response.status_code not in _TRANSIENT:
                    raise failure
                asked = response.headers.get("Retry-After", "")
                wait = max(wait, float(asked)) if asked.isdecimal() else wait
            if attempt < self._retries:
                sleep(min(wait, _LONGEST_WAIT) * random.uniform(1, 1.5))
        raise failure


def _path(series: str) -> str:
    if series in ("", ".", "..") or "/" in series:  # these would reach another route
        raise ClientError("An id starts with a letter or a digit, and has no slash.", 422)
    return f"/series/{quote(series, safe='')}"


def _given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _query(query: Mapping[str, _Stamp | None]) -> dict[str, str]:
    given = _given(**query).items()
    return {name: value if isinstance(value, str) else value.isoformat() for name, value in given}


def _content(body: object) -> dict[str, Any]:
    if body is None:
        return {}
    content = orjson.dumps(body, _plain, orjson.OPT_SERIALIZE_NUMPY)
    return {"content": content, "headers": {"Content-Type": "application/json"}}


def _plain(value: Any) -> object:
    """Subclasses of datetime, such as pandas' stamps, and mappings that are not dictionaries."""
    return value.isoformat() if isinstance(value, datetime) else dict(value)


def _exclusions(reply: Any) -> list[Exclusion]:
    return [Exclusion.model_validate(exclusion) for exclusion in reply["exclusions"]]


def _calendar(reply: Any) -> list[CalendarEvent]:
    return [CalendarEvent.model_validate(event) for event in reply["calendar"]]


def _parsed(response: httpx.Response) -> Any:
    try:
        return orjson.loads(response.content)
    except orjson.JSONDecodeError:
        raise ClientError(
            "The answer is not BONE's. Check the URL.", response.status_code
        ) from None


def _failure(response: httpx.Response) -> ClientError:
    is_problem = response.headers.get("Content-Type", "").startswith("application/problem+json")
    problem = _parsed(response) if is_problem else {}
    if problem.get("rejected"):
        return RowsRejected(Receipt.model_validate(problem))
    plain = f"The service answered {response.status_code} {response.reason_phrase}."
    return ClientError(problem.get("detail", plain), response.status_code)

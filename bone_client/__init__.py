"""A small typed client of the BONE service. It imports neither JAX nor the service."""

from bone_client._client import Client
from bone_client._errors import ClientError, RowsRejected
from bone_client._types import (
    CalendarEvent,
    Event,
    Exclusion,
    Forecast,
    PastReading,
    Point,
    Reading,
    Receipt,
    Rejection,
    SeriesInfo,
    Weather,
)

__all__ = [
    "CalendarEvent",
    "Client",
    "ClientError",
    "Event",
    "Exclusion",
    "Forecast",
    "PastReading",
    "Point",
    "Reading",
    "Receipt",
    "Rejection",
    "RowsRejected",
    "SeriesInfo",
    "Weather",
]

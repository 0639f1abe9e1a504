"""A series' calendar: the events that its user knows of, past or future."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from bone_core.forecasting import CalendarEvent

from ..engine import edits
from ..engine.queries import series as queries
from ..errors import Invalid
from ..fields import EventName
from ..times import Stamp, format_stamp
from . import replies, requests, schemas
from .series import Id

router = APIRouter(prefix="/series/{id}/calendar", tags=["series"])


@router.get("", response_model=schemas.Calendar)
async def get_calendar(request: Request, series: Id) -> Response:
    """The known events, in order of their start."""
    return _calendar(series, (await queries.head(replies.engine_of(request), series)).calendar)


@router.post("", response_model=schemas.Calendar)
async def add_event(request: Request, series: Id, event: requests.NewCalendarEvent) -> Response:
    """Add an event. It replaces any of its name from `start` to before `end`."""
    engine = replies.engine_of(request)
    events = await edits.schedule(engine, series, event.start, event.end, event.name, event.factor)
    return _calendar(series, events)


@router.delete("", response_model=schemas.Calendar)
async def remove_events(
    request: Request,
    series: Id,
    start: Annotated[Stamp | None, Query()] = None,
    end: Annotated[Stamp | None, Query()] = None,
    name: Annotated[EventName | None, Query()] = None,
) -> Response:
    """Clear the calendar from `start` to before `end`, of every event or of those with a `name`."""
    if (start, end, name) == (None, None, None):
        raise Invalid("Say which events to remove: give name, start or end.")
    return _calendar(
        series, await edits.cancel(replies.engine_of(request), series, start, end, name)
    )


def _calendar(series: str, events: Sequence[CalendarEvent]) -> Response:
    rows = [
        event._asdict() | {"start": format_stamp(event.start), "end": format_stamp(event.end)}
        for event in events
    ]
    return replies.json({"series": series, "calendar": rows})

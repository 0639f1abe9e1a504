"""A forecast from a series' stored model, with the weather that is known for it."""

from bone_core.forecasting import Query

from .stored import states, weather
from .stored.record import Record


async def query(
    record: Record, horizon: int, origin: int, rows: weather.Rows = ()
) -> tuple[Query, tuple[str, ...]]:
    """For the steps after `origin`, and warnings. The `rows` are laid over the stored weather."""
    head, forecaster = record.head, record.head.forecaster
    pages = forecaster.pages(origin, horizon)
    await record.fetch([*states.fields(pages), "weather"])
    coming = weather.laid_over(head, dict(record.get_list("weather")), rows)
    future = weather.as_readings(head, coming) if coming else None
    skip = (origin - (head.summary.last or 0)) // head.step
    asked = Query(forecaster, states.get(record, pages), horizon, future, skip)
    return asked, weather.unused(head, coming)

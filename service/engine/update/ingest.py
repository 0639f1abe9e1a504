"""A request's readings: each series is committed once, and then the totals that it is part of."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...errors import Corrupt, Incompatible, TooLarge
from ...measures import Measure, Method
from ...times import format_stamp
from ..engine import Engine
from ..stored.record import Record
from ..totals import following as totals
from . import intake, metering, stepping
from .intake import Outcome, Row

_SERIES_AT_ONCE = 192


class Origin(NamedTuple):
    """What the source of a series' rows says about them.

    `measure` is in place of the series' own. Rows are `final` if they are all of a file. `settings`
    are in place of the defaults, for a series that is new.
    """

    measure: Measure | Method | None = None
    final: bool = False
    settings: Mapping[str, Any] = {}


_LIVE = Origin()


async def ingest(
    engine: Engine,
    rows: Mapping[str, Sequence[Row]],
    outcome: Outcome,
    origins: Mapping[str, Origin] | None = None,
) -> None:
    """Store each series' rows, and add what became of them to `outcome`.

    Raises `Unavailable`, once every other series is stored, if one's write was not confirmed.
    """
    failures: list[Exception] = []
    news = totals.News()

    async def update(own: Sequence[Row], origin: Origin, record: Record) -> Outcome:
        if record.head.members:
            raise Incompatible(
                f"series: {record.series!r} is a total. Send the readings of its members."
            )
        if not record.revision:
            await engine.admit(record)
        share = Outcome()
        if (measure := origin.measure or record.head.measure) == "interval":
            span = await intake.take(engine, record, own, share)
        else:
            span = await metering.take(engine, record, own, measure, origin.final, share)
        if share.expired:
            share.notes.append(_why_expired(engine, record))
        if span:
            # Duplicates too: they may be the retry of a request that ended before its totals.
            await engine.commit(record)
            news.add(record, *span)
        if span or record.revision:
            share.series[record.series] = record.head.summary
        return share

    async def work(queue: Iterator[tuple[str, Sequence[Row]]]) -> None:
        for series, own in queue:
            try:
                few, many = len(own) <= stepping.MOST, len(own) > intake.MAX_ON_LOOP
                async with engine.backfill_slots if many else engine.step_slots:
                    likely = (
                        stepping.likely_fields(engine.last_stepped, own[0].stamp) if few else ()
                    )
                    origin = origins.get(series, _LIVE) if origins else _LIVE
                    edit = partial(update, own, origin)
                    outcome.add(await engine.change(series, edit, origin.settings, likely))
            except (Corrupt, Incompatible, TooLarge) as error:
                outcome.rejected += [(row.position, str(error)) for row in own]
            except Exception as error:
                # Only the first is kept: each holds its transaction's state, by its traceback.
                failures[:] = failures or [error]

    queue = iter(rows.items())
    if len(rows) == 1:
        await work(queue)
    else:
        await asyncio.gather(*(work(queue) for _ in range(min(len(rows), _SERIES_AT_ONCE))))
    engine.instruments.count_readings(
        outcome.applied,
        outcome.duplicates,
        outcome.corrected,
        outcome.expired,
        len(outcome.rejected),
    )
    await totals.follow(engine, news)
    if failures:
        raise failures[0]


def _why_expired(engine: Engine, record: Record) -> str:
    head, series = record.head, record.series
    oldest = intake.oldest(engine, head)
    if head.rows_floor > oldest:
        return (
            f"Rows of {series!r} before {format_stamp(head.rows_floor)} came too late to join "
            "their neighbours. Send whole steps in one request to fill a gap; to replace readings, "
            "send their loads with ?measure=interval."
        )
    return (
        f"Rows of {series!r} before {format_stamp(oldest)} have expired: the retention counts back "
        f"from its last reading, {format_stamp(head.summary.last or oldest)}. If that stamp is "
        f"wrong, exclude it with POST /series/{series}/exclusions and send the rows again."
    )

"""Transactions on series: open a record, change it, commit it, and start again on a conflict.

A transaction is straight-line code about one series. Its reads, model steps and commit each join
a batch with those of the other transactions under way.
"""

import asyncio
import os
import random
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import structlog

from bone_core.forecasting import Forecaster

from ..errors import BoneError, Corrupt, NotFound, TooLarge, Unavailable
from ..instruments import Instruments
from ..settings import Settings
from ..stores.base import Read, Store, Write
from ..times import END
from .batching import Batcher
from .models import Models
from .stored import events
from .stored.head import Head
from .stored.record import Conflict, Record
from .update import risk
from .update.replay import Replayer

T = TypeVar("T")

_ATTEMPTS = 12
_BACKFILLS = min(max((os.cpu_count() or 1) - 1, 1), 6)
"""Threads for long replays. They leave a core to live readings."""
_STEP_SLOTS = 1024
_READ_TOGETHER = 48
"""Few enough that their state is still in the processor's cache when it is stepped."""
_LISTED_TOGETHER = 250

_log = structlog.get_logger()


class Engine:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.instruments = Instruments()
        self.models = Models(settings.device, self.instruments.step_seconds)
        self.last_stepped: Forecaster | None = None
        self.witness: tuple[str, int] | None = None
        self.watched = False
        """For `watch`: a series with the time of its creation, and whether it has looked before."""
        # Memory is bounded by the transactions that hold state: many small ones, a few large.
        self.step_slots = asyncio.Semaphore(_STEP_SLOTS)
        self.backfill_slots = asyncio.Semaphore(_BACKFILLS + 1)
        self.query_slots = asyncio.Semaphore(32)
        self.replayer = Replayer(self.models, settings.retention, _BACKFILLS)
        self._reads = Batcher(store.read, _READ_TOGETHER)
        self._commits = Batcher(self._commit)
        self._vacancies = Batcher(self._admit)
        self._pings = Batcher(self._ping, 10_000)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.listeners: WeakValueDictionary[str, Batcher[Any, None]] = WeakValueDictionary()
        """For each total that is being updated, the queue of its members' changes."""
        self._default_agent = settings.agent.model_dump_json()

    def new_head(self) -> Head:
        settings = self.settings
        return Head(
            step=settings.step,
            timezone=settings.timezone,
            country=settings.country,
            agent=self._default_agent,
            sensitivity=settings.sensitivity,
            created=int(time.time()),
        )

    async def view(
        self,
        series: str,
        look: Callable[[Record], Awaitable[T]],
        create: Mapping[str, Any] | None = None,
        likely: Sequence[str] = (),
    ) -> T:
        """What `look` makes of one revision of a series.

        An absent one is `NotFound`, or given `create` is new, with those settings or the defaults.
        The `likely` fields are read with the head, which spares `look` a round trip.
        """
        for attempt in range(_ATTEMPTS):
            record = Record(series, self._reads.submit)
            try:
                if not await record.open(likely):
                    if create is None:
                        raise NotFound(
                            f"There is no series {series!r}. Send it a reading with POST /update, "
                            "or see GET /series."
                        )
                    record.head = replace(self.new_head(), **create)
                return await look(record)
            except Conflict:
                self.instruments.conflicts.inc()
                await asyncio.sleep(random.uniform(0, 0.001 * 2**attempt))
            except Corrupt as error:
                self.instruments.corrupt_reads.inc()
                _log.error("corrupt series", series=series, detail=str(error))
                raise
        raise Unavailable(f"Series {series!r} is being changed by too many writers. Try again.")

    async def change(
        self,
        series: str,
        edit: Callable[[Record], Awaitable[T]],
        create: Mapping[str, Any] | None = None,
        likely: Sequence[str] = (),
    ) -> T:
        """Like `view`, for an `edit` that commits. Those of one series take turns, in order."""
        lock = self._locks.get(series)
        if lock is None:
            lock = self._locks[series] = asyncio.Lock()
        async with lock:
            return await self.view(series, edit, create, likely)

    async def records(
        self, names: Sequence[str], fields: Sequence[str] = ()
    ) -> dict[str, Record | None]:
        """Those of the series that exist, with some fields; None for one that cannot be read."""
        wanted = ["head", *fields]
        records: dict[str, Record | None] = {}
        for start in range(0, len(names), _LISTED_TOGETHER):
            batch = names[start : start + _LISTED_TOGETHER]
            replies = await self.store.read([Read(name, wanted) for name in batch])
            for name, stored in zip(batch, replies, strict=True):
                record = Record(name, self._reads.submit)
                try:
                    if isinstance(stored, BoneError):
                        raise stored
                    if record.load(wanted, stored):
                        records[name] = record
                except Corrupt:
                    records[name] = None
        return records

    async def heads(self, names: Sequence[str]) -> dict[str, Head | None]:
        records = await self.records(names)
        return {name: record.head if record else None for name, record in records.items()}

    async def admit(self, record: Record) -> None:
        """Refuse a new series for which there is no room."""
        if not record.revision and not await self._vacancies.submit(None):
            raise TooLarge(
                f"The service is at its limit of {self.settings.max_series} series. "
                "Delete some, or raise BONE_MAX_SERIES."
            )

    async def commit(self, record: Record) -> None:
        head = record.head
        if head.limits != (None, None) or head.assess_at is not None:
            await risk.assess(self.models, record)
        await self.admit(record)
        if not await self._commits.submit(record.write()):
            raise Conflict
        self.witness = self.witness or (record.series, head.created)
        for kind, live in record.new_events:
            self.instruments.events.labels(kind, str(live).lower()).inc()

    async def replay(
        self, record: Record, since: int, corrected: bool = False, changed: Sequence[int] = ()
    ) -> None:
        """Relearn after a change at `since` or later, to the readings at the times `changed`."""
        await self.models.compiled(record.head)
        with self.instruments.replay_seconds.time():
            origin, found = await self.replayer.replay(record, since, corrected)
        await events.note(record, found, self.settings.live_window, origin, since, changed)

    async def upgrade(self, record: Record) -> bool:
        """Relearn if the model has another version's layout, and say whether it had."""
        head = record.head
        await self.models.compiled(head)
        if outdated := head.first is not None and head.layout != head.forecaster.layout:
            await self.replay(record, END)
        return outdated

    async def ping(self) -> None:
        """Anyone may ask, so all who do share one question to the store."""
        await self._pings.submit(None)

    async def close(self) -> None:
        self.models.close()
        self.replayer.close()
        await self.store.close()

    async def _commit(self, writes: Sequence[Write]) -> Sequence[bool | BoneError]:
        with self.instruments.checkpoint_seconds.time():
            try:
                results = await self.store.commit(writes)
            except Unavailable as error:
                results = [error] * len(writes)
        if failures := [result for result in results if isinstance(result, BoneError)]:
            self.instruments.checkpoint_failures.inc(len(failures))
            _log.warning("commit failed", series=len(failures), detail=str(failures[0]))
        return results

    async def _ping(self, askers: Sequence[None]) -> Sequence[None]:
        await self.store.ping()
        return askers

    async def _admit(self, newcomers: Sequence[None]) -> Sequence[bool]:
        try:
            room = self.settings.max_series - await self.store.count()
        except Unavailable:
            room = len(newcomers)  # a dead shard cannot be counted, and must not stop the others
        return [place < room for place in range(len(newcomers))]

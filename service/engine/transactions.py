"""Transactions: open a record, change it, commit it by compare-and-set, and retry on a conflict.

The reads and the commits of the transactions under way join in batches.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

import structlog

from ..errors import BoneError, Corrupt, NotFound, Unavailable
from ..instruments import Instruments
from ..stores.base import REVISION, Fields, Read, Store
from .batching import Batcher
from .stored.record import Conflict, H, Record

T = TypeVar("T")

_ATTEMPTS = 12
_READ_TOGETHER = 48
_LISTED_TOGETHER = 250

_log = structlog.get_logger()


class Transactions(Generic[H]):
    """On the records of one store, whose heads are of one `kind`."""

    def __init__(self, store: Store, kind: type[H], instruments: Instruments) -> None:
        self.store, self.instruments, self._kind = store, instruments, kind
        self._reads = Batcher(store.read, _READ_TOGETHER)
        self._commits = Batcher(self.commit_all, _READ_TOGETHER)
        self.damaged: dict[str, bytes] = {}
        """The records that this process has failed to read, each with its revision if known."""
        self._held: dict[str, list[asyncio.Future[None]]] = {}

    async def view(
        self,
        name: str,
        look: Callable[[Record[H]], Awaitable[T]],
        create: Callable[[], H] | None = None,
        likely: Sequence[str] = (),
    ) -> T:
        """What `look` makes of one revision. An absent record is `NotFound`, or is from `create`.

        The `likely` fields are read with the head, which spares `look` a round trip.
        """
        for attempt in range(_ATTEMPTS):
            stored: Fields = {}
            try:
                read = Read(name, ["head", *likely])
                if stored := await self._reads.submit(read):
                    return await look(Record.of(self._kind, read, stored, self._reads.submit))
                if create is None:
                    raise NotFound(self._kind.absent(name))
                return await look(self.unsaved(name, create()))
            except Conflict:
                self.instruments.conflicts.inc()
                await asyncio.sleep(random.uniform(0, 0.001 * 2**attempt))
            except Corrupt as error:
                self.instruments.corrupt_reads.inc()
                self.damaged[name] = stored.get(REVISION, b"")
                _log.error("corrupt series", series=name, detail=str(error))
                raise
        raise Unavailable(f"{name!r} is being changed by too many writers. Try again.")

    async def change(
        self,
        name: str,
        edit: Callable[[Record[H]], Awaitable[T]],
        create: Callable[[], H] | None = None,
        likely: Sequence[str] = (),
    ) -> T:
        """Like `view`, for an `edit` that commits. Those of one record take turns, in order."""
        if not self.hold(name):
            self._held[name].append(turn := asyncio.get_running_loop().create_future())
            try:
                await turn
            except asyncio.CancelledError:
                if not turn.cancelled():
                    self.release(name)
                raise
        try:
            return await self.view(name, edit, create, likely)
        finally:
            self.release(name)

    def unsaved(self, name: str, head: H) -> Record[H]:
        return Record(name, head, self._reads.submit)

    def hold(self, name: str) -> bool:
        """Take a record's turn if it is free, so that this process does not race with itself."""
        if free := name not in self._held:
            self._held[name] = []
        return free

    def release(self, name: str) -> None:
        waiting = self._held[name]
        while waiting:
            if not (turn := waiting.pop(0)).cancelled():
                return turn.set_result(None)
        del self._held[name]
        return None

    async def open_all(self, reads: Sequence[Read]) -> list[Record[H] | BoneError | None]:
        """By one read of the store, which must ask for the heads. None where there is no record."""
        opened: list[Record[H] | BoneError | None] = []
        for read, stored in zip(reads, await self.store.read(reads), strict=True):
            if not stored or isinstance(stored, BoneError):
                opened.append(stored if isinstance(stored, BoneError) else None)
                continue
            try:
                opened.append(Record.of(self._kind, read, stored, self._reads.submit))
            except Corrupt as error:
                opened.append(error)
                self.damaged[read.series] = b""
        return opened

    async def records(
        self, names: Sequence[str], fields: Sequence[str] = ()
    ) -> dict[str, Record[H] | None]:
        """Those that exist, with some fields; None for one that cannot be read."""
        wanted, records = ["head", *fields], dict[str, Record[H] | None]()
        for start in range(0, len(names), _LISTED_TOGETHER):
            reads = [Read(name, wanted) for name in names[start : start + _LISTED_TOGETHER]]
            for (name, _), opened in zip(reads, await self.open_all(reads), strict=True):
                if isinstance(opened, Unavailable):
                    raise opened
                if opened:
                    records[name] = opened if isinstance(opened, Record) else None
        return records

    async def heads(self, names: Sequence[str]) -> dict[str, H | None]:
        records = await self.records(names)
        return {name: record.head if record else None for name, record in records.items()}

    async def commit(self, record: Record[H]) -> None:
        await self._commits.submit(record)

    async def commit_all(self, records: Sequence[Record[H]]) -> list[Exception | None]:
        """None for each that is durable, and else a `Conflict` or the store's error."""
        writes = [record.write() for record in records]
        with self.instruments.checkpoint_seconds.time():
            try:
                results = await self.store.commit(writes)
            except Unavailable as error:
                results = [error] * len(writes)
        if failures := [result for result in results if isinstance(result, BoneError)]:
            self.instruments.checkpoint_failures.inc(len(failures))
            _log.warning("commit failed", series=len(failures), detail=str(failures[0]))
        return [None if done is True else done or Conflict() for done in results]

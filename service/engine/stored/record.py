"""A series as a transaction sees it: fields fetched on demand, changes held until the commit.

Every field starts with a checksum of the rest. docs/architecture.md lists them.
"""

import copy
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self

import orjson
from typing_extensions import TypeVar
from xxhash import xxh3_64_digest

from ...errors import Corrupt
from ...stores.base import REVISION, Fields, Read, Write, new_revision
from .head import Head

if TYPE_CHECKING:
    from .station import StationHead

_CHECKSUM = 8
_FETCH_ALL_ABOVE = 1000


class AnyHead(Protocol):
    """The field `head`, which every transaction reads."""

    obsolete: list[str]

    @classmethod
    def decode(cls, data: bytes) -> Self: ...
    def encode(self) -> bytes: ...
    def scores(self) -> dict[str, float]: ...
    def label(self, name: str) -> str: ...
    def required(self) -> list[str]: ...
    @staticmethod
    def absent(name: str) -> str: ...


H = TypeVar("H", bound=AnyHead, default=Head)
Reader = Callable[[Read], Awaitable[Fields]]


class Conflict(Exception):
    """Another writer changed the series. The transaction starts again."""


class Record(Generic[H]):
    def __init__(self, series: str, head: H, read: Reader) -> None:
        """One that is not stored yet."""
        self.series, self.head, self.revision = series, head, b""
        self.new_events: list[tuple[str, bool]] = []
        """The kind of each event that this transaction found, and whether it is live."""
        self.station: Record[StationHead] | None = None
        """Once `feeds` has attached it."""
        self._read = read
        self._fields: dict[str, bytes | None] = {}
        self._changed: dict[str, bytes | None] = {}
        self._scores: dict[str, float] = {}
        self._label = ""

    @classmethod
    def of(cls, kind: type[H], asked: Read, stored: Fields, read: Reader) -> Self:
        """From what a read of the head and some other fields gave."""
        series = asked.series
        record = cls(series, head := decode_head(series, stored, kind), read)
        if REVISION not in stored:
            raise Corrupt(series, "its revision is missing")
        record.revision, record._fields = stored[REVISION], dict.fromkeys(asked.fields or ())
        record._fields.update(stored)
        if not head.obsolete:  # an earlier format may lack a rank or the label
            record._scores, record._label = head.scores(), head.label(series)
        return record

    def scratch(self) -> Self:
        """A copy to work on and throw away."""
        other = copy.copy(self)
        other.head, other._fields, other._changed = copy.deepcopy(self.head), dict(self._fields), {}
        return other

    def lacks(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self._fields] if self.revision else []

    async def fetch(self, names: Iterable[str]) -> None:
        """Make fields available to `get`, as of the revision at which the record was opened."""
        if missing := self.lacks(names):
            wanted = None if len(missing) > _FETCH_ALL_ABOVE else missing
            stored = await self._read(Read(self.series, wanted))
            if stored.get(REVISION) != self.revision:
                raise Conflict
            self._fields.update((name, stored.get(name)) for name in missing)

    def get(self, name: str) -> bytes | None:
        """A field, or None if the series has none. Unless the series is new, fetch it first."""
        sealed = self._fields[name] if self.revision else self._fields.get(name)
        return None if sealed is None else unseal(self.series, name, sealed)

    def require(self, name: str) -> bytes:
        if (value := self.get(name)) is None:
            raise Corrupt(self.series, f"its field {name!r} is missing")
        return value

    def put(self, name: str, value: bytes | None) -> None:
        """Set a field, or remove it with None."""
        sealed = None if value is None else xxh3_64_digest(value) + value
        self._fields[name] = self._changed[name] = sealed

    def get_list(self, name: str) -> list[Any]:
        items: list[Any] = orjson.loads(self.get(name) or b"[]")
        return items

    def put_list(self, name: str, items: list[Any]) -> None:
        self.put(name, orjson.dumps(items) if items else None)

    def write(self) -> Write:
        """The changes as one write. With none, it confirms that what was read is durable."""
        head, changed, listed = self.head, self._changed, self._scores
        while head.obsolete:
            changed.setdefault(head.obsolete.pop(), None)
        if (data := head.encode()) != (self._fields.get("head") or b"")[_CHECKSUM:]:
            self.put("head", data)
        put = {name: value for name, value in changed.items() if value is not None}
        drop = [name for name in changed if name not in put] if len(put) < len(changed) else []
        scores = {rank: score for rank, score in head.scores().items() if score != listed.get(rank)}
        label = text if (text := head.label(self.series)) != self._label else None
        revision = new_revision() if changed else self.revision
        return Write(self.series, self.revision, revision, put, drop, scores, label)


def unseal(series: str, name: str, sealed: bytes) -> bytes:
    value = sealed[_CHECKSUM:]
    if xxh3_64_digest(value) != sealed[:_CHECKSUM]:
        raise Corrupt(series, f"its field {name!r} fails its checksum")
    return value


def decode_head(series: str, stored: Fields, kind: type[H]) -> H:
    try:
        return kind.decode(unseal(series, "head", stored.get("head", b"")))
    except ValueError as error:
        raise Corrupt(series, str(error)) from error

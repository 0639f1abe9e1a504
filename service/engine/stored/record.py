"""One series as a transaction sees it: fields fetched on demand, changes held until the commit.

| field | content |
|---|---|
| `head` | JSON: see `Head` |
| `shared`, `page:N` | the model's state: what every reading changes, and one page a step of day |
| `back:N` | the rest of that page, which only learning reads |
| `log:N` | the readings of day N since 1970: see `log` |
| `base`, `undo:T:FIELD` | earlier states to replay from: see `states` and `restore_points` |
| `events`, `weather`, `expected:N` | JSON: see `events` and `weather` |
| `kept:NAME:N` | see `kept` |
| `rows:T` | see `metering` |
| `members`, `frontier`, `sizes` | see `totals` |

Every field starts with a checksum of the rest.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

import orjson
from xxhash import xxh3_64_digest

from ...errors import Corrupt
from ...stores.base import REVISION, Fields, Read, Write, new_revision
from .head import Head

_CHECKSUM = 8
_FETCH_ALL_ABOVE = 1000


class Conflict(Exception):
    """Another writer changed the series. The transaction starts again."""


class Record:
    head: Head

    def __init__(self, series: str, read: Callable[[Read], Awaitable[Fields]]) -> None:
        self.series = series
        self.revision = b""
        self.new_events: list[tuple[str, bool]] = []
        """The kind of each event that this transaction found, and whether it is live."""
        self._read = read
        self._fields: dict[str, bytes | None] = {}
        self._changed: set[str] = set()

    async def open(self, likely: Sequence[str] = ()) -> bool:
        """Fetch the head, and the fields `likely` to be needed. False if there is no series."""
        names = ["head", *likely]
        return self.load(names, await self._read(Read(self.series, names)))

    def load(self, names: Sequence[str], stored: Fields) -> bool:
        """Like `open`, with what a read of the head and some other fields gave."""
        if not stored:
            return False
        self.head = decode_head(self.series, stored)
        if REVISION not in stored:
            raise Corrupt(self.series, "its revision is missing")
        self.revision, self._fields = stored[REVISION], dict.fromkeys(names) | stored
        return True

    async def fetch(self, names: Iterable[str]) -> None:
        """Make fields available to `get`, as of the revision at which the record was opened."""
        missing = [name for name in names if name not in self._fields]
        if missing and self.revision:
            wanted = None if len(missing) > _FETCH_ALL_ABOVE else missing
            stored = await self._read(Read(self.series, wanted))
            if stored.get(REVISION) != self.revision:
                raise Conflict
            for name in missing:
                self._fields[name] = stored.get(name)

    def get(self, name: str) -> bytes | None:
        """A field, or None if the series has none. Unless the series is new, fetch it first."""
        sealed = self._fields[name] if self.revision else self._fields.get(name)
        return None if sealed is None else unseal(self.series, name, sealed)

    def require(self, name: str) -> bytes:
        value = self.get(name)
        if value is None:
            raise Corrupt(self.series, f"its field {name!r} is missing")
        return value

    def put(self, name: str, value: bytes | None) -> None:
        """Set a field, or remove it with None."""
        self._fields[name] = None if value is None else xxh3_64_digest(value) + value
        self._changed.add(name)

    def get_list(self, name: str) -> list[Any]:
        items: list[Any] = orjson.loads(self.get(name) or b"[]")
        return items

    def put_list(self, name: str, items: list[Any]) -> None:
        self.put(name, orjson.dumps(items) if items else None)

    def write(self) -> Write:
        """The changes as one write. With none, it confirms that what was read is durable."""
        head = self.head.encode()
        if head != self.get("head"):
            self.put("head", head)
        put, drop = {}, []
        for name in self._changed:
            if (value := self._fields[name]) is None:
                drop.append(name)
            else:
                put[name] = value
        revision = new_revision() if self._changed else self.revision
        listing = self.head.scores(), self.head.description
        return Write(self.series, self.revision, revision, put, drop, *listing)


def unseal(series: str, name: str, sealed: bytes) -> bytes:
    value = sealed[_CHECKSUM:]
    if xxh3_64_digest(value) != sealed[:_CHECKSUM]:
        raise Corrupt(series, f"its field {name!r} fails its checksum")
    return value


def decode_head(series: str, stored: Fields) -> Head:
    try:
        return Head.decode(unseal(series, "head", stored.get("head", b"")))
    except ValueError as error:
        raise Corrupt(series, str(error)) from error

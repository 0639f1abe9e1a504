"""The interface of a store: series of named byte fields, changed by compare-and-set."""

import os
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from ..errors import BoneError

REVISION = "revision"
"""The field that holds a series' revision, which every change replaces."""

CONDITIONS = (
    "regime_change",
    "data_fault",
    "changing",
    "stale",
    "worse_than_naive",
    "degraded",
    "limit_at_risk",
    "over_limit",
)
RANKS = (*CONDITIONS, "due")
"""The orders in which a store keeps its series, so that a fleet is summarised without a scan."""

LAST_CHARACTER = chr(0x10FFFF)
"""It is in no id, and sorts after all that are."""

_STROKED = str.maketrans("øłđ", "old")
BUCKETS = 64

Fields = dict[str, bytes]


def bucket_of(series: str) -> int:
    """Series of one bucket lie together, and are the cheapest to commit together."""
    return zlib.crc32(series.encode()) % BUCKETS


def new_revision() -> bytes:
    """Random, as a counter would repeat after a re-creation, or a failover that lost writes."""
    return os.urandom(12)


def folded(text: str) -> str:
    """Without case and accents, as a search compares it."""
    if text.isascii():
        return text.lower()
    parts = unicodedata.normalize("NFKD", text.casefold()).translate(_STROKED)
    return "".join(part for part in parts if not unicodedata.combining(part))


class Read(NamedTuple):
    """Some fields of a series, or all. The revision comes too; absent fields are left out."""

    series: str
    fields: Sequence[str] | None = None


class Write(NamedTuple):
    """An atomic change, made only if the series is at revision `expected` (empty: is absent)."""

    series: str
    expected: bytes
    revision: bytes
    put: Mapping[str, bytes]
    drop: Sequence[str]
    scores: Mapping[str, float] = {}
    """Its score in those of the `RANKS` in which that has changed."""
    label: str | None = None
    """The text that a search looks in, if that has changed. It puts a new series on the list."""
    station: str | None = None
    """The station whose weather it takes, if that has changed; empty for none."""


class Store(Protocol):
    """`read` and `commit` return each series' error in its place; the rest raise `Unavailable`."""

    @property
    def stations(self) -> "Store":
        """The stations, which are kept as series are, and apart from them."""

    async def read(self, reads: Sequence[Read]) -> Sequence[Fields | BoneError]: ...

    async def commit(self, writes: Sequence[Write]) -> Sequence[bool | BoneError]:
        """True where the write is durable, False where another writer came first."""

    async def delete(self, series: str) -> bool:
        """Remove every trace of a series, and say whether there was one."""

    async def names(self, after: str, limit: int, prefix: str = "", text: str = "") -> list[str]:
        """The series after `after` that start with `prefix`, with each word of `text` labelled."""

    async def count(self, prefix: str = "", text: str = "") -> int:
        """How many series `names` would give in all."""

    async def users(self, station: str) -> list[str]:
        """The series that take their weather from a station."""

    async def leaders(self, rank: str, threshold: float, limit: int) -> tuple[int, list[str]]:
        """How many series score at least `threshold`, and the `limit` highest of all."""

    async def scoring(self, rank: str, threshold: float) -> list[str]:
        """All the series that score at least `threshold`, in the order of `leaders`."""

    async def ping(self) -> None:
        """Raises unless some part of the store would take a write."""

    async def restarted(self) -> bool:
        """Whether a server has restarted or failed over since the last call. True at the first."""

    async def risks(self) -> list[str]:
        """The ways in which the store, as it is set up, could lose a write or fail needlessly."""

    async def close(self) -> None: ...

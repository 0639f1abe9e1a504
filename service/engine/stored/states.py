"""A series' model as fields: the live state, and the `base` that stands for trimmed readings.

The bytes of a state are the forecaster's own. A set of pages is kept as the bits of a number.
"""

from collections.abc import Iterable

import zstandard
from msgspec import msgpack

from bone_core.forecasting import State

from .head import Summary
from .record import Record

BASE = "base"


def pages_in(bits: int) -> list[int]:
    return [n for n in range(bits.bit_length()) if bits >> n & 1]


def fields(pages: Iterable[int]) -> list[str]:
    return ["shared", *(f"page:{n}" for n in pages)]


def get(record: Record, pages: Iterable[int]) -> State:
    """The live state, with those pages. Their `fields` must have been fetched."""
    head = record.head
    if head.summary.last is None:
        return head.forecaster.init()
    found = {n: record.require(f"page:{n}") for n in pages if head.pages >> n & 1}
    return State(head.summary.last, record.require("shared"), found)


def put(record: Record, shared: bytes, pages: Iterable[tuple[int, bytes]]) -> None:
    record.put("shared", shared)
    for n, page in pages:
        record.put(f"page:{n}", page)
        record.head.pages |= 1 << n


def reset(record: Record) -> None:
    """Make the live state that of `base`, which must have been fetched, or else a fresh one."""
    head = record.head
    for name in fields(pages_in(head.pages)):
        record.put(name, None)
    head.pages, head.summary = 0, Summary(observations=head.trimmed)
    if head.has_base:
        packed = zstandard.decompress(record.require(BASE))
        head.summary, shared, pages = msgpack.decode(
            packed, type=tuple[Summary, bytes, dict[int, bytes]]
        )
        put(record, shared, pages.items())


def put_base(record: Record, source: Record) -> None:
    """The live state of `source`, all of it fetched, becomes the record's `base`."""
    summary, state = source.head.summary, get(source, pages_in(source.head.pages))
    record.put(BASE, zstandard.compress(msgpack.encode((summary, state.shared, state.pages))))
    record.head.has_base, record.head.trimmed = True, summary.observations

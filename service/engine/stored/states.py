"""A series' model as fields: the live state, and the `base` that stands for trimmed readings."""

from collections.abc import Container, Iterable

import orjson

from bone_core.forecasting import State

from ...times import DAY
from . import packing, restore_points, runs
from .head import Summary
from .record import Record

BASE = "base"


def fields(pages: Iterable[int], learnt: Iterable[int] = ()) -> list[str]:
    """What is needed to read some pages, and to learn on those of them that are `learnt`."""
    return ["shared", *(f"page:{n}" for n in pages), *(f"back:{n}" for n in learnt)]


def get(record: Record, pages: Iterable[int], learnt: Container[int] = ()) -> State:
    """The live state, with those pages. Their `fields` must have been fetched."""
    head = record.head
    if head.summary.last is None:
        return head.forecaster.init()
    found = {n: record.require(f"page:{n}") for n in pages if runs.has(head.pages, n)}
    for n in found:
        if n in learnt:
            found[n] += packing.quick.unpack(record.require(f"back:{n}"))
    return State(head.summary.last, record.require("shared"), found)


def put(record: Record, state: State, before: State | None) -> None:
    """Store what differs from the state `before`, or all of it."""
    head = record.head
    front, changes = head.forecaster.page_front, {"shared": state.shared}
    for n, page in state.pages.items():
        if before is None or before.pages.get(n) is not page:
            changes[f"page:{n}"] = page[:front]
            changes[f"back:{n}"] = packing.quick.pack(page[front:])
    restore_points.save(record, changes)
    for name, value in changes.items():
        record.put(name, value)
    if not all(runs.has(head.pages, n) for n in state.pages):
        head.pages = runs.changed(head.pages, state.pages)


def drop(record: Record, step: int) -> None:
    """The live state, with its restore points."""
    restore_points.drop(record)
    for name in fields(range(DAY // step), range(DAY // step)):
        record.put(name, None)
    record.head.pages = []


def get_base(record: Record) -> tuple[State, Summary]:
    head = record.head
    if BASE not in head.checkpoints:
        return head.forecaster.init(), Summary(observations=head.trimmed)
    index, _, body = record.require(BASE).partition(b"\n")
    summary, numbers, split = orjson.loads(index)
    joined = packing.unpack_words(body[split:], len(numbers)) if numbers else b""
    size = len(joined) // max(len(numbers), 1)
    pages = {n: joined[at * size : (at + 1) * size] for at, n in enumerate(numbers)}
    return State(summary["last"], packing.unpack_words(body[:split]), pages), Summary.decode(
        summary
    )


def put_base(record: Record, until: int, state: State, summary: Summary) -> None:
    shared, joined = packing.pack_words(state.shared), b"".join(state.pages.values())
    pages = packing.pack_words(joined, len(state.pages)) if joined else b""
    index = orjson.dumps([summary, list(state.pages), len(shared)])
    record.put(BASE, b"".join([index, b"\n", shared, pages]))
    record.head.checkpoints[BASE], record.head.trimmed = until, summary.observations

"""A set of whole numbers as its runs, `[first, last]`. A head notes in them which days exist."""

from collections.abc import Iterable

Runs = list[list[int]]


def every(runs: Runs) -> list[int]:
    return [n for first, last in runs for n in range(first, last + 1)]


def has(runs: Runs, number: int) -> bool:
    for first, last in reversed(runs):
        if first <= number:
            return number <= last
    return False


def changed(runs: Runs, added: Iterable[int] = (), removed: Iterable[int] = ()) -> Runs:
    if removed := set(removed):
        runs, added = [], {*every(runs), *added} - removed
    merged: Runs = []
    for first, last in sorted([*runs, *([n, n] for n in added)]):
        if merged and first <= merged[-1][1] + 1:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return merged

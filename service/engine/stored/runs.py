"""A set of whole numbers as its runs, `[first, last]`. A head notes in them which fields exist."""

from collections.abc import Iterable

Runs = list[list[int]]


def has(runs: Runs, number: int) -> bool:
    return any(first <= number <= last for first, last in runs)


def changed(runs: Runs, added: Iterable[int] = (), removed: Iterable[int] = ()) -> Runs:
    numbers = {n for first, last in runs for n in range(first, last + 1)}.union(added)
    numbers.difference_update(removed)
    firsts = sorted(n for n in numbers if n - 1 not in numbers)
    lasts = sorted(n for n in numbers if n + 1 not in numbers)
    return [[first, last] for first, last in zip(firsts, lasts, strict=True)]

"""A table of text with named columns, whatever stands above it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from ..measures import Measure
from .columns import Kind, kind_of
from .numbers import is_number
from .options import FileError
from .stamps import has_date
from .table import Ints, Mask

_SAMPLE = 200
_LONGEST_CELL = 200  # no stamp, number or id is longer, and patterns stay quick
_UNIT = re.compile(r"[\[(]?([kMG]?Wh?|°?[CF]|%|-+|UTC)[\])]?", re.IGNORECASE)

Line = tuple[int, tuple[str, ...]]
"""A row's number as an editor shows it, and its cells. Lists would slow the garbage collector."""


@dataclass(frozen=True)
class Sheet:
    """The rows below a header, as stripped text.

    `overfull` marks rows with more fields than the header. `plain_points` says that the format
    makes 1.234 a fraction, so that nothing has to settle it. `implied` are the options that the
    file's form settles, unless the user gives them. `measures` say what each row is, where no
    option or series does. `preamble` has the rows above the header.
    """

    cells: pd.DataFrame
    lines: Ints
    overfull: Mask
    plain_points: bool
    notes: list[str] = field(default_factory=list)
    implied: dict[str, str | bool] = field(default_factory=dict)
    measures: Sequence[Measure] = ()
    preamble: list[list[str]] = field(default_factory=list)

    @classmethod
    def of(
        cls, names: Sequence[str], body: Sequence[Line], notes: list[str], plain_points: bool = True
    ) -> Self:
        width = len(names)
        overfull = np.array([bool("".join(row[width:]).strip()) for _, row in body], bool)
        filled = [row if len(row) == width else (row + ("",) * width)[:width] for _, row in body]
        columns = ([row[n].strip()[:_LONGEST_CELL] for row in filled] for n in range(width))
        cells = pd.DataFrame(dict(zip(unique_names(names), columns, strict=True)), dtype=str)
        return cls(cells, np.array([line for line, _ in body], int), overfull, plain_points, notes)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {str(name): kind_of(cells) for name, cells in self.cells.items()}

    def columns_of(self, *kinds: Kind) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    @property
    def time_columns(self) -> list[str]:
        return self.columns_of(Kind.STAMP, Kind.DATE, Kind.CLOCK)

    def meaning(self, **options: str | bool | None) -> Self:
        return replace(self, implied={name: value for name, value in options.items() if value})


def below_header(rows: list[Line], plain_points: bool, notes: list[str]) -> Sheet:
    at, width = _find_header([_trimmed(row) for _, row in rows[:_SAMPLE]])
    if at is None:
        names = [""] * width
        body = rows
    else:
        names = _trimmed(rows[at][1])
        body = rows[at + 1 :]
        if at:
            notes = [*notes, f"The header is on line {rows[at][0]}."]
    width = len(names)
    if width * len(body) > 10 * sum(len(row) for _, row in body):
        raise FileError(f"Most rows have far fewer than the header's {width} fields. Mend them.")
    preamble = [_trimmed(row) for _, row in rows[: at or 0]]
    return replace(Sheet.of(names, body, notes, plain_points), preamble=preamble)


def _find_header(rows: Sequence[list[str]]) -> tuple[int | None, int]:
    """The header's index, if there is one, and the width of the data.

    Data starts with two rows that have a number, and a date where most rows have theirs. Of the
    rows above (titles, details of the export, units) the header names the most columns.
    """
    date_at = [next((i for i, cell in enumerate(row) if has_date(cell)), None) for row in rows]
    numbers = [sum(map(is_number, row)) for row in rows]
    places = Counter(at for at, count in zip(date_at, numbers, strict=True) if count)
    usual = max(places, key=lambda at: (places[at], at is not None), default=None)
    needed = 2 if usual is None else 1  # stamps may be numbers too
    data = [i for i, at in enumerate(date_at) if at == usual and numbers[i] >= needed]
    if not data:
        data = [i for i, at in enumerate(date_at) if at is not None]
    if not data:  # the header will name the column whose stamps are not understood
        data = [i for i, count in enumerate(numbers) if count and len(rows[i]) > 1]
    if not data:
        raise FileError(
            "No row holds both a time and a number, as in 2025-03-07 10:00,5712. One that does "
            f"not: {_shown(rows[-1])}."
        )
    width = max(len(rows[i]) for i in data)

    def merit(i: int) -> tuple[int, int, int]:
        names = {cell for cell in rows[i][:width] if cell}
        units = sum(bool(_UNIT.fullmatch(name)) for name in names)
        is_row_of_units = 2 * units >= len(names) - 1
        return len(names) - (units if is_row_of_units else 0), -numbers[i], len(rows[i]) > 1

    start = next((i for i, j in pairwise(data) if j == i + 1), data[0])
    above = [i for i in range(start) if date_at[i] is None]
    return max(reversed(above), key=merit, default=None), width


def _trimmed(row: Sequence[str]) -> list[str]:
    cells = [cell.strip()[:_LONGEST_CELL] for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _shown(row: list[str]) -> str:
    return repr(",".join(row)[:80])


def unique_names(names: Iterable[str]) -> list[str]:
    unique: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"column {place}"
        while name in unique:
            name = f"{name} (column {place})"
        unique[name] = None
    return list(unique)

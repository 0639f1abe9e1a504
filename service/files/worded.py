"""Columns of a few words, such as a shift plan, as a column of ones and zeros for each word."""

from collections.abc import Iterable
from itertools import filterfalse

import pandas as pd

from .. import words
from . import quality
from .columns import Kind
from .numbers import is_missing
from .sheet import Sheet
from .table import Mask

IS = " ≡ "
"""Joins a column's header and one of its words."""

_LEAST_FILLED = 0.5  # of the rows. A column of remarks is mostly empty.


def header_of(column: str) -> str:
    return column.partition(IS)[0]


def spell_out(sheet: Sheet, names: Iterable[str], dated: Mask) -> dict[str, list[str]]:
    """Add columns to the sheet for those of `names` that hold such words, and give their names."""
    added: dict[str, list[str]] = {}
    for name in filterfalse(quality.is_header, names):
        cells = sheet.cells[name].str.strip().str.lower()
        distinct = cells[dated].unique()[: 4 * words.MAX_WORDS]
        found = [cell for cell in distinct if cell == "none" or not is_missing(cell)]
        known = cells.isin(found)
        few = len(found) <= words.MAX_WORDS and all(map(words.is_word, found))
        if few and known[dated].mean() >= _LEAST_FILLED:
            added[name] = [f"{name}{IS}{word}" for word in found]
            for column, word in zip(added[name], found, strict=True):
                flags = pd.Series(cells == word).map({True: "1", False: "0"})
                sheet.cells[column] = flags.where(known, "")
                sheet.kinds[column] = Kind.FLAG
    return added

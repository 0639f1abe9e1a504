"""What kind of thing each column holds, and finding a column by the name that a user gave."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto

import pandas as pd

from .numbers import is_flag, is_missing, is_number
from .options import FileError
from .stamps import has_date, parse_clock, parse_offset, spaced_range, split_stamp

_SAMPLE = 40
_MIDNIGHT = re.compile(r"(0?0:00(:00(\.0+)?)?(Z|[-+]\d\d:\d\d)?|12:00(:00)? AM)?")
_MOST_COMPARED = 20_000  # cells: a hash table of more outgrows the processor's cache


class Kind(Enum):
    STAMP = auto()
    DATE = auto()
    CLOCK = auto()
    ZONE = auto()
    NUMBER = auto()
    FLAG = auto()
    TEXT = auto()
    EMPTY = auto()


def kind_of(column: "pd.Series[str]") -> Kind:
    """The kind of most of the column's different values, judged from a sample."""
    changes = column[column != column.shift()]
    values = changes[:: len(changes) // _MOST_COMPARED + 1].unique()
    sample = [*values[:_SAMPLE], *values[_SAMPLE :: len(values) // _SAMPLE + 1]]
    kinds = Counter(_kind_of_cell(cell) for cell in sample if not is_missing(cell))
    if kinds[Kind.STAMP]:  # midnight is often written as the bare date
        kinds[Kind.STAMP] += kinds.pop(Kind.DATE, 0)
    if kinds[Kind.TEXT] and kinds[Kind.FLAG] == 1:  # among other words, NO may be Norway
        kinds[Kind.TEXT] += kinds.pop(Kind.FLAG)
    if kinds.total() > kinds[Kind.TEXT]:  # a few words may be units above, or totals below
        kinds[Kind.TEXT] -= 3
    return max(Kind, key=kinds.__getitem__) if any(kinds.values()) else Kind.EMPTY


def _kind_of_cell(cell: str) -> Kind:
    if is_number(cell):
        return Kind.NUMBER
    if is_flag(cell):
        return Kind.FLAG
    if has_date(cell):
        return Kind.DATE if _MIDNIGHT.fullmatch(split_stamp(cell)[1]) else Kind.STAMP
    if parse_clock(spaced_range(cell)).seconds >= 0:
        return Kind.CLOCK
    return Kind.ZONE if abs(parse_offset(cell)) >= 0 else Kind.TEXT


def slug(name: str) -> str:
    """`startTime (UTC)` as `start_time_utc`."""
    name = unicodedata.normalize("NFC", name)
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name))
    return "_".join(words).lower()


def named(pattern: str, name: str) -> bool:
    """Whether some whole words of a column's name match the pattern."""
    return bool(re.search(rf"(?:^|_)(?:{pattern})(?:_|$)", slug(name)))


def find_column(wanted: str, names: Iterable[str], flag: str) -> str:
    """The column so named, in any letter case, or else the only one that starts so or holds it."""
    keys = {name: _key(name) for name in names}
    if wanted in keys:
        return wanted
    key = _key(wanted)
    for matches in (str.__eq__, str.startswith, str.__contains__):
        found = [name for name in keys if key and matches(keys[name], key)]
        if len(found) == 1:
            return found[0]
        if found:
            raise FileError(
                f"{flag} {wanted!r} fits several columns. Give one of: {listed(found)}."
            )
    raise FileError(f"No column is named {wanted!r}. Give {flag} one of: {listed(keys)}.")


def find_columns(wanted: str, names: Iterable[str], flag: str) -> list[str]:
    """As `find_column`, for names joined by commas."""
    names = list(names)
    parts = [wanted] if wanted in names else wanted.split(",")
    return list(dict.fromkeys(find_column(part.strip(), names, flag) for part in parts))


def _key(name: str) -> str:
    return slug(name).replace("_", "")


def listed(names: Iterable[str], limit: int = 12) -> str:
    shown = [repr(name[:80]) for name in names]
    more = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more

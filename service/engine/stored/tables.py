"""Tables of numbers, with a row for each time in rising order, and their two forms as bytes.

A plain table is its number of columns and then its rows. A packed one is a zero and then its
columns, made small without changing any number.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from ... import words

Table = NDArray[np.float64]
Mask = NDArray[np.bool_]

TIME = 0

_PACKED = b"\0"
_POWERS = 10.0 ** np.arange(7)
_AS_FLOAT = 255
_EXACT_BELOW = 2.0**50


class _Zstandard(threading.local):
    """A context takes longer to make than to use, and serves one thread."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(3)
        self.decompressor = zstandard.ZstdDecompressor()


_ZSTANDARD = _Zstandard()


def between(table: Table, start: float, end: float) -> Table:
    first, stop = table[:, TIME].searchsorted((start, end))
    return table[first:stop]


def within(spans: Iterable[tuple[Any, ...]], times: NDArray[np.float64]) -> Mask:
    """Which of some rising times lie in one of the spans. Each begins with its start and end."""
    mask = np.zeros(len(times), bool)
    for start, end, *_ in spans:
        first, stop = times.searchsorted((start, end))
        mask[first:stop] = True
    return mask


def differ(one: Table, other: Table) -> Mask:
    """Cell by cell. NaN is the same as NaN."""
    mask: Mask = (one != other) & ~(np.isnan(one) & np.isnan(other))
    return mask


def widened(values: Table, had: Sequence[str], names: Sequence[str]) -> Table:
    """Columns under other names. A new one is NaN, but a new word is 0 wherever another held."""
    table = np.full((len(values), len(names)), np.nan)
    for column, name in zip(table.T, names, strict=True):
        if name in had:
            column[:] = values[:, had.index(name)]
        elif words.is_worded(name):
            other_words = [other.startswith(f"{words.feature_of(name)}=") for other in had]
            column[np.isfinite(values[:, np.flatnonzero(other_words)]).any(1)] = 0
    return table


def encode(table: Table) -> bytes:
    return bytes([table.shape[1]]) + table.astype("<f8", copy=False).tobytes()


def pack(table: Table) -> bytes:
    """A column of short decimals, as meters give them, is stored as differences of integers."""
    columns = np.ascontiguousarray(table.T, "<f8")
    numbers = columns.view("<i8").copy()
    digits = np.full(len(columns), _AS_FLOAT, np.uint8)
    for count, power in enumerate(_POWERS):
        scaled = np.rint(columns * power)
        exact = ((scaled / power == columns) & (abs(scaled) < _EXACT_BELOW)).all(1)
        exact &= digits == _AS_FLOAT
        steps = np.diff(scaled[exact].astype(np.int64), prepend=0)
        numbers[exact] = (steps << 1) ^ (steps >> 63)  # the sign goes to the lowest bit
        digits[exact] = count
    return _PACKED + bytes([len(digits)]) + digits.tobytes() + compress(numbers.tobytes(), 8)


def compress(numbers: bytes, size: int) -> bytes:
    """Numbers of one `size` often share their high bytes, so bytes of like rank are grouped."""
    planes = np.frombuffer(numbers, np.uint8).reshape(-1, size).T
    return _ZSTANDARD.compressor.compress(planes.tobytes())


def decompress(data: bytes, size: int) -> NDArray[np.uint8]:
    """The bytes that `compress` was given."""
    planes = np.frombuffer(_ZSTANDARD.decompressor.decompress(data), np.uint8).reshape(size, -1)
    numbers = np.empty(planes.shape[::-1], np.uint8)
    for rank, plane in enumerate(planes):  # faster than a transposition
        numbers[:, rank] = plane
    return numbers.ravel()


def decode(data: bytes, leading: int, columns: Sequence[str]) -> Table:
    """With all the named `columns`, which follow some `leading` ones. It may have had fewer."""
    if data.startswith(_PACKED):
        table = _unpack(data)
    else:
        table = np.frombuffer(data, "<f8", offset=1).reshape(-1, data[0])
    had = table.shape[1] - leading
    if had == len(columns):
        return table
    return np.hstack([table[:, :leading], widened(table[:, leading:], columns[:had], columns)])


def _unpack(data: bytes) -> Table:
    width = data[1]
    digits = np.frombuffer(data, np.uint8, width, 2)
    numbers = decompress(data[2 + width :], 8).view("<i8").reshape(width, -1)
    columns = numbers.view("<f8")
    decimal = np.flatnonzero(digits != _AS_FLOAT)
    coded = numbers[decimal]
    steps = (coded >> 1) ^ -(coded & 1)
    columns[decimal] = steps.cumsum(1) / _POWERS[digits[decimal], None]
    return columns.T

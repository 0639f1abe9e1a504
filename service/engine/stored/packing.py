"""Making stored numbers small, without changing any.

Numbers side by side often share their high bytes, so bytes of like rank are grouped before zstd.
"""

import numpy as np
import zstandard
from numpy.typing import NDArray

_POWERS = 10.0 ** np.arange(7)
_AS_FLOAT = 255
_EXACT_BELOW = 2.0**50


def pack_table(table: NDArray[np.float64]) -> bytes:
    """A column of short decimals, as meters give them, is stored as differences of integers."""
    columns = np.ascontiguousarray(table.T, "<f8")
    scaled = np.rint(columns * _POWERS[:, None, None])
    exact = ((scaled / _POWERS[:, None, None] == columns) & (abs(scaled) < _EXACT_BELOW)).all(2)
    digits, decimal = exact.argmax(0), exact.any(0)
    words = columns.view("<i8").copy()
    steps = np.diff(scaled[digits[decimal], decimal].astype(np.int64), prepend=0)
    words[decimal] = (steps << 1) ^ (steps >> 63)  # the sign goes to the lowest bit
    planes = words.view(np.uint8).reshape(len(words), -1, 8).transpose(2, 0, 1)
    kinds = np.where(decimal, digits, _AS_FLOAT).astype(np.uint8)
    return bytes([len(kinds)]) + kinds.tobytes() + zstandard.compress(planes.tobytes(), 3)


def unpack_table(packed: bytes) -> NDArray[np.float64]:
    width = packed[0]
    kinds = np.frombuffer(packed, np.uint8, width, 1)
    planes = np.frombuffer(zstandard.decompress(packed[1 + width :]), np.uint8).reshape(8, -1)
    words = planes.T.copy().view("<i8").reshape(width, -1)
    columns, decimal = words.view("<f8"), kinds != _AS_FLOAT
    steps = (words[decimal] >> 1) ^ -(words[decimal] & 1)
    columns[decimal] = steps.cumsum(1) / _POWERS[kinds[decimal], None]
    return columns.T

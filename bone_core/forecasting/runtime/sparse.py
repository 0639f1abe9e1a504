"""State as it is stored: only the blocks that differ from a blank state, and then a map of them.

So a series pays nothing for the columns, events, steps and days that it does not have.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.uint32]  # a row of words for each state

_BLOCK = np.dtype((np.void, 32))


def stored(table: Table, blank: Table) -> list[bytes]:
    """The first block is always kept, so its words can be read in place."""
    differs = (table != blank).view(np.uint64) != 0
    differs[:, 0] = True
    blocks, maps = table.view(_BLOCK)[differs].tobytes(), np.packbits(differs, axis=1)
    ends = accumulate((differs.sum(1) * _BLOCK.itemsize).tolist(), initial=0)
    return [blocks[a:b] + own.tobytes() for (a, b), own in zip(pairwise(ends), maps, strict=True)]


def fill(table: Table, states: Sequence[bytes], blank: Table) -> None:
    """Write stored states into the first rows of a table. No bytes at all are a blank state."""
    rows = table[: len(states)]
    blocks, rows[:] = rows.view(_BLOCK), blank
    size = -(-blocks.shape[1] // 8)
    maps = np.frombuffer(b"".join(own[-size:] or bytes(size) for own in states), np.uint8)
    differs = np.unpackbits(maps.reshape(-1, size), axis=1, count=blocks.shape[1]).view(bool)
    kept = [memoryview(own)[:-size] for own in states]
    if (differs.sum(1) * _BLOCK.itemsize).tolist() != list(map(len, kept)):
        raise ValueError("a state is damaged, or was saved under another `Forecaster.layout`")
    blocks[differs] = np.frombuffer(b"".join(kept), _BLOCK)

"""What is asked of a series' outlook."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..stored import weather

Parts = dict[str, NDArray[np.float64]]
"""By name, what adds up to a forecast's medians."""


class Request(NamedTuple):
    """The steps after `origin`, up to `horizon` seconds after it."""

    origin: int
    horizon: int
    rows: weather.Rows = ()
    """Weather that is laid over the stored one."""
    shift: Mapping[str, float] = MappingProxyType({})
    explain: bool = False

    @property
    def until(self) -> int:
        return self.origin + self.horizon

"""A series' grid, and amounts shared out over its steps."""

from datetime import datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from ..times import DAY

Floats = NDArray[np.float64]

LONGEST_HOLD = 7 * DAY
"""A value that is not reported again for longer has stopped, rather than stood still."""
ENOUGH = 0.9
"""A step of which this share is known is scaled up to the whole. With less it is a gap."""


class Grid(NamedTuple):
    """Steps start `phase` seconds after the multiples of `step`."""

    step: int
    phase: int
    zone: str

    @classmethod
    def local(cls, step: int, zone: str, near: float) -> Self:
        """The grid that follows the zone's clock."""
        offset = datetime.fromtimestamp(near, ZoneInfo(zone)).utcoffset()
        return cls(step, int(-offset.total_seconds() % step) if offset else 0, zone)

    def floor(self, times: Floats) -> Floats:
        return (times - self.phase) // self.step * self.step + self.phase

    def share_out(self, starts: Floats, ends: Floats, rates: Floats) -> tuple[Floats, ...]:
        """For each step that some spans touch: its start, its amount, and the share of it known.

        A span adds its rate for each second that it spends in a step. A rate of NaN is unknown.
        """
        known = np.isfinite(rates) & (ends > starts)
        starts = starts[known]
        ends = ends[known]
        rates = rates[known]
        counts = np.ceil((ends - self.floor(starts)) / self.step).astype(np.int64)
        span = np.repeat(np.arange(len(starts)), counts)
        nth = np.arange(len(span)) - np.repeat(np.cumsum(counts) - counts, counts)
        steps = self.floor(starts)[span] + nth * self.step
        seconds = np.minimum(ends[span], steps + self.step) - np.maximum(starts[span], steps)
        distinct, which = np.unique(steps, return_inverse=True)
        amounts, covered = (np.bincount(which, x) for x in (rates[span] * seconds, seconds))
        return distinct, amounts.astype(float), covered / self.step

    def within(self, starts: Floats, first: float, last: float) -> NDArray[np.bool_]:
        """Which steps lie wholly between two times."""
        return (starts >= first) & (starts + self.step <= last)

    def means(self, starts: Floats, times: Floats, values: Floats) -> Floats:
        """The mean of the values present in each of some rising steps, or NaN."""
        steps = self.floor(times)
        used = np.isfinite(values) & np.isin(steps, starts)
        which = np.searchsorted(starts, steps[used])
        sums, counts = (np.bincount(which, x, len(starts)) for x in (values[used], None))
        means: Floats = np.divide(sums, counts, out=np.full(len(starts), np.nan), where=counts > 0)
        return means


def tidied(values: Floats, size: Floats) -> Floats:
    """Without the noise of floating point, in values worked out from numbers of that size."""
    scale = 10.0 ** (13 - np.ceil(np.log10(np.maximum(np.nan_to_num(abs(size)), 1e-200))))
    rounded: Floats = np.round(values * scale) / scale
    return rounded

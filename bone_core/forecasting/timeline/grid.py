"""The time grid: a series' step, and spans of time counted in steps."""

from typing import NamedTuple

HOUR = 3600
DAY = 24 * HOUR
STEPS = (300, 600, 900, 1200, 1800, 3600)
MAX_HORIZON = 8 * DAY
EARLY = 3 * DAY  # a weather forecast this far ahead is an early one


class Grid(NamedTuple):
    """Evenly spaced instants. A lead is a number of steps.

    To the model the spacing is data, so that one compiled program serves all. Its arrays have the
    sizes of the `FINEST` grid.
    """

    hour: int  # steps; in the model, traced

    @staticmethod
    def of(step: int) -> "Grid":
        return Grid(HOUR // step)

    def steps(self, hours: int) -> int:
        return hours * self.hour

    @property
    def day(self) -> int:
        return self.steps(24)

    def lead(self, horizon: int) -> int:
        """A horizon in seconds, as steps."""
        step = HOUR // self.hour
        if not 0 < horizon <= MAX_HORIZON or horizon % step:
            raise ValueError(
                f"horizon must be whole steps of {step} s, up to 8 days, not {horizon} s"
            )
        return horizon // step


FINEST = Grid.of(min(STEPS))

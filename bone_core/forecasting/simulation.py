"""A simulated meter, for demonstrations and tests. No measured data went into it."""

import numpy as np

from bone_core.forecasting.readings import Readings
from bone_core.forecasting.results import Floats
from bone_core.forecasting.timeline.grid import DAY, HOUR


def simulate(start: int, steps: int, step: int = HOUR, seed: int = 0) -> Readings:
    """A town of about 100 MW on the UTC clock, and its temperature.

    Each value follows from its time and the seed alone, so one run can continue another.
    """
    times = start + step * np.arange(steps, dtype=np.int64)
    days = times / DAY
    hour = days % 1 * 24
    random = np.random.default_rng(seed)

    def noise(shortest: float, longest: float) -> Floats:
        """Of variance 1, from waves with periods in this range of days."""
        periods = np.exp(random.uniform(np.log(shortest), np.log(longest), 40))
        waves = (np.sin(2 * np.pi * (days / period + random.random())) for period in periods)
        total: Floats = sum(waves, np.zeros(steps)) / np.sqrt(20)
        return total

    def peak(at: float, width: float) -> Floats:
        return np.asarray(np.exp(-((((hour - at + 12) % 24 - 12) / width) ** 2)))

    seasons = -8 * np.cos(2 * np.pi * (days - 15) / 365.2425)
    temperature = 12 + seasons + 7 * peak(15, 5) + 2.5 * noise(1.5, 20)
    work = (times // DAY + 3) % 7 < 5
    people = 70 + 18 * peak(19, 3) + 14 * peak(12, 5) + work * (12 * peak(8, 2) + 16 * peak(13, 4))
    climate = 0.9 * np.logaddexp(0, 14 - temperature) + 1.2 * np.logaddexp(0, temperature - 22)
    loads = (people + climate) * (1 + 0.008 * noise(0.3, 8) + 0.004 * noise(0.003, 0.1))
    return Readings(times, loads.round(3), {"temperature": temperature.round(2)})

"""A simulated home, and changes of habit. The benchmarks plant those in a measured one."""

from datetime import time

import numpy as np

from bone_core.forecasting import Forecaster, Readings, backtest_bids

MONDAY = 1_704_067_200


def home(days, seed):
    """In kW: a fridge and standby, mornings and evenings that vary, and appliances at random."""
    random, hours = np.random.default_rng(seed), np.arange(24 * days)
    hour, weekend = hours % 24, hours // 24 % 7 >= 5

    def around(at, width):
        return np.exp(-(((hour - at) / width) ** 2))

    active = 0.5 * around(7.5, 1.5) + around(19, 3) + weekend * 0.5 * around(13, 4)
    appliances = (random.random(len(hours)) < 0.15 * active) * random.uniform(1, 2, len(hours))
    people = (0.1 + active) * random.lognormal(0, 0.35, len(hours)) + appliances
    return Readings(MONDAY + 3600 * hours, standby(random, len(hours)) + people)


def standby(random, hours):
    return 0.15 * random.lognormal(0, 0.15, hours)


def charging(readings, first):
    """With a car that takes 7 kW from 01:00 to 05:00, from the `first` day on."""
    day, hour = np.divmod(np.arange(len(readings)), 24)
    return Readings(
        readings.times, readings.loads + 7 * ((day >= first) & (hour >= 1) & (hour < 5))
    )


def away(readings, first, days):
    day = np.arange(len(readings)) // 24
    empty = standby(np.random.default_rng(0), len(readings))
    gone = (day >= first) & (day < first + days)
    return Readings(readings.times, np.where(gone, empty, readings.loads))


def bids(readings):
    """Each day's forecast from 08:00 the day before, and its loads. A row for each day."""
    trace = backtest_bids(Forecaster(), readings, time(8))
    return trace.forecast.reshape(-1, 24), readings.loads.reshape(-1, 24)

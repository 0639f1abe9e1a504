"""Simulated things that happen to a series: real changes, known events, and faults of its meter."""

import numpy as np
from numpy.random import Generator

from bone_core.forecasting.outlook.table import Cells, Table
from training.randomness import HOURS, between, spell


def changed(random: Generator, load: Cells) -> Cells:
    """A new level, an absence or a new habit, which may end again."""
    during = spell(random, len(load), random.choice([between(random, 12, 500), np.inf]))
    mean = np.nanmean(abs(load))
    habit = (HOURS - random.integers(24)) % 24 < random.integers(1, 8)
    kept = random.random((len(load), 1)) < random.choice([1, 1, 0.6])
    after = [
        load * np.exp(random.normal(0, 0.25)),
        load + mean * random.normal(0, 0.2),
        np.nanquantile(load, 0.1) + random.uniform(0, 0.3) * (load - np.nanquantile(load, 0.1)),
        load + habit * kept * mean * between(random, 0.2, 6),
    ]
    return np.where(during, after[random.integers(len(after))], load)


def capped(random: Generator, load: Cells) -> Cells:
    return np.minimum(load, np.nanquantile(load, random.uniform(0.45, 0.95)))


def warped(random: Generator, load: Cells) -> Cells:
    """With sharper peaks, or blunter ones."""
    return np.asarray(np.sign(load) * abs(load) ** between(random, 0.6, 1.6))


def rounded(random: Generator, load: Cells) -> Cells:
    """As by a meter that counts in large units."""
    unit = np.nanstd(load) * between(random, 0.05, 0.8) or 1
    return np.asarray(unit * np.round(load / unit))


def with_flag(random: Generator, table: Table) -> Table:
    """An event that is known ahead, and comes now and then: a shutdown, a shift or a match."""
    days = len(table.load)
    hours = between(random, 2, 120)
    flag = np.zeros((days, 24), bool)
    for _ in range(1 + random.poisson(min(days / between(random, 3, 60), 6 * days / hours))):
        flag |= spell(random, days, hours * between(random, 0.6, 1.6))
    if hours < 12:
        on_some_days = flag.any(1, keepdims=True)
        flag = on_some_days & ((HOURS - random.integers(24)) % 24 < hours)
    extra = np.nanmean(abs(table.load)) * between(random, 0.1, 2)
    during = table.load * random.uniform(0, 0.8) if random.random() < 0.5 else table.load + extra
    load = np.where(flag, during, table.load)
    return table._replace(load=load, columns={**table.columns, "flag": flag.astype(float)})


def corrupted(random: Generator, load: Cells) -> Cells:
    """By one fault of the sizes that screening believes, or by a gap."""
    hours = random.choice([1, between(random, 1, 100)])
    during = spell(random, len(load), hours)
    peak = np.nanmax(abs(load))
    faults = [
        np.nan,
        np.nan,
        0.0,
        load[during][:1].sum(),
        peak * random.uniform(1, 4),
        load * between(random, 0.25, 4),
        np.roll(load, random.choice([-12, -5, -2, -1, 1, 2, 5])),
        load + np.nanmean(abs(load)) * random.normal(0, 0.5, load.shape),
    ]
    return np.where(during, faults[random.integers(len(faults))], load)

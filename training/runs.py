"""Runs of load that start with no history: measured or simulated, and then varied."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from bone_core.forecasting.outlook.table import Cells, Table
from bone_core.forecasting.timeline.calendar import Dates, without_holidays
from training import disturbances, simulated_loads, simulated_weather
from training.measured import Sources
from training.randomness import between

SIMULATED = {
    simulated_loads.building: 0.11,
    simulated_loads.home: 0.05,
    simulated_loads.charger: 0.015,
    simulated_loads.steady: 0.005,
}
DAYS_BETWEEN_FAULTS = 150
DAYS_BETWEEN_CHANGES = (60, 450)  # in a home, and in a grid


class Run(NamedTuple):
    table: Table
    sound: NDArray[np.bool_]  # the hours whose load is the true one


def draw(random: Generator, sources: Sources, days: int) -> Run:
    table = _measured(random, sources, days)
    table = _varied(random, _with_simulated_load(random, table))
    load = table.load
    for _ in range(random.poisson(days / _days_between_changes(load))):
        load = disturbances.changed(random, load)
    if random.random() < 0.03:
        load = disturbances.capped(random, load)
    if random.random() < 0.04:
        load = disturbances.rounded(random, load)
    reported = load
    for _ in range(random.poisson(days / DAYS_BETWEEN_FAULTS)):
        reported = disturbances.corrupted(random, reported)
    return Run(table._replace(load=reported), reported == load)


def as_measured(random: Generator, sources: Sources, days: int) -> Run:
    table = _measured(random, sources, days)
    return Run(table, np.isfinite(table.load))


def _days_between_changes(load: Cells) -> float:
    """The rougher a load, the fewer customers it has, and the more one of them can change it."""
    roughness = np.nanmean(abs(load[7:] - load[:-7]))
    size = np.nanmean(abs(load))
    most_often, most_rarely = DAYS_BETWEEN_CHANGES
    if not roughness > 0:
        return most_rarely
    return float(np.clip(0.4 * most_often * size / roughness, most_often, most_rarely))


def _measured(random: Generator, sources: Sources, days: int) -> Table:
    """So many days, or all of a shorter series. At times it is the total of several series."""
    # By the square root of their number, so that a small source still counts.
    chances = np.sqrt([len(tables) for tables in sources.values()])
    while True:
        tables = list(sources.values())[random.choice(len(chances), p=chances / chances.sum())]
        table = tables[random.integers(len(tables))]
        start = int(random.integers(max(len(table.load) - days, 0) + 1))
        table = table.days(start, start + days)
        known = np.isfinite(table.load)
        if known[:2].mean() > 0.8 and known.mean() > 0.7 and np.nanstd(table.load) > 0:
            break
    size = np.nanmean(abs(table.load))
    for _ in range(random.choice([0, 1, 3, 8], p=[0.76, 0.1, 0.08, 0.06])):
        other = tables[random.integers(len(tables))]
        start = table.first_day - other.first_day
        load = other.load[max(start, 0) :][: len(table.load)]
        if start >= 0 and load.shape == table.load.shape and np.isfinite(load).mean() > 0.97:
            table = table._replace(load=table.load + size * _with_a_mean_near_one(random, load))
    return table


def _with_a_mean_near_one(random: Generator, load: Cells) -> Cells:
    return np.asarray(load * between(random, 0.3, 2) / (np.nanmean(abs(load)) or 1))


def _with_simulated_load(random: Generator, table: Table) -> Table:
    """In place of the measured one, or on top of it, at times."""
    chance = random.random()
    for simulate, share in SIMULATED.items():
        chance -= share
        if chance < 0:
            return table._replace(load=simulate(random, Dates.of(table.dates)), columns={})
    if random.random() < 0.08:
        simulate = list(SIMULATED)[random.integers(len(SIMULATED))]
        added = _with_a_mean_near_one(random, simulate(random, Dates.of(table.dates)))
        return table._replace(load=table.load + added * np.nanstd(table.load))
    return table


def _varied(random: Generator, table: Table) -> Table:
    """With other peaks or weather, on another clock, or without a country."""
    if random.random() < 0.2:
        table = table._replace(load=disturbances.warped(random, table.load))
    chance = random.random()
    if chance < 0.1:
        table = simulated_weather.with_weather(random, calmed(random, table))
    elif chance < 0.115:
        table = simulated_weather.with_heat_pump(random, table)
    elif chance < (0.27 if table.columns else 0.6):
        table = simulated_weather.with_weather(random, table)
    if random.random() < 0.12:
        table = simulated_weather.with_idle_columns(random, table)
    if random.random() < 0.3:
        kept = [name for name in table.columns if random.random() < 0.4]
        table = table._replace(columns={name: table.columns[name] for name in kept})
    if random.random() < 0.04:
        table = disturbances.with_flag(random, table)
    if random.random() < 0.08:
        table = table._replace(dates=without_holidays(table.dates))
    shift = random.choice([-2, -1, 0, 0, 0, 1, 2])
    columns = {name: _shifted(cells, shift) for name, cells in table.columns.items()}
    return table._replace(load=_shifted(table.load, shift), columns=columns)


def calmed(random: Generator, table: Table) -> Table:
    """With most of its own weather taken out, so that a simulated one can explain nearly all."""
    by_kind = pd.DataFrame(table.load).groupby(Dates.of(table.dates).kind)
    usual = by_kind.rolling(9, min_periods=1, center=True).median().droplevel(0).sort_index()
    load = usual.to_numpy() + random.uniform(0.15, 0.6) * (table.load - usual.to_numpy())
    return table._replace(load=load, columns={})


def _shifted(cells: Cells, hours: int) -> Cells:
    places = np.arange(cells.size).reshape(cells.shape) - hours
    return np.asarray(cells.take(places, mode="clip"))

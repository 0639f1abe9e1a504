"""Simulated cases that are too rare among the other runs to be learnt from them."""

import numpy as np
from numpy.random import Generator

from bone_core.forecasting import simulate
from bone_core.forecasting.outlook.table import Table
from bone_core.forecasting.timeline.calendar import (
    FRIDAY,
    MONDAY,
    Calendar,
    Dates,
    without_holidays,
)
from bone_core.forecasting.timeline.grid import DAY
from training import runs, simulated_weather
from training.measured import Sources
from training.randomness import between, red_noise, spell


def draw(random: Generator, sources: Sources, days: int) -> runs.Run:
    """On a regular load, in which the case stands out."""
    table = runs.as_measured(random, sources, days).table
    table = _town(random, table) if random.random() < 0.7 else runs.calmed(random, table)
    cases = [
        _with_bridge_days,
        _with_a_passing_column,
        _with_many_idle_columns,
        _with_white_noise,
        _with_a_slipped_clock,
        _with_shutdowns,
        _with_steps_in_noise,
    ]
    case = cases[random.integers(len(cases))]
    changed = case(random, table)
    is_sound = changed.load == (table if case is _with_a_slipped_clock else changed).load
    return runs.Run(changed, is_sound)


def _town(random: Generator, like: Table) -> Table:
    """The library's simulated one, on the same days, and mostly with its temperature."""
    town = simulate(like.first_day * DAY, like.load.size, seed=int(random.integers(1000, 2**31)))
    columns = {name: values.reshape(-1, 24) for name, values in town.features.items()}
    dates = Calendar().dates(like.first_day, len(like.dates))
    known = columns if random.random() < 0.7 else {}
    return Table(like.first_day, dates, town.loads.reshape(-1, 24), known)


def _with_bridge_days(random: Generator, table: Table) -> Table:
    """Holidays on Tuesdays and Thursdays, for which work also rests on the Monday or the Friday."""
    calendar = without_holidays(table.dates)
    dates = Dates.of(calendar)
    chosen = random.random(len(calendar)) < between(random, 0.03, 0.3)
    mondays = chosen & (dates.weekday == MONDAY)
    fridays = chosen & (dates.weekday == FRIDAY)
    dates.bridge[:] = mondays | fridays
    dates.holiday[:] = np.roll(mondays, 1) | np.roll(fridays, -1)
    dates.holiday[:] |= (random.random(len(calendar)) < 0.02) & (dates.bridge == 0)
    dates.before_holiday[:] = np.roll(dates.holiday, -1)
    dates.after_holiday[:] = np.roll(dates.holiday, 1)
    resting = (dates.bridge | dates.holiday)[:, None]
    work = np.maximum(table.load - np.nanquantile(table.load, 0.1), 0)
    load = table.load - resting * random.uniform(0.2, 0.8) * work
    return table._replace(dates=calendar, load=load)


def _with_a_passing_column(random: Generator, table: Table) -> Table:
    """Nearly a copy of some weather, which is sent for a few weeks only."""
    table = table if table.columns else simulated_weather.with_weather(random, table)
    days = len(table.load)
    columns = dict(table.columns)
    for name, cells in list(table.columns.items())[:1]:
        like = cells + between(random, 0.02, 0.3) * cells.std() * red_noise(random, days, 5)
        is_sent = spell(random, days, 24 * between(random, 5, 80))
        columns[f"like {name}"] = np.where(is_sent, like, np.nan)
    return table._replace(columns=columns)


def _with_white_noise(random: Generator, table: Table) -> Table:
    """A regular load with a noisy meter, whose errors do not last."""
    noise = random.normal(1, between(random, 0.01, 0.1), table.load.shape)
    return table._replace(load=table.load * noise)


def _with_many_idle_columns(random: Generator, table: Table) -> Table:
    days = len(table.load)
    idle = {f"idle {n}": red_noise(random, days, between(random, 1, 60)) for n in range(5)}
    return table._replace(columns={**table.columns, **idle})


def _with_a_slipped_clock(random: Generator, table: Table) -> Table:
    """For a day, now and then."""
    slipped = random.random((len(table.load), 1)) < 0.015
    load = np.where(slipped, np.roll(table.load, random.choice([-5, -2, 2, 5])), table.load)
    return table._replace(load=load)


def _with_shutdowns(random: Generator, table: Table) -> Table:
    """Of whole days, and announced by a flag."""
    days = len(table.load)
    flag = np.zeros((days, 24), bool)
    for start in np.flatnonzero(random.random(days) < between(random, 0.03, 0.2)):
        flag[start : start + random.integers(1, 4)] = True
    load = table.load * np.where(flag, random.choice([0, random.uniform(0, 2)]), 1)
    return table._replace(load=load, columns={"flag": flag.astype(float)})


def _with_steps_in_noise(random: Generator, table: Table) -> Table:
    """Changes of level that screening cannot tell, and so leaves to the network."""
    table = _with_white_noise(random, table)
    steps = random.normal(0, 0.2, table.load.size) * (random.random(table.load.size) < 1 / 700)
    return table._replace(load=table.load * np.exp(steps.cumsum()).reshape(-1, 24))

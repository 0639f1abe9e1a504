"""Late data: it gives the result of data in order, at a cost that follows how late it is."""

import random

import numpy as np
import pytest

from bone_core.forecasting import Forecaster
from bone_service.engine.stored import packing
from tests.service.support import WEEK, renamed, rows, scaled


@pytest.fixture
def run_lengths(monkeypatch):
    """How many readings each run of the model learns. Batched steps are no runs."""
    lengths, learn = [], Forecaster.learn

    def counted(forecaster, state, readings):
        lengths.append(len(readings))
        return learn(forecaster, state, readings)

    monkeypatch.setattr(Forecaster, "learn", counted)
    return lengths


def undo_fields(api, series):
    return [field for field in api.stored(series) if field.startswith("undo:")]


@pytest.mark.parametrize(("hours", "relearnt"), [(1, 0), (8, 0), (100, 101)])
def test_a_late_reading_relearns_only_what_followed_it(api, name, run_lengths, hours, relearnt):
    *history, late = (readings := rows(name, 5 * WEEK + hours + 1))[: 5 * WEEK + 1]
    api.update(history)
    run_lengths.clear()
    for row in [*readings[5 * WEEK + 1 :], late]:
        api.update(row)
    assert sum(run_lengths) == relearnt
    assert undo_fields(api, name) == []
    api.update(renamed(readings, f"{name} in order"))
    api.assert_alike(name, f"{name} in order")


def test_gaps_in_a_backfill_and_corrections_leave_a_way_back_for_a_week(api, name, run_lengths):
    readings = rows(name, 7 * WEEK)
    now = 5 * WEEK
    api.update(readings[: now - 30] + readings[now - 29 : now])
    run_lengths.clear()
    api.update(readings[now - 30])
    assert run_lengths == [30]

    api.update(scaled(readings[now - 20 : now - 19], 2))
    run_lengths.clear()
    api.update(scaled(readings[now - 30 : now - 29], 2))
    assert sum(run_lengths) < 48
    api.update(readings[now:])
    assert undo_fields(api, name) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_feed_with_gaps_delays_and_corrections_ends_as_a_clean_one(short_api, name, seed):
    chance, start = random.Random(seed), 22 * 24
    readings = [row for row in rows(name, start + 150, weather=True) if chance.random() > 0.05]
    short_api.update(readings[: start - 40])
    timetable = []
    for hour, row in enumerate(readings[start - 40 :]):
        delay = chance.choice([1, 2, 5, 20, 60]) if chance.random() < 0.15 else 0
        timetable.append((hour + delay + 0.5, row))
        if delay and chance.random() < 0.5:
            timetable.append((hour, row | {"load": 1.3 * row["load"]}))
    queue = [row for _, row in sorted(timetable, key=lambda entry: entry[0])]
    while queue:
        size = chance.choice([1, 1, 1, 2, 15])
        short_api.update(queue[:size])
        del queue[:size]
    short_api.update(renamed(readings, f"{name} clean"))
    short_api.assert_alike(name, f"{name} clean")
    assert short_api.events(name) == short_api.events(f"{name} clean")


@pytest.mark.parametrize("count", [1, 24])
def test_packing_changes_no_number(count):
    chance = np.random.default_rng(count)
    values = chance.normal(0, 1000, (count, 9))
    for digits in range(4):
        values[:, digits] = values[:, digits].round(2 * digits)
    values[:, 4] = 1e15 - np.arange(count)
    values[::3, 5], values[:, 6], values[:, 7] = np.nan, np.nan, 1e-300
    np.testing.assert_array_equal(packing.unpack_table(packing.pack_table(values)), values)
    data = values.tobytes()
    assert packing.unpack_words(packing.pack_words(data, count), count) == data

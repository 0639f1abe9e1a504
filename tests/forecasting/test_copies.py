"""A feature that is the load again is never read. A forecast of the load is."""

import jax
import numpy as np
import pytest

from bone_core.forecasting import Forecaster, Readings, backtest
from bone_core.forecasting.features.copies import Copies

DAY = 86400
RANDOM = np.random.default_rng(0)
HOURS = np.arange(600)
CITY = 5000 + 900 * np.sin(2 * np.pi * HOURS / 24) + RANDOM.normal(0, 40, 600)
HOME = 0.05 + RANDOM.gamma(1.5, 0.2, 600)


def share_read(load, columns):
    """Of each column's values. State is rounded at every step, as it is when stored."""

    def step(copies, row):
        copies = copies.observe(*row)
        stored = jax.tree.map(lambda a: a.astype("float32").astype(a.dtype), copies)
        return stored, copies.without(row[0])

    values = np.column_stack(list(columns.values()))
    with jax.enable_x64(True):
        read = jax.lax.scan(step, Copies.unknown(len(columns)), (values, load))[1]
    return dict(zip(columns, np.isfinite(read).sum(0) / np.isfinite(values).sum(0), strict=True))


@pytest.mark.parametrize("load", [CITY, HOME], ids=["city", "home"])
def test_copies_are_told_from_forecasts_and_weather(load):
    copies = {
        "same": load.round(3),
        "rounded apart": (4 * load).round(2),
        "export": -1000 * load,
        "register": (9e6 + load.cumsum()).round(3),
        "register at the start": 70 + load.cumsum() - load,
        "today so far": load.reshape(-1, 24).cumsum(1).ravel(),
        "with holes": np.where(HOURS % 17 == 9, np.nan, load / 2),
    }
    features = {
        "forecast": (load * RANDOM.normal(1, 0.01, 600)).round(4),
        "yesterday": np.roll(load, 24),
        "whole degrees": (15 + 3 * np.sin(2 * np.pi * HOURS / 24 - 1)).round(),
        "constant": np.full(600, 230.0),
        "counter": 1.0 * HOURS,
        "sparse": np.where(HOURS % 3, np.nan, RANDOM.normal(10, 3, 600)),
        "flag": 1.0 * (HOURS % 24 > 7),
    }
    read = share_read(load.round(3), copies | features)
    assert {name: read[name] for name in copies} == dict.fromkeys(copies, 0)
    assert min(read[name] for name in features) > 0.97, read
    assert read["flag"] == 1


def test_copies_change_no_forecast(meter):
    meter = meter[:500]
    copies = {"kw": 4 * meter.loads, "register": 1e6 + meter.loads.cumsum()}
    plain, leaky = (
        backtest(Forecaster(features=tuple(f)), Readings(meter.times, meter.loads, f), DAY, True)
        for f in (meter.features, {**meter.features, **copies})
    )
    assert np.isfinite(plain.forecast[24:]).all()
    np.testing.assert_array_equal(leaky.forecast, plain.forecast)

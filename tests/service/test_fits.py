"""The cached fit is used for as long as what it read is unchanged, and no longer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bone_core.forecasting import Forecaster
from bone_service.errors import Invalid
from tests.service.support import WEEK, renamed, rows, scaled


@pytest.fixture
def fits(monkeypatch):
    made, fit = [], Forecaster.fit
    monkeypatch.setattr(Forecaster, "fit", lambda *given: made.append(1) or fit(*given))
    return made


def test_a_grown_series_is_fitted_once_a_week_and_stays_as_it_is(api, name, fits):
    readings = rows(name, 11 * WEEK, weather=True)
    api.update(readings[: 9 * WEEK])
    revision = api.stored(name)["revision"]
    api.bands(name)
    assert (len(fits), api.stored(name)["revision"]) == (1, revision)
    for end in range(9 * WEEK + 12, 11 * WEEK + 1, 12):
        api.update(readings[end - 12 : end])
        api.bands(name)
    assert len(fits) in (3, 4)  # packing a month may cost one more


@pytest.mark.parametrize("change", ["load", "feature", "exclusion", "damage"])
def test_a_change_long_before_the_window_is_fitted(api, name, fits, change):
    readings = rows(name, 10 * WEEK, weather=True)
    api.update(readings)
    before = api.bands(name)
    if change == "load":
        readings[200:400] = scaled(readings[200:400], 1.02)
    elif change == "feature":
        readings[200:400] = [row | {"features": {"temperature": 0}} for row in readings[200:400]]
    elif change == "exclusion":
        api.exclude(name, readings[200], readings[400])
        del readings[200:400]
    else:
        api.tamper(name, fit=b"noise")
    api.update(readings)
    assert np.array_equal(api.bands(name), before) == (change == "damage")
    assert len(fits) == 2
    api.update(renamed(readings, f"{name} clean"))
    api.assert_alike(name, f"{name} clean")


def test_a_slow_fit_holds_up_no_reading_of_its_series(api, name, monkeypatch):
    *past, following = rows(name, WEEK)
    api.update(past)
    fitting = threading.Event()
    finish = threading.Event()
    fit = Forecaster.fit

    def slowly(*given):
        fitting.set()
        assert finish.wait(60)
        return fit(*given)

    monkeypatch.setattr(Forecaster, "fit", slowly)
    with ThreadPoolExecutor(1) as pool:
        bands = pool.submit(api.bands, name)
        try:
            assert fitting.wait(60)
            assert api.update(following)["applied"] == 1
            assert api.get("/forecast", series=name)["observations"] == WEEK
            assert not bands.done()
        finally:
            finish.set()
        assert len(bands.result()) == 24


def test_a_fit_that_fails_spares_the_others_of_its_batch(api, name, monkeypatch):
    for letter, hours in zip("abc", (WEEK, 2 * WEEK, WEEK), strict=True):
        api.update(rows(f"{name} {letter}", hours))
    fit = Forecaster.fit

    def failing_if_long(forecaster, state):
        if len(state.log) > WEEK:
            raise Invalid("It failed.")
        return fit(forecaster, state)

    monkeypatch.setattr(Forecaster, "fit", failing_if_long)
    reply = api.get("/forecasts", prefix=name, horizon="24h")
    assert [one["series"] for one in reply["forecasts"]] == [f"{name} a", f"{name} c"]
    assert reply["skipped"] == [{"series": f"{name} b", "reason": "It failed."}]

"""Features that come and go, are words, or are missing from the weather. All are simulated."""

import numpy as np
import pandas as pd
import pytest

from bone_client import Client
from bone_core.forecasting import EARLY, Forecaster
from bone_service.files import ReadOptions, read
from tests.service.support import (
    HOUR,
    START,
    WEEK,
    bone,
    counts,
    observations,
    renamed,
    rows,
    stamp,
)

LEVELS = {"off": 20, "Day": 100, "double shift": 170}


def factory(series, days):
    """Each day has a shift plan, which no calendar gives away. The last word comes late."""
    chance = np.random.default_rng(0)
    plans = [*chance.choice(list(LEVELS)[:2], 5), *chance.choice(list(LEVELS), days - 5)]
    plan = np.repeat(plans, 24).tolist()
    loads = np.array([LEVELS[word] for word in plan]) * chance.normal(1, 0.03, len(plan))
    readings = observations(series, loads.round(2))
    return [row | {"features": {"shift": word}} for row, word in zip(readings, plan, strict=True)]


def coming(readings):
    return [{key: row[key] for key in ("timestamp", "features")} for row in readings]


def as_csv(readings):
    lines = [f"{row['timestamp']},{row['load']},{row['features']['shift']},Ely" for row in readings]
    return "\n".join(["timestamp,load,Shift,Town", *lines])


def test_a_plan_in_words_is_learnt_and_explained(api, name):
    readings = factory(name, 75)
    api.update(readings[: 70 * 24])
    with Client(str(api.client.base_url)) as client:
        client.set_weather(name, coming(readings[70 * 24 :]))
        points = client.forecast(name, horizon="5d", explain=True).points
        assert client.weather(name)[0]["features"]["shift"] in ("off", "day", "double shift")
        assert client.series(name).features == ["shift"]
        past = client.history(name).to_frame()
        assert client.update(past, series=name).duplicates == 70 * 24
    actual = np.array([row["load"] for row in readings[70 * 24 :]])
    assert abs([point.load for point in points] - actual).sum() < 0.1 * actual.sum()
    assert points[0].parts.keys() - {"usual", "recent", "calendar"} == {"shift"}
    assert set(past["features.shift"]) == {word.lower() for word in LEVELS}


def test_words_give_one_result_in_any_order_and_by_any_way(api, name, tmp_path):
    readings = factory(name, 12)
    api.update(readings)
    for day in range(12):
        api.upload(
            as_csv(readings[24 * day : 24 * day + 24]), series=f"{name} daily", features="shift"
        )
        api.update(renamed(readings[24 * (11 - day) : 24 * (12 - day)], f"{name} backwards"))
    (file := tmp_path / "plan.csv").write_text(as_csv(readings))
    bone({}, "import", file, "--url", api.client.base_url, "--as", f"{name} file")
    for other in ("daily", "backwards", "file"):
        api.assert_alike(name, f"{name} {other}")
    exported = api.client.get(f"/series/{name}/history?format=csv").text
    assert counts(api.upload(exported, series=name)) == {"duplicates": len(readings)}

    bone({}, "forecast", file, "--out", tmp_path / "out.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").forecast, api.bands(name)[:, 1])


def test_a_column_of_one_word_is_a_feature_only_if_it_is_known_as_one(api, name):
    readings = factory(name, 8)
    [series] = read(as_csv(readings).encode(), ReadOptions()).series.values()
    assert {column.partition("=")[0] for column in series.features} == {"shift"}
    lines = [f"{stamp(START + n * HOUR)},{who},{n}" for n in range(3) for who in ("a,Ely", "b,Wye")]
    fleet = read("\n".join(["time,series,town,load", *lines]).encode(), ReadOptions())
    assert [one.features for one in fleet.series.values()] == [{}, {}]
    api.update(readings[:-24])
    api.upload(as_csv(readings[-24:]), series=name)
    assert api.history(name)[-1]["features"] == {"shift": readings[-1]["features"]["shift"].lower()}


def test_a_plan_may_come_in_a_file_of_its_own(tmp_path):
    readings = factory("m", 71)
    (past := tmp_path / "past.csv").write_text(as_csv(readings[:-24]))
    lines = [f"{row['timestamp']},double shift" for row in readings[-24:]]
    (plan := tmp_path / "plan.csv").write_text("\n".join(["time,shift", *lines]))
    bone({}, "forecast", past, "--weather-forecast", plan, "--out", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").forecast.mean() == pytest.approx(170, rel=0.1)


def test_a_word_is_corrected_cleared_or_refused(api, name):
    first, *others = observations(name, range(14))
    for word, stored in [("Night", {"x": "night"}), ("day", {"x": "day"}), (None, {})]:
        api.update(first | {"features": {"x": word}})
        assert api.history(name)[0]["features"] == stored
    assert "numbers and words" in api.update(first | {"features": {"x": 1}}, 422)["detail"]
    reply = api.update([row | {"features": {"x": f"w{n}"}} for n, row in enumerate(others)], 422)
    assert (counts(reply), "12 different" in reply["detail"]) == ({"applied": 10, "rejected": 3}, 1)


def test_a_new_column_relearns_nothing_and_agrees_with_a_backfill(api, name, learnt):
    readings = rows(name, WEEK + 10, weather=True)
    for n, row in enumerate(readings[WEEK:]):
        row["features"]["apparent"] = row["features"]["temperature"] - n % 3
    api.update(readings[:WEEK] + renamed(readings[::-1], f"{name} backwards"))
    learnt.clear()
    for row in readings[WEEK:]:
        api.update(row)
    assert sum(learnt) == 10
    assert api.bands(name).tolist() == api.bands(f"{name} backwards").tolist()


def test_weather_is_used_as_far_as_it_is_known_and_the_rest_is_named(api, name):
    readings = rows(name, 8 * WEEK + 24, weather=True)
    api.update(readings[:-24])

    def forecast(**more):
        weather = [row | {"features": row["features"] | more} for row in coming(readings[-24:])]
        body = {"series": name, "horizon": "24h", "weather": weather}
        return api.call("POST", "/forecast", json=body)

    assert forecast(cloud=3)["points"] == forecast()["points"]
    assert "'cloud'" in forecast(cloud=3)["warnings"][0]
    assert "temperature" not in str(forecast()["warnings"])
    assert "temperature" in api.get("/forecast", series=name, horizon="24h")["warnings"][0]


def test_the_first_forecast_from_afar_is_kept_beside_the_last(api, name, monkeypatch):
    readings, seen, learn = rows(name, 400, weather=True), [], Forecaster.learn
    times = START + HOUR * np.arange(20, 360)
    for sent, value in [(20, 1), (30, 2), (40, 3)]:
        api.update(readings[:sent])
        weather = [{"timestamp": stamp(at), "features": {"temperature": value}} for at in times]
        api.call("PUT", f"/series/{name}/weather", json={"weather": weather})
    monkeypatch.setattr(Forecaster, "learn", lambda *given: seen.append(given[2]) or learn(*given))
    api.update(readings[40:])
    early = np.where(seen[0].times - (START + 19 * HOUR) >= EARLY, 1, np.nan)
    np.testing.assert_array_equal(seen[0].expected_early["temperature"], early)
    assert set(seen[0].expected["temperature"]) == {3}

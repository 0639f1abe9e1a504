"""Kept forecasts and their scores."""

import io

import numpy as np
import pandas as pd
import pytest

from bone_client import Client
from tests import servers
from tests.service.support import (
    HOUR,
    START,
    WEEK,
    bone,
    connected,
    in_process,
    observations,
    rows,
    scaled,
    stamp,
)


def keep(api, series, name="bid", expect=200, **asked):
    body = {"series": series, "horizon": "24h", "keep": name, **asked}
    return api.call("POST", "/forecast", expect, json=body)


def store(api, series, name, readings, expect=200):
    points = [{key: row[key] for key in row if key != "series"} for row in readings]
    return api.call("PUT", f"/series/{series}/forecasts/{name}", expect, json={"points": points})


def points(api, series, name="bid", **query):
    return api.get(f"/series/{series}/forecasts/{name}", **query)["points"]


def test_scores_equal_those_computed_by_hand(api, name, set_clock):
    set_clock(START + (3 * WEEK - 0.5) * HOUR)
    readings = rows(name, 3 * WEEK + 24)
    past, day = readings[:-24], readings[-24:]
    api.update(past)
    bid = keep(api, name)["points"]
    store(api, name, "vendor", scaled(day, 1.1))
    set_clock(START + 4 * WEEK * HOUR)
    api.update(day)

    actual = np.array([row["load"] for row in day])
    low, median, high = np.array([list(point["quantiles"].values()) for point in bid]).T
    last_week = np.array([row["load"] for row in readings[-24 - WEEK : -WEEK]])
    misses = {0.05: actual - low, 0.5: actual - median, 0.95: actual - high}
    pinball = np.mean([np.maximum(q * miss, (q - 1) * miss) for q, miss in misses.items()])
    scores = api.get(f"/series/{name}/scores")["scores"]
    for label, forecast in {"bid": median, "vendor": 1.1 * actual, "last_week": last_week}.items():
        assert scores[label] == pytest.approx(
            {
                "count": 24,
                "mae": abs(forecast - actual).mean(),
                "nmae": abs(forecast - actual).sum() / actual.sum(),
                "bias": (forecast - actual).mean(),
                "coverage": ((low <= actual) & (actual <= high)).mean() if label == "bid" else None,
                "after_the_fact": 0,
                "pinball": pinball if label == "bid" else None,
                "replaced": 0,
                "last_week_mae": abs(last_week - actual).mean(),
                **dict.fromkeys(["hits", "misses", "false_alarms"]),
            }
        )

    api.exclude(name, day[0], day[4])
    span = {"end": day[10]["timestamp"]}
    assert api.get(f"/series/{name}/scores", **span)["scores"]["bid"]["count"] == 6
    beside = api.history(name, forecasts="bid,vendor", start=past[-1]["timestamp"])
    assert beside[0]["forecasts"] == {}
    assert [row["forecasts"]["bid"]["load"] for row in beside[1:]] == median.tolist()
    csv = api.client.get(f"/series/{name}/history?format=csv&forecasts=bid&limit=9999").text
    assert csv.splitlines()[0].endswith(",forecasts.bid")
    assert csv.splitlines()[-1].endswith(f",{median[-1]}")


def test_a_fleet_is_kept_and_scored_by_the_page(api, name):
    meters = [rows(f"{name}-{n}", 48, seed=n) for n in range(3)]
    api.update([row for meter in meters for row in meter[:24]])
    api.create(f"{name}-empty")
    asked = {"prefix": f"{name}-", "day": "2024-01-02"}
    first = api.call("POST", "/forecasts", params=asked | {"keep": "bid", "limit": 2})
    rest = api.call("POST", "/forecasts", json=asked | {"keep": "bid", "after": first["next"]})
    assert [one["series"] for one in rest["skipped"]] == [f"{name}-empty"]
    for n, bid in zip(range(3), first["forecasts"] + rest["forecasts"], strict=True):
        assert [p | {"issued": 0, "mean": 0} for p in bid["points"]] == [
            p | {"issued": 0, "mean": 0} for p in points(api, f"{name}-{n}")
        ]
    assert "keep" in api.call("POST", "/forecasts", 422, params=asked)["detail"]
    assert "once" in api.call("POST", "/forecasts", 422, params=asked, json=asked)["detail"]

    with Client(str(api.client.base_url)) as client:
        assert len(client.forecasts(keep="other", **asked).to_frame().dropna(subset="load")) == 72
        api.update([row for meter in meters for row in meter[24:]])
        frame = client.fleet_scores(prefix=f"{name}-").to_frame()
    page = api.get("/scores", prefix=f"{name}-", limit=1, after=f"{name}-0")
    own = api.get(f"/series/{name}-1/scores")["scores"]
    assert (page["series"], page["next"]) == ([{"id": f"{name}-1", "scores": own}], f"{name}-1")
    assert own["bid"] == own["other"]
    known = {field: value for field, value in own["bid"].items() if value is not None}
    assert frame.loc[f"{name}-1", "bid"].dropna().to_dict() == known
    csv = api.client.get("/scores", params={"prefix": f"{name}-", "format": "csv"}).text
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(csv), index_col=[0, 1]), frame)


def test_a_point_is_replaced_only_until_its_reading_comes(api, name):
    readings = rows(name, 10)
    api.update(readings[:4])
    receipt = {"stored": 6, "locked": 0, "expired": 0, "replaced": 0}
    assert store(api, name, "vendor", readings[4:]) == receipt
    api.update(readings[4:6])
    assert store(api, name, "vendor", readings[4:])["locked"] == 0
    assert store(api, name, "vendor", scaled(readings[4:], 2))["locked"] == 2
    expected = readings[4:6] + scaled(readings[6:], 2)
    assert [p["load"] for p in points(api, name, "vendor")] == [row["load"] for row in expected]


def test_a_bid_outlasts_corrections_settings_a_crash_and_a_restore(tmp_path, store_settings):
    readings = rows("m", WEEK + 24)
    with (
        servers.Service(tmp_path / "service", **store_settings) as service,
        connected(service.url) as api,
    ):
        api.update(readings[:WEEK])
        reply = keep(api, "m", quantiles=[0.3])
        bid = points(api, "m")
        assert [p["quantiles"]["0.3"] for p in bid] == [
            p["quantiles"]["0.3"] for p in reply["points"]
        ]
        api.update(readings[WEEK:])
        api.update(scaled(readings[100:], 1.2))
        api.configure("m", timezone="Asia/Tokyo", country="JP")
        scores = api.get("/series/m/scores")

    restored = {"data_dir": tmp_path / "restored"}
    assert bone(store_settings, "export", tmp_path / "backup.db").exit_code == 0
    assert bone(restored, "restore", tmp_path / "backup.db").exit_code == 0
    for settings in (store_settings, restored):
        with in_process(**settings) as api:
            assert points(api, "m") == bid
            assert api.get("/series/m/scores") == scores


def test_kept_points_follow_the_retention(short_api, name):
    readings = rows(name, 40 * 24)
    short_api.update(readings[:24])
    store(short_api, name, "early", readings[:24])
    store(short_api, name, "long", readings[: 20 * 24])
    store(short_api, name, "long", readings[20 * 24 :])
    for day in range(24, len(readings), 240):
        short_api.update(readings[day : day + 240])
    first = short_api.history(name)[0]["timestamp"]
    assert first > readings[24]["timestamp"]
    assert points(short_api, name, "long")[0]["timestamp"] == first
    assert short_api.get(f"/series/{name}")["forecasts"] == ["long"]
    assert not any(field.startswith("kept:early") for field in short_api.stored(name))
    assert store(short_api, name, "long", readings[:3])["expired"] == 3


def test_names_are_limited_and_can_be_deleted(api, name):
    api.update(observations(name, [1, 2]))
    for number in range(8):
        keep(api, name, f"bid {number}")
    assert "at most 8" in keep(api, name, "ninth", 413)["detail"]
    api.call("DELETE", f"/series/{name}/forecasts/bid 0", 204)
    assert not any(field.startswith("kept:bid 0") for field in api.stored(name))
    keep(api, name, "ninth")
    assert "ninth" in api.get(f"/series/{name}/history", 404, forecasts="bid 0")["detail"]
    assert "yardstick" in keep(api, name, "last_week", 422)["detail"]
    off_grid = [{"timestamp": stamp(START + HOUR // 2), "load": 1}]
    assert store(api, name, "ninth", off_grid, 422)["detail"].startswith("points.0.timestamp")


def test_keeping_needs_the_write_key(tmp_path):
    with in_process(data_dir=tmp_path, api_key="write", read_key="read") as api:
        api.client.headers["Authorization"] = "Bearer write"
        api.update(observations("m", [1, 2]))
        api.client.headers["Authorization"] = "Bearer read"
        api.call("POST", "/forecast", json={"series": "m"})
        keep(api, "m", expect=403)
        api.get("/forecast", 422, series="m", keep="bid")
        assert api.get("/series/m")["forecasts"] == []

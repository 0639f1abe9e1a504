import time

import pytest

from bone_service.times import HOUR
from tests.service.support import WEEK, in_process, observations, rows, scaled


def with_a_step(series, end):
    """Four weeks to `end`, whose last ten hours are a third lower."""
    batch = rows(series, 4 * WEEK, end - (4 * WEEK - 1) * HOUR)
    return batch[:-10] + scaled(batch[-10:], 0.65)


@pytest.fixture
def now():
    return int(time.time()) // HOUR * HOUR


def test_gauges_are_right_on_a_replica_that_took_no_reading(store_settings):
    with in_process(**store_settings) as first:
        first.update(rows("a", 200))
    with in_process(**store_settings) as api:
        forecast, last = api.get("/forecast", series="a"), api.history("a")[-1]
        expected = {
            "changepoint_probability": forecast["changepoint_probability"],
            "next_forecast": forecast["points"][0]["load"],
            "load": last["load"],
            "load_forecast": last["forecast"],
            "load_forecast_q05": last["q05"],
            "load_forecast_q95": last["q95"],
            "observations": 200,
        }
        for gauge, value in expected.items():
            assert api.metric(f"bone_{gauge}", series="a") == pytest.approx(value)


def test_readings_are_counted_by_outcome(own_api):
    batch = observations("a", [1, 2, 3])
    own_api.update(batch)
    own_api.update([*batch[:2], batch[2] | {"load": 4}, {"load": 5}], 422)
    for outcome, count in {"applied": 3, "duplicate": 2, "corrected": 1, "rejected": 1}.items():
        assert own_api.metric("bone_readings_total", outcome=outcome) == count
    assert own_api.metric("bone_request_seconds_count", route="/update", status="422") == 1
    assert own_api.metric("bone_checkpoint_seconds_count") == 2


def test_only_a_recent_change_is_a_live_alert_and_only_once(own_api, now):
    def events(live):
        return own_api.metric("bone_events_total", kind="regime_change", live=live)

    def alerted(series):
        metric = "bone_last_alert_timestamp_seconds"
        return own_api.metric(metric, series=series, kind="regime_change")

    own_api.update(with_a_step("old", now - 1000 * HOUR))
    assert events("false") >= 1
    assert (events("true"), alerted("old")) == (0, 0)

    batch = with_a_step("live", now)
    own_api.update(batch[:-10])
    for row in batch[-10:]:
        own_api.update(row)
    assert events("true") == 1
    assert alerted("live") >= now
    assert own_api.metric("bone_fleet_series_in", condition="regime_change") == 1
    assert own_api.metric("bone_fleet_series_in", condition="stale") == 1
    assert own_api.events("live", start=batch[-10]["timestamp"], kind="regime_change")

    listed = len(own_api.events("live"))
    own_api.update(scaled(batch[-50:-49], 1.001))
    assert (events("true"), len(own_api.events("live"))) == (1, listed)


def test_a_large_fleet_shows_its_watched_and_its_notable_series(store_settings, now):
    with in_process(**store_settings, metrics_series=10, metrics_watch="s250") as api:
        api.update([row for n in range(300) for row in observations(f"s{n}", [5], now)])
        api.update(with_a_step("t-changed", now) + observations("t-silent", [5]))
        assert api.metric("bone_fleet_series") == 302
        assert api.metric("bone_step_seconds") / HOUR <= 11
        for series in ("s250", "t-changed", "t-silent"):
            assert api.metric("bone_load", series=series) is not None


def test_deleted_series_leave_no_key_and_no_label(redis_server, name):
    with in_process(redis_url=redis_server.url, redis_prefix=name) as api:
        api.update([row for n in range(300) for row in observations(f"s{n}", [5])])
        assert 'series="' in api.client.get("/metrics").text
        assert redis_server.call("KEYS", f"{name}:*")
        for n in range(300):
            api.call("DELETE", f"/series/s{n}", 204)
        assert 'series="' not in api.client.get("/metrics").text
        assert redis_server.call("KEYS", f"{name}:*") == []

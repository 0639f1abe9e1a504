"""The live page and the backtest report, in headless Chromium."""

import json
import re
from datetime import UTC, datetime

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from bone_client import Client
from bone_core.forecasting import simulate
from service.cli import app
from tests.service.support import in_process

MARKUP = "<img src=x onerror=alert(1)></script>"
WIDTHS = pytest.mark.parametrize("width", [1280, 360])


def meter(series):
    """Six simulated weeks, whose load fell by 30 % on the last day."""
    readings = simulate(1_704_326_400, 6 * 168)
    readings.loads[-18:] *= 0.7
    return [
        {"series": series, "timestamp": datetime.fromtimestamp(at, UTC), "load": round(load, 1)}
        for at, load in zip(readings.times.tolist(), readings.loads.tolist(), strict=True)
    ]


def traces(page, chart):
    page.locator(f"#{chart} .scatterlayer .trace").first.wait_for(state="attached")
    return page.locator(f"#{chart}").evaluate("chart => chart.data")


def fits(page):
    return page.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with in_process(data_dir=tmp_path_factory.mktemp("web")) as api:
        yield str(api.client.base_url)


@pytest.fixture
def client(url):
    with Client(url) as connected:
        yield connected
        for info in list(connected.list_series()):
            connected.delete(info.id)


def test_with_no_data_it_shows_a_request_that_works_and_then_its_result(page, url, client):
    page.goto(url)
    expect(page.get_by_role("heading", name="No readings yet")).to_be_visible()
    target, body = re.search(r"curl (\S+).*-d '(.*)'", page.inner_text("#send-one"), re.S).groups()
    assert target == f"{url}/update"
    httpx.post(target, json=json.loads(body)).raise_for_status()
    expect(page.locator("#last")).to_have_text("42.5")
    expect(page.locator("#status")).to_have_text("Warming up")


@WIDTHS
def test_it_shows_the_series_that_is_picked(page, url, client, width):
    name, readings = "site (east) + 7", meter("site (east) + 7")
    client.configure(name, description=MARKUP, timezone="Asia/Tokyo")
    client.update([*readings, {**readings[0], "series": "another"}])
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(url)
    page.get_by_label("Series", exact=True).select_option(name)

    expect(page.locator("#name")).to_have_text(name)
    expect(page.locator("#description")).to_contain_text(MARKUP)
    expect(page.locator("#events")).to_contain_text("Regime change")
    drawn = {trace["name"]: trace for trace in traces(page, "load")}
    last = pd.Timestamp(readings[-1]["timestamp"]).tz_convert("Asia/Tokyo")
    assert (drawn["actual"]["x"][-2], drawn["actual"]["y"][-2]) == (
        f"{last:%F %R}",
        readings[-1]["load"],
    )
    assert drawn["forecast"]["y"][0] == pytest.approx(client.forecast(name).points[0].load)
    assert {"90 % band", "changepoint", "regime change"} <= set(drawn)
    assert fits(page)
    assert page.locator("#load .xy .scatterlayer").bounding_box()["width"] > 0.6 * width
    assert all(request.startswith(url) for request in page.requested)


def test_it_says_why_a_series_is_degraded(page, url, client):
    readings = meter("stuck")
    client.update([*readings[:-24], *({**row, "load": 0} for row in readings[-24:])])
    page.goto(url)
    expect(page.locator("#status")).to_have_text("Degraded")
    expect(page.locator("#doubts")).to_contain_text("The readings are stuck")


def test_it_asks_for_the_key_and_says_when_the_service_is_gone(page, tmp_path):
    with in_process(data_dir=tmp_path, api_key="writes", read_key="reads") as api:
        url = str(api.client.base_url)
        with Client(url, api_key="writes") as client:
            client.update(meter("guarded")[-3:])
        page.goto(url)
        for key, result in [("wrong", "That key was refused."), ("reads", "Last reading")]:
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_text(result, exact=True)).to_be_visible()
        assert not any("reads" in request for request in page.requested)
    expect(page.locator("#problem")).to_contain_text("does not answer")
    # The browser itself logs each request that is refused.
    page.errors[:] = [line for line in page.errors if "Failed to load resource" not in line]


def test_only_the_page_s_own_files_are_served(url):
    assert httpx.get(f"{url}/static/assets.py").status_code == 404


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    pd.DataFrame(meter(MARKUP)).to_csv(folder / "meter.csv", index=False)
    command = ["backtest", str(folder / "meter.csv"), "--report", str(folder / "report.html")]
    return folder / "report.html", CliRunner().invoke(app, command, catch_exceptions=False).output


def test_the_report_of_a_bid_shows_the_lead_and_the_temperature(page, tmp_path):
    readings = simulate(1_704_326_400, 10 * 168)
    stamps = pd.to_datetime(readings.times, unit="s", utc=True).rename("timestamp")
    pd.DataFrame({"load": readings.loads, **readings.features}, stamps).to_csv(tmp_path / "a.csv")
    flags = ["--issue-at", "08:00", "--report", str(tmp_path / "a.html")]
    CliRunner().invoke(app, ["backtest", str(tmp_path / "a.csv"), *flags], catch_exceptions=False)
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator(".heading")).to_contain_text("for all of tomorrow at 08:00")
    by_lead = traces(page, "leads")[0]
    assert (by_lead["x"][0], by_lead["x"][-1]) == (1, 192)
    assert by_lead["y"][-1] > 2 * by_lead["y"][0]
    response = traces(page, "response")[1]
    slope = (response["y"][-1] - response["y"][0]) / (response["x"][-1] - response["x"][0])
    assert slope == pytest.approx(-0.9, abs=0.25)  # as simulated, for heating


@WIDTHS
def test_the_report_stands_alone(page, report, width):
    path, printed = report
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(path.as_uri())
    expect(page.locator("h1")).to_have_text(f"{MARKUP} in meter.csv")
    expect(page.locator(".verdict")).to_contain_text("BONE beat every naive forecast")
    expect(page.locator(".tiles")).to_contain_text(re.search(r"is (\S+) times", printed)[1])
    expect(page.locator("#events")).to_contain_text("Regime change")
    assert all(traces(page, chart) for chart in ("whole", "coverage", "months"))
    assert len(traces(page, "hours")[0]["y"]) == 24

    latest = traces(page, "week")[0]["x"][0]
    page.get_by_role("button", name="Earlier").click()
    assert traces(page, "week")[0]["x"][0] < latest
    page.get_by_role("button", name="Show").last.click()
    assert "regime change" in {trace["name"] for trace in traces(page, "week")}
    assert fits(page)
    assert page.requested == [path.as_uri()]

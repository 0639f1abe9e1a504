"""The live page, in headless Chromium, against a real service."""

import re
import shlex
from itertools import pairwise

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests import servers
from tests.service.support import START, WEEK, in_process, rows, scaled, seconds, stamp
from tests.web.support import HOUR, MARKUP, fits, forgive_failed_requests, meter, traces

CHANGED = "site (east) + 7"
CONTRASTS = """pills => pills.map(pill => {
  const pen = document.createElement("canvas").getContext("2d");
  const luminance = (...layers) => {
    for (pen.fillStyle of layers) pen.fillRect(0, 0, 1, 1);
    const pixel = [...pen.getImageData(0, 0, 1, 1).data];
    const [r, g, b] = pixel.map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const [style, page] = [pill, document.body].map(one => getComputedStyle(one));
  const ratio = luminance(style.color) / luminance(page.backgroundColor, style.backgroundColor);
  return Math.max(ratio, 1 / ratio);
})"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A fleet with one series in each condition."""
    with in_process(data_dir=tmp_path_factory.mktemp("web")) as api:
        api.create(CHANGED, description=MARKUP, timezone="Asia/Tokyo")
        api.create("Feeder-North", description="Straße am Hafen", limit=60)
        stuck, old = meter("stuck"), rows("old", 16 * WEEK)
        api.update(meter(CHANGED, factor=0.7) + meter("Feeder-North") + meter("healthy"))
        api.update(stuck[:-20] + scaled(stuck[-20:], 0) + meter("silent", hours_ago=72))
        api.update(old[: 5 * WEEK] + scaled(old[5 * WEEK :], 0.7))
        api.url = str(api.client.base_url)
        yield api


def open_series(page, api, series, rest=""):
    page.goto(f"{api.url}/#{httpx.QueryParams(series=series)}{rest}")
    expect(page.locator("#name")).to_have_text(series)


def test_the_fleet_shows_what_needs_attention_worst_first(page, api, any_width):
    page.goto(api.url)
    cards = page.locator("#conditions section")
    expect(cards.locator("h2")).to_have_text(
        ["Limits at risk", "Regime changes", "Data faults", "Degraded", "Silent"]
    )
    named = [card.locator("li a").all_inner_texts() for card in cards.all()]
    assert named == [["Feeder-North"], [CHANGED], ["stuck"], ["stuck"], ["old", "silent"]]
    expect(cards.nth(1)).to_contain_text(re.compile(r"New level: the load fell by \d+"))
    expect(cards.nth(1)).to_contain_text(MARKUP)
    assert fits(page)
    assert all(request.startswith(api.url) for request in page.requested)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_pill_is_legible(page, api, scheme):
    page.emulate_media(color_scheme=scheme)
    open_series(page, api, CHANGED)
    page.get_by_role("link", name="The fleet").click()
    expect(page.locator("#list")).to_contain_text("Degraded")
    assert min(page.locator(".pill").evaluate_all(CONTRASTS)) >= 4.5


def test_a_search_finds_any_part_in_any_case_by_keyboard(page, api):
    page.goto(api.url)
    search = page.get_by_role("searchbox")
    search.fill("no such meter")
    expect(page.locator("#list")).to_have_text("No id or description contains “no such meter”.")
    for text in ("der-no", "STRASSE"):
        search.fill(text)
        expect(page.locator("#list-title")).to_contain_text(text)
        expect(page.locator("#list a")).to_have_text(["Feeder-North"])
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#name")).to_have_text("Feeder-North")


def test_a_series_shows_its_readings_and_its_forecast(page, api, any_width):
    open_series(page, api, CHANGED)
    expect(page.locator("#description")).to_contain_text(MARKUP)
    drawn, last = traces(page, "#load"), api.history(CHANGED)[-1]
    shown = pd.Timestamp(last["timestamp"]).tz_convert("Asia/Tokyo")
    assert (drawn["actual"]["x"][-2], drawn["actual"]["y"][-2]) == (f"{shown:%F %R}", last["load"])
    assert drawn["forecast"]["y"][0] == pytest.approx(api.bands(CHANGED)[0, 1])
    assert {"90 % band", "changepoint", "regime change"} <= set(drawn)
    assert fits(page)
    for chart in ("#load", "#week", "#parts"):
        # At some hours a label falls on the chart's edge, and Plotly hides it.
        labels = [one.bounding_box() for one in page.locator(f"{chart} .xtick text:visible").all()]
        assert labels
        assert all(a["x"] + a["width"] < b["x"] for a, b in pairwise(labels))


def test_the_week_ahead_has_its_band_limit_peaks_and_parts(page, api):
    open_series(page, api, "Feeder-North")
    reply = api.get("/forecast", series="Feeder-North", horizon="7d", peaks=True, explain=True)
    week = traces(page, "#week")
    assert week["forecast"]["y"][:-1] == pytest.approx([one["load"] for one in reply["points"]])
    assert week["daily peak"]["y"] == pytest.approx([day["peak"]["load"] for day in reply["days"]])
    assert week["limit"]["y"] == [60, 60]
    recent = [one["parts"]["recent"] for one in reply["points"]]
    assert traces(page, "#parts")["recent"]["y"][:-1] == pytest.approx(recent)
    expect(page.locator("#peaks .pill")).to_have_count(len(reply["days"]))
    page.locator("#week .nsewdrag").hover(force=True)
    expect(page.locator("#week .hoverlayer")).to_contain_text(re.compile(r"band: [\d.]+ to \d"))


def test_it_moves_to_any_date_or_event_and_the_address_holds_the_span(page, api):
    def first_shown(date):
        page.wait_for_function(
            "date => document.querySelector('#load').data.at(2).x[0].startsWith(date)", arg=date
        )

    open_series(page, api, "old", "&days=31")
    page.get_by_label("From").fill("2024-03-01")
    first_shown("2024-03-01")
    page.reload()
    march = traces(page, "#load")["actual"]["x"]
    assert (march[0], march[-2]) == ("2024-03-01 00:00", "2024-03-31 23:00")
    page.locator("#events").get_by_role("link", name="Show").last.click()
    first_shown("2024-02-02")
    assert "regime change" in traces(page, "#load")
    page.get_by_role("link", name="Earlier").click()
    first_shown("2024-01-26")
    page.get_by_label("From").fill("2020-01-01")
    expect(page.locator("#load")).to_contain_text("There are no readings in these days.")


def test_a_pattern_is_told_as_a_change_of_swing(page, api):
    page.goto(api.url)
    told = page.evaluate("describeEvent({reason: 'pattern', size: -0.23})")
    assert told == "New daily pattern: a workday's swing between low and peak shrank by 23\u202f%"


@pytest.mark.parametrize(
    ("series", "status", "why"),
    [("stuck", "Degraded", "The readings are stuck"), ("silent", "Silent", "from 3 days ago")],
)
def test_a_meter_in_trouble_is_not_shown_as_ready(page, api, series, status, why):
    open_series(page, api, series)
    expect(page.locator("#status")).to_have_text(status)
    expect(page.locator("#doubts")).to_contain_text(why)


def test_kept_forecasts_exclusions_and_the_calendar_are_shown(page, api):
    *readings, wild = meter("audited", weeks=3)
    readings[-1]["load"] = round(readings[-1]["load"]) + 0.2  # no tie for rounding to break
    api.update([*readings, wild | {"load": 999_999}])
    api.exclude("audited", wild, {"timestamp": stamp(seconds(wild["timestamp"]) + HOUR)})
    points = [{"timestamp": one["timestamp"], "load": one["load"] + 2} for one in readings[-24:]]
    api.call("PUT", "/series/audited/forecasts/vendor", json={"points": points})
    fair = {"start": readings[-30]["timestamp"], "end": readings[-20]["timestamp"], "name": "fair"}
    api.call("POST", "/series/audited/calendar", json=fair)

    open_series(page, api, "audited")
    drawn = traces(page, "#load")
    assert drawn["vendor"]["y"][:-1] == [point["load"] for point in points]
    expect(page.locator("#scores tr").first.locator("td")).to_have_text(["24", "2", "2", "\u2013"])
    assert drawn["excluded"]["text"] == ["Excluded: 999,999"]
    assert page.locator("#load").evaluate("chart => chart.layout.yaxis.range[1]") < 200
    expect(page.locator("#last")).to_have_text(f"{readings[-1]['load']:.4g}")
    expect(page.locator("#periods .pill")).to_have_text(["Excluded", "Calendar"])
    expect(page.locator("#load")).to_contain_text("fair")
    api.call("DELETE", "/series/audited", 204)


def test_the_example_for_an_empty_series_does_it_no_harm(page, tmp_path):
    with in_process(data_dir=tmp_path) as api:
        api.create("delhi", timezone="Asia/Kolkata")
        page.goto(f"{api.client.base_url}/#series=delhi")
        expect(page.get_by_role("heading", name="delhi has no readings yet")).to_be_visible()
        _, target, *_, body = shlex.split(page.inner_text("#send-one"))
        api.call("POST", target, content=body, headers={"content-type": "application/json"})
        api.update({"series": "delhi", "timestamp": "2024-01-01T10:00:00+05:30", "load": 7})
        expect(page.locator("#last")).to_have_text("7")
        api.configure("delhi", 422, timezone="localtime")
        page.close()


def test_a_large_fleet_takes_two_requests(page, tmp_path):
    with in_process(data_dir=tmp_path) as api:
        api.update({"series": "m0", "timestamp": stamp(START), "load": 1})
        api.copy_head("m0", [f"m{n}" for n in range(1, 3000)])
        page.clock.install()
        page.goto(str(api.client.base_url))
        expect(page.locator("#counts dd").last).to_have_text("3,000")
        assert len([url for url in page.requested if "?" in url]) == 2
        page.get_by_role("link", name="Next page").click()
        expect(page.locator("#list a").first).to_have_text(sorted(f"m{n}" for n in range(3000))[50])
        page.close()


def test_figures_are_marked_old_when_redis_hangs_or_stops(page, tmp_path):
    with servers.Redis(tmp_path) as redis, in_process(redis_url=redis.url) as api:
        api.update(meter("a", weeks=1)[-3:] + meter("b", weeks=1)[-3:])
        api.url, banner = api.client.base_url, page.locator("#problem")
        page.set_viewport_size({"width": 360, "height": 640})
        page.clock.install()
        open_series(page, api, "a")
        page.locator("#periods").scroll_into_view_if_needed()
        with redis.paused():
            page.clock.fast_forward("02:00:00")
            expect(banner).to_contain_text("These figures are old")
            expect(page.locator("#last-note")).to_have_text("2 hours ago")
            expect(banner).to_be_in_viewport()
            expect(page.locator("#status .pill")).to_be_hidden()
        page.clock.fast_forward("00:06")
        expect(banner).to_be_hidden()

        api.call("DELETE", "/series/a", 204)
        page.clock.fast_forward("00:06")
        expect(banner).to_contain_text(re.compile("These figures are old.*There is no series"))
        open_series(page, api, "b")
        redis.kill()
        page.clock.fast_forward("00:06")
        expect(banner).to_contain_text(re.compile("These figures are old.*Redis"))
        page.goto(f"{api.url}/#series=a")
        expect(page.locator("#series")).to_be_hidden()
        page.close()
    forgive_failed_requests(page)


def test_a_key_that_is_given_while_the_service_is_down_opens_it_later(page, tmp_path):
    settings = {"data_dir": tmp_path, "api_key": "writes", "read_key": "reads"}

    def enter(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    with in_process(**settings) as api:
        page.goto(str(api.client.base_url))
        enter("wrong")
        expect(page.get_by_text("That key was refused.")).to_be_visible()
    enter("reads")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    with in_process(**settings, port=api.settings.port):
        expect(page.get_by_role("heading", name="No readings yet")).to_be_visible()
        page.close()
    assert not any("reads" in request for request in page.requested)
    forgive_failed_requests(page)


def test_the_api_s_page_works_offline_and_sends_requests(page, api, any_width):
    page.goto(f"{api.url}/docs")
    route = page.locator("details", has=page.get_by_text("GET /series/{id}", exact=True))
    route.locator("summary").press("Enter")
    route.get_by_role("textbox").fill(CHANGED)
    route.get_by_role("button").click()
    expect(route.get_by_role("status")).to_contain_text(MARKUP)
    assert fits(page)
    assert all(request.startswith(api.url) for request in page.requested)


def test_only_the_page_s_own_files_are_served(api):
    api.get("/static/assets.py", 404)

"""The live page's view of the fleet, in headless Chromium, against a real service."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.service.support import START, in_process, stamp
from tests.web.support import CHANGED, MARKUP, assert_usable, meter, visit


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """601 silent meters."""
    with in_process(data_dir=tmp_path_factory.mktemp("large")) as api:
        api.update({"series": "m0", "timestamp": stamp(START), "load": 1})
        api.copy_head("m0", [f"m{n}" for n in range(1, 601)])
        yield api


def test_the_fleet_shows_what_needs_attention_and_what_to_do(page, fleet, any_width):
    visit(page, fleet)
    cards = page.locator("#conditions section")
    expect(cards.locator("h2")).to_have_text(
        ["Past a limit", "Limits at risk", "Regime changes", "Data faults", "Degraded", "Silent"]
    )
    named = [card.locator("li a").all_inner_texts() for card in cards.all()]
    assert named[0] == ["Feeder-North"]
    assert named[1:] == [["Feeder-North"], [CHANGED], ["stuck"], ["stuck"], ["old", "silent"]]
    load = f"{fleet.history('Feeder-North')[-1]['load']:.4g}"
    expect(cards.nth(0)).to_contain_text(re.compile(f"was {load}, over its limit of 40.*shed"))
    expect(cards.nth(2)).to_contain_text(re.compile(r"the load fell by \d+.*nothing needs doing"))
    expect(cards.nth(2)).to_contain_text(MARKUP)
    expect(cards.nth(2)).to_contain_text(re.compile(r"began on \w+ \d+ Mar, \d\d:00 GMT\+9"))
    pills = page.locator("#list .status").all_text_contents()
    assert pills[:2] == ["Past its limit", "Ready"]
    assert pills[4:] == ["Regime change", "Data faultDegraded"]
    assert all(url.startswith(str(fleet.client.base_url)) for url in page.requested)
    assert not any("plotly" in url for url in page.requested)
    page.emulate_media(color_scheme="dark" if page.viewport_size["width"] < 400 else "light")
    assert_usable(page)


def test_a_search_finds_words_without_accents_and_is_one_step_of_history(page, fleet, user):
    visit(page, fleet)
    expect(page.locator("#list-title")).to_have_text("All series")
    entries = page.evaluate("history.length")
    user.type("Search ids and descriptions", "no such")
    expect(page.locator("#list")).to_have_text("No id or description contains “no such”.")
    for text in ("north main", "ecole", "STRASSE"):
        user.type("Search ids and descriptions", text)
        expect(page.locator("#list-title")).to_have_text(f"1 series matches “{text}”")
        expect(page.locator("#list a")).to_have_text(["Feeder-North"])
    expect(page.locator("#list .pill")).to_have_text(["Past its limit"])
    assert page.evaluate("history.length") == entries + 1
    assert_usable(page)
    page.go_back()
    expect(page.locator("#list-title")).to_have_text("All series")
    expect(page.get_by_role("searchbox")).to_have_value("")


@pytest.mark.own_clock
def test_a_large_fleet_takes_two_requests_and_has_pages(page, large):
    page.clock.install()
    visit(page, large)
    expect(page.get_by_role("link", name="Silent 601")).to_be_visible()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 3)
    assert len({url for url in page.requested if "?" in url}) == 2
    page.clock.resume()
    visit(page, large, search="m")
    expect(page.locator("#list-title")).to_have_text("601 series match “m”")

    visit(page, large, only="silent", offset=500)
    following = page.get_by_role("link", name="Next page")
    following.focus()
    seen = []
    for told in ("501 to 550", "551 to 600", "601 to 601"):
        expect(page.locator("#range")).to_have_text(f"{told} of 601, worst first")
        expect(following).to_be_focused()
        seen += page.locator("#conditions li a").all_inner_texts()
        page.keyboard.press("Enter")
    assert seen == sorted((f"m{n}" for n in range(601)), reverse=True)[500:]
    assert_usable(page)
    for only in ("degraded", "no such condition"):
        visit(page, large, only=only)
        expect(page.locator("#conditions h2")).to_have_text("Silent" if " " in only else "Degraded")


@pytest.mark.own_clock
def test_a_page_a_refresh_and_back_keep_the_row_and_the_focus(page, large):
    page.set_viewport_size({"width": 390, "height": 500})
    page.clock.install()
    visit(page, large, after="m0")
    following, names = (
        page.get_by_role("link", name="Next page"),
        sorted(f"m{n}" for n in range(601)),
    )
    following.focus()
    page.evaluate("scrollTo(0, 40)")
    page.keyboard.press("Enter")
    expect(page.locator("#list a").first).to_have_text(names[51])
    expect(following).to_be_focused()
    assert page.evaluate("scrollY") == 40

    row = page.get_by_role("link", name=names[90], exact=True)
    row.focus()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 1000
    large.edit_head(names[90], description="changed meanwhile")
    page.clock.fast_forward("00:06")
    expect(page.locator("#list")).to_contain_text("changed meanwhile")
    expect(row).to_be_focused()
    assert page.evaluate("scrollY") == scrolled

    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_be_focused()
    assert page.evaluate("scrollY") == 0
    page.go_back()
    expect(row).to_be_focused()
    assert page.evaluate("scrollY") == scrolled


def test_a_corrupt_series_is_a_condition_with_a_remedy(page, user, tmp_path):
    with in_process(data_dir=tmp_path) as api:
        api.update(meter("head", 1)[-3:] + meter("model", 1)[-3:])
        api.tamper("head", head=b"damaged")
        api.tamper("model", agent=b"damaged")
        visit(page, api)
        expect(page.locator("#conditions h2")).to_have_text(["Corrupt"])

        user.press("model", role="link")
        expect(page.locator("#status")).to_have_text("Corrupt")
        assert api.get("/series", prefix="model")["series"][0]["conditions"] == ["corrupt"]
        assert_usable(page)
        user.press("Rebuild the model")
        user.press("Rebuild")
        user.press("Close")
        expect(page.locator("#status")).to_have_text("Warming up")

        visit(page, api, series="head")
        user.press("Delete the series")
        user.press("Delete for good")
        expect(page.locator("#conditions h2")).to_have_text(["Nothing needs attention"])
        page.close()


@pytest.mark.own_clock
def test_the_example_for_an_empty_series_does_it_no_harm(page, api):
    api.create("delhi", timezone="Asia/Kolkata")
    page.clock.install()
    visit(page, api, series="delhi")
    expect(page.get_by_role("heading", name="delhi has no readings yet")).to_be_visible()
    assert_usable(page)
    _, target, *_, body = shlex.split(page.inner_text("#send-one"))
    api.call("POST", target, content=body, headers={"content-type": "application/json"})
    api.update({"series": "delhi", "timestamp": "2024-01-01T10:00:00+05:30", "load": 7})
    page.clock.fast_forward("00:06")
    expect(page.locator("#last")).to_have_text("7")
    api.configure("delhi", 422, timezone="localtime")


def test_the_api_s_page_works_offline_and_sends_requests(page, fleet, any_width):
    page.goto(f"{fleet.client.base_url}/docs")
    route = page.locator("details", has=page.get_by_text("GET /series/{id}", exact=True))
    route.locator("summary").press("Enter")
    route.get_by_role("textbox").fill(CHANGED)
    route.get_by_role("button").click()
    expect(route.get_by_role("status")).to_contain_text(MARKUP)
    assert all(url.startswith(str(fleet.client.base_url)) for url in page.requested)
    assert_usable(page)


def test_only_the_page_s_own_files_are_served(api):
    for name in ("assets.py", "%2e%2e/assets.py", "index.html", "live"):
        api.get(f"/static/{name}", 404)
    tag = api.client.get("/static/live/main.js").headers["etag"]
    api.call("GET", "/static/live/main.js", 304, headers={"If-None-Match": tag})

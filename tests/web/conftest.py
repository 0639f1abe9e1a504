import time

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import require
from tests.service.support import WEEK, in_process, rows, scaled
from tests.web.support import CHANGED, MARKUP, NOW, Operator, meter

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--js-flags=--max-opt=1",  # no page lives long enough to repay the optimising compilers
]
PLACE = {"timezone_id": "Europe/Paris", "locale": "en-US"}
PATIENCE_MS = 90_000


# Playwright runs an event loop in this thread, so it must not outlive the tests that use it.
@pytest.fixture(scope="package")
def profile(tmp_path_factory):
    """The tests share its cache of compiled scripts. The page stores nothing beyond its tab."""
    chromium = require("chromium-headless-shell")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch_persistent_context(
            tmp_path_factory.mktemp("profile"), executable_path=chromium, args=FLAGS, **PLACE
        )
        yield launched
        launched.close()


@pytest.fixture(scope="package", autouse=True)
def _fixed_clock():
    """These tests always begin at `NOW`. The page takes its time from the service."""
    real = time.time
    offset = NOW - real()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: real() + offset)
        yield


@pytest.fixture
def page(profile, request):
    """A page that notes its console's errors and all that it requests."""
    sets_clock = request.node.get_closest_marker("own_clock")  # which holds for a whole profile
    page = profile.browser.new_page(**PLACE) if sets_clock else profile.new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.errors, page.requested = [], []
    page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    page.close()
    # The browser itself logs each request that is refused.
    assert [line for line in page.errors if "Failed to load resource" not in line] == []


@pytest.fixture(params=[1280, 320], ids=["desk", "phone"])
def any_width(page, request):
    page.set_viewport_size({"width": request.param, "height": 800})


@pytest.fixture(params=[(1280, True), (390, False)], ids=["desk by keyboard", "phone by pointer"])
def user(page, request):
    width, by_keyboard = request.param
    page.set_viewport_size({"width": width, "height": 800})
    return Operator(page, by_keyboard)


@pytest.fixture(scope="package")
def fleet(tmp_path_factory):
    """A series in each condition. No test changes it."""
    with in_process(data_dir=tmp_path_factory.mktemp("fleet")) as api:
        api.create(CHANGED, description=MARKUP, timezone="Asia/Tokyo")
        api.create("Feeder-North", description="École de la Straße, main feeder", limit=40)
        stuck, old = meter("stuck"), rows("old", 10 * WEEK)
        api.update(meter(CHANGED, factor=0.5) + meter("Feeder-North") + meter("healthy"))
        api.update(stuck[:-20] + scaled(stuck[-20:], 0) + meter("silent", 2, hours_ago=72))
        api.update(old[: 5 * WEEK] + scaled(old[5 * WEEK :], 0.5))
        yield api


@pytest.fixture(scope="package")
def api(tmp_path_factory):
    """For tests that make series of their own."""
    with in_process(data_dir=tmp_path_factory.mktemp("own")) as api:
        yield api

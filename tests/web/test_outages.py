"""The page behind a real reverse proxy, under a path, while what is beneath it fails."""

import json
import re
import socket
import threading

import pytest
from playwright.sync_api import expect

from bone_service import app
from tests import servers
from tests.service.support import in_process
from tests.web.support import assert_usable, meter, traces

NGINX = """
daemon off; master_process off; pid pid; error_log stderr;
events {}
http {
  access_log off;
  %(folders)s
  server {
    listen 127.0.0.1:%(port)s;
    location = /elsewhere { default_type text/html; return 200 "<title>Another site</title>"; }
    location /grid/bone/ {
      default_type text/html;
      if (-f %(folder)s/signed-out) { return 200 "<!doctype html><h1>Sign in</h1>"; }
      client_max_body_size 32m;
      proxy_pass http://127.0.0.1:%(upstream)s/;
    }
  }
}
"""


class Proxy(servers.Process):
    """nginx, as docs/live-page.md sets it up. With the file `signed-out`, it asks to sign in."""

    def __init__(self, folder):
        program = servers.require("nginx", "nginx-light")
        super().__init__(folder, [program, "-p", folder, "-e", "stderr", "-c", "nginx.conf"])
        self.port, self.upstream = servers.free_port(), servers.free_port()
        self.url = f"http://127.0.0.1:{self.port}/grid/bone/"
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(NGINX % (vars(self) | {"folders": folders}))

    def is_ready(self):
        with socket.create_connection(("127.0.0.1", self.port)):
            return True


@pytest.fixture
def proxy(tmp_path):
    with Proxy(tmp_path / "proxy") as proxy:
        yield proxy


def soon(page, condition):
    """Has the page refresh until a `condition` of Playwright's holds."""

    def holds():
        page.clock.fast_forward("00:06")
        try:
            condition(timeout=1000)
        except AssertionError:
            return False
        return True

    servers.wait_for(holds, "the page")


@pytest.mark.own_clock
def test_under_a_path_it_says_when_redis_or_the_proxy_fail_and_recovers(page, proxy, tmp_path):
    with (
        servers.Redis(tmp_path) as redis,
        in_process(redis_url=redis.url, port=proxy.upstream, redis_timeout=60) as api,
    ):
        api.update(meter("a", weeks=1)[-3:] + meter("b", weeks=1)[-3:])
        banner = page.locator("#problem")

        def says(text):
            soon(page, lambda **wait: expect(banner).to_contain_text(re.compile(text), **wait))

        page.set_viewport_size({"width": 360, "height": 640})
        page.clock.install()
        page.goto(proxy.url)
        expect(page.locator("#list a")).to_have_text(["a", "b"])
        with redis.paused():
            page.get_by_role("link", name="a", exact=True).click()
            expect(page.get_by_role("heading", name="Waiting for the service")).to_be_visible()
            page.go_back()
            expect(page.locator("#list a")).to_have_text(["a", "b"])
            says("These figures are old.*Waiting for the service")
        soon(page, expect(banner).to_be_hidden)

        page.get_by_role("link", name="a", exact=True).click()
        assert len(traces(page, "#load")["actual"]["x"]) == 4
        page.get_by_role("button", name="Delete the series").scroll_into_view_if_needed()
        redis.kill()
        says("These figures are old.*Redis")
        page.clock.fast_forward("02:00:00")
        expect(banner).to_contain_text("2 hours ago")
        expect(banner).to_be_in_viewport()
        expect(page.locator("#status")).to_be_hidden()
        assert_usable(page)

        page.get_by_role("button", name="Settings").click()
        page.get_by_label("Limit", exact=True).fill("7")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Redis")
        redis.start()
        soon(page, expect(banner).to_be_hidden)
        page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Close").click()
        assert api.get("/series/a")["limit"] == 7

        (proxy.folder / "signed-out").touch()
        says("sign-in page. Reload this page")
        (proxy.folder / "signed-out").unlink()
        api.call("DELETE", "/series/a", 204)
        says("These figures are old.*There is no series")
    says("does not answer: its proxy says 502")
    assert all(url.startswith(proxy.url) for url in page.requested)


@pytest.mark.own_clock
def test_it_says_that_the_service_is_starting(page, proxy, tmp_path, monkeypatch):
    started, prepare = threading.Event(), app._prepare_store

    async def held(engine):
        return started.is_set() and await prepare(engine)

    monkeypatch.setattr(app, "_prepare_store", held)
    with in_process(data_dir=tmp_path, port=proxy.upstream, until="/healthz"):
        page.clock.install()
        page.goto(proxy.url)
        expect(page.locator("h1")).to_have_text("The service is starting")
        started.set()
        soon(
            page, lambda **wait: expect(page.locator("h1")).to_have_text("No readings yet", **wait)
        )
        expect(page.locator("#send-file")).to_contain_text(f"--url {proxy.url[:-1]}")
        assert_usable(page)
        page.close()


@pytest.mark.own_clock
def test_a_key_that_is_given_while_the_service_is_down_opens_it_later(page, tmp_path):
    page.clock.install()
    with in_process(data_dir=tmp_path, api_key="key") as api:
        page.goto(str(api.client.base_url))
        page.get_by_label("API key").fill("key")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    with in_process(data_dir=tmp_path, api_key="key", port=api.settings.port):
        soon(page, expect(page.get_by_role("heading", name="No readings yet")).to_be_visible)
        page.close()


FORGE = """async ([url, body]) => {
  const json = { "Content-Type": "application/json" };
  await Promise.allSettled([
    fetch(`${url}/update`, { method: "POST", mode: "no-cors", body }),
    fetch(`${url}/update`, { method: "POST", mode: "no-cors", body: new Blob([body]) }),
    fetch(`${url}/update`, { method: "POST", headers: json, body }),
    fetch(`${url}/series/victim`, { method: "DELETE" }),
  ]);
  const frame = Object.assign(document.createElement("iframe"), { src: `${url}/` });
  await new Promise((onload) => document.body.append(Object.assign(frame, { onload })));
}"""


def test_another_site_can_neither_write_nor_frame_the_page(page, proxy, api):
    api.create("victim")
    body = json.dumps(meter("forged", weeks=1)[-1])
    page.goto(f"http://127.0.0.1:{proxy.port}/elsewhere")
    page.evaluate(FORGE, [str(api.client.base_url), body])
    api.get("/series/victim")
    api.get("/series/forged", 404)
    assert any("frame-ancestors" in line for line in page.errors)
    page.errors.clear()

"""Every ```sh and ```python block of the manual runs, in order, against a real service."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest

from bone_core.forecasting import simulate
from tests import servers
from tests.service.support import in_process

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
_SHARED_PROGRAMS = "from bone_service.device import use_device; use_device('cpu')\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with in_process(data_dir=tmp_path_factory.mktemp("store"), demo=True) as api:
        address = str(api.client.base_url).rstrip("/")
        forecast = f"{address}/forecast?series=simulated-meter"
        servers.wait_for(lambda: httpx.get(forecast).is_success, "the simulated meter", 300)
        yield address


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "(?:sh|python)")],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, url, tmp_path):
    servers.require("curl")
    meter = simulate(1_704_067_200, 1000)
    stamps = pd.to_datetime(meter.times, unit="s", utc=True).rename("timestamp")
    pd.DataFrame({"load": meter.loads, **meter.features}, stamps).to_csv(tmp_path / "meter.csv")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = servers.environment(data_dir=tmp_path) | {"PATH": path}
    for language, command in [("sh", ["bash", "-eo", "pipefail"]), ("python", [sys.executable])]:
        script = "\n".join(blocks(page, language)).replace("http://127.0.0.1:8000", url)
        if language == "python" and "bone_core.forecasting" in script:
            script = _SHARED_PROGRAMS + script
        done = subprocess.run(
            [*command, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]

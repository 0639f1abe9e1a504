"""The manual's agent, served over HTTPS from a module outside the package."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from structlog.testing import capture_logs

from bone_client import Client, ClientError
from bone_core.forecasting import Forecaster, simulate
from bone_service import own_agents, server
from bone_service.errors import Invalid
from bone_service.settings import Settings, load
from tests import servers
from tests.service.support import START, WEEK, Api, bone, in_process, renamed, rows

MANUAL = (Path(__file__).parents[2] / "docs" / "own-agent.md").read_text()


@pytest.fixture
def config(tmp_path, monkeypatch):
    """The manual's two files. This process forgets them afterwards."""
    for name, text in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", MANUAL, re.DOTALL):
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(own_agents, "LOADED", {})
    return tmp_path / "bone.toml"


def test_it_is_served_over_https_and_survives_a_restart(config, tmp_path):
    authority, tls = servers.certificates(tmp_path)
    settings = {"config": config, "api_key": "a-secret", "log_level": "warning", **tls}
    *past, following = rows("mine", 2 * WEEK)
    pd.DataFrame(past).to_csv(tmp_path / "meter.csv", index=False)
    with (
        servers.Service(tmp_path / "service", **settings) as service,
        Client(service.url, api_key="a-secret", ca_file=authority, timeout=600) as client,
    ):
        assert client.configure("mine", agent="mine").agent == "mine"
        flags = "import", tmp_path / "meter.csv", "--url", service.url
        assert "--ca-file" in bone({"api_key": "a-secret"}, *flags).output
        assert bone({"api_key": "a-secret", "ca_file": authority}, *flags).exit_code == 0
        before = client.forecast("mine", horizon="24h").points
        assert before[0].load == pytest.approx(following["load"], rel=0.2)
        client.update(renamed(past, "default-agent"))
        assert client.forecast("default-agent", horizon="24h").points != before
        with pytest.raises(ClientError, match="unknown agent"):
            client.configure("other", agent="my_agent:make")

        check = [sys.executable, "-m", "bone_service.healthcheck"]
        environment = servers.environment(port=service.port)
        assert subprocess.run(check, env=environment).returncode == 0
        service.kill()
        assert subprocess.run(check, env=environment, capture_output=True).returncode == 1
        stored = Api(None, Settings(data_dir=service.folder))
        revision = stored.stored("mine")["revision"]
        service.start()
        assert client.forecast("mine", horizon="24h").points == before
        assert stored.stored("mine")["revision"] == revision  # read back, not relearnt
        client.update([following])
        after = client.forecast("mine", horizon="24h").points

        stored.edit_head("mine", layout="that of other code")
        assert client.forecast("mine", horizon="24h").points == after
        servers.wait_for(lambda: b"other code" not in stored.stored("mine")["head"], "relearning")
    lines = [json.loads(line) for line in service.log.splitlines()]
    (audit,) = [line for line in lines if line["event"] == "audit" and line["status"] == 201][:1]
    assert (audit["key"], audit["body"]) == ("api_key", {"agent": "mine"})
    assert audit["timestamp"]
    # The query relearns for itself, and then the clock does so for good.
    assert [line["agent"] for line in lines if "shape" in line["event"]] == ["mine", "mine"]
    assert "a-secret" not in service.log

    with capture_logs() as lines, in_process(data_dir=service.folder) as without:
        assert without.update(rows("mine", 2 * WEEK + 1)[-1])["applied"] == 1
        reply = without.get("/forecast", series="mine")
        assert (reply["status"], reply["observations"]) == ("degraded", 2 * WEEK + 1)
        assert "'mine' is missing from `agents`" in reply["status_reason"]
        assert without.get("/series/mine")["agent"] == "mine"
        assert without.metric("bone_fleet_series_in", condition="degraded") == 1
    assert any("'mine' is missing" in line.get("detail", "") for line in lines)

    # This comes last, as loading the configuration makes the agent known to this process.
    library = Forecaster(agent=load(config, agent="mine").agent.recipe())
    state, _ = library.learn(library.init(), simulate(START, len(past)))
    medians = library.forecast(state, 24 * 3600).medians
    assert [point.load for point in before] == pytest.approx(medians, rel=1e-6)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('mine = "absent_module:make"', "No module named 'absent_module'"),
        ('mine = "my_agent:other"', "no attribute 'other'"),
        ('mine = "my_agent"', "MODULE:FUNCTION"),
        ('mine = "builtins:str"', "returns a str, not a bone_core.Agent"),
        ('rl-pr = "my_agent:make"', "built in"),
        ('"My Agent" = "my_agent:make"', "small letters"),
    ],
)
def test_code_that_cannot_be_used_stops_the_start_with_the_cause(config, line, cause):
    config.write_text(f"[agents]\n{line}\n")
    with pytest.raises(Invalid, match=cause):
        load(config)


def test_a_start_that_fails_late_ends_the_process(config, tmp_path):
    """The agent can be made, as the settings check, and fails only when it is compiled."""
    with (tmp_path / "my_agent.py").open("a") as module:
        module.write("\nimport bone_core\nbone_core.Agent.step = lambda *_: 1 / 0\n")
    service = servers.Service(tmp_path / "service", config=config, agent="mine").start(wait=False)
    try:
        assert service.process.wait(120) == 1
    finally:
        service.kill()
    assert "start-up failed" in service.log
    assert "ZeroDivisionError" in service.log


def test_it_can_be_the_default_and_takes_no_hyperparameters(config):
    assert load(config, agent="mine").agent.recipe().name == "mine"
    with pytest.raises(Invalid, match="takes no hyperparameters"):
        load(config, agent={"name": "mine", "hazard": 0.1})


def test_a_certificate_that_cannot_be_used_stops_the_start(tmp_path):
    authority, tls = servers.certificates(tmp_path)
    for wrong in ({"tls_key": None}, {"tls_cert": authority}, {"tls_key": tmp_path / "absent"}):
        with pytest.raises(Invalid, match="tls_cert, tls_key"):
            server.options(load(**tls | wrong))
    with pytest.raises(ClientError, match="authority"):
        Client(ca_file=tmp_path / "absent")

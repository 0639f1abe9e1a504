import re
from pathlib import Path

import jax
import pytest
from typer.testing import CliRunner

from bone_service.cli import app
from bone_service.device import use_device
from bone_service.errors import Invalid
from bone_service.settings import Settings, load
from bone_service.stores import open_store


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "bone.toml"
    path.write_text(
        'port = 1\nstep = "15min"\ncountry = "FR"\n[agent]\nname = "rl-pr"\nhypotheses = 3\n'
    )
    return path


def test_flags_beat_variables_which_beat_the_file(config, monkeypatch):
    monkeypatch.setenv("BONE_PORT", "2")
    monkeypatch.setenv("BONE_STEP", "PT30M")
    monkeypatch.setenv("BONE_METRICS_WATCH", "a, b")
    settings = load(config, port=3, host=None)
    assert (settings.port, settings.step, settings.country) == (3, 1800, "FR")
    assert settings.agent.root == {"name": "rl-pr", "hypotheses": 3}
    assert (settings.host, settings.metrics_watch) == ("127.0.0.1", ("a", "b"))


@pytest.mark.parametrize("agent", ["c-aci", '{"name": "c-aci", "drift": 0.001}'])
def test_an_agent_in_a_variable_replaces_the_files_whole(config, monkeypatch, agent):
    monkeypatch.setenv("BONE_AGENT", agent)
    assert str(load(config).agent) == agent


@pytest.mark.parametrize(
    ("variable", "value", "named"),
    [
        ("BONE_PORT", "tcp://10.0.0.1:80", "port"),
        ("BONE_STEP", "7min", "step"),
        ("BONE_TIMEZONE", "Paris", "timezone"),
        ("BONE_AGENT", "rl-opur", "agent"),
        ("BONE_DEVICE", "tpu", "device"),
        ("BONE_READ_KEY", "secret", "read_key"),
        ("BONE_REDIS_ULR", "redis://:secret@host", "BONE_REDIS_URL"),
        ("BONE_REDIS_URL", "redsi://:secret@host", "redis_url"),
        ("BONE_REDIS_URL", "redis://:secret/x@host", "redis_url"),
        ("BONE_REDIS_URL", "redis+sentinel://:secret@host:1", "redis_url"),
        ("BONE_CONFIG", "absent.toml", "absent.toml"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(monkeypatch, tmp_path, variable, value, named):
    monkeypatch.setenv(variable, value)
    with pytest.raises(Invalid, match=named) as raised:
        open_store(load(data_dir=tmp_path))
    assert "secret" not in str(raised.value)


def test_an_unknown_key_in_the_file_stops_the_service(config):
    config.write_text("prot = 8000\n")
    result = CliRunner().invoke(app, ["serve", "--config", str(config)])
    assert result.exit_code == 1
    assert "prot" in result.output


def test_listening_beyond_loopback_needs_a_key_or_a_flag(monkeypatch, tmp_path):
    started = []
    monkeypatch.setenv("BONE_DATA_DIR", str(tmp_path))
    monkeypatch.setattr("uvicorn.run", lambda app, host, **_: started.append(host))
    for stub in ("app.create_app", "logs.configure", "device.use_device"):
        monkeypatch.setattr(f"bone_service.{stub}", lambda _: None)
    command = ["serve", "--host", "0.0.0.0"]
    assert "--allow-open" in CliRunner().invoke(app, command).output
    assert started == []
    CliRunner().invoke(app, [*command, "--allow-open"])
    CliRunner().invoke(app, command, env={"BONE_API_KEY": "key"})
    assert started == ["0.0.0.0"] * 2


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="this machine has a GPU")
def test_asking_for_an_absent_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    with pytest.raises(Invalid, match="no GPU"):
        use_device("gpu")


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    assert set(Settings.model_fields) <= set(re.findall(r"^\| `(\w+)`", page, re.MULTILINE))

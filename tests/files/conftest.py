from types import SimpleNamespace

import pandas as pd
import pytest
from typer.testing import CliRunner

from bone_core.forecasting import simulate
from bone_service.cli import app
from tests.service.support import in_process


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """Its low limit on rows makes an import split its batches."""
    with in_process(
        data_dir=tmp_path_factory.mktemp("files"), api_key="a-key", max_rows=400
    ) as api:
        yield SimpleNamespace(url=str(api.client.base_url), key="a-key")


@pytest.fixture
def bone(tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and expects that exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, **env):
        result = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


@pytest.fixture
def meter(tmp_path):
    """Six simulated weeks, also saved as meter.csv. The load falls by 30 % after five."""
    readings = simulate(1_704_067_200, 6 * 168)
    stamps = pd.to_datetime(readings.times, unit="s", utc=True).strftime("%Y-%m-%dT%H:%M:%SZ")
    frame = pd.DataFrame({"timestamp": stamps, "load": readings.loads, **readings.features})
    frame.loc[5 * 168 :, "load"] *= 0.7
    frame = frame.round(2)
    frame.to_csv(tmp_path / "meter.csv", index=False)
    return frame

"""The deployment files, as their own programs read them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus" / "rules.yml"
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}
DASHBOARDS = {
    path.stem: json.loads(path.read_text())
    for path in sorted((DEPLOY / "grafana" / "dashboards").glob("*.json"))
}


def tool(name):
    """The path of a program from conda-forge. Without it the test is skipped, or under CI fails."""
    search = os.pathsep.join([str(Path(sys.prefix, "tools", "bin")), os.environ.get("PATH", "")])
    if path := shutil.which(name, path=search):
        return path
    install = "micromamba create -y -p .venv/tools -c conda-forge docker-compose kustomize"
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop(f"{name} is missing. Install it with: {install}")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose(folder, *flags, **variables):
    """The services of docker-compose.yml, given these variables in `.env` and no others."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    if variables:
        (folder / ".env").write_text("".join(f"{k}='{v}'\n" for k, v in variables.items()))
    text = run(
        tool("docker-compose"), *flags, "config", "--format=json", cwd=folder, env={"HOME": folder}
    )
    return json.loads(text.replace("$$", "$"))["services"]

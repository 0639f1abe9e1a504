"""The deployment files, as their own programs read them."""

import json
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.servers import require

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
        require("docker-compose"),
        *flags,
        "config",
        "--format=json",
        cwd=folder,
        env={"HOME": folder},
    )
    return json.loads(text.replace("$$", "$"))["services"]

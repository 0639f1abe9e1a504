"""The flags of the commands that talk to a running service."""

from pathlib import Path
from typing import Annotated

import typer

LOCAL = "http://127.0.0.1:8000"

Url = Annotated[str, typer.Option(help="The service.")]
ApiKey = Annotated[str | None, typer.Option(envvar="BONE_API_KEY", help="The service's key.")]
CaFile = Annotated[
    Path | None,
    typer.Option(envvar="BONE_CA_FILE", help="The service's private authority, in PEM."),
]

"""`bone serve`, `bone export` and `bone restore`."""

import asyncio
import ipaddress
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import BoneError, Invalid
from .reading import Config, plain_errors

if TYPE_CHECKING:
    from collections.abc import Awaitable

    from ..backup import Copied
    from ..engine.engine import Engine
    from ..stores.base import Store

Only = Annotated[list[str] | None, typer.Option("--series", help="Just this series; repeatable.")]


@plain_errors()
def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="The port to listen on.", show_default="8000")
    ] = None,
    config: Config = None,
    demo: Annotated[bool, typer.Option("--demo", help="Add five simulated meters.")] = False,
    allow_open: Annotated[
        bool, typer.Option("--allow-open", help="Listen beyond loopback without a key.")
    ] = False,
) -> None:
    """Serve the API and the live page."""
    import uvicorn

    from .. import logs, server
    from ..app import create_app
    from ..device import use_device
    from ..settings import load

    settings = load(config, host=host, port=port, demo=demo or None, allow_open=allow_open or None)
    if not (settings.is_keyed or settings.allow_open or _is_loopback(settings.host)):
        raise Invalid(
            f"host: on {settings.host}, anyone who can connect could read and change the data. "
            "Set BONE_API_KEY or BONE_KEYS_FILE, or give --allow-open."
        )
    options = server.options(settings)
    logs.configure(settings.log_level)
    use_device(settings.device)
    # By default the event loop waits 5 ms for a busy thread, each time that it lets one run.
    sys.setswitchinterval(0.0002)
    uvicorn.run(create_app(settings), **options)


@plain_errors()
def export(
    file: Annotated[Path, typer.Argument(help="The file to write.", dir_okay=False)],
    series: Only = None,
    config: Config = None,
) -> None:
    """Copy series, whole, from the configured store to a file. The service may be running."""
    from .. import backup
    from ..settings import load
    from ..stores import open_store
    from ..stores.sqlite import SQLiteStore

    source = open_store(load(config), create=False, prepare=False)
    try:
        # An export that fails halfway, or lacks a series, must not replace an earlier, whole one.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            target = SQLiteStore(written := Path(folder, file.name))
            copied = _run(backup.copy(source, target, series or (), replace=False), source, target)
            if not (copied.series or copied.stations or copied.problems):
                raise Invalid(
                    f"The store has no series, so {file} is left as it was. Check BONE_REDIS_URL, "
                    "BONE_REDIS_PREFIX or BONE_DATA_DIR."
                )
            if copied.problems and file.exists():
                file = file.with_name(f"{file.name}.partial")
            if copied.series or copied.stations:
                written.replace(file)
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}.") from error
    _report(f"Exported {copied} to {file}.", copied.problems)


@plain_errors()
def restore(
    file: Annotated[Path, typer.Argument(help="An export.", exists=True, dir_okay=False)],
    series: Only = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite existing series.")] = False,
    config: Config = None,
) -> None:
    """Copy series, whole, from an export or a SQLite store to the configured store."""
    from .. import backup
    from ..device import use_device
    from ..engine.engine import Engine
    from ..settings import load
    from ..stores import open_store
    from ..stores.sqlite import SQLiteStore

    settings = load(config)
    use_device("cpu")
    source = SQLiteStore(file, "ro")
    engine = Engine(open_store(settings), settings)

    async def checked() -> "Copied":
        await source.check()
        return await backup.restore(source, engine, series or (), replace)

    copied = _run(checked(), source, engine)
    _report(f"Restored {copied} from {file}.", copied.problems)


def _run(copying: "Awaitable[Copied]", *opened: "Store | Engine") -> "Copied":
    async def run() -> "Copied":
        try:
            return await copying
        finally:
            for one in opened:
                await one.close()

    return asyncio.run(run())


def _report(done: str, problems: list[str]) -> None:
    typer.echo(done)
    if problems:
        raise BoneError("\n".join([f"Not whole, in {len(problems):,} cases:", *problems]))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

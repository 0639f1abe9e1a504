"""`bone upgrade`: relearn the series that another version's model wrote."""

import asyncio
from collections import Counter
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ..errors import BoneError, Corrupt, NotFound
from .reading import Config, plain_errors

if TYPE_CHECKING:
    from ..engine.engine import Engine
    from ..engine.stored.head import Head

_PAGE = 16


@plain_errors()
def upgrade(config: Config = None) -> None:
    """Bring every stored series up to this version. The service may be running.

    Each series is committed by itself, so the command can be stopped and run again.
    """
    from ..device import use_device
    from ..engine.engine import Engine
    from ..settings import load
    from ..stores import open_store

    settings = load(config)
    use_device(settings.device)
    counts, problems = asyncio.run(_upgrade(Engine(open_store(settings, create=False), settings)))
    typer.echo(f"Relearnt {counts[True]:,} series; {counts[False]:,} were up to date.")
    if problems:
        raise BoneError("\n".join([f"Left out {len(problems):,}:", *problems]))


async def _upgrade(engine: "Engine") -> tuple[Counter[bool], list[str]]:
    from ..engine import edits, stations
    from ..engine.totals import following, membership

    counts: Counter[bool] = Counter()
    problems: list[str] = []

    async def one(series: str, head: "Head | None") -> None:
        try:
            counts.update([await edits.upgrade(engine, series)])
            if head and head.members:
                names = (await membership.members_of(engine, series)).followed
                await following.link(engine, series, names)
        except Corrupt as error:
            problems.append(str(error))
        except NotFound:
            pass  # deleted meanwhile
        progress.advance(task)

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    try:
        with Progress(*columns, console=Console(stderr=True)) as progress:
            task = progress.add_task("Series", total=await engine.store.count())
            after = ""
            while names := await engine.store.names(after, _PAGE):
                heads = await engine.heads(names)
                await asyncio.gather(*map(one, heads, heads.values()))
                after = names[-1]
        for name in await engine.stations.store.names("", stations.MAX_STATIONS):
            try:
                await stations.upgrade(engine, name)
            except Corrupt as error:
                problems.append(str(error))
    finally:
        await engine.close()
    return counts, problems

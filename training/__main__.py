"""Make the weights of both networks from a folder of measured series. See docs/forecasting.md."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.resources import files
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import typer

from training import plans

PACKAGE = Path(str(files("bone_core.forecasting"))) / "weights"
WORK = Path("build/training")


def main(
    data: Annotated[Path, typer.Argument(help="A folder of Parquet files, one for each source.")],
    out: Annotated[Path, typer.Option(help="The folder for the weights.")] = PACKAGE,
    only: Annotated[str | None, typer.Option(help="outlook or next_step.")] = None,
    effort: Annotated[float, typer.Option(help="Multiplies the corpus and the steps.")] = 1.0,
    work: Annotated[Path, typer.Option(help="The folder for the first rounds' weights.")] = WORK,
    resume: Annotated[bool, typer.Option(help="Keep the rounds that are in that folder.")] = False,
    seed: int = 0,
) -> None:
    if only not in (None, *plans.PLANS):
        raise typer.BadParameter(f"--only takes {' or '.join(plans.PLANS)}")
    out.mkdir(parents=True, exist_ok=True)
    work.mkdir(parents=True, exist_ok=True)
    names = [only] if only else list(plans.PLANS)
    train = partial(
        plans.carry_out, data=data, out=out, work=work, resume=resume, effort=effort, seed=seed
    )
    with ProcessPoolExecutor(len(names), get_context("spawn")) as side_by_side:
        for origin in side_by_side.map(train, names):
            print(json.dumps(origin, indent=1))


if __name__ == "__main__":
    typer.run(main)

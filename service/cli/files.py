"""`bone inspect`, and how the commands write CSV and show a file's series."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from numpy.typing import NDArray

from .. import words
from ..files import FileError, Series
from ..times import format_duration, format_stamp
from .reading import LoadFile, reads_file

_SHOWN_SERIES = 20


@reads_file
def inspect(
    file: LoadFile,
    out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write the readings as timestamp,load[,…].")
    ] = None,
) -> None:
    """Say how a file is read, and what it holds."""
    check_outputs([file.path], out)
    table = file.read()
    typer.echo("\n".join(table.notes))
    for name, series in list(table.series.items())[:_SHOWN_SERIES]:
        typer.echo(f"\n{describe(name, series)}")
        low = series.loads.min()
        mean = series.loads.mean()
        high = series.loads.max()
        typer.echo(f"  load from {low:.8g} to {high:.8g}, mean {mean:.8g}")
    if len(table.series) > _SHOWN_SERIES:
        typer.echo(f"\nand {len(table.series) - _SHOWN_SERIES:,} more series.")
    if out:
        frames = [
            rows(name, series.times, {"load": series.loads, **_as_written(series)})
            for name, series in table.series.items()
        ]
        name_column, *columns = frames[0].columns
        if len(frames) > 1:
            columns.append(name_column)
        pd.concat(frames).to_csv(out, columns=columns, index=False)


def describe(name: str, series: Series) -> str:
    gaps = f"{series.missing:,} missing" if series.missing else "none missing"
    return (
        f"{name}: {len(series.times):,} readings, {format_duration(series.step)} apart, {gaps}\n"
        f"  {format_stamp(series.times[0])} to {format_stamp(series.times[-1])}"
    )


def rows(name: str, times: NDArray[np.int64], columns: Mapping[str, NDArray[Any]]) -> pd.DataFrame:
    """`series,timestamp` and the columns. A name that a spreadsheet would run is marked as text."""
    text = f"'{name}" if name.startswith(("=", "+", "-", "@")) else name
    return pd.DataFrame({"series": text, "timestamp": stamps(times), **columns})


def stamps(times: NDArray[np.int64]) -> NDArray[np.str_]:
    return np.datetime_as_string(times.astype("datetime64[s]"), timezone="UTC")


def check_outputs(inputs: Sequence[Path | None], *outputs: Path | None) -> None:
    """Refuse before the work is done, and never write over an input."""
    for path in filter(None, outputs):
        if path.resolve() in [source.resolve() for source in inputs if source]:
            raise FileError(f"Writing {path} would replace the file being read. Name another.")
        if not path.parent.is_dir():
            raise FileError(f"The folder {path.parent} does not exist. Create it first.")


def _as_written(series: Series) -> dict[str, Any]:
    """The features, with those of words in one column each."""
    worded = {name: values for name, values in series.features.items() if words.is_worded(name)}
    by_row = (dict(zip(worded, row, strict=True)) for row in zip(*worded.values(), strict=True))
    gathered = pd.DataFrame(map(words.gathered, by_row))
    return {n: v for n, v in series.features.items() if n not in worded} | dict(gathered)

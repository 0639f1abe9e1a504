"""`bone import`: a file's readings, sent to a running service."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from bone_client import Client, ClientError, Reading, Receipt, RowsRejected, SeriesInfo

from .. import words
from ..errors import BoneError, Incompatible
from ..files import Measured, Series, units
from ..times import format_duration, parse_duration
from .connecting import LOCAL, ApiKey, CaFile, Url, refusals_explained
from .files import describe
from .overwriting import warn_of_overwriting
from .place import At, give_weather, station_at
from .reading import LoadFile, only_series, reads_file, zone_notes

# The service learns a large batch in one pass, so batches are as large as its limits allow.
_BATCH_ROWS = 100_000
_BATCH_BYTES = 16 << 20
_TIMEOUT = 600
_OUTCOMES = ("applied", "duplicates", "corrected", "expired")
_LOSSES = ("are stored without", "have expired", "came too late")
"""What marks the service's notes on data that it did not keep. Its others are on the reading."""


@reads_file
def import_(
    file: LoadFile,
    url: Url = LOCAL,
    as_id: Annotated[
        str | None, typer.Option("--as", metavar="ID", help="The id to give the series.")
    ] = None,
    station: Annotated[
        str | None, typer.Option(metavar="ID", help="The station whose weather they take.")
    ] = None,
    at: At = None,
    api_key: ApiKey = None,
    ca_file: CaFile = None,
) -> None:
    """Send a file's readings to a running service. Running it again is safe."""
    table = file.read()
    ids = {as_id: only_series(table, "--as")[0]} if as_id else {name: name for name in table.series}
    series = {id_: table.series[name] for id_, name in ids.items()}
    typer.echo("\n".join(table.notes))
    if len(series) == 1:
        typer.echo(f"\n{describe(*next(iter(series.items())))}")
    with (
        refusals_explained(),
        Client(url, api_key=api_key, ca_file=ca_file, timeout=_TIMEOUT) as client,
    ):
        series = {id_: _in_its_unit(client, id_, one) for id_, one in series.items()}
        warn_of_overwriting(client, series)
        existing = None if at else station
        infos = [_prepare(client, name, one, file, existing) for name, one in series.items()]
        warnings = [w for one in infos for w in one.warnings + zone_notes(table, one.timezone)]
        for warning in dict.fromkeys(warnings):
            typer.echo(warning)
        sources: dict[str, Series | Measured] = dict(series)
        # A meter's own rows are sent as they are, so that its live rows can go on from them.
        if file.options.measure not in (None, "interval"):
            for id_, name in ids.items():
                sources[id_] = units.converted(id_, table.measured[name], series[id_].unit)
        counts, refusals = _send(client, sources)
        if at:
            give_weather(client, station or station_at(at, client), at, series)
    outcomes = ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in _OUTCOMES)
    typer.echo(f"\nImported {len(series):,} series: {outcomes}.")
    if refusals:
        raise BoneError("\n  ".join([f"Readings refused: {len(refusals):,}.", *refusals[:5]]))


def _in_its_unit(client: Client, name: str, series: Series) -> Series:
    """In that of the stored series, if both state one."""
    try:
        unit = client.series(name).unit if series.unit else None
    except ClientError as error:
        if error.status not in (404, 422):  # it is new, or its id will be refused with a remedy
            raise
        return series
    if unit not in (None, series.unit):
        typer.echo(f"{name!r} is converted to the series' unit, {unit}.")
    return units.converted(name, series, unit)


def _prepare(
    client: Client, name: str, series: Series, file: LoadFile, station: str | None
) -> SeriesInfo:
    """Create the series. One that exists keeps every setting that no flag names."""
    step = format_duration(series.step)
    is_new = False
    unit = series.unit
    try:
        known = client.series(name)
    except ClientError as error:
        if error.status == 422:
            raise BoneError(
                f"{name!r} is refused. {error} Give the series another with --as."
            ) from None
        if error.status != 404:
            raise
        is_new = True
    else:
        if known.totals:  # which must not mix stated units with unstated ones
            unit = None
        known_step = parse_duration(known.step or step)
        if known.observations and known_step != series.step and not file.options.step:
            keep = (
                f" To keep the series' step, give --step {known.step} --average for a power, or "
                f"--step {known.step} --measure energy for amounts."
            )
            raise Incompatible(
                f"Series {name!r} has a step of {known.step}, and the file's is {step}. Give --as "
                f"to import under another id, or --step {step} to change the series' step."
                + (keep if known_step > series.step else "")
            )
    options = file.options
    measure = None if options.measure == "interval" else options.measure
    info = client.configure(
        name,
        step=step,
        timezone=options.timezone,
        country=file.country,
        measure=measure,
        unit=unit,
        station=station,
    )
    if is_new and series.zone and not info.timezone:
        return client.configure(name, timezone=series.zone)
    return info


def _send(
    client: Client, series: Mapping[str, Series | Measured]
) -> tuple[Counter[str], list[str]]:
    counts: Counter[str] = Counter()
    refusals: list[str] = []

    def send(batch: list[Reading]) -> None:
        try:
            receipt = _post(client, batch, series[batch[0]["series"]])
        except RowsRejected as error:
            receipt = error.receipt
        except ClientError as error:
            if error.status != 413 or len(batch) == 1:
                raise
            send(batch[: len(batch) // 2])  # this service has lower limits than the default
            send(batch[len(batch) // 2 :])
            return
        counts.update({outcome: getattr(receipt, outcome) for outcome in _OUTCOMES})
        for note in receipt.notes:
            if any(loss in note for loss in _LOSSES):
                progress.console.print(note, markup=False)
        for refused in receipt.rejected:
            row = batch[refused.index]
            refusals.append(f"{row['series']} at {row['timestamp']}: {refused.reason}")
        progress.advance(task, len(batch))

    streams = [_readings(*item) for item in series.items()]
    if not any(isinstance(one, Measured) for one in series.values()):
        streams = [chain.from_iterable(streams)]
    widest = max(len(name) + sum(len(f) + 28 for f in one.features) for name, one in series.items())
    size = min(_BATCH_ROWS, _BATCH_BYTES // (100 + widest))
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("Readings", total=sum(len(one.times) for one in series.values()))
        for readings in streams:
            while batch := list(islice(readings, size)):
                send(batch)
    return counts, refusals


def _post(client: Client, batch: list[Reading], source: Series | Measured) -> Receipt:
    """Only a CSV can mark where a sample stops holding, and says that its last step is whole."""
    if not isinstance(source, Measured):
        return client.update(batch, measure="interval")
    table = pd.json_normalize([dict(reading) for reading in batch])
    features = ",".join(table.columns[3:]) or "none"
    csv = table.drop(columns="series").to_csv(index=False).encode()
    options = {"load_column": "load", "features": features, "stamps": "start"}
    return client.upload(csv, series=batch[0]["series"], measure=source.method, **options)


def _readings(name: str, series: Series | Measured) -> Iterator[Reading]:
    times = (series.times * 1000).round().astype("datetime64[ms]")
    columns = (
        np.datetime_as_string(times, "ms" if (series.times % 1).any() else "s", "UTC"),
        series.loads,
        *series.features.values(),
    )
    for stamp, load, *values in zip(*(column.tolist() for column in columns), strict=True):
        # An empty cell is left out: as null it would clear what is stored.
        features = words.gathered(dict(zip(series.features, values, strict=True)))
        yield {"series": name, "timestamp": stamp, "load": load, "features": features}

"""A CSV body as rows for the engine."""

import asyncio
from collections.abc import Mapping
from typing import cast

from bone_core.forecasting import Unit

from .. import files, words
from ..engine.engine import Engine
from ..engine.ingest import Origin
from ..engine.stored.head import Head
from ..engine.update.placing import Outcome, Row
from ..errors import Invalid, TooLarge
from ..fields import check_series
from ..files import units
from ..measures import Measure, Method
from .keys import Key

Rows = dict[str, list[Row]]

_TIME_COLUMNS = 4  # a generous allowance for columns that are no loads


async def from_csv(
    engine: Engine, key: Key, body: bytes, options: files.ReadOptions, outcome: Outcome
) -> tuple[Rows, dict[str, Origin]]:
    check_rows(_least_rows(body, options), engine.settings.max_rows)
    try:
        source = await asyncio.to_thread(files.scan, body, options, text_only=True)
        check_rows(source.size, engine.settings.max_rows)
        heads = await engine.heads(list(filter(key.reaches, source.names)))
        default = engine.new_head()
        known = {name: _known(heads.get(name), default) for name in source.names}
        table = await asyncio.to_thread(source.table, known, engine.settings.max_rows)
        _convert(table, {name: head.unit for name, head in heads.items() if head})
    except files.TooManyReadings as error:
        raise TooLarge(str(error)) from None
    except files.FileError as error:
        raise Invalid(f"{error} (Here a flag is a query parameter: ?load_column=...)") from None
    return await asyncio.to_thread(_from_table, table, options, default, outcome)


def check_rows(count: int, limit: int) -> None:
    if count > limit:
        raise TooLarge(f"The body has more than the limit of {limit:,} rows. Send it in parts.")


def _least_rows(body: bytes, options: files.ReadOptions) -> int:
    """A count that is quick, as it needs no parsing. In a wide file each load is a row."""
    lines = max(body.count(b"\n"), body.count(b"\r")) - 1
    if not options.wide or options.series:
        return lines
    counts = {mark: body.count(mark) for mark in (b"\t", b";", b"|", b",")}
    mark = next((mark for mark, count in counts.items() if count > lines), b",")
    filled = counts[mark] - 2 * body.count(2 * mark)
    others = _TIME_COLUMNS + len((options.features or "").split(","))
    return max(lines, filled - others * (lines + 2))


def _known(head: Head | None, default: Head) -> files.Known:
    if head is None:
        return files.Known(default.timezone, default.step, new=True)
    measure = None if head.measure == "interval" else head.measure
    return files.Known(head.timezone, head.step, measure, features=words.features_of(head.columns))


def _convert(table: files.Table, series_units: Mapping[str, str | None]) -> None:
    """Put the loads in the units that their series have."""
    for name, series in table.series.items():
        table.series[name] = units.converted(name, series, series_units.get(name))
        if table.series[name].unit != series.unit:
            table.notes.append(f"{name!r} is converted to the series' unit, {series_units[name]}.")
    for name, measured in table.measured.items():
        table.measured[name] = units.converted(name, measured, series_units.get(name))


def _from_table(
    table: files.Table, options: files.ReadOptions, default: Head, outcome: Outcome
) -> tuple[Rows, dict[str, Origin]]:
    """Rows that a method turns into readings go as they are, to join those of other requests."""
    outcome.duplicates += table.duplicates
    outcome.rejected += [(int(row), f"line {line}: {why}") for row, line, why in table.rejected]
    outcome.notes += table.notes
    settings = options.model_dump(include={"timezone", "measure"}, exclude_none=True)
    rows = {}
    origins = {}
    for name, series in (table.series | table.measured).items():
        try:
            check_series(name)
        except ValueError as error:
            outcome.rejected += [(row, f"series: {error}.") for row in series.rows.tolist()]
            continue
        columns = [series.rows, series.times, series.loads, *series.features.values()]
        rows[name] = [
            Row(row, at, load, dict(zip(series.features, values, strict=True)))
            for row, at, load, *values in zip(*(c.tolist() for c in columns), strict=True)
        ]
        measure: Measure | Method = (
            series.method if isinstance(series, files.Measured) else "interval"
        )
        zone = default.timezone or (table.series[name].zone if name in table.series else None)
        if_new = {"timezone": zone, **settings, "step": series.step}
        origins[name] = Origin(measure, True, if_new, cast(Unit | None, series.unit))
    return rows, origins

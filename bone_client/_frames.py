"""Readings from pandas, which is imported only by whoever has a frame."""

import re
from collections.abc import Iterator
from typing import Any

from bone_client._errors import ClientError

_OWN = ("series", "timestamp", "load")
_OF_HISTORY = ("forecast", "q05", "q95", "changepoint_probability", "excluded", "completeness")


def is_table(value: object) -> bool:
    return hasattr(value, "reset_index")


def stacked(wide: Any) -> Any:
    """A frame with a column for each series, as one with a row for each reading."""
    frame = wide.to_frame() if wide.ndim == 1 else wide
    if "timestamp" in frame.columns:
        frame = frame.set_index("timestamp")
    elif frame.index.dtype.kind != "M" and frame.index.name != "timestamp":
        raise ClientError("The frame needs a column `timestamp`, or times as its index.")
    if others := list(frame.select_dtypes(exclude="number").columns):
        raise ClientError(f"In a wide frame each column has loads, unlike {others[:20]}.")
    named = frame.rename_axis(index="timestamp", columns="series")
    return named.stack().rename("load").reset_index()


def points(table: Any) -> Iterator[dict[str, Any]]:
    """Of a forecast: its `load`, any `mean`, and quantiles in columns such as `q05`."""
    for row in rows(table, needs_load=True, passed_over=()):
        numbers = row["features"]
        quantiles = {
            f"{float(name[1:]) / 100:g}": load
            for name, load in numbers.items()
            if re.fullmatch(r"q(\d\d|\d\d?\.\d+)", name)
        }
        point = {"timestamp": row["timestamp"], "load": row["load"], "quantiles": quantiles}
        yield point | ({"mean": numbers["mean"]} if "mean" in numbers else {})


def rows(
    table: Any, needs_load: bool, passed_over: tuple[str, ...] = _OF_HISTORY
) -> Iterator[dict[str, Any]]:
    """The rows of a frame or a series as readings. One whose load is missing is a gap.

    The time is the column `timestamp`, or the index. Other columns of numbers are features, and so
    are words in a column that is categorical, or named `features.NAME` as in the history.
    """
    import pandas as pd

    frame = table.to_frame("load" if needs_load else table.name) if table.ndim == 1 else table
    if "timestamp" not in (*frame.columns, *frame.index.names):
        if not isinstance(frame.index, pd.DatetimeIndex):
            raise ClientError("The frame needs a column `timestamp`, or times as its index.")
        frame = frame.rename_axis("timestamp")
    frame = frame.reset_index(
        [n for n in frame.index.names if n in _OWN and n not in frame.columns]
    )
    if needs_load and "load" not in frame:
        raise ClientError(
            f"The frame needs a column `load`. It has {list(frame.columns)[:20]}. If each is a "
            "series, give wide=True."
        )
    if "series" in frame:
        frame = frame.astype({"series": str})
    numbers = frame.select_dtypes(["number", "bool"], "timedelta").columns
    words = frame.select_dtypes("category").columns.union(
        frame.filter(regex=r"^features\.").columns
    )
    features = {
        str(column).removeprefix("features."): column
        for column in (*numbers, *words)
        if column not in (*_OWN, *passed_over) and not str(column).startswith("forecasts.")
    }
    frame = frame.astype({column: float for column in features.values() if column in numbers})
    for row in (frame.dropna(subset="load") if needs_load else frame).to_dict("records"):
        fields = {name: row[name] for name in _OWN if name in row}
        # An empty cell is left out: as null it would clear what is stored.
        given = {name: row[column] for name, column in features.items() if pd.notna(row[column])}
        yield fields | {"features": given}

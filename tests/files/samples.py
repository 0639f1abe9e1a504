"""Small made-up files. Each load differs from the others, so a misplaced row cannot hide."""

import numpy as np
import pandas as pd

from bone_service.files import ReadOptions, read


def instants(start, count, step="1h", zone="UTC"):
    """An unbroken grid from a time on the zone's clock."""
    return pd.date_range(pd.Timestamp(start, tz=zone), periods=count, freq=step)


def loads(count):
    return 1000.25 + 37 * np.arange(count) % 1009


def table_of(header, row, times, separator="\n"):
    """A file whose rows are `row(time, load)`."""
    return separator.join([header, *map(row, times, loads(len(times)))]) + separator


def read_text(text, **options):
    return read(text.encode() if isinstance(text, str) else text, ReadOptions(**options))


def only(table):
    (series,) = table.series.values()
    return series


def seconds(times):
    return times.as_unit("s").asi8.tolist()


def assert_reads(text, times, **options):
    """The file gives exactly `loads` at `times`, and refuses no row."""
    table = read_text(text, **options)
    assert table.rejected == []
    assert only(table).times.tolist() == seconds(times)
    assert only(table).loads.tolist() == loads(len(times)).tolist()
    assert only(table).step == (times[1] - times[0]).total_seconds()
    return table

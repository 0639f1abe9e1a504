"""Home Assistant's history: a row for each change of an entity's state.

For days whose changes it has purged, it gives hourly statistics. Those come first, and are stamped
exactly on the hour, at its end.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...times import HOUR
from ..columns import listed, slug
from ..lengths import INSTANT
from ..sheet import Sheet
from ..stamps import parse_dates
from ..timing import find_timing
from ..upload import Upload

_COLUMNS = ("entity_id", "state", "last_changed")


def read(upload: Upload) -> Sheet | None:
    sheet = upload.sheet
    names = {slug(name): name for name in sheet.cells.columns}
    if sheet.cells.empty or not names.keys() >= set(_COLUMNS):
        return None
    entity, state, stamp = (names[name] for name in _COLUMNS)
    cells = sheet.cells
    notes = [*sheet.notes, "Home Assistant's history."]
    timing = find_timing(sheet, upload.options.model_copy(update={"time_column": stamp}))
    times = timing.roughly(parse_dates(timing.dates, upload.options.date_order))
    numeric = cells[state].str.match(r"\W?\d").groupby(cells[entity]).transform("any").to_numpy()
    if wordy := cells[entity][~numeric & np.isfinite(times)].unique().tolist():
        notes.append(f"Entities left out, as they have no numbers: {listed(wordy)}.")

    several = cells[entity][numeric & np.isfinite(times)].nunique() > 1

    hourly, outages = np.zeros((2, len(cells)), bool)
    for of_entity in map(np.asarray, cells.groupby(entity).indices.values()):
        rows = of_entity[np.argsort(times[of_entity], kind="stable")]
        gaps = np.diff(times[rows], append=times[rows[-1]])
        count = np.cumprod((times[rows] % HOUR == 0) & np.r_[True, gaps[:-1] > 0]).sum()
        hourly[rows[:count]] = count > 1  # a download's first state is stamped at its start
        # Hours are left out where they would repeat a value, and where none was recorded.
        states = cells[state].to_numpy()[rows]
        outages[rows] = hourly[rows] & (gaps > HOUR) & (states != np.roll(states, 1))
    if hourly.any():
        cells = cells.assign(length=np.where(hourly, "1h", INSTANT))
        notes.append(f"Rows that are hourly statistics, not changes: {hourly.sum():,}.")
    outages &= numeric & (upload.options.stamps != "start")
    ends = cells[outages].assign(**{state: ""}, length=INSTANT) if outages.any() else None
    rows = np.r_[np.flatnonzero(outages), np.flatnonzero(numeric)]
    cells = pd.concat([ends, cells[numeric]], ignore_index=True)
    return replace(
        sheet,
        cells=cells,
        lines=sheet.lines[rows],
        overfull=sheet.overfull[rows],
        notes=notes,
        measures=["sample"] * len(rows),
    ).meaning(
        time_column=stamp,
        load_column=state,
        series_column=entity if several else None,
        features="none",
        stamps="end" if hourly.any() else None,
    )

"""Registers for tariffs that take turns, named in a column: "Offtake Day", "Offtake Night"."""

import re
from dataclasses import replace

import pandas as pd

from ..columns import Kind, listed
from ..sheet import Sheet
from ..upload import Upload

_TARIFF = re.compile(
    r"\b(day|night|(off|on|mid|super off)?[- ]?peak|shoulder|low|high|normal|dag|nacht|dal|piek"
    r"|jour|nuit|tag|heures (pleines|creuses)|h[pct]|nt|t[1-4]|(tariff?|rate) ?[1-4]?)\b",
    re.IGNORECASE,
)
_MOST_LABELS = 50
_IDLE = r"[0.,]*"


def read(upload: Upload) -> Sheet | None:
    sheet = upload.sheet
    for column in sheet.columns_of(Kind.TEXT):
        labels = sheet.cells[column].unique().tolist()
        if len(labels) > _MOST_LABELS or upload.options.series in labels:
            continue
        spaced = {label: re.sub(r"[\s_]+", " ", label) for label in labels}
        bare = {
            label: _TARIFF.sub("", words).strip(" -()")
            for label, words in spaced.items()
            if _TARIFF.search(words)
        }
        if len(set(bare.values())) < len(bare) and (merged := _merged(sheet, column, bare)):
            return merged
    return None


def _merged(sheet: Sheet, column: str, bare: dict[str, str]) -> Sheet | None:
    """None unless they take turns. A tariff may have rows of zeros while another runs."""
    cells = sheet.cells.assign(**{column: sheet.cells[column].replace(bare)})
    numbers = sheet.columns_of(Kind.NUMBER)
    times = sheet.time_columns
    if not (numbers and times):
        return None
    # A stamp's second row in one tariff is another meter's, or the hour that a clock repeats.
    nth = sheet.cells.groupby([*times, column]).cumcount().rename("nth")
    keys = pd.concat([cells[[*times, column]], nth], axis=1)
    idle = cells[numbers].apply(lambda column: column.str.fullmatch(_IDLE)).any(axis=1)
    if keys[~idle].duplicated().any():
        return None
    kept = ~keys.loc[idle.sort_values(kind="stable").index].duplicated().sort_index().to_numpy(bool)
    note = f"The tariffs {listed(bare)} take turns, and are joined."
    return replace(
        sheet,
        cells=cells[kept].reset_index(drop=True),
        lines=sheet.lines[kept],
        overfull=sheet.overfull[kept],
        notes=[*sheet.notes, note],
    )

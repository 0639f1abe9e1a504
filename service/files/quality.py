"""Columns that mark some rows' numbers as no readings, such as a 0 for an hour not yet metered."""

import re
from collections.abc import Iterable

import pandas as pd

from .columns import named, slug
from .numbers import FALSE, TRUE
from .table import Mask

MISSING = "missing"
FORECAST = "forward estimate"
_HEADER = "status|quality|state|flag|validity|validation|qualit[äé]t?|statut|estado|laatu|kvalitet"
_PLAINLY = r"(?<!not )\b(?:invalid|void)\b"
_NO_READING = (
    rf"{_PLAINLY}|(?<!not )\b{MISSING}\b|^(?:bad|error|no data|not valid|not available|unavailable"
    "|ungültig|fehlend|invalide|manquante?|ongeldig)$"
)
_FORESEEN = f"^(?:{FORECAST}|forecast|projected)$"


def find_marks(cells: pd.DataFrame, words: Iterable[str], weather: bool) -> dict[str, Mask]:
    """For each such column, the rows that it marks. `words` are the columns that hold text."""
    marks = {}
    ruled_out = _NO_READING if weather else f"{_NO_READING}|{_FORESEEN}"
    for name in words:
        distinct = cells[name].drop_duplicates()
        spaced = distinct.str.lower().str.replace("_", " ")
        if is_header(name) or spaced.str.contains(rf"{_PLAINLY}|^valid$").any():
            marks[name] = cells[name].isin(distinct[spaced.str.contains(ruled_out)])
    for name in cells.columns:
        if flag := re.fullmatch(f"(?:is_)?(valid|invalid|{MISSING}|void)", slug(name)):
            marking = (*FALSE, "0") if flag[1] == "valid" else (*TRUE, "1")
            marks[name] = marks.get(name, False) | cells[name].str.lower().isin(marking)
    return {name: rows.to_numpy(bool) for name, rows in marks.items() if rows.any()}


def is_header(name: str) -> bool:
    return named(_HEADER, name)


def subjects(name: str, numeric: Iterable[str]) -> list[str]:
    """The columns that one such as `temp_quality` is named after. If none, it is of the load."""
    stem = re.sub(rf"\b({_HEADER})\b", "", slug(name).replace("_", " ")).split()
    return [other for other in numeric if stem and slug(other).startswith("_".join(stem))]

"""Which columns hold the load, the series' names and the features."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from service.files.columns import Kind, find_column, find_columns, kind_of, listed, named, slug
from service.files.options import MAX_FEATURES, FileError, ReadOptions
from service.files.sheet import Sheet
from service.files.stamps import parse_clock, spaced_range
from service.files.timing import Timing, find_timing

_LOAD = re.compile(
    r"(total|actual|system|net|electric(ity)?|energy|active)*"
    r"(load|demand|consumption|usage|power|verbrauch|consommation|consumo|demanda|value|y)?"
    r"([kmg]?wh?)?"
)
_NOT_LOAD = r"temp\w*|humid\w*|pressure|cloud\w*|wind\w*|price|cost|forecast"
_IDENTIFIER = r"\w*id|number|no|nr|index|row|code|mp[ar]n|nmi|customer|meter|series|unnamed"
_SERIES = r"(series|meter|unique|item|site)(_?id)?"
_PERIOD_NAME = re.compile(
    r"(?:(?:h[ehr]?|hour|hora|[st]?p|period|kwh)[ _]?)?(\d{1,3})[ABX*]?", re.I
)


@dataclass(frozen=True)
class Layout:
    """`loads` has several columns only in a wide file. `features` maps a name to its column."""

    sheet: Sheet
    timing: Timing
    series_columns: list[str]
    loads: list[str]
    features: dict[str, str]


def find_layout(sheet: Sheet, options: ReadOptions) -> Layout:
    if sheet.cells.empty:
        raise FileError("The file has no rows. Export it again.")
    kinds = {str(name): kind_of(cells) for name, cells in sheet.cells.items()}
    if Kind.STAMP not in kinds.values() and (slots := _day_slots(list(kinds))):
        sheet = _one_row_per_slot(sheet, slots)
        kinds = {str(name): kind_of(cells) for name, cells in sheet.cells.items()}
        options = options.model_copy(update={"load_column": "load", "features": "none"})
    timing = find_timing(sheet.cells, kinds, options)
    rest = {n: kind for n, kind in kinds.items() if n not in timing.columns + timing.unused}
    series_columns = _series_columns(sheet.cells, rest, timing, options)
    numeric = [n for n, kind in rest.items() if kind is Kind.NUMBER and n not in series_columns]

    if options.series in numeric and not (series_columns or options.load_column):
        options = options.model_copy(update={"load_column": options.series, "wide": True})
    if options.features is None:
        features = [] if options.wide else [n for n in numeric if not _is_identifier(n)]
    elif options.features.lower() in ("", "none"):
        features = []
    else:
        features = find_columns(options.features, rest, "--features")
    if options.load_column:
        load = find_column(options.load_column, rest, "--load-column")
        namesakes = [name for name in numeric if name.startswith(f"{load} (column ")]
        loads = namesakes[:1] if namesakes and load not in numeric else [load]
    elif options.wide and numeric:
        loads = [name for name in numeric if name not in features]
    else:
        loads = [_load_column(list(rest), numeric)]
    if not loads or (len(loads) > 1 and series_columns):
        raise FileError("--wide needs a column per series, and no series column. Leave it out.")
    named_features = _feature_names(features, loads)
    if len(named_features) > MAX_FEATURES:
        kept = sorted(named_features, key=lambda name: "temp" not in name)[:MAX_FEATURES]
        named_features = {name: named_features[name] for name in sorted(kept)}
        sheet.notes.append(f"Only {MAX_FEATURES} features are kept; choose them with --features.")
    return Layout(sheet, timing, series_columns, loads, named_features)


def _is_identifier(name: str) -> bool:
    if named("grid|humid|mid", name):  # these merely end in "id"
        return False
    return bool(re.fullmatch(rf"(\w+_)?({_IDENTIFIER})(_0)?|column_1", slug(name)))


def _load_column(names: list[str], numeric: list[str]) -> str:
    def plainly_load(name: str) -> bool:
        bare = slug(re.sub(r"[(\[].*", "", name)).replace("_", "")
        return bool(bare and _LOAD.fullmatch(bare))

    possible = [name for name in numeric if not (named(_NOT_LOAD, name) or _is_identifier(name))]
    exact = [name for name in names if slug(name) == "load" or name.lower().startswith("load (col")]
    for found in (exact, [name for name in numeric if plainly_load(name)], possible):
        if len(found) == 1:
            return found[0]
    if not possible:
        raise FileError(
            "No column of numbers looks like load. "
            + (f"Give --load-column one of: {listed(names)}." if names else "Add one.")
        )
    raise FileError(
        f"Several columns could be the load. Give --load-column one of: {listed(possible)}; or "
        "--wide if each is a series."
    )


def feature_name(column: str) -> str:
    return slug(column)[:56].strip("_") or "feature"


def _feature_names(columns: list[str], loads: list[str]) -> dict[str, str]:
    """Sorted, so that neither the case nor the order of columns changes a forecast."""
    features: dict[str, str] = {}
    for column in columns:
        if column not in loads:
            name = feature_name(column)
            while name in features or name in ("timestamp", "load", "series"):
                name += "_2"
            features[name] = column
    return dict(sorted(features.items()))


def _series_columns(
    cells: pd.DataFrame, rest: dict[str, Kind], timing: Timing, options: ReadOptions
) -> list[str]:
    """The column so named or, where stamps repeat, the one that tells the repeats apart."""
    if options.series_column:
        return find_columns(options.series_column, rest, "--series-column")
    names = [name for name, kind in rest.items() if kind in (Kind.TEXT, Kind.ZONE)]
    names += [name for name, kind in rest.items() if kind is Kind.NUMBER and _is_identifier(name)]
    dated = cells[timing.dates != ""]
    for name in names:
        several = re.fullmatch(_SERIES, slug(name)) and dated[name].nunique() > 1
        if several or slug(name) == "series":
            return [name]
    if holding := [name for name in names if (dated[name] == options.series).any()]:
        return holding[:1]

    def repeats(columns: list[str]) -> float:
        return float(dated.duplicated(timing.columns + columns).mean())

    varying = [name for name in names if 1 < dated[name].nunique() < len(dated)]
    if not varying or repeats([]) < 0.2:
        return []
    found = [name for name in varying if repeats([name]) < 0.1]
    if found and dated.groupby(found).ngroups == min(dated[name].nunique() for name in found):
        return found[:1]
    if found or repeats(varying) < 0.1:
        raise FileError(
            "Stamps repeat, so the file seems to hold several series. Give --series-column one "
            f"of {listed(found or varying)}, or several joined by commas."
        )
    return []


def _day_slots(names: list[str]) -> dict[str, str]:
    """In a table with a day per row, the clock time or period number of each load column."""
    labels = {
        name: spaced_range(re.sub(r" \(column \d+\)$|^[^\W\d]+ (?=\d+:)", "", name))
        for name in names
    }
    periods = {n: match[1] for n, text in labels.items() if (match := _PERIOD_NAME.fullmatch(text))}
    numbers = sorted({int(number) for number in periods.values()})
    if len(numbers) >= 23 and numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return periods
    clocks = {
        n: text for n, text in labels.items() if n not in periods and parse_clock(text).seconds >= 0
    }
    if len(clocks) < 23:
        return {}
    last = next(reversed(clocks))
    return clocks | {last: "24:00"} if parse_clock(clocks[last]).seconds == 0 else clocks


def _one_row_per_slot(sheet: Sheet, slots: dict[str, str]) -> Sheet:
    rows = np.repeat(np.arange(len(sheet.cells)), len(slots))
    others = [name for name in sheet.cells if name not in slots]
    cells = sheet.cells[others].take(rows).reset_index(drop=True)
    cells["period"] = pd.Series(list(slots.values()) * len(sheet.cells), dtype=str)
    cells["load"] = pd.Series(sheet.cells[list(slots)].to_numpy().ravel(), dtype=str)
    first, *_, last = slots
    note = f"A day per row, with its loads in the columns {first!r} to {last!r}."
    return replace(
        sheet,
        cells=cells,
        lines=sheet.lines[rows],
        overfull=sheet.overfull[rows],
        notes=[*sheet.notes, note],
    )

"""Which columns hold the load, the series' names and the features."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import pandas as pd

from .. import words
from . import quality, units, worded
from .columns import Kind, find_column, find_columns, listed, named, slug
from .numbers import find_missing
from .options import MAX_FEATURES, FileError, ReadOptions
from .sheet import Sheet
from .table import Mask
from .timing import Timing, find_timing

_LOAD = re.compile(
    r"(total|actual|system|net|electric(ity)?|energy|active)*"
    r"(load|demand|consumption|usage|power|verbrauch|consommation|consumo|demanda|value|y)?"
    r"([kmg]?wh?)?"
)
_NOT_LOAD = r"temp\w*|humid\w*|pressure|cloud\w*|wind\w*|price|cost|forecast"
_IDENTIFIER = r"\w*id|number|no|nr|index|row|code|mp[ar]n|nmi|customer|meter|series|unnamed"
_IDENTIFIER += "|serial|ean|pod|prm|cups"
_METER_NUMBER = r"0\d{4,}|\d{9,}|\d[.,]\d+[eE]\+?1\d"  # the last is as a spreadsheet saves it
_SERIES = r"(series|meter|unique|item|site)(_?id)?"
_PLACE = r"(stations?|location)(_?id)?|lat(itude)?|lon(gitude)?|elevation"
_EXPORTED = re.compile(r"features\.(\w[\w .-]{0,99})")  # as /history writes it


@dataclass(frozen=True)
class Layout:
    """Several `loads` are a series each, unless `summed`. `features` maps a name to its column.

    For each column of qualities, `marks` has the rows that it rules out, and in which columns.
    `unit_columns` and `timings` are by load, for those loads that have their own.
    """

    sheet: Sheet
    timing: Timing
    series_columns: list[str]
    loads: list[str]
    summed: bool
    features: dict[str, str]
    rivals: list[str]
    unit_columns: dict[str, str]
    timings: dict[str, Timing]
    marks: dict[str, tuple[Mask, list[str]]]
    is_weather: bool


def find_layout(
    sheet: Sheet, options: ReadOptions, compare: str | None, weather: bool, borrowed_zone: bool
) -> Layout:
    """In a file of `weather`, each column that could be a feature takes the place of a load."""
    if sheet.cells.empty:
        raise FileError("The file has no rows. Export it again.")
    kinds = sheet.kinds
    timing = find_timing(sheet, options, own_zone=not borrowed_zone)
    rest = {n: kind for n, kind in kinds.items() if n not in timing.columns + timing.unused}
    dated = sheet.cells[timing.dates != ""]
    meters = _meter_numbers(dated, [n for n, kind in rest.items() if kind is Kind.NUMBER])
    rest |= dict.fromkeys(meters, Kind.TEXT)
    for name in meters:
        sheet.cells[name] = dated[name] = sheet.cells[name].str.normalize("NFKC")
    rivals = find_columns(compare, rest, "--compare") if compare else []
    texts = [name for name, kind in rest.items() if kind in (Kind.TEXT, Kind.EMPTY)]
    marked = quality.find_marks(sheet.cells, texts, weather)
    spoken_for = {*rivals, *marked} - {options.series_column}
    rest = {name: kind for name, kind in rest.items() if name not in spoken_for}
    series_columns = _series_columns(dated, rest, timing, options)
    numeric = [n for n, kind in rest.items() if kind is Kind.NUMBER and n not in series_columns]
    flags = [n for n, kind in rest.items() if kind is Kind.FLAG and n not in series_columns]
    if weather and series_columns:
        raise FileError(
            f"It holds several places or series, in {listed(series_columns)}. Keep one."
        )

    unit_columns = units.find_columns(dated[texts])
    free = [name for name in texts if name in rest and name not in series_columns + unit_columns]
    measured = [name for name in numeric + rivals if not _is_identifier(name)]
    unit_of = _owners(list(kinds), measured, unit_columns)
    length_of = _owners(list(kinds), measured, list(timing.length_columns))
    spelt = worded.spell_out(sheet, free, (timing.dates != "").to_numpy(bool))
    flags += [column for columns in spelt.values() for column in columns]

    if options.series in numeric and not (series_columns or options.load_column):
        options = options.model_copy(update={"load_column": options.series, "wide": True})
    if options.features is None:
        metered = unit_of | length_of
        features = [n for n in numeric + flags if not (_is_identifier(n) or n in metered)]
        features = [] if options.wide else features
    elif options.features.lower() in ("", "none"):
        features = []
    else:
        chosen = find_columns(options.features, rest, "--features")
        features = [column for name in chosen for column in spelt.get(name, [name])]
    if options.load_column:
        loads = [_of_numbers(name, numeric) for name in _named_loads(options.load_column, rest)]
    elif weather and numeric + flags:
        loads = [name for name in numeric + flags if not re.fullmatch(_PLACE, slug(name))]
        loads = loads or numeric + flags
    elif options.wide and numeric:
        loads = [name for name in numeric if name not in features]
    else:
        loads = [_load_column(list(rest), numeric)]
    summed = bool(options.load_column) and len(loads) > 1 and not options.wide
    if not loads or (len(loads) > 1 and series_columns and not summed):
        raise FileError("--wide needs a column per series, and no series column. Leave it out.")
    headers = list(dict.fromkeys(worded.header_of(name) for name in features if name not in loads))
    headers.sort(key=lambda name: ("temp" not in slug(name), feature_name(name)))
    kept = set(headers[:MAX_FEATURES])
    named_features = _feature_names([n for n in features if worded.header_of(n) in kept], loads)
    if len(headers) > MAX_FEATURES:
        sheet.notes.append(f"Only {MAX_FEATURES} features are kept; choose them with --features.")
    marks = {n: (rows, quality.subjects(n, measured) or loads) for n, rows in marked.items()}
    if len(unit_columns) == 1 and not options.wide:
        unit_of = dict.fromkeys(loads, unit_columns[0])
    if summed:
        _check_alike(dated, loads, unit_of)
        _check_alike(dated, loads, length_of)
    return Layout(
        sheet=sheet,
        timing=timing,
        series_columns=series_columns,
        loads=loads,
        summed=summed,
        features=named_features,
        rivals=rivals,
        unit_columns={n: unit_of[n] for n in loads if n in unit_of and not units.in_header(n)},
        timings={
            name: replace(timing, lengths=timing.length_columns[length_of[name]])
            for name in loads
            if name in length_of
        },
        marks=marks,
        is_weather=weather,
    )


def _owners(header: list[str], numeric: list[str], described: list[str]) -> dict[str, str]:
    """Where a file has several columns of units, or of lengths: the one beside each of `numeric`.

    They all stand after their numbers, or else all before them.
    """
    if len(described) < 2:
        return {}
    wanted = {*numeric, *described}
    order = [name for name in header if name in wanted]
    if order[0] in described:
        order.reverse()
    return {name: beside for name, beside in pairwise(order) if beside in described}


def _check_alike(cells: pd.DataFrame, loads: list[str], described: dict[str, str]) -> None:
    """Columns are added up only if they state the same unit, and the same length."""
    stated = [cells[described[name]].str.lower() for name in loads if name in described]
    for first, second in pairwise(stated):
        if ((first != second) & ~find_missing(first) & ~find_missing(second)).any():
            raise FileError(
                f"{listed(loads)} cannot be added up, as {first.name!r} and {second.name!r} "
                "differ. Give --load-column one of them."
            )


def _named_loads(wanted: str, names: Iterable[str]) -> list[str]:
    """A part of one column's name, which may hold a comma; or else several names."""
    try:
        return [find_column(wanted, names, "--load-column")]
    except FileError:
        if "," not in wanted:
            raise
        return find_columns(wanted, names, "--load-column")


def _of_numbers(column: str, numeric: list[str]) -> str:
    """Where two columns have one name, the one that holds numbers."""
    namesakes = [name for name in numeric if name.startswith(f"{column} (column ")]
    return namesakes[0] if namesakes and column not in numeric else column


def _meter_numbers(cells: pd.DataFrame, numeric: list[str]) -> list[str]:
    """Columns that repeat a few long numbers, beside one that does not. They name a meter."""

    def repeats_a_number(name: str) -> bool:
        distinct = pd.Series(cells[name].unique())
        few = len(distinct) <= max(1, len(cells) / 10)
        long = _METER_NUMBER if len(cells) < 10 else rf"{_METER_NUMBER}|\d{{6,}}"
        return few and not _is_plainly_load(name) and distinct.str.fullmatch(long).mean() >= 0.5

    found = [name for name in numeric if repeats_a_number(name)]
    return found if len(found) < len(numeric) else []


def _is_plainly_load(name: str) -> bool:
    bare = slug(re.sub(r"[(\[].*", "", name)).replace("_", "")
    return bool(bare and _LOAD.fullmatch(bare))


def _is_identifier(name: str) -> bool:
    name = worded.header_of(name)
    if named("grid|humid|mid", name):  # these merely end in "id"
        return False
    return bool(re.fullmatch(rf"(\w+_)?({_IDENTIFIER})(_0)?|column_1", slug(name)))


def _load_column(names: list[str], numeric: list[str]) -> str:
    possible = [name for name in numeric if not (named(_NOT_LOAD, name) or _is_identifier(name))]
    exact = [name for name in names if slug(name) == "load" or name.lower().startswith("load (col")]
    for found in (exact, [name for name in numeric if _is_plainly_load(name)], possible):
        if len(found) == 1:
            return found[0]
    if not possible:
        raise FileError(
            "No column of numbers looks like load. "
            + (f"Give --load-column one of: {listed(names)}." if names else "Add one.")
        )
    raise FileError(
        f"Several columns could be the load. Give --load-column one of: {listed(possible)}; or "
        "--wide if each is a series. To add some up, join their names with commas."
    )


def feature_name(column: str) -> str:
    header, _, word = column.partition(worded.IS)
    exported = _EXPORTED.fullmatch(header)
    name = exported[1] if exported else slug(header)[:56].strip("_") or "feature"
    return words.column_of(name, word) if word else name


def _feature_names(columns: list[str], loads: list[str]) -> dict[str, str]:
    """Sorted, so that neither the case nor the order of columns changes a forecast."""
    features: dict[str, str] = {}
    for column in columns:
        if column not in loads:
            name = feature_name(column)
            exported = _EXPORTED.fullmatch(column)
            while name in features or (not exported and name in ("timestamp", "load", "series")):
                name += "_2"
            features[name] = column
    return dict(sorted(features.items()))


def _count_ids(column: "pd.Series[str]") -> int:
    """A meter whose id is empty in some rows, as under a merged cell, is still one meter."""
    return len(set(column.unique()) - {""})


def _series_columns(
    dated: pd.DataFrame, rest: dict[str, Kind], timing: Timing, options: ReadOptions
) -> list[str]:
    """The column so named or, where stamps repeat, the one that tells the repeats apart."""
    if options.series_column:
        return find_columns(options.series_column, rest, "--series-column")
    names = [name for name, kind in rest.items() if kind in (Kind.TEXT, Kind.ZONE, Kind.FLAG)]
    names += [name for name, kind in rest.items() if kind is Kind.NUMBER and _is_identifier(name)]
    for name in names:
        several = re.fullmatch(_SERIES, slug(name)) and _count_ids(dated[name]) > 1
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

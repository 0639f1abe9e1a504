"""The zone that a file states: in the time's header, in a column, or above the table."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from .candidates import UTC
from .columns import Kind, listed, named
from .numbers import parse_numbers
from .options import ReadOptions
from .sheet import Sheet
from .stamps import by_value, parse_offset
from .table import Floats

OFFSET_COLUMN = "utc_offset_seconds"
"""Under this name, a form can state the offset that it knows its stamps to have."""

_COLUMN = r"\w*zone|tz|offset|dst"
_OFFSET_SECONDS = "offset_seconds"
_LABEL = re.compile(r"\b(?:time[ _]?zone|tz|zeitzone|utc[ _]offset|times (?:are )?in)\b\W*?", re.I)
_OFFSET = re.compile(r"(?:UTC|GMT) ?[-+][\d:]+|^[-+][\d:]+$", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z]+/[\w/+-]+")
# Of zones that keep the same clock, the one that most people would name. Those that share an offset
# for part of the year are in order of how many people live by each.
_BEST_KNOWN = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Europe/Moscow"),
    *("America/New_York", "America/Chicago", "America/Los_Angeles", "America/Denver"),
    *("America/Sao_Paulo", "America/Halifax", "America/St_Johns", "America/Anchorage"),
    *("America/Santiago", "Pacific/Honolulu", "Pacific/Auckland"),
    *("Australia/Sydney", "Australia/Brisbane", "Australia/Adelaide", "Australia/Darwin"),
    *("Asia/Shanghai", "Asia/Kolkata", "Asia/Tokyo", "Asia/Jakarta", "Asia/Karachi"),
    *("Asia/Dhaka", "Asia/Dubai", "Asia/Jerusalem", "Africa/Cairo"),
)
_CHANGES_COMPARED = 8  # the latest: a zone's rules may be older than its name


class Stated(NamedTuple):
    """Each row's offset or else its zone, if the file gives either, and where it does."""

    note: str = ""
    offsets: Floats | float = np.nan
    zones: "pd.Series[str] | None" = None
    columns: tuple[str, ...] = ()


def find(sheet: Sheet, used: list[str], options: ReadOptions, own_zone: bool) -> Stated:
    """`used` are the time's columns. An `own_zone` in the options was given for this very file."""
    year = _year(sheet.cells[used[0]])
    timezone = options.timezone
    stated = _stated(sheet, used, timezone, year, own_zone and not options.standard_time)
    if not (options.standard_time and timezone) or np.isfinite(stated.offsets).any():
        return stated
    zones = pd.Series("", sheet.cells.index, dtype=str) if stated.zones is None else stated.zones
    offsets = by_value(zones, lambda zone: min(_offsets_of(zone or timezone, year)))
    return stated._replace(note="Stamps are in standard time all year.", offsets=offsets)


def _stated(
    sheet: Sheet, used: list[str], timezone: str | None, year: int, may_replace: bool
) -> Stated:
    if any(named(UTC, name) for name in used):
        return Stated("Stamps are in UTC, as the column's name says.", 0.0)
    for name in (name for name in sheet.kinds if named(_COLUMN, name)):
        if stated := _in_column(sheet, name, timezone):
            return stated
    for text in (*_labelled(sheet.preamble), *used):
        if (offset := _OFFSET.search(text)) and np.isfinite(parse_offset(offset[0])):
            seconds = parse_offset(offset[0])
            if timezone and may_replace and _replaces(timezone, seconds, year):
                return Stated(
                    f"--timezone is followed, though the file says {offset[0]}. If that holds all "
                    "year, give --standard-time."
                )
            return Stated(f"Stamps are in {offset[0]}, as the file says.", seconds)
        if text.upper() in ("UTC", "GMT", "0"):
            return Stated("Stamps are in UTC, as the file says.", 0.0)
        if (named_zone := _NAME.search(text)) and (zone := _names().get(named_zone[0].lower())):
            zones = pd.Series(zone, sheet.cells.index, dtype=str)
            return Stated(f"Stamps are in {zone}, as the file says.", zones=zones)
    return Stated()


def _replaces(zone: str, offset: float, year: int) -> bool:
    """Some publishers put one season's offset above local time. A fixed zone is no calendar's."""
    return offset in _offsets_of(zone, year) or zone.startswith("Etc/")


def _offsets_of(zone: str, year: int) -> set[float]:
    """In seconds, in January and in July."""
    days = (datetime(year, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7))
    return {(day.utcoffset() or timedelta(0)).total_seconds() for day in days}


def _year(dates: "pd.Series[str]") -> int:
    """The first that is written in full, or else this one."""
    found = re.search(r"\b(?:19|20)\d\d", " ".join(dates[:20]))
    return int(found[0]) if found else datetime.now().year


def _in_column(sheet: Sheet, name: str, timezone: str | None) -> Stated | None:
    cells = sheet.cells[name]
    kind = sheet.kinds[name]
    zones = None
    if kind is Kind.ZONE:
        offsets = by_value(cells, lambda cell: parse_offset(cell, timezone))
    elif kind is Kind.NUMBER and named(_OFFSET_SECONDS, name):
        offsets = parse_numbers({name: cells}, None, sheet.plain_points, False)[0][name]
    elif cells.str.contains("/").any() and cells.str.lower().isin(_names()).any():
        offsets = np.full(len(cells), np.nan)
        zones = cells.str.lower().map(_names()).fillna("")
    else:
        return None
    stated = listed([cell for cell in cells.unique() if cell], limit=4)
    return Stated(f"The stamps' zone is as {name!r} says: {stated}.", offsets, zones, (name,))


def _labelled(rows: list[list[str]]) -> Iterator[str]:
    """What follows a label such as "Time zone": in its own cell, beside it, or below it."""
    for row, below in pairwise([*rows, []]):
        for place, cell in enumerate(row):
            if label := _LABEL.search(cell):
                after_label = cell[label.end() :].strip(":=(). ")
                yield from (after_label, *row[place + 1 : place + 2], *below[place : place + 1])


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def changes(instants: Floats, offsets: Floats) -> tuple[tuple[float, float], ...]:
    """The instants, with their offsets, on both sides of each change of offset."""
    stated = np.flatnonzero(np.isfinite(instants + offsets))
    rows = stated[np.argsort(instants[stated], kind="stable")]
    before = np.flatnonzero(np.diff(offsets[rows]))[-_CHANGES_COMPARED:]
    rows = rows[np.r_[before, before + 1]]
    return tuple(zip(instants[rows].tolist(), offsets[rows].tolist(), strict=True))


def ends(instants: Floats, offsets: Floats) -> tuple[tuple[float, float], ...]:
    """The first and the last instant that has an offset, each with that."""
    stated = np.flatnonzero(np.isfinite(instants + offsets))
    rows = stated[[instants[stated].argmin(), instants[stated].argmax()]]
    return tuple(zip(instants[rows].tolist(), offsets[rows].tolist(), strict=True))


@cache
def _by_renown() -> list[str]:
    """The zones of zone.tab. It has none of the old aliases, such as Navajo or CET."""
    table = (files("tzdata") / "zoneinfo" / "zone.tab").read_text("utf-8")
    others = (line.split("\t")[2] for line in table.splitlines() if not line.startswith("#"))
    return [*_BEST_KNOWN, *others]


@lru_cache(maxsize=64)
def making(changes: tuple[tuple[float, float], ...]) -> str | None:
    """The best known of the zones that have these offsets at these instants."""

    def fits(zone: ZoneInfo) -> bool:
        return all(
            datetime.fromtimestamp(at, zone).utcoffset() == timedelta(0, offset)
            for at, offset in changes
        )

    names = _by_renown() if changes else []
    return next((name for name in names if fits(ZoneInfo(name))), None)

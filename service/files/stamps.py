"""Dates, clock times and offsets, as text. What instant they mean is for `clock` to say."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ..times import DAY, HOUR
from .options import DateOrder
from .table import Floats

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"\d{4}[-/. ]\d\d?[-/. ]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d)"
    rf"|\d\d?(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}\.? \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d{{4}}[-/. ]{_MONTH}[-/. ]\d\d?"
    r"|(?:19|20)\d\d[01]\d[0-3]\d(?=[T ]|$)"
)
_STAMP = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_DATE})(?:[T_:]|,?[\s\xa0]+(?:- )?|$)(.*)",
    re.I | re.A,
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)[ABX]?(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?:Uhr|DST|[ABX*](?![a-z]))?\s*(?P<zone>.*)",
    re.I | re.A,
)
_UNTIL = re.compile(r"\s+(?:-|\u2013|to|bis)\s+|(?<=[Z\d])/(?=\d{4}-)")
_TIGHT_RANGE = re.compile(r"(\d\d?(?::\d\d)?)[-\u2013]\d\d?(?::\d\d)?")
_GROUPED_DIGITS = r"\d{1,3}(?:\D\d{3}){3,}"  # Unix time, as a spreadsheet may show it
_RUN_TOGETHER = r"(19|20)\d\d[01]\d[0-3]\d(\d\d){0,3}"
_NEARLY_ALL = 0.9  # of a column, which leaves room for a total below it
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([-+])(\d\d?):?([0-5]\d)?", re.I | re.A)
_ABBREVIATIONS = {
    name: hours * HOUR
    for hours, names in {
        -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT",
        -4: "AST EDT", -3: "ADT", 0: "Z UTC GMT WET", 1: "CET MEZ BST WEST", 2: "EET CEST MESZ",
        3: "EEST", 8: "AWST", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT",
        12: "NZST", 13: "NZDT",
    }.items()
    for name in names.split()
}  # fmt: skip
_PLAIN_FORMATS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d")
_ORDERED_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}


class Clock(NamedTuple):
    """Seconds since midnight, and seconds ahead of UTC. Either is NaN where not given."""

    seconds: float
    offset: float


def has_date(cell: str) -> bool:
    return bool(_STAMP.fullmatch(cell)) and not cell.isdigit()


def split_stamp(cell: str) -> tuple[str, str]:
    """The date and what follows it, or two empty strings."""
    match = _STAMP.fullmatch(cell)
    return (match[1], match[2]) if match else ("", "")


def is_range(clock: str) -> bool:
    return bool(_UNTIL.search(clock))


def end_of_range(clock: str) -> str:
    """What follows "to" or a dash, or else an empty string."""
    return "".join(_UNTIL.split(clock, maxsplit=1)[1:])


def split_stamps(cells: "pd.Series[str]") -> tuple["pd.Series[str]", "pd.Series[str]"]:
    """As `split_stamp`, for a column."""
    codes, unique = pd.factorize(cells)
    halves = pd.DataFrame([split_stamp(cell) for cell in unique.to_numpy()], dtype=str)
    halves = halves.take(codes).reset_index(drop=True)
    return halves[0], halves[1]


def spaced_range(clock: str) -> str:
    """Spell 00:00-01:00 with spaces. Only apart from a date is it a range, not an offset."""
    return re.sub("[-\u2013]", " - ", clock) if _TIGHT_RANGE.fullmatch(clock) else clock


def parse_clock(text: str, zone: str | None = None) -> Clock:
    """Read `13:30`, `24:00`, `1:30 PM EDT`, `13:30:00+01:00`, or the start of a range.

    Marks of the repeated hour (`2A:00`, `02:00 DST`) are passed over. Publishers disagree on which
    of the two hours they mark, while the order of the rows always tells.
    """
    match = _CLOCK.fullmatch(_UNTIL.split(text)[0])
    if not match:
        return Clock(np.nan, np.nan)
    hour = int(match["hour"])
    minute = int(match["minute"] or 0)
    second = float((match["second"] or "0").replace(",", "."))
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"] in "pP")
    seconds = hour * HOUR + minute * 60 + second
    offset = parse_offset(match["zone"], zone)
    valid = max(minute, second) < 60 and seconds <= DAY and not (match["zone"] and np.isnan(offset))
    return Clock(seconds if valid else np.nan, offset)


def parse_offset(text: str, zone: str | None = None) -> float:
    """Seconds ahead of UTC, or NaN. A name such as CST means what it means in `zone`."""
    text = re.sub(r"(?<=\d)\s*\[.*\]$| UTC$", "", text).strip("() ").upper()
    if match := _OFFSET.fullmatch(text):
        seconds = int(match[2]) * HOUR + int(match[3] or 0) * 60
        return np.nan if seconds > 14 * HOUR else seconds * (-1 if match[1] == "-" else 1)
    return _abbreviations(zone).get(text, np.nan)


@cache
def _abbreviations(zone: str | None) -> dict[str, float]:
    seasons = [datetime(2020, month, 1, tzinfo=ZoneInfo(zone or "UTC")) for month in (1, 7)]
    of_zone = {
        str(day.tzname()): offset.total_seconds() for day in seasons if (offset := day.utcoffset())
    }
    return _ABBREVIATIONS | of_zone


def parse_dates(dates: "pd.Series[str]", order: DateOrder | None) -> dict[DateOrder, Floats]:
    """Midnight of each date, in seconds, for each distinct order that reads the most dates."""
    codes, unique = pd.factorize(dates)
    words = pd.Series([" ".join(_date_words(date)) for date in unique], dtype=str)
    plain = _midnights(words, _PLAIN_FORMATS, np.full(len(words), np.nan))
    readings: dict[DateOrder, Floats] = {}
    for candidate in [order] if order else _ORDERED_FORMATS:
        days = _midnights(words, _ORDERED_FORMATS[candidate], plain)
        if not any(np.array_equal(days, other, equal_nan=True) for other in readings.values()):
            readings[candidate] = days
    most = max(np.isfinite(days).sum() for days in readings.values())
    readings = {
        key: days[codes] for key, days in readings.items() if np.isfinite(days).sum() == most
    }
    if "dmy" in readings and all("." in date for date in unique if date):
        return {"dmy": readings["dmy"]}  # nobody writes the month first with points
    return readings


def _midnights(words: "pd.Series[str]", formats: tuple[str, ...], known: Floats) -> Floats:
    days = known.copy()
    for form in formats:
        if not np.isnan(days).any():
            break
        parsed = pd.to_datetime(words, format=form, errors="coerce")
        plausible = parsed.dt.year.between(1970, 2200).to_numpy() & np.isnan(days)
        days[plausible] = parsed[plausible].to_numpy("datetime64[s]").astype(np.int64)
    return days


def _date_words(date: str) -> list[str]:
    words = re.findall(r"[0-9]+|[a-z]{3,}", date.lower())
    return [word if word.isdigit() else word[:3] for word in words]


def by_value(cells: "pd.Series[str]", parse: Callable[[str], object]) -> Floats:
    """Parse each distinct cell once: a decade of stamps has few different clock times."""
    codes, unique = pd.factorize(cells)
    return np.array([parse(cell) for cell in unique], dtype=np.float64)[codes]


def spell_numeric(cells: "pd.Series[str]") -> "pd.Series[str] | None":
    """As ISO text, stamps that are numbers: 202503071000, Unix time, or a spreadsheet's days."""
    grouped = cells.str.fullmatch(_GROUPED_DIGITS)
    cells = cells.mask(grouped, cells[grouped].str.replace(r"\D", "", regex=True))
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    if values.isna().all():
        return None
    digits = values.astype(str).str.removesuffix(".0")
    run_together = digits.str.fullmatch(_RUN_TOGETHER)
    if run_together.sum() >= _NEARLY_ALL * values.count():
        spelt = digits.str.replace(r"^(\d{4})(\d\d)(\d\d)", r"\1-\2-\3 ", regex=True)
        return spelt.str.strip().where(run_together, cells)
    typical = values.median()
    if 25_569 <= typical < 80_000:
        seconds = (values - 25_569) * DAY
        suffix = ""
    elif unit := next((unit for unit in (1, 1e3, 1e6, 1e9) if 3e8 <= typical / unit < 5e9), None):
        seconds = values / unit
        suffix = "Z"
    else:
        return None
    moments = pd.to_datetime(seconds.where(seconds.between(0, 7e9)).round(), unit="s")
    return (moments.dt.strftime("%Y-%m-%d %H:%M:%S") + suffix).fillna(cells)

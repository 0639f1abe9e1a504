"""AEMO's NEM12: a 200 record opens a channel, a 300 holds a day of it, and a 400 qualifies that."""

from typing import NamedTuple

from .. import quality
from ..numbers import is_number
from ..options import FileError
from ..sheet import Sheet
from ..upload import Upload

_MINUTES = ("1", "5", "10", "15", "30", "60")
_MAYBE_GROUPED = r"\d{3}|.*[.,].*[.,].*"
# Other flags are for readings and for what stands in for them, which is billed as if read.
_QUALITIES = {"N": quality.MISSING, "E": quality.FORECAST}


class _Day(NamedTuple):
    line: int
    meter: str
    channel: str
    unit: str
    date: str
    loads: list[str]
    qualities: list[str]


def read(upload: Upload) -> Sheet | None:
    if not any(_opens_channel([cell.strip() for cell in row]) for _, row in upload.rows[:20]):
        return None
    days = _days([(line, [cell.strip() for cell in row]) for line, row in upload.rows])
    if not days:
        raise FileError("This NEM12 file has no record that starts with 300. Download it again.")
    clocks = {count: _clocks(count) for count in {len(day.loads) for day in days}}
    rows = []
    for day in days:
        name = f"{day.meter} {day.channel}".strip()
        fixed = name, day.unit, f"{1440 // len(day.loads)}min", day.date
        intervals = zip(clocks[len(day.loads)], day.loads, day.qualities, strict=True)
        rows += [(day.line, fixed + interval) for interval in intervals]
    notes = [
        "NEM12, whose clock is UTC+10 all year. Each channel of a meter is a series: E is import, "
        "B export, and Q and K are reactive."
    ]
    sheet = Sheet.of(["channel", "unit", "length", "date", "time", "load", "quality"], rows, notes)
    # A comma is the decimal mark of a spreadsheet that saved it, unless digits may be grouped.
    loads = sheet.cells["load"]
    if not (upload.options.decimal or loads.str.fullmatch(_MAYBE_GROUPED).any()):
        sheet.cells["load"] = loads.str.replace(",", ".")
    return sheet.meaning(stamps="start", measure="interval", series_column="channel")


def _opens_channel(row: list[str]) -> bool:
    return len(row) > 8 and row[0] == "200" and row[8] in _MINUTES and not is_number(row[4])


def _days(records: list[tuple[int, list[str]]]) -> list[_Day]:
    days: list[_Day] = []
    channel: list[str] = []
    for line, row in records:
        if row[0] == "200":
            if not _opens_channel(row):
                raise FileError(f"Line {line} of this NEM12 file names no channel and interval.")
            channel = row
        elif row[0] == "300":
            count = 1440 // int(channel[8]) if channel else len(row)
            loads = row[2 : 2 + count]
            flag = "".join(row[2 + count : 3 + count])
            if len(loads) < count or is_number(flag) or loads[-1][:1].isalpha():
                raise FileError(f"Line {line} of this NEM12 file does not hold one whole day.")
            names = channel[1].upper(), channel[4].upper(), channel[7]
            days.append(_Day(line, *names, _spelt(row[1]), loads, [_quality(flag)] * count))
        elif row[0] == "400" and days and (marked := _quality("".join(row[3:4]))):
            if not (row[1].isdecimal() and row[2].isdecimal()):
                raise FileError(f"Line {line} of this NEM12 file names no intervals.")
            for n in range(len(days[-1].loads))[max(int(row[1]) - 1, 0) : int(row[2])]:
                days[-1].qualities[n] = marked
    return days


def _quality(flag: str) -> str:
    """A flag is a letter, and may be followed by the number of a method."""
    return _QUALITIES.get(flag[:1].upper(), "")


def _spelt(date: str) -> str:
    return f"{date[:4]}-{date[4:6]}-{date[6:]}" if date.isdecimal() else date


def _clocks(count: int) -> list[str]:
    return ["{:02}:{:02}+10:00".format(*divmod(n * 1440 // count, 60)) for n in range(count)]

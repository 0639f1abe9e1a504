"""A stamp or a day in each column's header, and a series or a time of day in each row."""

from .. import units
from ..sheet import Sheet
from ..stamps import has_date, parse_clock, spaced_range
from ..upload import Upload

_FEWEST_COLUMNS = 5  # a row of data may hold a start, an end and a time of update
_HEADER_WITHIN = 20
_LONGEST_STAMP = 100
_HOURS_IN_A_DAY = 23


def read(upload: Upload) -> Sheet | None:
    top = [row for _, row in upload.rows[:_HEADER_WITHIN]]
    if (at := next((n for n, row in enumerate(top) if _dated(row)), None)) is None:
        return None
    header = top[at]
    dated = _dated(top[at])
    labels = [cell.strip() or "label" for cell in header[: dated[0]]]
    body = [(line, row) for line, row in upload.rows[at + 1 :] if len(row) > dated[0]]
    clocks = [parse_clock(spaced_range(row[0].strip())).seconds >= 0 for _, row in body]
    by_day = bool(labels) and sum(clocks) >= _HOURS_IN_A_DAY
    # A row is named by its first label. Home Assistant's calculated rows have only a second.
    names = [next(filter(str.strip, row[: len(labels)]), "") for _, row in body]
    unit = [place for place, label in enumerate(labels) if place and units.is_header(label)][:1]
    rows = [
        (line, (name, header[place], row[place], *(row[at] for at in unit)))
        for place in dated
        for name, (line, row) in zip(names, body, strict=True)
        if place < len(row)
    ]
    names = [*(["hour", "date"] if by_day else ["row", "time"]), "load", *["unit"] * len(unit)]
    note = f"A {'day' if by_day else 'stamp'} per column, from {header[dated[0]].strip()!r} on."
    sheet = Sheet.of(names, rows, [*upload.notes, note], upload.plain_points)
    return sheet.meaning(series_column=None if by_day or not labels else "row", features="none")


def _dated(row: tuple[str, ...]) -> list[int]:
    """The places of a header's stamps. Labels may come before them, and a total after."""
    dated = [place for place, cell in enumerate(row) if has_date(cell.strip()[:_LONGEST_STAMP])]
    filled = sum(bool(cell.strip()) for cell in row[dated[0] :]) if dated else 0
    distinct = len({row[place] for place in dated})
    return dated if distinct >= _FEWEST_COLUMNS and len(dated) >= filled - 1 else []

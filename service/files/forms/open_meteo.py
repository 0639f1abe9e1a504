"""Open-Meteo's CSV: a table of places, then one each for the current, hourly and daily weather.

All stamps have their place's one offset, even across a clock change.
"""

from ..columns import slug
from ..numbers import is_number
from ..options import FileError
from ..sheet import Line, Sheet
from ..upload import Upload

_OFFSET, _PLACE = "utc_offset_seconds", "location_id"
_HEADER_WITHIN = 20


def read(upload: Upload) -> Sheet | None:
    top = [[slug(cell) for cell in row[:20]] for _, row in upload.rows[:_HEADER_WITHIN]]
    if (at := next((n for n, names in enumerate(top) if _OFFSET in names), None)) is None:
        return None
    places: list[Line] = []
    tables: dict[tuple[str, ...], list[Line]] = {}
    body = places
    for line, row in upload.rows[at + 1 :]:
        if any(cell.strip().lower().endswith("time") for cell in row):
            body = tables.setdefault(row, [])
        elif any(map(is_number, map(str.strip, row))):
            body.append((line, row))
    if not tables or not places:
        return None
    header = max(tables, key=lambda header: len(tables[header]))
    sheet = Sheet.of(header, tables[header], [*upload.notes, "Open-Meteo."], upload.plain_points)
    offsets, cells = Sheet.of(top[at], places, []).cells, sheet.cells
    place = next((name for name in cells.columns if slug(name) == _PLACE), None)
    if place and _PLACE in offsets:
        cells[_OFFSET] = cells[place].map(dict(offsets[[_PLACE, _OFFSET]].to_numpy())).fillna("")
    else:
        place, cells[_OFFSET] = None, offsets[_OFFSET].iloc[0]
    if not cells[_OFFSET].str.contains(r"\d").any():
        raise FileError(f"This Open-Meteo file has lost its {_OFFSET}. Download it again.")
    several = place and cells[place].nunique() > 1
    return sheet.meaning(stamps="start", series_column=place if several else None)

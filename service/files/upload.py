"""A file's bytes, its rows and its table, each worked out when a form first asks for it."""

import csv
import io
from collections import Counter
from datetime import timedelta
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from .options import FileError, ReadOptions
from .sheet import Line, Sheet, below_header, unique_names

_SAMPLE = 200
_MAX_COLUMNS = 20_000
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_PARQUET_SIGNATURE = b"PAR1"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_Rows = tuple[list[Line], bool, list[str]]


def is_text(data: bytes) -> bool:
    return not data.startswith((_PARQUET_SIGNATURE, *_WORKBOOK_SIGNATURES))


class Upload:
    """The format is told by content: operators publish text under the name `.xls`."""

    def __init__(self, data: bytes, options: ReadOptions, text_only: bool) -> None:
        self.data = data
        self.options = options
        self._is_parquet = not text_only and data.startswith(_PARQUET_SIGNATURE)
        self._is_workbook = not text_only and data.startswith(_WORKBOOK_SIGNATURES)

    @property
    def rows(self) -> list[Line]:
        """Those that are not blank. Parquet, which is a table already, has none."""
        return self._rows[0]

    @property
    def plain_points(self) -> bool:
        return self._rows[1]

    @property
    def notes(self) -> list[str]:
        return self._rows[2]

    @cached_property
    def sheet(self) -> Sheet:
        return _parquet(self.data) if self._is_parquet else below_header(*self._rows)

    @cached_property
    def _rows(self) -> _Rows:
        if self._is_parquet:
            return [], True, []
        if self._is_workbook:
            found = _workbook(self.data, self.options.sheet)
        else:
            found = _delimited(self.data.decode(self.options.encoding, errors="replace"))
        if not found[0]:
            raise FileError("The file is empty. Export it again.")
        if max(len(row) for _, row in found[0]) > _MAX_COLUMNS:
            raise FileError(f"A row has over {_MAX_COLUMNS:,} fields. Split the file by columns.")
        return found


def _delimited(text: str) -> _Rows:
    if "\0" in text:
        raise FileError(
            "This is not text in the expected encoding. Save it as UTF-8, or name its encoding, "
            "as in --encoding utf-16."
        )
    try:
        delimiter = max(_DELIMITERS, key=lambda delimiter: _evenly_split(text, delimiter))
        reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
        rows: list[Line] = [(reader.line_num, tuple(row)) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise FileError(f"This is not CSV ({error}). Look for an unclosed quote.") from None
    notes = [f"Text, separated by {_DELIMITERS[delimiter]}."]
    if "\ufffd" in text:
        notes.append(
            "Letters that are not UTF-8 show as \ufffd; name the --encoding, such as cp1252, "
            "to see them."
        )
    return rows, delimiter == ",", notes


def _evenly_split(text: str, delimiter: str) -> int:
    """How many of the first lines the delimiter splits into the same number of fields."""
    lines = (line for line in io.StringIO(text[:2_000_000], None) if line.strip())
    widths = Counter(
        len(next(csv.reader([line], delimiter=delimiter))) for line in islice(lines, _SAMPLE)
    )
    return max((count for width, count in widths.items() if width > 1), default=0)


def _workbook(data: bytes, wanted: str | None) -> _Rows:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [name for name in book.sheet_names if wanted in (None, name)]
        sheets = {name: book.get_sheet_by_name(name) for name in names}
    except CalamineError as error:
        raise FileError(
            f"This is not a readable workbook ({error}). If it is an archive, unpack it first."
        ) from None
    listed = ", ".join(book.sheet_names)
    if not sheets:
        raise FileError(f"No sheet is named {wanted!r}. Give --sheet one of: {listed}.")
    name, *others = sorted(sheets, key=lambda name: -sheets[name].height)
    if others and 2 * sheets[others[0]].height > sheets[name].height:
        raise FileError(f"Several sheets may hold the data. Give --sheet one of: {listed}.")
    cells = sheets[name].to_python(skip_empty_area=False)
    texts = ([_cell_text(cell) for cell in row] for row in cells)
    rows: list[Line] = [
        (line, tuple(row)) for line, row in enumerate(texts, 1) if "".join(row).strip()
    ]
    return rows, True, [f"Workbook, sheet {name!r}."]


def _cell_text(cell: object) -> str:
    if isinstance(cell, timedelta):  # how a workbook holds 24:00
        return "{:02}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _parquet(data: bytes) -> Sheet:
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except (ValueError, OSError, NotImplementedError) as error:
        raise FileError(f"This Parquet file is damaged ({error}). Export it again.") from None
    row_numbers = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    cells = frame.reset_index(drop=row_numbers, allow_duplicates=True).astype(str).fillna("")
    cells.columns = pd.Index(unique_names(map(str, cells.columns)))
    lines = np.arange(1, len(cells) + 1)
    return Sheet(cells, lines, np.zeros(len(cells), bool), True, ["Parquet."])

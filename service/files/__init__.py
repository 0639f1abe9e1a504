"""The one reader of load files: CSV, TSV, workbooks and Parquet, as operators publish them.

Bytes become a `sheet` of text; `layout` says what each column is; `numbers` and `stamps` parse
them; `clock` turns local time into UTC; and `grid` puts the readings a step apart.
"""

from service.files.options import FileError, ReadOptions
from service.files.reader import Source, read, scan
from service.files.table import Rejection, Series, Table
from service.files.weather import read_weather

__all__ = [
    "FileError",
    "ReadOptions",
    "Rejection",
    "Series",
    "Source",
    "Table",
    "read",
    "read_weather",
    "scan",
]

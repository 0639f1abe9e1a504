"""Files as people save them, the choice of columns, and the grid."""

import io
import subprocess
import sys
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bone_core import forecasting
from bone_service import fields
from bone_service.files import FileError, Known, ReadOptions, options, scan
from tests.files.samples import assert_reads, instants, loads, only, read_text, seconds, table_of

TIMES = instants("2024-01-30", 60)
HEADER = "timestamp,load,temperature"


def clean(form="%Y-%m-%dT%H:%M:%SZ", number=str, separator=","):
    def row(time, load):
        return separator.join([f"{time:{form}}", number(load), number(-3.5)])

    return table_of(HEADER.replace(",", separator), row, TIMES)


def grouped(thousands, decimal):
    return lambda value: f"{value:,}".translate(str.maketrans({",": thousands, ".": decimal}))


CLEAN = clean()
SAVED_AGAIN = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": clean(separator="\t"),
    "spaces after commas": clean(separator=", "),
    "upper case": CLEAN.upper(),
    "decimal commas": clean(number=grouped("", ","), separator=";"),
    "thousands points": clean(number=grouped(".", ","), separator=";"),
    "thousands spaces": clean(number=grouped("\u202f", ","), separator=";"),
    "thousands commas": clean(number=lambda value: f'"{value:,}"'),
    "exponents": clean(number=lambda value: f"{value:.8E}"),
    "typographic minus": CLEAN.replace(",-", ",\u2212"),
    "full-width digits": CLEAN.replace("1037", "\uff11\uff10\uff13\uff17"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "title": "Load of site 7, in kW\n\n" + CLEAN,
    "export details": "sep=,\nMeter,4711\nFrom,2024-01-30\nTo,2024-02-01\n" + CLEAN,
    "dated title": "2024-02-02,Report,1\n" + CLEAN,
    "group names": "When,Values,Values\n" + CLEAN,
    "units": CLEAN.replace("\n", "\nUTC,kW,°C\n", 1),
    "total and footer": CLEAN + "Total,90000,\nNo warranty is given.\n",
    "two exports joined": CLEAN + CLEAN,
    "row numbers": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
    "columns reversed": pd.read_csv(io.StringIO(CLEAN)).iloc[:, ::-1].to_csv(index=False),
    "Latin-1": ("Périmètre: Île\n" + CLEAN).encode("latin-1"),
    **{
        form: clean(form)
        for form in (
            "%Y/%m/%d %H:%M:%S.000",
            "%d.%m.%Y %H:%M",
            "%m/%d/%y %I:%M %p",
            "%d-%b-%y %H:%M",
            '"%A, %d %B %Y %H:%M GMT"',
            "%Y%m%dT%H%M%SZ",
            "%Y%m%d%H",
            "%Y-%m-%dT%H",
        )
    },
    "bare midnight": clean("%F %R").replace(" 00:00", ""),
}


@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_a_file_saved_another_way_reads_the_same(form):
    features = only(assert_reads(SAVED_AGAIN[form], TIMES)).features
    assert {name: set(values) for name, values in features.items()} == {"temperature": {-3.5}}


def test_no_header():
    assert_reads(table_of("", lambda t, load: f"{t},{load}", TIMES), TIMES)


def test_utf16_names_the_flag():
    with pytest.raises(FileError, match="--encoding utf-16"):
        read_text(CLEAN.encode("utf-16"))
    assert_reads(CLEAN.encode("utf-16"), TIMES, encoding="utf-16")


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


CELLS = {
    "stamps": (["time"], lambda t: [t]),
    "serial numbers": (["time"], lambda t: [t.timestamp() / 86_400 + 25_569]),
    "date and time": (["date", "time"], lambda t: [t.date(), t.time()]),
    "24:00": (["date", "time"], lambda t: [t.date(), timedelta(hours=t.hour + 1)]),
    "hours": (["date", "hour"], lambda t: [t.normalize(), t.hour + 1]),
}


@pytest.mark.parametrize("form", CELLS)
def test_workbook(form):
    header, cells = CELLS[form]
    rows = [[*cells(t), load] for t, load in zip(TIMES.tz_convert(None), loads(60), strict=True)]
    assert_reads(workbook(About=[["Notes"]], Data=[["Title"], [], [*header, "kW"], *rows]), TIMES)


def test_two_full_sheets_name_the_flag():
    rows = [["time", "load"], *zip(TIMES.tz_convert(None), loads(60), strict=True)]
    data = workbook(North=rows, South=rows[:-1])
    with pytest.raises(FileError, match=r"--sheet one of: .*North"):
        read_text(data)
    assert_reads(data, TIMES[:-1], sheet="South")


@pytest.mark.parametrize("as_index", [True, False])
def test_parquet(as_index):
    frame = pd.DataFrame({"ts": TIMES.tz_convert("Asia/Tokyo"), "load": loads(60)})
    assert_reads((frame.set_index("ts") if as_index else frame).to_parquet(), TIMES)


@pytest.mark.parametrize(("separator", "cell"), [(";", "1.234"), (";", "1,234"), (",", '"1,234"')])
def test_a_mark_that_nothing_settles_names_the_flag(separator, cell):
    text = table_of(f"time{separator}load", lambda t, _: f"{t}{separator}{cell}", TIMES)
    with pytest.raises(FileError, match="--decimal point or --decimal comma"):
        read_text(text)
    read_as = {only(read_text(text, decimal=mark)).loads[0] for mark in ("point", "comma")}
    assert read_as == {1.234, 1234}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "0,567"], [1.234, 0.567]),
        (["1,230", "987"], [1230, 987]),
        (["1.234;5,5", "2.345;6"], [1234, 2345]),
    ],
)
def test_other_cells_settle_the_mark(cells, expected):
    rows = [f"{time};{cell}" for time, cell in zip(TIMES, cells, strict=False)]
    assert only(read_text("\n".join(["time;load;wind", *rows]))).loads.tolist() == expected


def test_american_dates_settle_the_mark():
    assert only(read_text('time,load\n01/30/2024 00:00,"1,234"')).loads.tolist() == [1234]


@pytest.mark.parametrize("marker", ["", "NaN", "n/a", "N/E", "-", "?", "Null", "#N/A", "-9999"])
def test_a_missing_load_is_a_gap(marker):
    table = read_text(CLEAN.replace(",1037.25,", f",{marker},"))
    assert (only(table).times.tolist(), table.rejected) == (seconds(TIMES.delete(1)), [])
    assert "Loads marked as missing: 1, the first on line 3." in table.notes


def test_a_sentinel_among_its_like_is_a_load():
    text = "time,load\n2024-01-01 00:00,-998\n2024-01-01 01:00,-999\n"
    assert only(read_text(text)).loads.tolist() == [-998, -999]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("1037.25", "12 kW", "'12 kW' is not a number"),
        ("1037.25", "1e999", "'1e999' is not a number"),
        ("1037.25", "true", "'true' is not a number"),
        ("1037.25", "1037,25", "more fields than the header"),
        ("2024-01-30T01", "2024-02-30T01", "is not a time"),
        ("2024-01-30T01:00:00Z", "soon", "'soon' is not a time"),
        ("30T01:00", "30T01:15", "between steps of 1h. Give the right --step"),
    ],
)
def test_a_bad_row_is_refused_alone(old, new, reason):
    table = read_text(CLEAN.replace(old, new, 1))
    assert [(row, line) for row, line, _ in table.rejected] == [(1, 3)]
    assert reason in table.rejected[0].reason
    assert only(table).times.tolist() == seconds(TIMES.delete(1))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (HEADER, "No row holds both a time and a number"),
        ("a,b\n1,2\n3,4", "No column holds dates"),
        ("time,temperature\n2024-01-01 00:00,5", "looks like load"),
        ("time,load\n2024-01-01 00:00,", "Every load is missing"),
        ("time,load\n2024-01-01 00:00,5 kW", "Line 2: '5 kW' is not a number"),
        ("time,load\n" + "".join(f"2024-01-{d:02},5\n" for d in range(1, 31)), "mostly 1d apart"),
        ("," * 30_000 + "x", "over 20,000 fields"),
        (b"PK\x03\x04 an archive", "not a readable workbook"),
        (b"PAR1 cut short", "damaged"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_an_unreadable_file_says_why(data, message):
    with pytest.raises(FileError, match=message):
        read_text(data)


def test_stamps_near_the_grid_are_taken_as_on_it():
    assert_reads(CLEAN.replace("T10:00:00", "T10:00:03").replace("T12:00:00", "T11:59:50"), TIMES)


def test_one_instant_in_two_spellings_counts_once():
    assert assert_reads(CLEAN + "2024-01-30T01:00:00+01:00,1000.25,0\n", TIMES).duplicates == 1


def test_a_second_load_for_an_instant_needs_a_flag():
    text = CLEAN + "2024-01-30T00:00:00Z,7,0\n"
    for more in ({}, {"average": True}):
        with pytest.raises(FileError, match=r"Lines 2 and 62 .*--keep-last"):
            read_text(text, **more)
    assert only(read_text(text, keep_last=True)).loads[0] == 7


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_finer_readings_are_averaged_on_request(stamps):
    times = instants("2024-01-30", 180, "1min", "Asia/Kolkata")
    shift = pd.Timedelta(minutes=int(stamps == "end"))
    text = table_of("time,load", lambda t, load: f"{t + shift},{load}", times)
    with pytest.raises(FileError, match="--step 5min --average"):
        read_text(text)
    with pytest.raises(FileError, match="--average"):
        read_text(text, step="1h")
    series = only(read_text(text, step="1h", average=True, stamps=stamps, timezone="Asia/Kolkata"))
    assert series.times.tolist() == seconds(times[::60])
    np.testing.assert_allclose(series.loads, loads(180).reshape(3, 60).mean(axis=1))


def long_file(header, *keys):
    rows = [
        f"{t},{key},{n + load}"
        for t, load in zip(TIMES, loads(60), strict=True)
        for n, key in enumerate(keys)
    ]
    return "\n".join([f"time,{header},load", *rows])


@pytest.mark.parametrize(
    ("header", "keys", "names"),
    [
        ("series", ["a", "b"], ["a", "b"]),
        ("Name,PTID", ["N.Y.C.,61", "WEST,62"], ["N.Y.C.", "WEST"]),
        ("meter_id", ["007", "008"], ["007", "008"]),
    ],
)
def test_a_long_file(header, keys, names):
    table = read_text(long_file(header, *keys))
    assert list(table.series) == names
    assert table.series[names[1]].loads.tolist() == (loads(60) + 1).tolist()
    assert_reads(long_file(header, *keys), TIMES, series=names[0])
    with pytest.raises(FileError, match="--series one of"):
        read_text(long_file(header, *keys), series="other", series_column=header.split(",")[0])


def test_series_named_by_two_columns():
    text = long_file("area,kind", "N,use", "N,pv", "S,use", "S,pv")
    with pytest.raises(FileError, match="--series-column one of 'area', 'kind'"):
        read_text(text)
    assert_reads(text, TIMES, series_column="area,kind", series="N use")


def test_a_series_of_one_reading_takes_the_step_of_the_others():
    times = instants("2024-01-30", 8, "15min")
    text = table_of("series,time,load", lambda t, load: f"a,{t},{load}", times)
    assert read_text(f"{text}b,{times[1]},5").series["b"].step == 900


def test_a_wide_file():
    text = table_of("time,North MW,South MW,temp", lambda t, load: f"{t},{load},5,20", TIMES)
    with pytest.raises(FileError, match="--load-column one of: 'North MW', 'South MW'; or --wide"):
        read_text(text)
    table = read_text(text, wide=True, features="temp")
    assert {n: list(s.features) for n, s in table.series.items()} == {
        "North MW": ["temp"],
        "South MW": ["temp"],
    }
    assert list(assert_reads(text, TIMES, series="North MW").series) == ["North MW"]
    assert list(only(assert_reads(text, TIMES, load_column="north")).features) == [
        "south_mw",
        "temp",
    ]


def test_features_beyond_the_limit_are_left_out_but_not_temperature():
    names = ",".join(f"a{n}x" for n in range(40))
    table = read_text(
        table_of(f"time,load,{names},temp", lambda t, load: f"{t},{load}" + ",1" * 41, TIMES)
    )
    assert (len(only(table).features), "temp" in only(table).features) == (32, True)
    assert any("--features" in note for note in table.notes)


def test_a_register_is_pointed_out():
    text = table_of("time,kWh", lambda t, _: f"{t},{t.timestamp()}", TIMES)
    with pytest.raises(FileError, match="--measure register"):
        read_text(text)
    assert len(only(read_text(text, measure="interval")).loads) == len(TIMES)


def test_each_series_may_have_its_own_zone_or_none():
    text = b"series,time,load\na,2024-01-30 09:00,1\nb,2024-01-30 09:00,2\n"
    table = scan(text, ReadOptions()).table({"a": Known("Asia/Tokyo"), "b": Known(None)})
    assert only(table).times.tolist() == seconds(TIMES[:1])
    assert "no time zone" in table.rejected[0].reason


WORDS = (
    "time|load|Date|Hour|Period|series|End|2024-10-27|01/02/24|20240331|02:00|24:00|EST|1|25|0|1,5|"
    '1.234|1700000000|-999|n/a|"|2024-10-27T02:00|2024-03-31T02:30+01:00|9999-12-31|x|'
)
FRAGMENTS = st.sampled_from(WORDS.split("|"))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(FRAGMENTS, min_size=2, max_size=4).map(";".join), max_size=5),
    st.sampled_from(["", "time;load", "Date;Hour;load", "Date;Period;series;load"]),
    st.sampled_from([{}, {"stamps": "end"}, {"step": "1h", "average": True}, {"wide": True}]),
)
def test_any_text_is_read_onto_a_grid_or_refused(rows, header, flags):
    try:
        table = read_text("\n".join([header, *rows]), timezone="Europe/Paris", **flags)
    except FileError:
        return
    for series in table.series.values():
        assert np.isfinite(series.loads).all()
        assert all(gap > 0 and gap % series.step == 0 for gap in np.diff(series.times))


def test_limits_are_those_of_the_forecaster_and_the_service():
    ours = options.STEPS, options.MAX_LOAD, options.MAX_FEATURES
    assert ours == (forecasting.STEPS, forecasting.MAX_LOAD, fields.MAX_FEATURES)


def test_the_command_line_and_the_client_start_without_jax():
    code = "import sys, bone_client, bone_service.cli; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

"""Conventions for saying when, each across both clock changes."""

import random

import pandas as pd
import pytest

from bone_service.files import FileError
from tests.files.samples import assert_reads, instants, loads, only, read_text, seconds, table_of

CHANGES = [
    ("Europe/Paris", "2024-03-30", "15min"),
    ("Europe/Paris", "2024-10-26", "15min"),
    ("America/New_York", "2024-11-02", "1h"),
    ("Australia/Adelaide", "2024-10-05", "1h"),
]
LOCAL = "%Y-%m-%d %H:%M"


@pytest.fixture(params=CHANGES, ids="-".join)
def times(request):
    """Three whole days, the second of which has a clock change."""
    zone, start, step = request.param
    grid = instants(start, 400, step, zone)
    return grid[grid.tz_localize(None) < pd.Timestamp(start) + pd.Timedelta(days=3)]


def step_of(times):
    return times[1] - times[0]


def face_end(time, step):
    """The end of an interval on the clock face, midnight being 24:00."""
    minutes = time.hour * 60 + time.minute + step.seconds // 60
    return f"{minutes // 60:02}:{minutes % 60:02}"


def period(time, step):
    return (time - time.normalize()) // step + 1


CONVENTIONS = {
    "local": ("time", lambda t, step: f"{t:{LOCAL}}"),
    "offsets": ("time", lambda t, step: t.isoformat()),
    "date and time apart": ("Date,Time", lambda t, step: f"{t:%d.%m.%Y,%H:%M}"),
    "from - to": ("MTU", lambda t, step: f"{t:%d/%m/%Y %H:%M} - {t + step:%d/%m/%Y %H:%M}"),
    "range of times": ("Day,Span", lambda t, step: f"{t:%F,%H:%M}-{face_end(t, step)}"),
    "end before start": ("End,Start", lambda t, step: f"{t + step:{LOCAL}},{t:{LOCAL}}"),
    "unnamed pair": ("Od,Do", lambda t, step: f"{t:{LOCAL}},{t + step:{LOCAL}}"),
    "zone column": ("Stamp,Time Zone", lambda t, step: f"{t:%m/%d/%Y %H:%M:%S,%Z}"),
    "twelve hours": ("time", lambda t, step: f'"{t:%b %d, %Y %I:%M %p %Z}"'),
    "24:00": ("Day,Time", lambda t, step: f"{t:%F},{face_end(t, step)}"),
    "named as ending": ("Interval Ending", lambda t, step: f"{t + step:{LOCAL}}"),
    "marked repeat": ("HourEnding", lambda t, step: f"{t:%F} {face_end(t, step)}{' DST' * t.fold}"),
    "2B:00": ("Hora", lambda t, step: f"{t:%F} {t.hour}{'B' * t.fold}:{t:%M}"),
    "periods": ("Date,Period", lambda t, step: f"{t:%d-%b-%Y},{period(t, step)}"),
    "periods of a date at midnight": (
        "Date,SP",
        lambda t, step: f"{t:%F}T00:00Z,{period(t, step)}",
    ),
    "hour and its part": (
        "Day,Hour,Interval",
        lambda t, step: f"{t:%F},Hour {t.hour + 1},{t.minute * 60 // step.seconds + 1}",
    ),
    "UTC in the header": ("Date (UTC),Time", lambda t, step: f"{t.tz_convert(None):%F,%R}"),
    "beside a time of revision": (
        "Revised,At",
        lambda t, step: f"{t + 9 * step:{LOCAL}},{t:{LOCAL}}",
    ),
    "parts": ("Year,Month,Day,Hour,Minute", lambda t, step: f"{t:%Y,%m,%d,%H},{t.minute}"),
    "compact": ("date,hhmm", lambda t, step: f"{t:%Y%m%d},{t.hour * 100 + t.minute}"),
    "local and UTC ends": (
        "Local Time at End of Hour,UTC Time at End of Hour",
        lambda t, step: f"{t + step:{LOCAL}},{(t + step).tz_convert(None):{LOCAL}}",
    ),
    "Unix seconds": ("timestamp", lambda t, step: int(t.timestamp())),
    "Unix milliseconds": ("timestamp", lambda t, step: 1000 * int(t.timestamp())),
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_convention_gives_an_unbroken_grid(times, convention):
    header, stamp = CONVENTIONS[convention]
    text = table_of(f"{header},load", lambda t, load: f"{stamp(t, step_of(times))},{load}", times)
    assert only(assert_reads(text, times, timezone=str(times.tz))).features == {}


def test_newest_first(times):
    header, *rows = table_of("time,load", lambda t, load: f"{t:{LOCAL}},{load}", times).splitlines()
    assert_reads("\n".join([header, *reversed(rows)]), times, timezone=str(times.tz))


def test_sorted_by_the_clock_face(times):
    header, *rows = table_of("time,load", lambda t, load: f"{t:{LOCAL}},{load}", times).splitlines()
    rows.sort(key=lambda row: row[:16])
    assert_reads("\n".join([header, *rows]), times, timezone=str(times.tz))


@pytest.mark.parametrize("on_face", [True, False])
def test_stamps_at_the_end(times, on_face):
    def row(time, load):
        return f"{(time.tz_localize(None) if on_face else time) + step_of(times):{LOCAL}},{load}"

    assert_reads(table_of("time,load", row, times), times, timezone=str(times.tz), stamps="end")


@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
def test_a_clock_change_shows_that_stamps_are_ends(start):
    times, hour = instants(start, 72, zone="America/New_York"), pd.Timedelta("1h")
    text = table_of("time,MW", lambda t, load: f"{t.tz_localize(None) + hour},{load}", times)
    table = assert_reads(text, times, timezone="America/New_York")
    assert any("as the clock change shows" in note for note in table.notes)


@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
@pytest.mark.parametrize("first", [0, 1])
def test_hours_numbered_by_the_clock(start, first):
    times = instants(start, 72, zone="America/New_York")
    text = table_of("Date,Hour,MW", lambda t, load: f"{t:%F},{t.hour + first},{load}", times)
    assert_reads(text, times, timezone="America/New_York")


@pytest.mark.parametrize(
    "label", ["{n}", "H{n}", "Hour {n}", "{n}:00", "{m:02}:00", "{m}:00-{n}:00"]
)
def test_a_day_per_row(label):
    times = instants("2024-06-01", 72, zone="Europe/Madrid")
    header = ",".join(label.format(n=hour + 1, m=hour) for hour in range(24))
    days = zip(times[::24], loads(72).reshape(3, 24), strict=True)
    rows = [f"7,{day:%F},{','.join(map(str, row))},{row.sum()}" for day, row in days]
    text = "\n".join([f"Meter ID,Date,{header},Total", *rows])
    assert only(assert_reads(text, times, timezone="Europe/Madrid")).features == {}


def test_a_day_per_row_with_spare_columns_for_the_long_day():
    times = instants("2024-04-06", 48 + 50 + 48, "30min", "Pacific/Auckland")
    days = pd.Series(loads(len(times))).groupby(times.date)
    rows = [",".join([str(day), *map(str, row), *[""] * (50 - len(row))]) for day, row in days]
    header = ",".join(["Trading date", *(f"TP{n}" for n in range(1, 51))])
    assert_reads("\n".join([header, *rows]), times, timezone="Pacific/Auckland")


def test_a_day_per_row_that_ends_at_midnight():
    times = instants("2024-06-01", 96, "30min")
    header = ",".join(f"{time.hour}:{time:%M}" for time in times[1:49])
    days = zip(["1/06/2024", "2/06/2024"], loads(96).reshape(2, 48), strict=True)
    rows = [",".join([day, *map(str, row)]) for day, row in days]
    assert_reads("\n".join([f"date,{header}", *rows]), times)


def test_the_repeated_hour_under_the_number_25():
    times = instants("2024-11-02", 72, zone="America/Los_Angeles")
    text = table_of(
        "Date,HE,MW", lambda t, load: f"{t:%F},{25 if t.fold else t.hour + 1},{load}", times
    )
    assert_reads(text, times, timezone="America/Los_Angeles")


@pytest.mark.parametrize(
    ("header", "zone"), [("time,tz", "Asia/Tokyo"), ("Time (UTC+9),site", "A")]
)
def test_a_zone_that_the_file_names_needs_no_flag(header, zone):
    times = instants("2024-06-01", 4, zone="Asia/Tokyo")
    assert_reads(
        table_of(f"{header},MW", lambda t, load: f"{t:{LOCAL}},{zone},{load}", times), times
    )


def test_a_total_or_a_slip_does_not_change_what_hours_are():
    times = instants("2024-06-01", 48)
    text = table_of("Date,Hour,MW", lambda t, load: f"{t:%F},{t.hour + 1}.0,{load}", times)
    table = read_text(f"{text}2024-06-02,96,1\nTotal,600,1")
    assert (only(table).times.tolist(), len(table.rejected)) == (seconds(times), 1)


def test_a_time_that_does_not_exist_is_refused():
    text = "time,load\n2024-03-31 01:00,1\n2024-03-31 02:00,2\n"
    table = read_text(text, timezone="Europe/Paris")
    ((row, line, reason),) = table.rejected
    assert (row, line, only(table).loads.tolist()) == (1, 3, [1])
    assert "does not exist in Europe/Paris, because of a clock change" in reason


def test_a_repeated_time_that_nothing_settles_is_refused():
    text = "time,load\n2024-10-27 01:00,1\n2024-10-27 02:00,2\n2024-10-27 03:00,3\n"
    table = read_text(text, timezone="Europe/Paris")
    assert only(table).loads.tolist() == [1, 3]
    assert "occurs twice in Europe/Paris, because of a clock change" in table.rejected[0].reason


@pytest.mark.parametrize("part", [slice(0, 3), slice(3, 6)])
def test_a_file_that_ends_or_starts_in_the_repeated_hour(part):
    times = instants("2024-10-27", 6, zone="Europe/Paris")[part]
    text = table_of("time,load", lambda t, load: f"{t:{LOCAL}},{load}", times)
    assert_reads(text, times, timezone="Europe/Paris")


def test_shuffled_rows_do_not_settle_the_repeated_hour():
    times = instants("2024-10-26", 72, zone="Europe/Paris")
    header, *rows = table_of("time,load", lambda t, load: f"{t:{LOCAL}},{load}", times).splitlines()
    random.Random(0).shuffle(rows)
    table = read_text("\n".join([header, *rows]), timezone="Europe/Paris")
    assert len(table.rejected) == 2
    assert only(table).times.tolist() == seconds(times[times.strftime("%d %H") != "27 02"])


def test_local_time_read_as_utc_asks_for_the_zone():
    times = instants("2024-10-26", 72, zone="Europe/Paris")
    with pytest.raises(FileError, match=r"Lines 28 and 29 give different loads.*--timezone"):
        read_text(table_of("time,load", lambda t, load: f"{t:{LOCAL}},{load}", times))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%y-%m-%d"])
def test_an_unbroken_grid_settles_the_order_of_dates(form):
    times = instants("2012-02-03", 72)
    assert_reads(table_of("time,load", lambda t, load: f"{t:{form} %H:%M},{load}", times), times)


@pytest.mark.parametrize(
    ("form", "options"), [("%m/%d/%Y %H:%M", {"timezone": "America/New_York"}), ("%D %R %Z", {})]
)
def test_a_clock_change_settles_the_order_of_one_date(form, options):
    times = instants("2024-11-03", 8, zone="America/New_York")
    text = table_of("time,load", lambda t, load: f"{t:{form}},{load}", times)
    assert_reads(text, times, **options)


def test_a_date_that_nothing_settles_names_the_flag():
    times = instants("2024-02-01", 24)
    text = table_of("time,load", lambda t, load: f"{t:%d/%m/%Y %H:%M},{load}", times)
    with pytest.raises(FileError, match=r"'01/02/2024'.*--date-order dmy or mdy"):
        read_text(text)
    assert_reads(text, times, date_order="dmy")


def test_hours_of_part_of_a_day_need_their_side():
    text = table_of(
        "Date,Hour,load", lambda t, load: f"{t:%F,%H},{load}", instants("2024-02-01 05:00", 4)
    )
    with pytest.raises(FileError, match="--stamps"):
        read_text(text)
    assert_reads(text, instants("2024-02-01 04:00", 4), stamps="end")


def test_two_unrelated_time_columns_name_the_flag():
    times, lag = instants("2024-02-01", 6), pd.Timedelta("185min")
    text = table_of(
        "read,sent,load", lambda t, load: f"{t:{LOCAL}},{t + lag:{LOCAL}},{load}", times
    )
    with pytest.raises(FileError, match="--time-column one of: 'read', 'sent'"):
        read_text(text)
    assert_reads(text, times, time_column="read")

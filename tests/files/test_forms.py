"""The forms of customers' downloads. Every file is made up here, and read in several spellings."""

import re

import numpy as np
import pandas as pd
import pytest

from bone_service.files import FileError
from tests.files.samples import assert_reads, instants, loads, only, read_text, seconds, table_of

HOURS = instants("2025-01-13", 72, "1h", "Europe/Paris")
HOUR = pd.Timedelta(hours=1)
PARIS = {"timezone": "Europe/Paris"}


def stamp(time):
    return f"{time:%Y-%m-%d %H:%M}"


def tariff(time):
    return "Day" if 7 <= time.hour < 22 else "Night"


def block(factor):
    rows = table_of(
        "Period,Usage", lambda t, x: f"{stamp(t)} to {stamp(t + HOUR)},{x * factor}", HOURS
    )
    return f"\nChannel report\n{rows}"


def nem12(*more):
    days = [
        f"300,2025011{3 + n},{','.join(map(str, day))},A,,,20250120070000,"
        for n, day in enumerate(loads(144).reshape(3, 48))
    ]
    channels = [f"200,6001234567,E1B1,{name},{name},N1,M7,kWh,30," for name in ("B1", "E1")]
    return "\n".join(
        ["100,NEM12,202501200800,A,B", channels[0], days[0], channels[1], *days, *more, "900"]
    )


SPRING = instants("2025-03-08", 71, "1h", "America/Los_Angeles")


def skipping_three(time, load):
    hour = 2 if (time.day, time.hour) == (9, 3) else time.hour
    return f"{time:%Y-%m-%d},{hour:02}:00,{hour:02}:59,{load}"


FORMS = {
    "ends": (
        table_of("Meter,When,kW", lambda t, x: f"0000420017,{stamp(t + HOUR)},{x}", HOURS),
        HOURS,
        PARIS,
    ),
    "tariffs in rows": (
        table_of(
            "time,Register,Volume",
            lambda t, x: f"{stamp(t)},Offtake\xa0{tariff(t)},{x}\n{stamp(t)},Export {tariff(t)},0",
            HOURS,
        ),
        HOURS,
        PARIS | {"series": "Offtake"},
    ),
    "tariffs in rows, with zeros for the idle one": (
        table_of(
            "time,Rate,Usage",
            lambda t, x: "\n".join(
                f"{stamp(t)},{n},{x * (n == tariff(t))}" for n in ("Day", "Night")
            ),
            HOURS,
        ),
        HOURS,
        PARIS,
    ),
    "tariffs in columns": (
        table_of(
            "time,Low,Normal",
            lambda t, x: f"{stamp(t)},{f'{x},0' if t.hour < 7 else f',{x}'}",
            HOURS,
        ),
        HOURS,
        PARIS | {"load_column": "low,normal"},
    ),
    "stacked tables": (block(3) + block(1) + block(-2), HOURS, PARIS | {"series": "2"}),
    "a stamp per column": (
        f"id,unit,{','.join(map(stamp, HOURS))}\n"
        f"7,kWh,{','.join(map(str, loads(72)))}\n8,kWh{',0' * 72}",
        HOURS,
        PARIS | {"series": "7"},
    ),
    "a day per column": (
        pd.DataFrame(
            loads(168).reshape(7, 24).T,
            pd.Index([f"{hour:02}:00" for hour in range(24)], name="time"),
            [f"2025-01-{day}" for day in range(13, 20)],
        ).to_csv(),
        instants("2025-01-13", 168),
        {},
    ),
    "a spring day without three o'clock": (
        table_of("DATE,START TIME,END TIME,USAGE", skipping_three, SPRING),
        SPRING,
        {"timezone": "America/Los_Angeles"},
    ),
    "NEM12": (
        nem12(),
        instants("2025-01-13", 144, "30min", "Australia/Brisbane"),
        {"series": "E1"},
    ),
}
SPELLINGS = {
    "as it is": str,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs and blank rows": lambda text: text.replace(",", "\t").replace("\n", "\r\n\r\n"),
    "lower case": str.lower,
    "dates with points": lambda text: re.sub(r"\b(2025)-?(\d\d)-?(\d\d)\b", r"\3.\2.\1", text),
    "a title": "My download\n{}".format,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("form", FORMS)
def test_each_form_in_each_spelling(form, spelling):
    text, times, options = FORMS[form]
    assert only(assert_reads(SPELLINGS[spelling](text), times, **options)).features == {}


def test_ends_are_announced_and_not_assumed_of_stamps_in_utc():
    assert any("mark the end" in note for note in read_text(FORMS["ends"][0]).notes)
    times = instants("2025-01-13 01:00", 24)
    assert_reads(table_of("timestamp,load", lambda t, x: f"{t:%FT%TZ},{x}", times), times)


def test_downloads_joined_end_to_end_are_one_series():
    header, *rows = table_of("time,load", lambda t, x: f"{t},{x}", HOURS).splitlines()
    assert_reads("\n".join([header, *rows[:50], header, *rows[30:]]), HOURS)


def test_nem12_leaves_gaps_for_null_intervals_and_refuses_a_short_day():
    assert len(only(read_text(nem12("400,3,6,N,,"), series="E1")).times) == 140
    with pytest.raises(FileError, match=r"Line 8 .* one whole day"):
        read_text(nem12("300,20250116,1,2,A"))


def green_button(*channels):
    def entry(tag, content, *links):
        hrefs = "".join(f'<link href="/{href}"/>' for href in links)
        return f"<entry>{hrefs}<content><e:{tag}>{content}</e:{tag}></content></entry>"

    def fields(**values):
        return "".join(f"<e:{tag}>{value}</e:{tag}>" for tag, value in values.items())

    entries = []
    for n, (flow, unit, factor) in enumerate(channels):
        readings = (
            fields(
                IntervalReading=fields(
                    timePeriod=fields(duration=3600, start=at), value=int(100 * factor * load)
                )
            )
            for at, load in zip(seconds(HOURS), loads(72), strict=True)
        )
        kind = fields(flowDirection=flow, uom=unit, powerOfTenMultiplier=-2)
        entries.insert(0, entry("IntervalBlock", "".join(readings), f"meter/{n}/block/1"))
        entries.append(entry("MeterReading", "", f"meter/{n}", f"meter/{n}/block", f"type/{n}"))
        entries.append(entry("ReadingType", kind, f"type/{n}"))
    return f'<feed xmlns="http://www.w3.org/2005/Atom" xmlns:e="urn:espi">{"".join(entries)}</feed>'


def test_green_button_follows_its_links_and_scales_its_values():
    assert_reads(green_button((1, 72, 1)), HOURS)
    table = read_text(green_button((19, 72, 2), (1, 169, 5), (1, 72, 1)))
    assert {name: one.loads[0] for name, one in table.series.items()} == {
        "import": 1000.25,
        "export": 2000.5,
    }


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><a><IntervalReading>&b;</IntervalReading></a>', "entities"),
        ("<a><IntervalReading></a>", "damaged"),
        ('<?xml version="1.0"?>\n<GL_MarketDocument/>', "XML, but not Green Button"),
        ("100,NEM13,202501200800,A,B\n250,6001234567,11,1", "NEM13"),
        ("UNA:+.? 'UNB+UNOC:3", "EDIFACT"),
        ('[{"timestamp": "2025-01-01", "load": 1}]', "JSON"),
    ],
)
def test_other_forms_are_refused_by_name(text, name):
    with pytest.raises(FileError, match=name):
        read_text(text)


def rows_of(header, times, values):
    return "\n".join([header, *(f"{t},{v}" for t, v in zip(times, values, strict=True))])


def test_what_looks_like_a_register_is_never_taken_as_load():
    rises = loads(72) / 1000
    false_zero = np.where(np.arange(72) == 30, 0, 500 + rises.cumsum())
    for values in (rises.cumsum(), false_zero, rises.reshape(3, 24).cumsum(1).ravel()):
        with pytest.raises(FileError, match="--measure register"):
            read_text(rows_of("time,load", HOURS, values))
    morning = instants("2025-01-13 05:00", 36, "5min")
    assert (
        len(only(read_text(rows_of("time,load", morning, 900 + 9 * rises[:36].cumsum()))).loads)
        == 36
    )


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_rows_that_change_their_spacing(stamps):
    minutes = np.r_[0:300:10, 300:541]
    edges = pd.Timestamp("2025-01-13", tz="UTC") + pd.to_timedelta(minutes, unit="min")
    times, power = edges[:-1] if stamps == "start" else edges[1:], 100 + minutes[:-1] // 60 % 2
    energy = rows_of("time,value", times, power * np.diff(minutes) / 60)
    options, expected = {"step": "1h", "stamps": stamps}, 100 + np.arange(9) % 2
    with pytest.raises(FileError, match="--measure energy"):
        read_text(energy, average=True, **options)
    np.testing.assert_allclose(only(read_text(energy, measure="energy", **options)).loads, expected)
    powers = rows_of("time,value", times, power)
    np.testing.assert_allclose(only(read_text(powers, average=True, **options)).loads, expected)


def test_an_average_is_weighted_by_time():
    times = [f"2025-01-13 10:{minute}" for minute in ("00", "20", "21", "22", "23")] + [
        "2025-01-13 11:00"
    ]
    text = rows_of("time,W", times, [100, 1100, 1100, 1100, 100, 100])
    assert only(read_text(text, step="1h", average=True)).loads[0] == 150


def test_a_site_spelt_with_a_no_break_space_is_one_series():
    space = [" ", "\N{NO-BREAK SPACE}"]
    text = table_of("time,site,load", lambda t, x: f"{t},Old{space[t.hour % 2]}Mill,{x}", HOURS)
    assert list(assert_reads(text, HOURS).series) == ["Old Mill"]


@pytest.mark.parametrize("measure", ["interval", "sample"])
def test_an_unavailable_sensor_is_a_missing_reading(measure):
    values = [5, "unavailable", "Unknown", 6]
    table = read_text(rows_of("time,state", HOURS[:4], values), measure=measure)
    assert (table.rejected, only(table).loads.tolist(), only(table).missing) == ([], [5, 6], 2)

"""Green Button XML: a series for each flow of electricity through each meter."""

from dataclasses import replace
from decimal import Decimal, DecimalException
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...measures import Measure
from ...times import HOUR
from .. import quality
from ..options import FileError
from ..sheet import Sheet
from ..upload import Upload
from . import espi
from .espi import Channel, Interval, text

# The standard's codes. An empty one was left out, and is taken to be the usual.
_FLOWS = {"1": "import", "4": "net", "19": "export"}
_UNITS = {"38": "W", "72": "Wh", "": "Wh"}
_ELECTRIC_SERVICES = ("", "0")
_ELECTRIC_COMMODITIES = ("", "0", "1", "2")
_REGISTERS = ("1", "2", "3", "9")
_MOST_FALLS = 0.25  # for each rise: far more than resets and false zeros make
_QUALITIES = {"10": "invalid", "12": quality.FORECAST}


class _Flow(NamedTuple):
    point: str
    direction: str
    unit: str
    measure: Measure
    intervals: list[Interval]


def read(upload: Upload) -> Sheet | None:
    if not (
        upload.data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
        and b"IntervalReading" in upload.data
    ):
        return None
    channels = espi.channels(upload.data)
    wanted = "register" if upload.options.measure == "register" else "interval"
    flows = [flow for channel in channels.items() if (flow := _electric(*channel))]
    best = {(flow.point, flow.direction) for flow in flows if flow.measure == wanted}
    flows = [f for f in flows if f.measure == wanted or (f.point, f.direction) not in best]
    if not flows:
        raise FileError("This Green Button file has no electric readings of an hour or less.")
    notes = ["Green Button XML."]
    if left_out := sum(map(len, channels.values())) - sum(len(f.intervals) for f in flows):
        notes.append(
            "Readings left out as not electric, longer than an hour, or the same energy counted "
            f"another way: {left_out:,}."
        )
    names = _names(flows)
    rows = [
        (
            name,
            one.start,
            f"{one.duration}s" if one.duration else "",
            one.value,
            flow.unit,
            one.quality,
        )
        for name, flow in zip(names, flows, strict=True)
        for one in flow.intervals
    ]
    header = ["channel", "start time", "length", "load", "unit", "quality"]
    measures = [flow.measure for flow in flows for _ in flow.intervals]
    sheet = replace(Sheet.of(header, list(enumerate(rows, 1)), notes), measures=measures)
    return sheet.meaning(
        stamps="start",
        series_column="channel" if len(set(names)) > 1 else None,
        measure=measures[0] if len(set(measures)) == 1 else None,
    )


def _electric(channel: Channel, intervals: list[Interval]) -> _Flow | None:
    kind = channel.kind
    unit = _UNITS.get(text(kind, "uom"))
    power = espi.whole(text(kind, "powerOfTenMultiplier"))
    is_register = text(kind, "accumulationBehaviour") in _REGISTERS
    if (
        unit is None
        or channel.service not in _ELECTRIC_SERVICES
        or text(kind, "commodity") not in _ELECTRIC_COMMODITIES
        or (is_register and unit == "W")  # a sum of monthly peaks
    ):
        return None
    fine = [
        Interval(start, duration, _scaled(value, power), _QUALITIES.get(code, ""))
        for start, duration, value, code in intervals
        if duration <= HOUR
    ]
    direction = _FLOWS.get(text(kind, "flowDirection"), "import")
    measure: Measure = "register" if is_register and _accumulates(fine) else "interval"
    return _Flow(channel.point, direction, unit, measure, fine) if fine else None


def _accumulates(intervals: list[Interval]) -> bool:
    """Whatever their type says, values that fall about as often as they rise are no register's."""
    ordered = sorted(intervals, key=lambda one: one.start)
    moves = np.diff(pd.to_numeric([one.value for one in ordered], errors="coerce"))
    return bool((moves < 0).sum() <= _MOST_FALLS * (moves > 0).sum())


def _names(flows: list[_Flow]) -> list[str]:
    """Channels of one flow are one series if they take turns, as when a meter is swapped."""
    several = len({flow.point for flow in flows}) > 1
    taken: dict[str, tuple[str, set[str]]] = {}
    names = []
    for flow in flows:
        name = f"{flow.point} {flow.direction}".strip() if several else flow.direction
        starts = {one.start for one in flow.intervals}
        if name in taken and (taken[name][0] != flow.unit or starts & taken[name][1]):
            name += f" {len(taken) + 1}"
        taken.setdefault(name, (flow.unit, set()))[1].update(starts)
        names.append(name)
    return names


def _scaled(value: str, power: int) -> str:
    try:
        return str(Decimal(value).scaleb(power))
    except DecimalException:
        return value  # refused later, as any load that is no number

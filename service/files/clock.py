"""From a local clock to UTC, through the hour that it skips and the hour that it repeats."""

from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from ..times import DAY, HOUR
from .table import Floats, Ints, Mask


def both_instants(wall: Floats, zone: str) -> tuple[Floats, Floats]:
    """The first and the last instant at which the clock shows each time; NaN if it never does."""
    if zone == "UTC":
        return wall, wall
    shown = pd.DatetimeIndex(wall.round().astype("datetime64[s]"))
    instants = []
    for summer in (True, False):
        local = shown.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
        seconds = local.tz_convert(None).to_numpy().astype(np.int64)
        instants.append(np.where(local.isna(), np.nan, seconds))
    fraction = wall - wall.round()
    return np.minimum(*instants) + fraction, np.maximum(*instants) + fraction


def is_repeated_somewhere(wall: float) -> bool:
    """Whether the clock of some zone shows this time twice."""
    return any(shift < timedelta(0) for shift in _shifts_at(wall))


def is_skipped_somewhere(wall: float) -> bool:
    """Whether the clock of some zone never shows this time."""
    return any(shift > timedelta(0) for shift in _shifts_at(wall))


def _shifts_at(wall: float) -> set[timedelta]:
    before = datetime(1970, 1, 1) + timedelta(seconds=wall)
    after = before.replace(fold=1)
    zero = timedelta(0)
    return {(zone.utcoffset(after) or zero) - (zone.utcoffset(before) or zero) for zone in _zones()}


@cache
def _zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in available_timezones()]


def to_utc(wall: Floats, zone: str) -> tuple[Floats, Mask]:
    """Instants for one series' clock times, in file order; and which of them are skipped times.

    NaN stands for a skipped time, and for a repeated one that the order of rows cannot place.
    """
    early, late = both_instants(wall, zone)
    instants = early.copy()
    repeated = np.flatnonzero(early < late)
    if len(repeated):
        moves = np.sign(np.diff(wall))
        rising = (moves > 0).sum()
        falling = (moves < 0).sum()
        in_order = max(rising, falling) >= 2 * min(rising, falling)
        repeated = repeated if rising >= falling else repeated[::-1]
        days = (wall[repeated] + 12 * HOUR) // DAY
        for day in np.unique(days):
            rows = repeated[days == day]
            second = _second_pass(wall, rows) if in_order else None
            instants[rows] = np.nan if second is None else np.where(second, late[rows], early[rows])
    return instants, np.isnan(early)


def from_utc(instants: Floats, zone: str) -> Floats:
    shown = pd.to_datetime(instants, unit="s", utc=True).tz_convert(zone).tz_localize(None)
    return shown.to_numpy("datetime64[s]").astype(np.float64)


def over_skipped_hour(wall: Floats, zone: str) -> Floats:
    """Some meters label the hour after a spring change 02:00, and leave out 03:00 instead."""
    skipped = np.flatnonzero(np.isnan(both_instants(wall, zone)[0]))
    free = ~np.isin(wall[skipped] + HOUR, wall) & np.isin(wall[skipped] + 2 * HOUR, wall)
    moved = wall.copy()
    moved[skipped[free]] += HOUR
    return moved


def _second_pass(wall: Floats, rows: Ints) -> Mask | None:
    """Which of the rows in one repeated hour come after the clock went back."""
    times = wall[rows]
    went_back = np.flatnonzero(np.diff(times) <= 0)
    if len(went_back) == 1:
        return np.arange(len(rows)) > int(went_back[0])
    if len(went_back):  # sorted by the clock: 02:00, 02:00, 02:15, 02:15
        twice = (np.unique(times, return_counts=True)[1] == 2).all()
        return pd.Series(times).duplicated().to_numpy() if twice else None
    # Only one pass is there. A series that starts or ends with it shows which.
    before = ((wall < times[0]) & (wall >= times[0] - HOUR)).any()
    after = ((wall > times[-1]) & (wall <= times[-1] + HOUR)).any()
    return None if before == after else np.full(len(rows), after)


def periods_to_utc(days: Floats, periods: Floats, length: int, zone: str) -> tuple[Floats, Mask]:
    """As `to_utc`, for periods numbered from 0 in each day.

    On the day of a clock change, markets count the periods that pass (46 or 50 half-hours). Some
    meters number them by the clock instead, skipping or repeating a number.
    """
    if length == HOUR:  # the repeated hour may stand in its place, under the spare number
        spare = np.flatnonzero((periods[1:-1] == 24) & (np.abs(periods[2:] - periods[:-2]) == 1))
        periods = periods.copy()
        periods[spare + 1] = np.minimum(periods[spare], periods[spare + 2])
    midnight = _day_start(days, zone)
    day_length = _day_start(days + DAY, zone) - midnight
    by_day = pd.DataFrame({"day": days, "period": periods})
    by_day["repeated"] = by_day.duplicated()
    summary = by_day.groupby("day").transform("max")
    by_clock = (day_length != DAY) & (
        summary["repeated"].to_numpy(bool) | (summary["period"].to_numpy() == DAY // length - 1)
    )
    outside = (periods < 0) | (periods * length >= np.where(by_clock, DAY, day_length))
    instants = midnight + periods * length
    skipped = outside
    if by_clock.any():
        on_clock, never = to_utc(days + periods * length, zone)
        instants = np.where(by_clock, on_clock, instants)
        skipped = outside | (by_clock & never)
    return np.where(skipped, np.nan, instants), skipped


def _day_start(days: Floats, zone: str) -> Floats:
    """In a few zones the skipped hour is the day's first."""
    return np.fmin(both_instants(days, zone)[0], both_instants(days + HOUR, zone)[0])

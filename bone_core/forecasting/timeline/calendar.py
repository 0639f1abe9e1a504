"""The local calendar: where an instant falls in its day, and what kind of day that is."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import NDArray

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.timeline import countries, events
from bone_core.forecasting.timeline.events import HOLIDAY, MAX_EVENT_NAMES, CalendarEvent
from bone_core.forecasting.timeline.grid import DAY

YEAR = 364  # 52 weeks, so that the weekday is the same
# The ages of the days that a day is compared with: the last weeks, and those around a year ago.
AGES = np.r_[1 : tuned.RECENT_DAYS + 1, YEAR - tuned.YEAR_AGO_DAYS : YEAR + tuned.YEAR_AGO_DAYS + 1]
AGES = AGES.astype(np.int32)  # JAX cannot trace one int64 array in both of its precisions
# Weekdays are counted from the country's weekend, so Cairo's Thursday is a FRIDAY.
MONDAY, FRIDAY, SATURDAY, SUNDAY = 0, 4, 5, 6

_EPOCH = date(1970, 1, 1)
_DAYS_A_YEAR = 365.2425
_YEAR_END = (8.5, 2.5)  # days before and after 1 January


class Slot(NamedTuple):
    """One step of the local calendar."""

    page: Int[Array, ""]  # the step's number within its day
    day: Int[Array, ""]  # since the epoch
    weekday: Int[Array, ""]
    holiday: Int[Array, ""]
    before_holiday: Int[Array, ""]
    after_holiday: Int[Array, ""]
    bridge: Int[Array, ""]  # a workday between a holiday and another day off
    year_end: Int[Array, ""]  # 24 December to 2 January
    past_kinds: Int[Array, " ages"]  # the `kind` of each day of AGES
    factors: Float[Array, " names"]  # of the user's events; NaN where none is on

    @staticmethod
    def of(row: Float[Array, " fields"]) -> "Slot":
        """From a row of `Calendar.slots`."""
        whole = row[:-MAX_EVENT_NAMES].astype(jnp.int32)
        fields = *whole[: -len(AGES)], whole[-len(AGES) :], row[-MAX_EVENT_NAMES:].astype(float)
        return Slot._make(fields)

    @property
    def kind(self) -> Int[Array, ""]:
        """The weekday, with a holiday as a Sunday."""
        return jnp.where(self.holiday, SUNDAY, self.weekday)

    @property
    def day_off(self) -> Array:
        return self.kind >= SATURDAY

    @property
    def past_year_end(self) -> Array:
        """Which days of AGES lay around the year's end, to within a day."""
        years = (self.day - AGES + _YEAR_END[0]) / _DAYS_A_YEAR
        return jnp.less(years - jnp.floor(years), sum(_YEAR_END) / _DAYS_A_YEAR)

    @property
    def season(self) -> Scalar:
        """The angle within the year."""
        return 2 * jnp.pi * self.day.astype(float) / _DAYS_A_YEAR


SLOT_SIZE = len(Slot._fields) - 2 + len(AGES) + MAX_EVENT_NAMES


@dataclass(frozen=True)
class Calendar:
    """A step in seconds, an IANA time zone, whose holidays apply, and the user's events."""

    step: int
    timezone: str
    country: str | None
    events: tuple[CalendarEvent, ...] = ()

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(
                f"timezone {self.timezone!r} is unknown: give an IANA name, such as Europe/Paris"
            ) from None
        if self.country is not None:
            countries.check(self.country)
        events.check(self.events)

    def warnings(self, until: int) -> tuple[str, ...]:
        """For a forecast that reaches that time."""
        year = (_EPOCH + timedelta(seconds=until)).year
        return tuple(filter(None, [self.country and countries.expiry_hint(self.country, year)]))

    def slots(self, times: NDArray[np.int64], ordinary: bool = False) -> NDArray[np.float32]:
        """A row for each of some rising times, for `Slot.of`. An `ordinary` week has no holiday."""
        zone = ZoneInfo(self.timezone)
        offsets = [datetime.fromtimestamp(at, zone).utcoffset() for at in times.tolist()]
        local = times + np.array([offset.total_seconds() if offset else 0 for offset in offsets])
        days, seconds = np.divmod(local.astype(np.int64), DAY)
        distinct, which = np.unique(days, return_inverse=True)
        own = tuple((start, end) for start, end, name, _ in self.events if name == HOLIDAY)
        rules = _rules(self.country, self.timezone if own else "UTC", own)
        described = np.stack([_describe(rules, day, ordinary) for day in distinct.tolist()])
        columns = seconds // self.step, described[which], events.factors(self.events, times)
        return np.column_stack(columns).astype(np.float32)


def page_of(slots: NDArray[np.floating]) -> NDArray[np.int32]:
    return slots[..., 0].astype(np.int32)


@dataclass(frozen=True, eq=False)
class _Rules:
    """What makes a day off. Equal rules are one object, which is quick to look up."""

    country: str | None
    timezone: str
    holidays: tuple[tuple[int, int], ...]


class _Day(NamedTuple):
    weekday: int
    holiday: bool
    worked: bool = False  # though it is in the weekend

    @property
    def acts_as(self) -> int:
        """A Saturday that is worked ends a week, and a Sunday starts one."""
        if self.worked and not self.holiday:
            return MONDAY if self.weekday == SUNDAY else FRIDAY
        return self.weekday

    @property
    def kind(self) -> int:
        return SUNDAY if self.holiday else self.acts_as

    @property
    def off(self) -> bool:
        return self.kind >= SATURDAY


_rules = lru_cache(maxsize=4096)(_Rules)


@lru_cache(maxsize=8192)
def _describe(rules: _Rules, day: int, ordinary: bool) -> NDArray[np.int32]:
    before, own, after = (_day(rules, day + shift) for shift in (-1, 0, 1))
    when = _EPOCH + timedelta(day)
    bridge = not own.off and before.off and after.off and (before.holiday or after.holiday)
    year_end = not (1, 2) < (when.month, when.day) < (12, 24)
    flags = np.array([own.holiday, after.holiday, before.holiday, bridge, year_end]) * (
        not ordinary
    )
    past = [_day(rules, earlier).kind for earlier in (day - AGES).tolist()]
    return np.array([day, own.weekday if ordinary else own.acts_as, *flags, *past], np.int32)


@lru_cache(maxsize=16384)
def _day(rules: _Rules, day: int) -> _Day:
    when = _EPOCH + timedelta(day)
    noon = datetime.combine(when, time(12), ZoneInfo(rules.timezone)).timestamp()
    holiday = any(start <= noon < end for start, end in rules.holidays)
    if rules.country is None:
        return _Day(when.weekday(), holiday)
    weekend = countries.weekend(rules.country, when)
    last = max((rest for rest in weekend if (rest + 1) % 7 not in weekend), default=SUNDAY)
    return _Day(
        (when.weekday() - last - 1) % 7,
        holiday or countries.is_holiday(rules.country, when),
        when.weekday() in weekend and countries.is_worked_weekend(rules.country, when),
    )

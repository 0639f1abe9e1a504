"""From one series' messages to rows for the service: each at its time, and gaps marked as gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from bone_client import Reading

from ..errors import Invalid
from ..measures import WITH_GAP_MARKS
from ..measures.steps import ENOUGH
from ..times import CLOCK_ERROR
from .inbox import Message
from .meters import Meter, Meters, Row, reading
from .payloads import NeedsFlag, Payload

_NO_ZONE = (
    "Its time has no offset. Give --timezone with the zone that the device's clock is set to, "
    "which may not be that of its place."
)
_STRAY = "Its time lies between its series' steps. If it is a power, give --measure sample."
_SPOILING_SHARE = 2 * (1 - ENOUGH)  # of a step: with this much unknown, it is surely a gap


@dataclass
class Batch:
    """What becomes of some messages. `skipped` ones have nothing to add to their series."""

    readings: list[tuple[Message, Reading]] = field(default_factory=list)
    refused: list[tuple[Message, Invalid]] = field(default_factory=list)
    skipped: int = 0

    def add(self, other: "Batch") -> None:
        self.readings += other.readings
        self.refused += other.refused
        self.skipped += other.skipped


@dataclass(frozen=True)
class Readings:
    """`timezone` is the flag."""

    meters: Meters
    timezone: str | None

    def prepare(
        self, series: str, payloads: Sequence[tuple[Message, Payload]], afresh: bool
    ) -> Batch:
        """It may be called again after a `ClientError`, so the meter moves on only at the end."""
        meter = self.meters.get(series)
        if afresh or meter.outage_end < payloads[-1][0].arrival.outage_end:
            self.meters.look_up(meter)
        batch = Batch()
        rows: list[Row] = []
        for message, payload in payloads:
            previous = rows[-1].at if rows else meter.last_row or meter.settings.last_reading
            try:
                rows.append(Row(message, payload, self._time(meter, message, payload, previous)))
            except Invalid as error:
                batch.refused.append((message, error.with_traceback(None)))
        strays = self.meters.adapt(meter, rows)

        for row in rows:
            if row.at in strays:
                meter.stray = row
                batch.refused.append((row.message, NeedsFlag(_STRAY)))
            elif readings := self._readings(meter, row):
                batch.readings += [(row.message, one) for one in readings]
            else:
                batch.skipped += 1
            meter.outage_end = max(meter.outage_end, row.message.arrival.outage_end)
            if row.shows_pace and row.at not in strays:
                meter.last_row = row.at
        return batch

    def _time(
        self, meter: Meter, message: Message, payload: Payload, previous: float | None
    ) -> float:
        if payload.stamp is None:
            return message.arrival.time
        if not isinstance(payload.stamp, datetime):
            return payload.stamp
        if not (self.timezone or meter.settings.timezone):
            self.meters.open(meter)  # the series may have got a zone, or take the default one
        if not (zone := self.timezone or meter.settings.timezone):
            raise NeedsFlag(_NO_ZONE)
        first, second = _occurrences(payload.stamp, zone)
        if first > second:
            raise Invalid(f"Its time does not exist in {zone}, because of a clock change.")
        has_gone_back = previous is not None and previous >= first
        return second if has_gone_back and second <= message.arrival.time + CLOCK_ERROR else first

    def _readings(self, meter: Meter, row: Row) -> list[Reading]:
        measure = self.meters.measure_of(meter)
        arrival = row.message.arrival
        stamp, load, features, _ = row.payload
        if load is None and measure != "sample":
            return []
        if stamp is None and measure == "register" and arrival.has_waited:
            return []  # its time is unknown, and the next value includes its rise
        if stamp is None and measure == "energy" and arrival.may_be_stored:
            load = None  # a gap, rather than an amount that may count twice
        marks = _gap_marks(meter, row) if measure in WITH_GAP_MARKS else []
        gaps = [reading(meter, at, None) for at in marks]
        return [*gaps, reading(meter, self._stamp(meter, row), load, features)]

    def _stamp(self, meter: Meter, row: Row) -> float | datetime:
        """A time in the series' zone goes as it came, in case that zone has been changed since."""
        stamp = row.payload.stamp
        if self.timezone or not isinstance(stamp, datetime):
            return row.at
        first, second = _occurrences(stamp, meter.settings.timezone or "UTC")
        return stamp if first == second else row.at


def _gap_marks(meter: Meter, row: Row) -> list[float]:
    """The times that make gaps of an outage's steps, if this is a meter's first row after one.

    What was sent meanwhile is lost at QoS 0, unless the broker kept it. What was kept has lost its
    time, unless it states one.
    """
    arrival = row.message.arrival
    has_lost_some = row.payload.stamp is None if arrival.has_waited else not row.message.qos
    is_first = meter.outage_end < arrival.outage_end
    if not (has_lost_some and is_first) or row.at < arrival.outage_end - CLOCK_ERROR:
        return []
    settings = meter.settings
    last_mark = arrival.outage_end - 1  # so that it shares its instant with no message
    if settings.last_reading is None:
        return [last_mark] if arrival.has_waited else []
    open_step_end = settings.last_reading + 2 * settings.step
    if arrival.outage_end < open_step_end:
        return []
    # If the meter was still sending late in the open step, its next sample undoes the first mark.
    return [open_step_end - _SPOILING_SHARE * settings.step, open_step_end, last_mark]


def _occurrences(wall_clock: datetime, zone: str) -> tuple[float, float]:
    """Equal, except at a clock change. The first is the later if the change skips that time."""
    local = wall_clock.replace(tzinfo=ZoneInfo(zone))
    return local.timestamp(), local.replace(fold=1).timestamp()

"""The bridge's loop: take what has come, store it, and acknowledge it."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import structlog

from bone_client import Client, ClientError, Reading, Receipt, RowsRejected

from ..errors import BoneError, Invalid
from .broker import Broker, Message
from .messages import Format

T = TypeVar("T")

_BATCH = 5000
_REPORT_EVERY = 60  # seconds
_ASK_AGAIN = 600  # seconds after which a series' measure is looked up again
_LONGEST_WAIT = 10  # seconds between attempts
_OUTCOMES = ("applied", "duplicates", "corrected", "expired")

_log = structlog.get_logger()


class _Stopped(Exception):
    """The bridge was told to stop while the service was away."""


class Relay:
    def __init__(self, broker: Broker, client: Client, form: Format, measure: str | None) -> None:
        self.stop = threading.Event()
        self._broker, self._client, self._format, self._measure = broker, client, form, measure
        self._counts = Counter(dict.fromkeys((*_OUTCOMES, "bad", "retained"), 0))
        self._unstamped_measure = lru_cache(100_000)(self._look_up_measure)
        self._arrivals: dict[str, float] = {}

    def run(self) -> None:
        """Until `stop` is set. Raises `BoneError` if the broker will not have the bridge."""
        reported = time.monotonic()
        with self._broker as broker, suppress(_Stopped):
            while not self.stop.is_set():
                if broker.refusal:
                    raise BoneError(broker.refusal)
                messages = broker.take(_BATCH, timeout=0.2)
                self._pass_on(messages)
                broker.acknowledge(messages)
                if time.monotonic() - reported > _REPORT_EVERY:
                    reported = time.monotonic()
                    self._report()
        self._report()

    def _report(self) -> None:
        _log.info("messages so far", **self._counts, dropped=self._broker.dropped)

    def _pass_on(self, messages: Sequence[Message]) -> None:
        rows: list[tuple[str, Message, Reading]] = []
        for message in messages:
            if message.retained or not message.payload:  # an empty one clears a retained one
                self._counts["retained"] += 1
                continue
            try:
                reading, stamped = self._format.read(
                    message.topic, message.payload, self._arrival(message)
                )
            except Invalid as error:
                self._bad(message, str(error))
                continue
            measure = self._measure or ""
            if not (measure or stamped):
                measure = self._unstamped_measure(reading["series"], time.time() // _ASK_AGAIN)
            rows.append((measure, message, reading))
        for measure, group in groupby(sorted(rows, key=itemgetter(0)), itemgetter(0)):
            self._store([row[1:] for row in group], measure or None)

    def _arrival(self, message: Message) -> float:
        """The service counts milliseconds, and would take two rows in one for a correction."""
        earliest = self._arrivals.get(message.topic, 0) + 0.002
        self._arrivals[message.topic] = arrived = max(message.arrived, earliest)
        return arrived

    def _look_up_measure(self, series: str, period: float) -> str:
        """A number that comes at any time is a sample, unless its series says what else."""

        def own() -> str | None:
            try:
                return self._client.series(series).measure
            except ClientError as error:
                if error.status not in (403, 404, 422, 500):  # then its row will be judged
                    raise
                return None

        return "sample" if self._patiently(own) in (None, "interval") else ""

    def _store(self, rows: Sequence[tuple[Message, Reading]], measure: str | None) -> None:
        receipt = self._patiently(partial(self._post, [reading for _, reading in rows], measure))
        if isinstance(receipt, Receipt):
            self._counts.update({outcome: getattr(receipt, outcome) for outcome in _OUTCOMES})
            for refused in receipt.rejected:
                self._bad(rows[refused.index][0], refused.reason)
            if receipt.notes:
                _log.warning("the service notes", notes=receipt.notes[:5])
        elif len(rows) == 1:
            self._bad(rows[0][0], receipt)
        else:
            self._store(rows[: len(rows) // 2], measure)
            self._store(rows[len(rows) // 2 :], measure)

    def _post(self, readings: list[Reading], measure: str | None) -> Receipt | str:
        """The receipt, or why the service will never take these together."""
        try:
            return self._client.update(readings, measure=measure)
        except RowsRejected as error:
            return error.receipt
        except ClientError as error:
            if error.status not in (413, 422):
                raise
            return str(error)

    def _patiently(self, ask: Callable[[], T]) -> T:
        wait = 0.25
        while True:
            try:
                return ask()
            except ClientError as error:
                _log.warning("waiting for the service", detail=str(error), status=error.status)
            if self.stop.wait(wait):
                raise _Stopped
            wait = min(2 * wait, _LONGEST_WAIT)

    def _bad(self, message: Message, reason: str) -> None:
        self._counts["bad"] += 1
        payload = message.payload[:200].decode(errors="replace")
        _log.warning("bad message", topic=message.topic[:200], payload=payload, reason=reason)

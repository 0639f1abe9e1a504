"""The messages that have come and are not yet dealt with, and whether others are missing.

The broker may send a `WINDOW` of messages before one is acknowledged. A small window would lose
most of a burst for good, since Mosquitto by default queues only 1,000 more. With a large one it
skips a message whenever 1,000 wait to be written to the socket, but keeps it, and sends it on the
next connection. So after a burst the inbox `wants_resend`, as it does when it has been full.
"""

import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from paho.mqtt.client import MQTTMessage

from .arrivals import Arrival, Arrivals

WINDOW = 20_000
LONGEST_PAYLOAD = 1 << 20
_BURST = 900  # messages in a row: a little under what Mosquitto writes before it skips one
MOST_LEFT = 800
"""Messages that may stay unacknowledged. Each connection brings them again, short of a burst."""
_ROOM = 100 << 20  # bytes
_OVERHEAD = 500  # bytes that a message takes besides its topic and payload
_PAUSE = 0.5  # seconds that end a burst
_LAST_ID = 65_535


class Message(NamedTuple):
    """`payload` is None if it was too long, and empty if the message is no new one."""

    topic: str
    payload: bytes | None
    arrival: Arrival
    connection: int
    packet_id: int
    qos: int

    @property
    def size(self) -> int:
        return _OVERHEAD + len(self.topic) + len(self.payload or b"")


class Inbox:
    """The network's thread puts messages in. Another takes them, and later releases their room."""

    def __init__(self) -> None:
        self.dropped = 0
        self.connection = 0
        self.lock = threading.Condition()
        self._arrivals = Arrivals()
        self._messages: deque[Message] = deque()
        self._bytes = 0
        self._in_window = 0
        self._is_subscribed = False
        self._is_full = False
        self._may_lack_some = False
        self._burst = 0
        self._last_id: int | None = None
        self._last_seen = 0.0

    def put(self, packet: MQTTMessage, is_new: bool) -> None:
        payload = bytes(packet.payload) if is_new else b""
        with self.lock:
            self._follow_burst(packet)
            arrival = self._arrivals.note(packet)
            if self._bytes > _ROOM and not packet.qos:
                self.dropped += 1
                return
            if packet.qos and (self._is_full or self._bytes > _ROOM):
                self._is_full = True  # for all later ones too, so that they keep their order
                self._fall_behind()
                return
            message = Message(
                topic=packet.topic,
                payload=payload if len(payload) <= LONGEST_PAYLOAD else None,
                arrival=arrival,
                connection=self.connection,
                packet_id=packet.mid,
                qos=packet.qos,
            )
            self._messages.append(message)
            self._bytes += message.size
            self._in_window += bool(packet.qos)
            if self._in_window >= WINDOW - MOST_LEFT:
                self._fall_behind()
            self.lock.notify()

    def take(self, most: int, timeout: float) -> list[Message]:
        """What has come, in order.

        It waits for the first, and on a new connection for the rest of the backlog: one of a
        meter's messages does not show how far apart they are.
        """
        with self.lock:
            self.lock.wait_for(lambda: self._messages, timeout)
            self.lock.wait_for(lambda: self._is_subscribed, timeout)
            return [self._messages.popleft() for _ in range(min(most, len(self._messages)))]

    def release(self, messages: Iterable[Message]) -> None:
        with self.lock:
            for message in messages:
                self._bytes -= message.size
                self._in_window -= bool(message.qos)

    def wants_resend(self) -> bool:
        """Whether to connect anew now, for the messages that the broker counts as sent."""
        with self.lock:
            if time.monotonic() - self._last_seen > _PAUSE:
                self._end_burst()
            return self._may_lack_some and not self._messages

    def subscribed(self) -> None:
        """The broker has answered, so it has sent all that was waiting and that it may send."""
        with self.lock:
            self._is_subscribed = True
            self.lock.notify()
            if not self._may_lack_some:
                self._arrivals.catch_up()

    def disconnected(self) -> None:
        with self.lock:
            self._arrivals.fall_behind()
            self.connection += 1
            self._is_subscribed = False
            self._is_full = False
            self._may_lack_some = False
            self._burst = 0
            self._last_id = None

    def _fall_behind(self) -> None:
        self._may_lack_some = True
        self._arrivals.fall_behind()

    def _follow_burst(self, packet: MQTTMessage) -> None:
        """In traffic without a pause, a skipped message shows as a leap in the packets' ids."""
        now = time.monotonic()
        follows = self._last_id is None or packet.mid == self._last_id % _LAST_ID + 1
        if now - self._last_seen > _PAUSE or (packet.qos and not follows and not packet.dup):
            self._end_burst()
        self._burst += 1
        self._last_seen = now
        if packet.qos:
            self._last_id = packet.mid

    def _end_burst(self) -> None:
        if self._burst >= _BURST and self._last_id is not None:  # QoS 0 is never sent again
            self._may_lack_some = True
        self._burst = 0

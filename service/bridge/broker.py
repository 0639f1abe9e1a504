"""A lasting session with an MQTT 5 broker, whose messages are acknowledged by hand."""

import queue
import ssl
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

import structlog
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from ..errors import Invalid
from ..times import DAY

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_SESSION = 7 * DAY
_IN_FLIGHT = 20_000
"""Messages that the broker may send before one is acknowledged. Mosquitto's own default is 20."""
_WAITING = 200_000
"""Beyond this, messages of QoS 0 are dropped: nothing holds their senders back."""
_LONGEST_WAIT = 10  # seconds between attempts to connect

_log = structlog.get_logger()


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    arrived: float
    connection: int
    mid: int
    qos: int


class Broker:
    """Connects and reconnects within `with`. `refusal` is set if trying again cannot help."""

    def __init__(
        self,
        url: str,
        filters: Sequence[str],
        client_id: str,
        password: str | None,
        ca_file: Path | None,
    ) -> None:
        try:
            parts = urlsplit(url)
            port = parts.port or _PORTS[parts.scheme]
            if not parts.hostname or parts.scheme not in _PORTS or parts.path.strip("/"):
                raise ValueError
        except (KeyError, ValueError):
            raise Invalid(
                "The broker is mqtt://[USER[:PASSWORD]@]HOST[:PORT], or mqtts:// for TLS. "
                "Percent-encode a password's special characters."
            ) from None
        self.refusal: str | None = None
        self.dropped = 0
        self._address, self._filters = (parts.hostname, port), list(dict.fromkeys(filters))
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._connection, self._lock, self._accepted = 0, threading.Lock(), False
        self._client = client = mqtt.Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=mqtt.MQTTv5, manual_ack=True
        )
        if password := password or unquote(parts.password or ""):
            client.password = password
        if parts.username:
            client.username = unquote(parts.username)
        elif password:
            raise Invalid("A password needs its user, as in mqtt://USER@HOST.")
        if parts.scheme == "mqtts":
            try:
                client.tls_set_context(ssl.create_default_context(cafile=ca_file))
            except OSError as error:
                raise Invalid(f"--broker-ca-file: {ca_file}: {error.strerror}.") from None
        elif ca_file:
            raise Invalid("--broker-ca-file is for a broker whose address starts with mqtts://.")
        client.reconnect_delay_set(1, _LONGEST_WAIT)
        client.on_connect, client.on_connect_fail = self._connected, self._unreachable
        client.on_subscribe, client.on_message = self._subscribed, self._received
        client.on_disconnect = self._disconnected

    def __enter__(self) -> Self:
        terms = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        terms.SessionExpiryInterval, terms.ReceiveMaximum = _SESSION, _IN_FLIGHT
        self._client.connect_async(*self._address, clean_start=False, properties=terms)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def take(self, most: int, timeout: float) -> list[Message]:
        """What has come, in order. It waits only for the first."""
        messages: list[Message] = []
        with suppress(queue.Empty):
            while len(messages) < most:
                messages.append(self._inbox.get(not messages, timeout))
        return messages

    def acknowledge(self, messages: Iterable[Message]) -> None:
        """Not those of an earlier connection: their ids may now be those of other messages."""
        with self._lock:
            for message in messages:
                if message.connection == self._connection:
                    self._client.ack(message.mid, message.qos)

    def _connected(self, client: mqtt.Client, _: Any, flags: Any, why: ReasonCode, __: Any) -> None:
        if why.is_failure:
            self._refused(f"The broker refuses: {why}. Check the user, the password and MQTT 5.")
            return
        if self._accepted and not flags.session_present:
            _log.warning("the broker has lost the session, and what was sent meanwhile")
        self._accepted = True
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        client.subscribe([(one, options) for one in self._filters])

    def _unreachable(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this as it handles the error, and passes none
        if isinstance(error, ssl.SSLCertVerificationError):
            self._refused(
                f"The broker's certificate is not trusted: {error.verify_message}. If its "
                "authority is private, give --broker-ca-file."
            )
        else:
            _log.warning("waiting for the broker", detail=str(error))

    def _refused(self, why: str) -> None:
        """At first that is a wrong flag. Later it may pass, and messages are yet to be stored."""
        if self._accepted:
            _log.error("waiting for the broker", detail=why)
        else:
            self.refusal = why

    def _subscribed(self, _: Any, __: Any, ___: int, grants: list[ReasonCode], ____: Any) -> None:
        for topic, grant in zip(self._filters, grants, strict=True):
            if grant.is_failure:
                self.refusal = f"The broker refuses a subscription to {topic}: {grant}."
            else:
                _log.info("subscribed", topic=topic, qos=grant.value)

    def _received(self, _: Any, __: Any, one: mqtt.MQTTMessage) -> None:
        if not one.qos and self._inbox.qsize() >= _WAITING:
            self.dropped += 1
            return
        content = one.topic, bytes(one.payload), one.retain
        self._inbox.put(Message(*content, time.time(), self._connection, one.mid, one.qos))

    def _disconnected(self, _: Any, __: Any, ___: Any, why: ReasonCode, ____: Any) -> None:
        with self._lock:
            self._connection += 1
        if why.is_failure and not self.refusal:
            _log.warning("the connection to the broker is lost", detail=str(why))

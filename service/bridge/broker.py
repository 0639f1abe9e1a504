"""A lasting session with an MQTT 5 broker, whose messages are acknowledged by hand."""

import ssl
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self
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
from .inbox import WINDOW, Inbox, Message
from .topics import without_share

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_SESSION = 7 * DAY
_LONGEST_WAIT = 10  # seconds between attempts to connect
_IDENTIFIERS = 1 << 27  # half of those that MQTT has for subscriptions

_log = structlog.get_logger()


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
        self.inbox = Inbox()
        self._address = (parts.hostname, port)
        self._filters = list(dict.fromkeys(filters))
        # They follow from the filters, as messages may have waited under those of another command.
        first = 1 + zlib.crc32(repr(self._filters).encode()) % _IDENTIFIERS
        self._identifiers = {name: first + n for n, name in enumerate(self._filters)}
        self._subscribing: dict[int | None, str] = {}
        self._granted: set[str] = set()
        self._accepted = False
        self._client_id = client_id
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
        client.on_connect = self._connected
        client.on_connect_fail = self._unreachable
        client.on_subscribe = self._subscribed
        client.on_message = self._received
        client.on_disconnect = self._disconnected

    def __enter__(self) -> Self:
        terms = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        terms.SessionExpiryInterval = _SESSION
        terms.ReceiveMaximum = WINDOW
        self._client.connect_async(*self._address, clean_start=False, properties=terms)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def reconnect(self) -> None:
        """The broker then sends again all that has not been acknowledged."""
        self.__exit__()
        self.inbox.disconnected()
        self.__enter__()

    def acknowledge(self, messages: Sequence[Message]) -> None:
        """Not those of an earlier connection: their ids may now be those of other messages."""
        with self.inbox.lock:
            for message in messages:
                if message.connection == self.inbox.connection:
                    self._client.ack(message.packet_id, message.qos)

    def _connected(
        self, client: mqtt.Client, _: Any, flags: Any, why: ReasonCode, offer: Any
    ) -> None:
        if why.is_failure:
            self._refused(f"The broker refuses: {why}. Check the user, the password and MQTT 5.")
            return
        if self._accepted and not flags.session_present:
            _log.warning("the broker has lost the session, and what was sent meanwhile")
        self._accepted = True
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        takes_identifiers = getattr(offer, "SubscriptionIdentifierAvailable", True)
        for topic_filter, identifier in self._identifiers.items():
            terms = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
            if takes_identifiers and len(self._filters) > 1:
                terms.SubscriptionIdentifier = identifier
            _, packet_id = client.subscribe(topic_filter, options=options, properties=terms)
            self._subscribing[packet_id] = topic_filter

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

    def _subscribed(
        self, _: Any, __: Any, packet_id: int, grants: list[ReasonCode], ___: Any
    ) -> None:
        topic_filter = self._subscribing.pop(packet_id)
        self.inbox.subscribed()
        if grants[0].is_failure:
            self.refusal = f"The broker refuses a subscription to {topic_filter}: {grants[0]}."
        elif topic_filter not in self._granted:
            self._granted.add(topic_filter)
            if len(self._granted) == len(self._filters):
                _log.info("subscribed", topics=self._filters, client_id=self._client_id)

    def _received(self, _: Any, __: Any, packet: mqtt.MQTTMessage) -> None:
        self.inbox.put(packet, is_new=not (packet.retain or self._is_copy(packet)))

    def _is_copy(self, packet: mqtt.MQTTMessage) -> bool:
        """A broker may send a message once for each filter that fits. That of the first counts."""
        named = set(getattr(packet.properties, "SubscriptionIdentifier", ()))
        if named.isdisjoint(self._identifiers.values()):
            return False
        for topic_filter, identifier in self._identifiers.items():
            if mqtt.topic_matches_sub(without_share(topic_filter), packet.topic):
                return identifier not in named
        return False

    def _disconnected(self, _: Any, __: Any, ___: Any, why: ReasonCode, ____: Any) -> None:
        self.inbox.disconnected()
        if why.is_failure and not self.refusal:
            _log.warning("the connection to the broker is lost", detail=str(why))

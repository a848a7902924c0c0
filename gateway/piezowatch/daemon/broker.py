"""The link to the MQTT broker, driven by the daemon's loop.

Each attempt is a new `Connection`, and messages belong to the one that they came by: an acknowledgement can never go
to a later connection, where its number would mean another frame.
"""

import logging
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from piezowatch.daemon.wire import Message, Wire
from piezowatch.protocol import topics
from piezowatch.settings import Mqtt, Settings, Tls
from piezowatch.tls import client_context

log = logging.getLogger(__name__)

KEEPALIVE_S = 30
FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 10.0
BATCH_FRAMES = 512
FOR_EVER_S = 0xFFFF_FFFF
ONLINE, OFFLINE = b'{"online":true}', b'{"online":false}'


@dataclass(frozen=True)
class Login:
    """The `mqtt` settings with their secrets read. Two are equal when there is no need to connect again."""

    mqtt: Mqtt
    password: str | None = field(repr=False)
    context: ssl.SSLContext | None = field(compare=False)
    certificates: tuple[bytes, ...] = field(repr=False)

    @classmethod
    def of(cls, mqtt: Mqtt) -> "Login":
        tls = mqtt.tls if isinstance(mqtt.tls, Tls) else Tls()
        context = client_context(tls) if mqtt.tls else None
        certificates = tuple(entry.file.read_bytes() for entry in (tls.ca_file, tls.cert_file) if entry)
        return cls(mqtt, mqtt.password_file.read() if mqtt.password_file else None, context, certificates)


class _Client(Client):
    wire: Wire

    def _create_socket(self) -> Any:
        self.wire = Wire(super()._create_socket(), self.protocol == MQTTv5)  # type: ignore[arg-type]
        return self.wire


class Connection:
    """A `trial` has a session of its own that ends with it, so it takes no frame from a running daemon."""

    def __init__(self, site: str, login: Login, *, trial: bool = False) -> None:
        self.inbox: list[Message] = []
        self.subscribed = False
        self.error: str | None = None
        self.wire: Wire | None = None
        self._site, self._mqtt, self._trial = site, login.mqtt, trial
        mqtt_5 = login.mqtt.version == "5"
        client = self._client = _Client(
            CallbackAPIVersion.VERSION2,
            (login.mqtt.client_id or f"piezowatch-{site}") + ("-check" if trial else ""),
            clean_session=None if mqtt_5 else trial,
            protocol=MQTTv5 if mqtt_5 else MQTTv311,
            reconnect_on_failure=False,
        )
        client.username_pw_set(login.mqtt.username, login.password)
        if login.context:
            client.tls_set_context(login.context)
        if not trial:
            client.will_set(topics.gateway(site), OFFLINE, qos=1, retain=True)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_disconnect = lambda _client, _data, _flags, reason, _properties: self._fail(f"disconnected: {reason}")

    def open(self) -> None:
        """Blocks for the name, the connection and the TLS handshake. Then `wire` or `error` is set."""
        options: dict[str, Any] = {}
        if self._mqtt.version == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = 0 if self._trial else FOR_EVER_S
            properties.ReceiveMaximum = BATCH_FRAMES
            options = {"clean_start": self._trial, "properties": properties}
        try:
            self._client.connect(*self._mqtt.address, KEEPALIVE_S, **options)
        except Exception as error:  # whatever it is, the attempt has to end
            self._fail(str(error))
        else:
            self.wire = self._client.wire

    def _on_connect(self, _client: Client, _data: None, _flags: object, reason: ReasonCode, _more: object) -> None:
        if reason.is_failure:
            self._fail(f"the broker refused the login: {reason}")
        else:
            self._client.subscribe(topics.frames(self._site), qos=1)

    def _on_subscribe(self, _client: Client, _data: None, _id: int, granted: list[ReasonCode], _more: object) -> None:
        if granted[0].value == 1:
            self.subscribed = True
        else:
            self._fail(f"the broker did not grant {topics.frames(self._site)} at QoS 1: {granted[0]}")

    def _fail(self, cause: str) -> None:
        self.subscribed = False
        self.error = self.error or "{}:{}: {}".format(*self._mqtt.address, cause)

    def read(self, most_bytes: int) -> bool:
        """Fill `inbox` until nothing more is waiting, or it holds a batch. Returns whether more may be waiting."""
        if not self.wire or self.error:
            return False
        try:
            while most_bytes > 0 and len(self.inbox) < BATCH_FRAMES:
                if (messages := self.wire.read()) is None:
                    return False
                self.inbox += messages
                most_bytes -= sum(len(message.payload) for message in messages) or 1000
                while self.wire.parser.other and not self.error:
                    self._client.loop_read()
                if self.error:
                    return False
        except OSError as error:
            self._fail(str(error))
            return False
        return True

    def acknowledge(self, count: int) -> None:
        """The first messages of `inbox`, in the order that they came."""
        if self.wire:
            self.wire.acknowledge(self.inbox[:count])
        del self.inbox[:count]

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> None:
        self._client.publish(topic, payload, qos, retain)

    def flush(self) -> None:
        """Send what is due, the keep-alive included."""
        if self.wire and not self.error:
            self._client.loop_misc()
            self._client.loop_write()
            try:
                self.wire.flush()
            except OSError as error:
                self._fail(str(error))

    def close(self) -> None:
        if self.subscribed and not self._trial:
            self.publish(topics.gateway(self._site), OFFLINE, retain=True)  # a goodbye cancels the will
        if self.wire:
            if not self.error:
                self._client.disconnect()
            self.wire.close()


class Broker:
    """Keeps a connection up. `wake` is called from another thread when an attempt has ended."""

    def __init__(self, settings: Settings, wake: Callable[[], None]) -> None:
        self.error: str | None = None
        self._site, self._wake = settings.site, wake
        self._login = Login.of(settings.mqtt)
        self._retry_s = FIRST_RETRY_S
        self._renew = self._announced = False
        self.retry_at: float | None = 0.0
        self.connection = Connection(self._site, self._login)

    def use(self, login: Login) -> None:
        if login != self._login:
            self._login, self._renew = login, True

    def maintain(self) -> bool:
        """Returns true once for each new subscription, when the broker may have forgotten all that was retained."""
        connection = self.connection
        if self.retry_at is not None:
            if self._renew or time.monotonic() >= self.retry_at:
                self._open()
        elif connection.error or (self._renew and connection.wire):
            if connection.error and connection.error != self.error:
                log.error("MQTT: %s", connection.error)
            self.error = connection.error
            connection.close()
            self.connection = Connection(self._site, self._login)
            self.retry_at = time.monotonic() + self._retry_s
            self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)
        elif connection.subscribed and not self._announced:
            log.info("subscribed to %s on %s:%d", topics.frames(self._site), *self._login.mqtt.address)
            self.error, self._retry_s, self._announced = None, FIRST_RETRY_S, True
            connection.publish(topics.gateway(self._site), ONLINE, qos=1, retain=True)
            return True
        return False

    def _open(self) -> None:
        self.retry_at, self._renew, self._announced = None, False, False
        connection = self.connection = Connection(self._site, self._login)

        def attempt() -> None:
            connection.open()
            self._wake()

        threading.Thread(target=attempt, name="connect", daemon=True).start()

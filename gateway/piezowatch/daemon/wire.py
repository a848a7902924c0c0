"""The socket under paho, which takes incoming PUBLISH packets for itself and passes on all others.

paho would hold a payload of up to 256 MiB in memory, and spends five system calls and several objects on each frame.
Here a payload past the limit is dropped as it streams by, and a burst is read and acknowledged in a few calls.
"""

import socket
import ssl
import struct
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from piezowatch.protocol.codec import MAX_PAYLOAD_BYTES

PUBLISH = 3
PUBACK = struct.Struct("!BBH")
LONGEST_PACKET = MAX_PAYLOAD_BYTES + (1 << 17)  # room for any topic, and for what is kept to be past the limit
READ_BYTES = 1 << 16
NOT_NOW = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Message(NamedTuple):
    """`packet_id` is 0 at QoS 0, which takes no acknowledgement."""

    topic: bytes
    payload: bytes
    packet_id: int


class Parser:
    """Splits the broker's bytes into messages, and `other` packets."""

    def __init__(self, mqtt_5: bool) -> None:
        self.other = bytearray()
        self._mqtt_5 = mqtt_5
        self._rest = b""
        self._to_drop = 0

    def feed(self, data: bytes) -> list[Message]:
        dropped = min(self._to_drop, len(data))
        self._to_drop -= dropped
        data = self._rest + data[dropped:]
        messages = []
        start, available = 0, len(data)
        while header := _variable_integer(data, start + 1):
            size, body = header
            end = body + min(size, LONGEST_PACKET)
            if end > available:
                break
            if data[start] >> 4 == PUBLISH:
                messages.append(self._message(data, data[start], body, end))
            elif size <= LONGEST_PACKET:
                self.other += data[start:end]
            start = body + size
            self._to_drop = max(start - available, 0)
        self._rest = data[start:]
        return messages

    def _message(self, data: bytes, flags: int, start: int, end: int) -> Message:
        topic_end = payload = start + 2 + int.from_bytes(data[start : start + 2])
        packet_id = 0
        if flags & 0b110:  # the subscription is at QoS 1, so none comes at 2
            payload += 2
            packet_id = int.from_bytes(data[topic_end:payload])
        if self._mqtt_5:
            payload = sum(_variable_integer(data, payload) or (end,))  # past the properties
        return Message(data[start + 2 : topic_end], data[payload:end], packet_id)


def _variable_integer(data: bytes, start: int) -> tuple[int, int] | None:
    """Its value and where it ends, or None if it is not all there yet."""
    value = shift = 0
    for byte in data[start : start + 4]:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, start + shift // 7
    if shift == 28:
        raise ConnectionError("the server does not speak MQTT")
    return None


class Wire:
    """To paho, a socket that never blocks on sending. Nothing is really sent before `flush`."""

    def __init__(self, connection: socket.socket, mqtt_5: bool) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.fileno, self.setblocking = connection.fileno, connection.setblocking
        self.unsent = bytearray()
        self._socket = connection
        self.parser = Parser(mqtt_5)

    def read(self) -> list[Message] | None:
        """None when nothing is waiting."""
        try:
            data = self._socket.recv(READ_BYTES)
        except NOT_NOW:
            return None
        if not data:
            raise ConnectionError("the broker closed the connection")
        messages = self.parser.feed(data)
        if self.parser.other:
            # These get no reply, and Mosquitto would hold the next frame back for the 40 ms of a delayed TCP ACK.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return messages

    def acknowledge(self, messages: Iterable[Message]) -> None:
        self.unsent += b"".join([PUBACK.pack(0x40, 2, message.packet_id) for message in messages if message.packet_id])

    def flush(self) -> None:
        with suppress(*NOT_NOW):
            while self.unsent:
                del self.unsent[: self._socket.send(self.unsent)]

    def recv(self, size: int) -> bytes:
        if not (data := bytes(self.parser.other[:size])):
            raise BlockingIOError
        del self.parser.other[:size]
        return data

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def close(self) -> None:
        with suppress(OSError):
            self.flush()
        self._socket.close()

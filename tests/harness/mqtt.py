"""A plain MQTT client: a node that ignores receipts, and a listener."""

import threading
from socket import IPPROTO_TCP, TCP_NODELAY

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from piezowatch.protocol.codec import encode
from tests.harness.gateway import SITE
from tests.harness.process import wait_for


class Peer:
    """Use it in a `with`. `messages` collects what arrives on the topics given to `subscribe`."""

    def __init__(self, broker, site=SITE):
        self.site = site
        self.messages = []
        self.subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.max_inflight_messages = 200
        self.client.reconnect_delay_set(0.1, 0.5)
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        self.client.on_subscribe = lambda *_: self.subscribed.set()
        self.client.on_socket_open = lambda _client, _data, link: link.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
        self.client.connect_async("127.0.0.1", broker.port)

    def __enter__(self):
        self.client.loop_start()
        wait_for(lambda: self.client.is_connected(), interval=0.005)
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def post(self, node, payload, retain=False):
        """Without waiting."""
        return self.client.publish(f"piezowatch/{self.site}/{node}/frame", payload, 1, retain)

    def publish(self, messages, retain=False):
        """Send (node, payload) pairs as frames, and wait until the broker has taken them all."""
        wait_for(lambda: self.client.is_connected())
        sent = None
        for count, (node, payload) in enumerate(messages, 1):
            sent = self.post(node, payload, retain)
            if count % 200 == 0:
                sent.wait_for_publish(60)
        if sent is not None:
            sent.wait_for_publish(60)
            assert sent.is_published()

    def send(self, frames, retain=False):
        self.publish(((frame.node, encode(frame)) for frame in frames), retain)

    def subscribe(self, topic):
        self.subscribed.clear()
        self.client.subscribe(topic, 1)
        assert self.subscribed.wait(60)

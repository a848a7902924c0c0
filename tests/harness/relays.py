"""Stand between the daemon and a real server, to break what the server cannot be made to break."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


class Link:
    """A TCP relay to a loopback port, whose connections `drop` cuts."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.sockets = []
        self.connections = 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.sockets.append(self.listener)
        self.drop()
        self.listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                far = socket.create_connection(("127.0.0.1", self.target_port))
                self.sockets += [near, far]
                self.connections += 1
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    @staticmethod
    def _pump(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        source.close()

    def drop(self):
        while self.sockets:
            with suppress(OSError):
                self.sockets.pop().shutdown(socket.SHUT_RDWR)


class Front(ThreadingHTTPServer):
    """Relays each POST to the server at `url`, unless `interfere(body)` gives a (status, headers) to answer instead."""

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = url
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.interfere = lambda body: None
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers))
        answer = self.server.interfere(body)
        status, headers = answer or (urllib3.request("POST", self.server.target + self.path, body=body).status, {})
        with suppress(OSError):
            self.send_response(status)
            for name, value in ({"Content-Length": "0"} | headers).items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass

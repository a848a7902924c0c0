"""What `check` asks of InfluxDB 3, against a stand-in that answers as its source code does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from piezowatch.daemon.checks import check_all
from piezowatch.settings import load_settings
from tests.harness.gateway import Gateway
from tests.harness.process import free_port


class InfluxDB3(BaseHTTPRequestHandler):
    def do_GET(self):
        assert self.path == "/api/v3/configure/database?format=json"
        status = {"Bearer admin": 200, "Bearer one-database": 403}.get(self.headers["Authorization"], 401)
        self.answer(status, [{"iox::database": "_internal"}, {"iox::database": "piezowatch"}] if status == 200 else {})

    def do_POST(self):
        self.server.writes.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(204)

    def answer(self, status, body=None):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if body is None else json.dumps(body).encode())


@pytest.mark.parametrize(
    ("database", "token", "ok", "words"),
    [
        ("piezowatch", "admin", True, "wrote a point"),
        ("piezowatch", "one-database", True, "wrote a point"),
        ("piezowacht", "admin", False, "which has: _internal, piezowatch"),
        ("piezowatch", "wrong", False, "HTTP 401"),
    ],
)
def test_a_mistyped_database_fails_and_is_not_made(tmp_path, database, token, ok, words):
    with HTTPServer(("127.0.0.1", 0), InfluxDB3) as server:
        server.writes = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        (tmp_path / "token").write_text(token)
        influxdb = {"url": f"http://127.0.0.1:{server.server_port}", "version": 3, "database": database}
        site = Gateway(tmp_path, model="strip", mqtt={"port": free_port()}, influxdb=influxdb | {"token_file": "token"})
        (finding,) = (found for found in check_all(load_settings(site.config)) if found.check == "influxdb")
        server.shutdown()
    assert (finding.ok, len(server.writes)) == (ok, ok)
    assert words in finding.detail

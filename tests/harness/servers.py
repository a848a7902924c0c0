"""Debian's Mosquitto, InfluxDB 1 and VictoriaMetrics."""

import getpass
import json
import uuid

import urllib3

from tests.harness.process import Process, free_port, listening, program

# What the shipped configuration sets, so that the broker drops and delays nothing.
NO_DROPS = ("max_inflight_messages 512", "max_queued_messages 1000000", "set_tcp_nodelay true")


class Mosquitto(Process):
    """`options` are lines of mosquitto.conf that follow the listener. Without `persistence`, a restart forgets all."""

    def __init__(self, folder, options=("allow_anonymous true", *NO_DROPS), persistence=False, executable=None):
        super().__init__(folder)
        self.port = free_port()
        self.executable = executable or program("mosquitto")
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", *options]
        if persistence:
            lines += ["persistence true", f"persistence_location {self.folder}/"]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def command(self):
        return [self.executable, "-c", self.folder / "mosquitto.conf"]

    def ready(self):
        return listening(self.port)

    def settings(self, **more):
        """The `mqtt` section for this broker."""
        return {"host": "127.0.0.1", "port": self.port} | more


class InfluxDB(Process):
    """`tls` is (certificate, key, authority). With `password`, it demands that of `admin`. `options` go in [http]."""

    def __init__(self, folder, tls=None, password=None, options=""):
        super().__init__(folder)
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.password = password
        headers = urllib3.make_headers(basic_auth=f"admin:{password}") if password else {}
        self.http = urllib3.PoolManager(headers=headers, ca_certs=str(tls[2]) if tls else None, timeout=60)
        https = f'https-enabled = true\nhttps-certificate = "{tls[0]}"\nhttps-private-key = "{tls[1]}"' if tls else ""
        (self.folder / "influxdb.conf").write_text(f"""
            reporting-enabled = false
            bind-address = "127.0.0.1:{free_port()}"
            [meta]
            dir = "{self.folder}/meta"
            [data]
            dir = "{self.folder}/data"
            wal-dir = "{self.folder}/wal"
            query-log-enabled = false
            [monitor]
            store-enabled = false
            [http]
            bind-address = "127.0.0.1:{self.port}"
            log-enabled = false
            auth-enabled = {str(bool(password)).lower()}
            {https}
            {options}
        """)

    def command(self):
        return [program("influxd"), "run", "-config", self.folder / "influxdb.conf"]

    def ready(self):
        return listening(self.port) and self.http.request("GET", f"{self.url}/ping").status == 204

    def __enter__(self):
        super().__enter__()
        if self.password:
            self.query(f"CREATE USER admin WITH PASSWORD '{self.password}' WITH ALL PRIVILEGES")
        return self

    def query(self, text, database=""):
        """A dictionary a row, with the series' tags; times are in nanoseconds."""
        fields = {"q": text, "db": database, "epoch": "ns"}
        answer = self.http.request("POST", f"{self.url}/query", fields=fields, encode_multipart=False).json()
        errors = [part["error"] for part in (answer, *answer.get("results", ())) if "error" in part]
        assert not errors, f"{text}: {errors}"
        return [
            series.get("tags", {}) | dict(zip(series["columns"], row, strict=True))
            for result in answer["results"]
            for series in result.get("series", ())
            for row in series.get("values", ())
        ]

    def new_database(self, create=True):
        database = Database(self, f"test_{uuid.uuid4().hex[:12]}")
        if create:
            database.create()
        return database


class Database:
    """One database of an InfluxDB server."""

    def __init__(self, server, name):
        self.server = server
        self.name = name

    def create(self):
        self.server.query(f"CREATE DATABASE {self.name}")

    def query(self, text):
        return self.server.query(text, self.name)

    def points(self, measurement):
        """All its points, oldest first, those ahead of the clock included."""
        return self.query(f"SELECT * FROM {measurement} WHERE time < now() + 100w")

    def count(self, measurement="damage", field="seq"):
        rows = self.query(f"SELECT count({field}) FROM {measurement} WHERE time < now() + 100w")
        return rows[0]["count"] if rows else 0

    def settings(self, **more):
        """The `influxdb` section for this database."""
        return {"url": self.server.url, "version": 1, "database": self.name} | more


class VictoriaMetrics(Process):
    """A real server for InfluxDB 2's write path."""

    def __init__(self, folder, options=()):
        super().__init__(folder)
        self.options = options
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self):
        return [
            program("victoria-metrics"),
            f"-storageDataPath={self.folder}/data",
            f"-httpListenAddr=127.0.0.1:{self.port}",
            "-retentionPeriod=100y",
            *self.options,
        ]

    def ready(self):
        return listening(self.port)

    def series(self, name):
        """The stored series of one metric, which is named `<measurement>_<field>`."""
        urllib3.request("GET", f"{self.url}/internal/force_flush")
        answer = urllib3.request("GET", f"{self.url}/api/v1/export", fields={"match[]": name})
        return [json.loads(line) for line in answer.data.splitlines()]

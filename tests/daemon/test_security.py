"""TLS, certificates and passwords on real servers, with secrets from files and systemd credentials."""

import subprocess

import pytest
import trustme

from piezowatch.recordings.files import write_frames
from tests.harness.gateway import Gateway
from tests.harness.process import program, wait_for
from tests.harness.servers import InfluxDB, Mosquitto, VictoriaMetrics
from tests.harness.traffic import assert_nothing_lost, decaying

PASSWORD = "s3cret pässword"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("keys"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    for role, name in {"server": "127.0.0.1", "client": "gateway.invalid"}.items():
        issued = authority.issue_cert(name)
        issued.cert_chain_pems[0].write_to_path(folder / f"{role}.pem")
        issued.private_key_pem.write_to_path(folder / f"{role}.key")
    (folder / "password").write_text(PASSWORD + "\r\n")
    (folder / "wrong").write_text("s3cret but wrong")
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", folder / "users", "gateway", PASSWORD], check=True)
    return folder


@pytest.fixture(scope="module")
def servers(keys, tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    options = [f"cafile {keys}/ca.pem", f"certfile {keys}/server.pem", f"keyfile {keys}/server.key"]
    options += ["require_certificate true", f"password_file {keys}/users"]
    tls = (keys / "server.pem", keys / "server.key", keys / "ca.pem")
    with Mosquitto(folder / "broker", options) as broker, InfluxDB(folder / "influxdb", tls, "s3cret") as influxdb:
        (keys / "influxdb-password").write_text("s3cret")
        yield broker, influxdb


@pytest.fixture
def secured(servers, keys, tmp_path, monkeypatch):
    """A gateway, not yet started, whose secrets are all systemd credentials."""
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(keys))
    broker, influxdb = servers
    database = influxdb.new_database()
    tls = {"ca_file": "ca.pem", "cert_file": "client.pem", "key_file": "client.key"}
    daemon = Gateway(
        tmp_path,
        mqtt=broker.settings(username="gateway", password_file="password", tls=tls),
        influxdb=database.settings(username="admin", password_file="influxdb-password", ca_file="ca.pem"),
    )
    yield daemon, database
    daemon.kill()


def test_the_whole_chain_over_tls(secured, tmp_path):
    daemon, database = secured
    daemon.start()
    write_frames(tmp_path / "frames.jsonl", frames := decaying(600))
    assert daemon.json("publish", tmp_path / "frames.jsonl")[0]["sent"] == 600
    assert_nothing_lost(daemon, database, frames)
    checked = daemon.run("check").stdout
    assert "over TLS" in checked
    assert "s3cret" not in daemon.log() + checked + str(daemon.health())


@pytest.mark.parametrize(
    ("mqtt", "influxdb", "causes"),
    [
        (
            {"tls": {"ca_file": "other-ca.pem", "cert_file": "client.pem", "key_file": "client.key"}},
            {"ca_file": "other-ca.pem"},
            ("certificate verify failed", "certificate verify failed"),
        ),
        ({"tls": True}, {"ca_file": None}, ("certificate verify failed", "certificate verify failed")),
        ({"host": "localhost"}, {"url": "https://localhost:{port}"}, ("not valid for 'localhost'",) * 2),
        ({"password_file": "wrong"}, {"password_file": "wrong"}, ("Not authorized", "HTTP 401")),
        ({"tls": {"ca_file": "ca.pem"}}, {"ca_file": "password"}, ("127.0.0.1:", "not usable as an authority")),
        ({"tls": False}, {"url": "http://127.0.0.1:{port}", "ca_file": None}, ("set `tls`", "with https://")),
    ],
    ids=["another authority", "the system's", "another name", "wrong password", "a missing certificate", "no TLS"],
)
def test_what_cannot_be_verified_is_refused_with_its_cause(secured, mqtt, influxdb, causes):
    daemon, database = secured
    influxdb = {key: value and value.format(port=database.server.port) for key, value in influxdb.items()}
    daemon.configure(mqtt=daemon.settings["mqtt"] | mqtt, influxdb=daemon.settings["influxdb"] | influxdb)
    done = daemon.run("check", check=False)
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert done.returncode == 1
    assert [cause in line for cause, line in zip(causes, failures, strict=True)] == [True, True], failures
    assert "s3cret" not in done.stdout + done.stderr


def test_a_new_password_is_taken_up_on_reload(secured, keys, tmp_path):
    daemon, _ = secured
    (tmp_path / "rotated").write_text("s3cret but old")
    daemon.configure(mqtt=daemon.settings["mqtt"] | {"password_file": "rotated"})
    daemon.start(wait=False)
    wait_for(lambda: "Not authorized" in (daemon.health().get("mqtt_error") or ""))
    (tmp_path / "rotated").write_text(PASSWORD)
    daemon.reload()
    daemon.wait_health(ok=True)


def test_version_2_verifies_the_server(keys, tmp_path):
    options = ["-tls", f"-tlsCertFile={keys}/server.pem", f"-tlsKeyFile={keys}/server.key"]
    with VictoriaMetrics(tmp_path / "victoria", options) as server, Mosquitto(tmp_path / "broker") as broker:
        findings = []
        for authority in ("ca.pem", "other-ca.pem"):
            influxdb = {"url": f"https://127.0.0.1:{server.port}", "version": 2, "ca_file": str(keys / authority)}
            daemon = Gateway(tmp_path, mqtt=broker.settings(), influxdb=influxdb | {"token_file": str(keys / "wrong")})
            findings.append(daemon.run("check", check=False).stdout.splitlines()[-1])
    assert findings[0].startswith("ok   influxdb")
    assert "certificate verify failed" in findings[1]

"""`check` and `publish`."""

import numpy as np

from piezowatch.demo.shots import shot
from piezowatch.recordings.files import write_frames
from tests.harness.traffic import series


def test_check_beside_a_running_daemon_disturbs_nothing(gateway, database):
    daemon = gateway(influxdb=database.settings())
    findings = daemon.json("check")
    assert [(finding["check"], finding["ok"]) for finding in findings] == [
        (name, True) for name in ("settings", "store", "model", "mqtt", "influxdb")
    ]
    assert daemon.log().count("subscribed to") == 1


def test_check_names_each_thing_that_is_wrong_and_makes_no_store(gateway, broker, influxdb):
    broker.kill()
    daemon = gateway(model="absent", influxdb=influxdb.new_database(create=False).settings(), start=False)
    done = daemon.run("check", check=False)
    assert done.returncode == 1
    causes = ("absent: neither a built-in model", "Connection refused", "database not found")
    for line, cause in zip(done.stdout.splitlines()[2:], causes, strict=True):
        assert line.startswith("FAIL")
        assert cause in line
    assert not daemon.state_dir.exists()


def test_publish_returns_once_the_gateway_has_stored_everything(gateway, tmp_path):
    daemon = gateway()
    write_frames(file := tmp_path / "frames.jsonl.gz", series("n0", [*range(50), *range(100, 300, 2)]))
    assert daemon.run("publish", file).stdout.startswith("150 frames stored by the gateway")
    assert daemon.sql("SELECT count(*) FROM results") == [(150,)]
    assert daemon.json("publish", file)[0]["sent"] == 150  # duplicates get receipts too
    assert daemon.sql("SELECT count(*) FROM results") == [(150,)]


def test_publish_says_when_no_gateway_or_no_broker_answers(gateway, broker, tmp_path):
    daemon = gateway(start=False)
    write_frames(file := tmp_path / "frames.jsonl", series("n0", range(3)))
    assert daemon.run("publish", file, "--no-receipts").stdout == "3 frames taken by the broker\n"
    assert "is the gateway of site" in daemon.run("publish", file, "--timeout", 1, check=False).stderr
    broker.kill()
    assert "Connection refused" in daemon.run("publish", file, "--timeout", 1, check=False).stderr


def test_publish_sends_an_oscilloscope_file_under_a_given_name(gateway, tmp_path):
    daemon, frame = gateway(), shot("n0")
    times = (np.arange(frame.samples.size) - frame.pretrigger_samples) / frame.sample_rate_hz
    table = np.c_[times, frame.samples * frame.volts_per_count]
    np.savetxt(file := tmp_path / "scope.csv", table, delimiter=",", header="time_s,volts", comments="")
    assert "give --node" in daemon.run("publish", file, check=False).stderr
    daemon.run("publish", file, "--node", "bench", "--path", "b")
    assert daemon.sql("SELECT node, path, status FROM results JOIN paths ON id = path_id") == [("bench", "b", "sound")]

"""One node, one reader or one slow link must not cost the others their readings."""

import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from piezowatch.demo.shots import CRITICAL, shot
from tests.harness.process import program, wait_equal, wait_for
from tests.harness.relays import Front
from tests.harness.traffic import START_NS, events, series

TINY = replace(shot("n0"), samples=np.zeros(4, np.int16))
OF_NODE = "JOIN paths ON paths.id = path_id WHERE node = ?"


def looping(node, count, start=0):
    frame = shot(node)
    return (replace(frame, seq=seq, time_ns=START_NS + seq * 10**9) for seq in range(start, start + count))


def with_room_for(daemon, paths, a_node):
    daemon.patch(f"""
        import piezowatch.daemon.roster as roster
        roster.MAX_PATHS, roster.NODE_SHARE = {paths}, {a_node}
    """)
    return daemon.start()


def test_a_node_that_makes_up_path_names_leaves_room_for_the_others(gateway, peer):
    daemon = with_room_for(gateway(start=False), 100, 10)
    peer.send(replace(TINY, path=f"p{number}") for number in range(150))
    peer.send([shot("good")])
    daemon.wait_health(frames=101, paths=101, rejected={"too_many_paths": 50})
    assert "n0 has 100 of them" in daemon.json("refused", "--frames")[0]["detail"]


def test_retiring_makes_room_and_a_listed_path_always_has_it(gateway, peer):
    daemon = with_room_for(gateway(start=False), 20, 10)
    peer.send(replace(TINY, node=f"n{number}") for number in range(21))
    daemon.wait_health(paths=20, rejected={"too_many_paths": 1})
    daemon.run("alarms", "retire", "n0", "--why", "never existed")
    peer.send([shot("good"), shot("listed")])
    daemon.wait_health(frames=21, rejected={"too_many_paths": 2})
    daemon.reload(paths=[{"node": "listed"}])
    peer.send([shot("listed")])
    daemon.wait_health(frames=22)


def test_a_looping_node_sheds_only_its_own_even_while_the_database_is_down(gateway, peer, database):
    with Front(database.server.url) as front:
        front.interfere = lambda _: (503, {})
        daemon = gateway(influxdb=database.settings(url=front.url), store={"max_mb": 4})
        peer.send(series("quiet", range(300)))
        peer.send(looping("loop", 10_000))
        health = daemon.wait_health(frames=10_300, timeout=200)
        front.interfere = lambda _: None
        daemon.reload()
        daemon.wait_health(backlog=0)
    assert min(health["shed"][what] for what in ("frames", "results", "points")) > 0
    assert health["crowding"] == {"loop": health["shed"]["results"] + health["shed"]["points"]}
    assert "the node loop fills half of the store" in daemon.log()
    for table in ("results", "frames"):
        assert daemon.sql(f"SELECT count(*) FROM {table} {OF_NODE}", "quiet") == [(300,)]
    assert len(database.query("SELECT seq FROM damage WHERE node = 'quiet'")) == 300
    assert database.count() == 10_300 - health["shed"]["points"]


def test_a_loose_cable_with_long_records_does_not_fill_the_store(gateway, peer):
    daemon = gateway(store={"max_mb": 4}, alarms={"raise_after": 1, "clear_after": 1})
    peer.send(series("decayed", range(3), CRITICAL))
    good, bad = shot("loose"), replace(shot("loose"), samples=np.zeros(65_000, np.int16))
    peer.send(replace(good if seq % 10 else bad, seq=seq) for seq in range(600))
    peer.send(series("decayed", [3], CRITICAL))
    assert daemon.wait_health(frames=604, storing=True)["shed"]["alarm_frames"] > 0
    daemon.stop()
    assert daemon.sql(f"SELECT count(*) FROM events {OF_NODE}", "loose") == [(120,)]
    for file in ("store.db", "reserve.db"):
        assert daemon.sql(f"SELECT count(payload) FROM events {OF_NODE}", "decayed", file=file) == [(2,)]
        assert (daemon.state_dir / file).stat().st_size <= 4e6


def log_bytes(daemon):
    return (daemon.state_dir / "store.db-wal").stat().st_size


def test_an_export_left_open_in_a_pager_holds_nothing(gateway, peer):
    daemon = gateway(store={"max_mb": 8})
    peer.send(looping("n0", 2500))
    daemon.wait_health(frames=2500)
    command = [program("piezowatch"), "export", "results", "--config", daemon.config]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as export:
        export.stdout.readline()
        time.sleep(0.5)  # it fills the pipe
        peer.send(looping("n0", 10, 2500))
        daemon.wait_health(frames=2510)
        with closing(sqlite3.connect(daemon.state_dir / "store.db", timeout=20)) as db:
            wait_equal(lambda: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone(), (0, 0, 0))
        assert export.poll() is None
        assert len(export.stdout.readlines()) >= 2500


def test_another_programs_open_reader_cannot_push_the_log_past_the_cap(gateway, peer):
    daemon = gateway(store={"max_mb": 4})
    long = replace(shot("n0"), samples=np.zeros(65_000, np.int16))
    with closing(sqlite3.connect(daemon.state_dir / "store.db", isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM paths")
        peer.send(replace(long, seq=seq) for seq in range(300))
        assert "keeps reading store.db" in daemon.wait_health(storing=False)["store_error"]
        assert log_bytes(daemon) < 26 << 20
    daemon.wait_health(ok=True, frames=300)
    assert log_bytes(daemon) <= 16 << 20


def test_on_a_slow_link_results_and_events_go_before_heartbeats(gateway, peer, database):
    """A heartbeat takes six times its period to send, as one of 10,000 paths nearly does at 500 kbit/s."""
    with Front(database.server.url) as front:
        front.interfere = lambda body: time.sleep(len(body) / 300_000)
        listed = [{"node": f"p{number}"} for number in range(1200)]
        daemon = gateway(influxdb=database.settings(url=front.url), paths=listed, heartbeat_s=0.5)
        wait_for(lambda: database.query("SELECT ok FROM gateway"))
        peer.send(series("n0", range(5), CRITICAL))
        daemon.wait_health(frames=5, backlog=0)
        assert (database.count(), len(events(database))) == (5, 2)
        wait_for(lambda: database.query("SELECT active FROM alarm_state WHERE node = 'n0' AND active = 1"))
        every_path = "SELECT last(active) FROM alarm_state WHERE alarm = 'silent' GROUP BY node"
        wait_for(lambda: len(database.query(every_path)) == 1201, interval=1)

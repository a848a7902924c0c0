"""Numbered frames, and what it means that none was lost."""

from collections import Counter

from piezowatch.demo.shots import CRITICAL, SOUND, shot
from tests.harness.process import wait_for

START_NS = 1_750_000_000 * 10**9
MINUTE_NS = 60 * 10**9


def series(node, seqs, concrete=SOUND, clock=True, **more):
    """A path's frames, a minute apart by the node's clock if it has one."""
    return [
        shot(node, seq=seq, concrete=concrete, time_ns=START_NS + seq * MINUTE_NS if clock else None, **more)
        for seq in seqs
    ]


def decaying(count, nodes=4):
    """`count` frames in all, the nodes taking turns. Each turns critical halfway, and every other one has no clock."""
    each = count // nodes
    paths = [
        series(f"n{number}", range(each // 2), clock=number % 2 == 0)
        + series(f"n{number}", range(each // 2, each), CRITICAL, clock=number % 2 == 0)
        for number in range(nodes)
    ]
    return [frame for turn in zip(*paths, strict=True) for frame in turn]


def events(database):
    return Counter((point["node"], point["alarm"], point["state"]) for point in database.points("alarm_event"))


def assert_nothing_lost(daemon, database, frames):
    """For frames from `decaying`: one point a frame in InfluxDB, and each alarm event once."""
    wait_for(lambda: daemon.health().get("frames", 0) >= len(frames), timeout=120)
    daemon.wait_health(frames=len(frames), backlog=0, timeout=120)
    stored = Counter((point["node"], point["seq"]) for point in database.query("SELECT node, seq FROM damage"))
    assert stored == Counter((frame.node, frame.seq) for frame in frames)
    alarms = ("damage_warning", "damage_critical")
    assert events(database) == {(node, alarm, "raised"): 1 for node in {f.node for f in frames} for alarm in alarms}

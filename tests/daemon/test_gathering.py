import pytest

from piezowatch.daemon.gathering import LONGEST_S, Gathering, longest_wait_s
from piezowatch.settings import AlarmSettings, PathSettings, Settings

WORK_S = 0.001


def waits(gap_s, at_once=1, after_receipt=False):
    """What each of 40 batches waits, from a sender that is steady, or that sends only when the last is stored."""
    gathering, now, found = Gathering(), 1000.0, []
    for _ in range(40):
        found.append(wait_s := gathering.wait_s(now))
        frames = at_once if after_receipt else at_once * (1 + int(wait_s / gap_s))
        gathering.note_batch(frames, now + wait_s, now + wait_s + WORK_S)
        now += wait_s + WORK_S + gap_s if after_receipt else gap_s * frames / at_once
    return found


@pytest.mark.parametrize(("gap_s", "wait_s"), [(0.01, 0.075), (0.1, 0.75), (1.0, LONGEST_S)])
def test_a_steady_trickle_waits_for_about_eight_frames(gap_s, wait_s):
    found = waits(gap_s)
    assert not any(found[:4])
    assert found[-1] == pytest.approx(wait_s, rel=0.05)


@pytest.mark.parametrize(
    ("gap_s", "at_once"),
    [(0.0005, 1), (3.0, 1), (0.01, 20)],
    ids=["a backlog through a window of one", "lone frames", "a backlog from a distant broker"],
)
def test_nothing_else_waits(gap_s, at_once):
    assert not any(waits(gap_s, at_once, after_receipt=True))


def test_a_node_that_sends_only_after_its_receipt_is_seldom_held_up():
    assert sum(map(bool, waits(0.1, after_receipt=True))) <= 40 / 5


def test_a_wait_cannot_make_a_fast_path_look_silent():
    fast = PathSettings(node="n", alarms=AlarmSettings(interval_s=1.0))
    assert longest_wait_s(Settings(site="s", alarms=AlarmSettings(interval_s=3600.0))) == LONGEST_S
    assert longest_wait_s(Settings(site="s", paths=(fast,))) == 0.25

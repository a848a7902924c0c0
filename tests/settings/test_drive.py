"""`drive` stands in wherever a frame of the site declares no pulse."""

import pytest
from msgspec.structs import replace

from piezowatch.assessment import assess
from piezowatch.demo.shots import shot
from piezowatch.protocol.frame import Drive
from piezowatch.recordings.files import read_frames
from tests.harness.sites import HOUR, Site

SHORT, OTHER, OWN = (Drive("sine", frequency_hz, 1) for frequency_hz in (50e3, 51e3, 52e3))


def written(drive):
    return {"shape": drive.shape, "frequency_hz": drive.frequency_hz, "half_waves": drive.half_waves}


@pytest.fixture
def seen(monkeypatch):
    """The pulses of the frames and baselines that reach a model, by node."""
    drives, real = set(), assess.Shot

    def spy(frame, features, baseline):
        drives.update((each.node, each.drive) for each in (frame, *(baseline.frames if baseline else ())))
        return real(frame, features, baseline)

    monkeypatch.setattr(assess, "Shot", spy)
    return drives


def send(site, node, drive=None):
    for _ in range(3):
        site.seq += 1
        site.record([replace(shot(node, seq=site.seq, time_ns=site.time_ns), drive=drive)])
        site.wait(HOUR)


def test_the_frames_own_comes_first_then_the_paths_then_the_sites(tmp_path, seen):
    site = Site(tmp_path, model="none", drive=written(SHORT), paths=[{"node": "listed", "drive": written(OTHER)}])
    expected = {("plain", SHORT), ("listed", OTHER), ("declares", OWN)}
    for step in ("before", "after"):
        for node in ("plain", "listed", "declares"):
            send(site, node, OWN if node == "declares" else None)
        if step == "before":
            site.run("commission", "--all")
    assert seen == expected
    for command in (["replay"], ["model", "compare", "none"]):
        seen.clear()
        site.run(*command)
        assert seen == expected
    site.run("export", "baselines", "--path", "plain", "--out", tmp_path / "as-sent.jsonl")
    assert {frame.drive for frame in read_frames(tmp_path / "as-sent.jsonl")} == {None}


def test_a_corrected_setting_needs_no_new_baseline(tmp_path, seen):
    site = Site(tmp_path, model="none", drive=written(OTHER))
    send(site, "n1")
    site.run("commission", "n1")
    send(site, "n1")
    seen.clear()
    site.recorder.reconfigure(replace(site.recorder.settings, drive=SHORT))
    send(site, "n1")
    assert seen == {("n1", SHORT)}
    assert site.last("n1")["status"] == "unchanged"

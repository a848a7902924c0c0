from datetime import UTC, datetime

import numpy as np
import pytest

from piezowatch.demo.shots import SOUND, WARNING, shot
from piezowatch.recordings.files import write_frames
from tests.harness.sites import DAY, HOUR


def now_on(site):
    return datetime.fromtimestamp(site.time_ns / 1e9 - 1, UTC).isoformat()


def baselines(site):
    return site.db.execute("SELECT porosity_pct, depth_mm FROM baselines ORDER BY id").fetchall()


def test_the_next_frame_is_measured_against_the_new_baseline(site):
    site.send("n1", 6)
    assert not site.last("n1")["commissioned"]
    assert site.run("commission", "n1/a") == "n1/a: commissioned, from 5 frames; sound concrete (estimated from them)\n"
    site.send("n1")
    assert (site.last("n1")["commissioned"], site.last("n1")["status"]) == (1, "sound")


def test_concrete_that_is_already_damaged_stays_damaged(site):
    site.send("n1", 3, concrete=WARNING)
    (made,) = site.json("commission", "n1")
    site.send("n1", concrete=WARNING)
    for estimate in (made, site.last("n1")):
        assert (estimate["porosity_pct"], estimate["depth_mm"]) == pytest.approx(WARNING[:2], rel=0.2)


def test_all_commissions_what_it_can_and_names_the_rest(site):
    site.send("good", 3)
    site.send("dead", 3, unplugged=True)
    site.send("cracked", 3, echo=True)
    site.send("new", 1)
    site.send("gone", 1)
    site.act("gone", "silent", "retire", "span demolished")
    site.send("mixed", 2)
    site.send("mixed", 2, sensor=1)
    said = dict(line.split("/a: ") for line in site.run("commission", "--all", ok=False).splitlines())
    causes = {"dead": "bad signal", "cracked": "cannot account", "new": "1 frame", "mixed": "disagree", "good": "sound"}
    assert all(cause in said[node] for node, cause in causes.items()), said
    assert (said.keys(), baselines(site)) == (causes.keys(), [(0, 0)])
    assert "good" not in site.run("commission", "--all", ok=False)


def test_a_baseline_is_not_redone_by_accident(site):
    site.send("n1", 3)
    site.run("commission", "n1", "--dry-run")
    assert not baselines(site)
    site.run("commission", "n1")
    assert "--replaced" in site.run("commission", "n1", ok=False)
    assert "0 frames since" in site.run("commission", "n1", "--replaced", now_on(site), ok=False)
    assert "must lie between" in site.run("commission", "n1", "--replaced", "30d", ok=False)
    assert len(baselines(site)) == 1


def test_old_frames_are_not_recent(site):
    site.send("n1", 3)
    site.wait(15 * DAY)
    assert "0 frames since" in site.run("commission", "n1", ok=False)


def test_a_new_sensor_inherits_the_damage_and_a_repair_does_not(site):
    site.send("n1", 3)
    site.run("commission", "n1")
    site.send("n1", 6, concrete=WARNING)
    before = site.last("n1")
    site.send("n1", 4, unplugged=True)
    swapped, swapped_ns = now_on(site), site.time_ns
    site.send("n1", 3, concrete=WARNING, sensor=1)

    (made,) = site.json("commission", "n1", "--replaced", swapped, "--why", "cable torn")
    assert (made["frames"], made["source"]) == (3, "carried forward")
    assert made["since_ns"] == pytest.approx(swapped_ns, abs=2e9)
    site.send("n1", concrete=WARNING, sensor=1)
    after = site.last("n1")
    assert after["status"] == "damaged"
    assert after["depth_mm"] == pytest.approx(before["depth_mm"], rel=0.15)
    site.record([shot("n1", boot=0, time_ns=swapped_ns - 5 * HOUR - 1, concrete=WARNING)])
    late = site.db.execute("SELECT status, coupling FROM results WHERE boot = 0").fetchone()
    assert late == ("damaged", pytest.approx(1, abs=0.2)), "a late frame of the old sensor needs the old baseline"

    repaired = now_on(site)
    site.send("n1", 3, concrete=SOUND, sensor=1)
    site.run("commission", "n1", "--repaired", repaired)
    assert baselines(site)[-1] == (0, 0)
    assert "cable torn" in site.run("export", "changes")


def test_stated_damage_is_taken_unless_it_calls_plain_decay_sound(site):
    site.send("n1", 3, concrete=WARNING)
    assert "cannot go on record as sound" in site.run("commission", "n1", "--porosity", 0, "--depth", 0, ok=False)
    assert "go together" in site.run("commission", "n1", "--porosity", 30, ok=False)
    site.run("commission", "n1", "--porosity", 30, "--depth", 10)
    assert baselines(site) == [(30, 10)]


def test_files_of_frames_commission_paths_that_have_not_spoken(site, tmp_path):
    file = tmp_path / "frames.jsonl"
    write_frames(file, [shot(node, seq=n) for node in ("n1", "n2") for n in range(7)])
    assert "no frame of n3" in site.run("commission", "n3", "--from", file, ok=False)
    assert [(made["node"], made["frames"]) for made in site.json("commission", "n2", "--from", file)] == [("n2", 5)]
    site.send("n2")
    assert site.last("n2")["commissioned"]


def test_an_oscilloscopes_files_commission_the_path_that_is_named(site, tmp_path):
    options = []
    for n in range(2):
        frame = shot("n1", seq=n)
        times = (np.arange(frame.samples.size) - frame.pretrigger_samples) / frame.sample_rate_hz
        table = np.c_[times, frame.samples * frame.volts_per_count]
        np.savetxt(tmp_path / f"{n}.csv", table, delimiter=",", header="time_s,volts", comments="")
        options += ["--from", tmp_path / f"{n}.csv"]
    assert "name exactly one" in site.run("commission", "--all", *options, ok=False)
    site.run("commission", "n1/a", *options)
    site.send("n1")
    assert (site.last("n1")["commissioned"], site.last("n1")["status"]) == (1, "sound")


def test_an_unknown_path_and_a_bad_time_are_named(site):
    assert "no path n9" in site.run("commission", "n9", ok=False)
    assert "'01/02/2027'" in site.run("commission", "n9", "--replaced", "01/02/2027", ok=False)

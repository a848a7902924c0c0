"""`sweep`, `train` and `evaluate` as a maintainer runs them, at a small size."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from piezowatch.assessment.bundle import load_bundle
from piezowatch.protocol.codec import encode
from piezowatch_solver import layered
from piezowatch_solver.structure import load_structure
from piezowatch_training.field.damage import equivalent, graded
from piezowatch_training.field.installations import draw_installation, draw_life, specimen_in
from piezowatch_training.field.nodes import Node
from piezowatch_training.sweeps.sweep import Solves, read_chunk, solve
from tests.harness.process import program, wait_for

ROOT = Path(__file__).parents[2]
SLAB = ROOT / "examples/slab.yaml"


def lab(*arguments, check=True):
    done = subprocess.run([program("piezowatch-lab"), *map(str, arguments)], capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


def volts_in(folder):
    return Solves.joined([read_chunk(file) for file in sorted(folder.glob("0*.npz"))]).volts


def test_a_profile_that_fades_linearly_is_two_thirds_as_porous_and_three_quarters_as_deep():
    profile = tuple((0.04 / 1000, 0.6 * (1 - (step + 0.5) / 1000)) for step in range(1000))
    assert equivalent(profile) == pytest.approx((40, 30), rel=1e-4)


def test_graded_profiles_fade_and_have_the_layer_asked_for():
    rng = np.random.default_rng(0)
    for _ in range(50):
        profile = graded(0.2, 0.015, 0.9, 0.18, rng)
        assert equivalent(profile) == pytest.approx((20, 15))
        assert np.all(np.diff([porosity for _, porosity in profile]) < 0)


def test_a_sweep_s_solves_are_good_to_one_percent():
    deck, rng = load_structure("long_deck"), np.random.default_rng(4)
    for _ in range(2):
        installation = draw_installation(deck, rng)
        for state in draw_life(deck, 6, rng):
            specimen = specimen_in(deck, installation, state)
            reference = layered.simulate(specimen)
            assert np.linalg.norm(solve(deck, specimen) - reference) < 0.01 * np.linalg.norm(reference)


def test_a_sweep_extends_without_redoing_and_refuses_another_s_folder(tmp_path):
    lab("sweep", "--structure", "long_deck", "--count", 245, "--out", tmp_path, "--jobs", 1)
    before, written = volts_in(tmp_path), min(tmp_path.glob("0*.npz")).stat().st_mtime_ns
    lab("sweep", "--structure", "long_deck", "--count", 254, "--out", tmp_path, "--jobs", 2)
    after = volts_in(tmp_path)
    assert len(np.unique(after, axis=0)) == 254
    assert np.array_equal(after[:245], before)
    assert min(tmp_path.glob("0*.npz")).stat().st_mtime_ns == written
    refused = lab("sweep", "--structure", SLAB, "--count", 6, "--out", tmp_path, check=False)
    assert refused.returncode == 1
    assert "another structure" in refused.stderr


def test_one_command_trains_a_new_structure_and_the_daemon_serves_it(tmp_path, gateway, peer, database):
    out = tmp_path / "slab"
    train = "train", "--structure", SLAB, "--count", 240, "--steps", 10, "--jobs", 1
    assert "Warning: This layout" in lab(*train, "--out", out).stderr  # ten steps determine nothing
    assert "Every figure is simulated" in (out / "report.md").read_text()
    assert (out / "report.png").stat().st_size > 10_000

    # Once more from the same seed, with the solves but none of the training.
    shutil.copytree(tmp_path / "slab.sweep", tmp_path / "again.sweep", ignore=shutil.ignore_patterns("progress*"))
    lab(*train, "--out", tmp_path / "again")
    bundle = load_bundle(out)
    assert load_bundle(tmp_path / "again").manifest.accuracy == bundle.manifest.accuracy

    scores = json.loads(lab("evaluate", "--model", out, "--count", 24, "--jobs", 1, "--json").stdout)
    assert scores["commissioned"]["sound"]["frames"] >= 4

    slab, rng = load_structure(SLAB), np.random.default_rng(0)
    volts = solve(slab, slab.specimen(30, 10))
    (frame,) = Node.draw("n", slab, volts, rng).frames(volts[None], np.zeros(1), rng)
    gateway(model=str(out), influxdb=database.settings())
    peer.publish([("n", encode(frame))])
    wait_for(lambda: database.count() == 1)
    assert database.points("damage")[0]["model"] == bundle.id


@pytest.mark.parametrize(
    ("change", "key"), [("record: {sample_rate_mhz: 0.4}", "sample_rate_mhz"), ("gate_us: 5", "gate_us")]
)
def test_a_structure_that_cannot_be_trained_is_refused_before_any_solve(tmp_path, change, key):
    (tmp_path / "odd.yaml").write_text(f"base: long_deck\n{change}\n")
    refused = lab("train", "--structure", tmp_path / "odd.yaml", "--out", tmp_path / "out", check=False)
    assert refused.returncode == 1
    assert key in refused.stderr
    assert not (tmp_path / "out.sweep").exists()


def test_simulated_years_raise_the_right_alarms():
    command = [sys.executable, "-m", "benchmarks.years", "--paths", "20", "--jobs", "2"]
    sound, ungluing, decaying = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()[2:]
    assert "| 20 | none |" in sound
    assert "`sensor_fault` 2" in ungluing
    assert "damage" not in ungluing
    assert "`damage_warning` 2" in decaying
    assert "sensor_fault" not in decaying


def test_without_its_libraries_the_lab_says_what_to_install():
    code = "import sys; sys.modules['skfem'] = None; from piezowatch_training.commands import start; start()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "[lab]" in done.stderr

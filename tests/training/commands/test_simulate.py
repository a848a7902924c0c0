"""`simulate` and `materials` as a user runs them, on the examples, and the solvers' benchmark at a small size."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from piezowatch_solver.structure import load_structure
from piezowatch_training.commands import main

ROOT = Path(__file__).parents[3]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lab(line, code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def waveform(path):
    assert Path(path).read_text().startswith("time_s,volts\n")
    return np.loadtxt(path, delimiter=",", skiprows=1).T


@pytest.mark.parametrize(
    ("example", "method"),
    [
        ("slab", "layered"),
        ("overlay", "layered"),
        ("flat_pores", "layered"),
        ("kerb", "fe"),
        ("half_path", "fe"),
        ("duct", "fe"),
    ],
)
def test_each_example_simulates(example, method):
    Path("short.yaml").write_text(f"base: {ROOT / 'examples' / example}.yaml\nrecord: {{samples: 256}}")
    assert f"({method})" in lab("simulate --structure short.yaml --porosity 30 --depth 10 --out new/wave.csv")
    time, volts = waveform("new/wave.csv")
    structure = load_structure("short.yaml")
    assert time == pytest.approx(structure.sampling.time)
    unreached = time < (structure.spacing_mm - structure.patch.size_mm) / 1000 / 4500
    assert np.abs(volts[unreached]).max() < 0.01 * np.abs(volts).max()
    assert 0.1 < np.abs(volts).max() * (20 if structure.patch.disc else 1) < 10


def test_the_waveform_and_its_field_are_drawn_and_written_for_paraview():
    Path("s.yaml").write_text("base: strip\nspacing_mm: 12\nrecord: {samples: 64}\ngeometry: {ends_mm: [-12, 14]}")
    lab("simulate --structure s.yaml --out w.csv --plot w.png --field-plot f.png --field field/shot.pvd")
    assert all(imread(picture).std() > 0.05 for picture in ("w.png", "f.png"))
    frames = ElementTree.parse("field/shot.pvd").findall("Collection/DataSet")
    assert [float(frame.get("timestep")) for frame in frames] == pytest.approx(np.arange(64) / 4)
    early = meshio.read(Path("field", frames[6].get("file")))
    x, size = early.points[:, 0], np.linalg.norm(early.point_data["displacement_nm"], axis=1)
    assert (x.min(), x.max()) == pytest.approx((-12, 14))
    assert size[x > 6].max() < 0.01 * size[np.abs(x + 6) < 2].max()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--structure nothing.yaml", "nothing.yaml: no such file"),
        ("--structure deck --porosity 120 --depth 4", "porosity must be 0 to 95 %"),
        ("--structure deck --method fe", "plane strain, and have no discs"),
        ("--structure deck --field-plot f.png", "the wave field comes from finite elements in plane strain"),
        ("--structure deck --plot wave.txt", "wave.txt: a picture's name must end in"),
    ],
)
def test_bad_input_gets_one_line(options, message):
    (line,) = lab(f"simulate {options} --out w.csv", code=1).splitlines()
    assert message in line


def test_the_table_of_materials_works_in_both_solvers():
    output = lab("materials --structure strip --aspect 0.6 --cells 1 --voxels 20 --out table.csv --plot table.png")
    assert "Hashin-Shtrikman" in output and "Dilute limit" in output
    assert imread("table.png").std() > 0.05
    Path("s.yaml").write_text("base: strip\nmoduli: table.csv")
    for out, options in {"fe": "s.yaml --method fe", "layered": "s.yaml", "law": "strip"}.items():
        lab(f"simulate --structure {options} --porosity 55 --depth 0.3 --out {out}.csv")
    fe, layered, law = (waveform(f"{out}.csv")[1] for out in ("fe", "layered", "law"))
    assert np.linalg.norm(fe - layered) < 0.005 * np.linalg.norm(fe) < np.linalg.norm(fe - law)


def benchmark(arguments):
    command = [sys.executable, "-m", "benchmarks.solvers", *arguments.split()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    return [line.split() for line in done.stdout.splitlines()]


def test_the_benchmark_of_strips_runs():
    assert [words[0] for words in benchmark("strips --samples 200 --error 40")[-3:]] == ["plain", "fe", "layered"]


def test_the_benchmark_of_discs_compares_equal_answers():
    errors = {words[0]: float(words[2]) for words in benchmark("discs --solves 1")}
    assert errors == pytest.approx({"plain": 0, "layered": 0}, abs=1)

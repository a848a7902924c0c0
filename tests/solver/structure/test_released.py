"""released/ holds structure files as release 0.1.0 shipped them. They must open for ever."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from piezowatch_solver.structure import load_structure

RELEASED, EXAMPLES = Path(__file__).with_name("released"), Path(__file__).parents[3] / "examples"


@pytest.fixture
def folder(tmp_path):
    for file in (*RELEASED.iterdir(), EXAMPLES / "duct.msh", EXAMPLES / "flat_pores.csv"):
        shutil.copy(file, tmp_path)
    return tmp_path


def test_the_released_deck_is_long_deck(folder):
    assert load_structure(folder / "deck.yaml") == load_structure("long_deck").changed({"name": "deck"})


@pytest.mark.parametrize("name", ["duct", "half_path", "kerb"])
def test_a_geometry_on_deck_keeps_its_strips(folder, name, caplog):
    structure = load_structure(folder / f"{name}.yaml")
    assert (structure.patch.width_mm, structure.field, len(caplog.records)) == (20, None, 1)
    assert structure.specimen(30, 10) == load_structure(EXAMPLES / f"{name}.yaml").specimen(30, 10)


@pytest.mark.parametrize("name", ["slab", "overlay", "flat_pores"])
def test_any_other_file_follows_deck_to_discs_unless_its_child_needs_strips(folder, name, caplog):
    assert load_structure(folder / f"{name}.yaml").patch.disc
    assert not caplog.records
    (folder / "child.yaml").write_text(f"base: {name}.yaml\ngeometry: {{ends_mm: [-300, 300]}}")
    assert load_structure(folder / "child.yaml").patch.width_mm == 20


def test_a_command_says_so_in_one_line(tmp_path):
    (tmp_path / "wide.yaml").write_text("base: deck\npatch: {width_mm: 25}")
    command = [
        Path(sys.executable).with_name("piezowatch-lab"),
        "simulate",
        "--structure",
        "wide.yaml",
        "--out",
        "w.csv",
    ]
    done = subprocess.run([*command, "--porosity", "99", "--depth", "1"], cwd=tmp_path, capture_output=True, text=True)
    said, _refusal = done.stderr.splitlines()
    assert said == "wide.yaml: its geometry or width_mm needs long strips, so its base is long_deck, not deck"

"""Slips in a drawing or a structure file. Gmsh 4.15 made the meshes, from fe/meshes/slips.geo."""

from pathlib import Path

import meshio
import pytest

from piezowatch_solver.errors import StructureError
from piezowatch_solver.fe.gmsh import read_gmsh
from piezowatch_solver.simulation import simulate
from piezowatch_solver.structure.definition import load_structure

MESHES = Path(__file__).parent / "fe/meshes"
KERB = Path(__file__).parents[2] / "examples/kerb.yaml"


@pytest.mark.parametrize("form", [22, 41])
def test_a_surface_that_is_both_concrete_and_damaged_is_damaged(form):
    mesh = read_gmsh(MESHES / f"both_{form}.msh")
    upper = mesh.points[1, mesh.corners].mean(axis=0) > -0.02
    assert upper.any() and mesh.regions.tolist() == ["damaged" if is_upper else "concrete" for is_upper in upper]


@pytest.mark.parametrize("form", [22, 41])
def test_no_other_two_regions_may_overlap(tmp_path, form):
    (tmp_path / "steel.msh").write_text((MESHES / f"both_{form}.msh").read_text().replace("damaged", "steel"))
    with pytest.raises(StructureError, match="two regions, 'concrete' and 'steel'"):
        read_gmsh(tmp_path / "steel.msh")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("save_all_22 save_all_41", "saved with -save_all"),
        ("no_group_41 no_group_41_binary", "surface 2 is in no group"),
        ("seam_22 seam_41", "touch at x = -?40, y = -20 without sharing their line"),
        ("solid_22 solid_41", "a 3D mesh"),
    ],
)
def test_a_slip_in_gmsh_is_named(names, message):
    for name in names.split():
        with pytest.raises(StructureError, match=message):
            read_gmsh(MESHES / f"{name}.msh")


def test_a_mesh_ten_times_too_large_is_not_solved(tmp_path):
    mesh = meshio.gmsh.read(MESHES / "both_22.msh")
    mesh.points *= 10
    mesh.write(tmp_path / "large.msh", "gmsh22", binary=False)
    structure = load_structure(KERB).changed({"geometry": {"ends_mm": None, "mesh": str(tmp_path / "large.msh")}})
    with pytest.raises(StructureError, match=r"500 mm deep under the patches.* 50 mm"):
        simulate(structure, structure.specimen())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("drive:\nfrequency_khz: 60", "'frequency_khz' .it belongs under drive"),
        ("drive:\n  frequency_khz: 60\n  spacing_mm: 100", "'spacing_mm' .it belongs at the top level"),
        ("patch: {height_mm: 1,5}", "line 2: a number has a comma in it"),
        ("patch:\n  height_mm: 1,5", "line 3: a number has a comma in it"),
    ],
)
def test_a_slip_in_yaml_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(f"base: deck\n{text}\n")
    with pytest.raises(StructureError, match=message):
        load_structure(tmp_path / "mine.yaml")

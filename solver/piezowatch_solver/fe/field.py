"""The member's motion through a shot, and its files for ParaView."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from piezowatch_solver.physics.forms import Real
from piezowatch_solver.structure.sections import MM


@dataclass(frozen=True)
class WaveField:
    """`points` are [point, x or z] and `displacement` is [time, point, x or z], both in metres."""

    time: Real
    points: Real
    triangles: NDArray[np.int64]
    displacement: Real

    def write(self, path: Path) -> None:
        """A .pvd file, with a .vtu for each time in a folder of its name. ParaView's y is our z; times are in µs."""
        import meshio

        folder = path.with_suffix("")
        folder.mkdir(parents=True, exist_ok=True)
        root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
        collection = ElementTree.SubElement(root, "Collection")
        for index, (time, displacement) in enumerate(zip(self.time, self.displacement, strict=True)):
            file = f"{folder.name}/{index:04}.vtu"
            data = {"displacement_nm": _in_space(displacement * 1e9)}
            mesh = meshio.Mesh(_in_space(self.points / MM), [("triangle", self.triangles.astype(np.int32))], data)
            mesh.write(path.parent / file)
            ElementTree.SubElement(collection, "DataSet", timestep=f"{time * 1e6:g}", file=file)
        ElementTree.ElementTree(root).write(path, xml_declaration=True, encoding="utf-8")


def _in_space(plane: Real) -> NDArray[np.float32]:
    return np.pad(plane, ((0, 0), (0, 1))).astype(np.float32)

"""One shot by finite elements: mesh, assemble, factorise and step."""

import numpy as np

from piezowatch_solver.fe.body import Body
from piezowatch_solver.fe.field import WaveField
from piezowatch_solver.fe.member import member
from piezowatch_solver.fe.resolution import Resolution
from piezowatch_solver.fe.stepping import Stepper, respond, snapshots
from piezowatch_solver.fe.system import two_port
from piezowatch_solver.physics.specimen import Specimen
from piezowatch_solver.structure.sections import Geometry

TOLERANCE = 2e-3


class Shot:
    """`volts` is the sensor's signal at `specimen.record.time`. See `Resolution` for `refinement`."""

    def __init__(self, specimen: Specimen, geometry: Geometry | None = None, refinement: float = 1.0) -> None:
        self.specimen = specimen
        resolution = Resolution(specimen, refinement)
        self._body = meshed(specimen, geometry or Geometry(), resolution)
        system, actuator = two_port(self._body, specimen, resolution)
        system, self._load = system.driven_at(actuator)
        self._stepper = Stepper(system, resolution.rate)
        self.unknowns = len(self._load)
        tolerance = TOLERANCE / refinement**4
        self.volts, self.steps = respond(self._stepper, self._load, specimen.drive, specimen.record, tolerance)

    def wave_field(self, samples: slice) -> WaveField:
        """The member's motion at these samples of the record. It steps through the shot once more."""
        record = self.specimen.record
        states = snapshots(self._stepper, self._load, self.specimen.drive, record, self.steps, samples)
        picture = self._body.picture()
        along, through = np.split(states[:, : self._body.mass.shape[0]], 2, axis=1)
        displacement = np.stack([part @ picture.sampling.T for part in (along, through)], axis=2)
        return WaveField(record.time[samples], picture.points, picture.triangles, displacement)


def meshed(specimen: Specimen, geometry: Geometry, resolution: Resolution) -> Body:
    if geometry.mesh is None:
        return member(specimen, geometry, resolution)
    from piezowatch_solver.fe.section import section  # meshio is slow to import

    return section(specimen, geometry, resolution)

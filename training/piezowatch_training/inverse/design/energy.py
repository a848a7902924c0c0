"""What a shot costs, and how often a self-powered node can afford one."""

from dataclasses import dataclass

import numpy as np

from piezowatch_solver.layered.charge import actuator_charge
from piezowatch_solver.structure import Structure
from piezowatch_solver.structure.sections import MM

DRIVER_EFFICIENCY = 0.5
"""Of the converter that makes the drive's voltage from the node's store."""
DAY_S = 86_400


@dataclass(frozen=True)
class Power:
    """`frame_j` is all that a frame costs but its drive: waking, sampling and sending. Strips are square unless
    they are given a length, which runs across the path."""

    harvester_w: float
    sleep_w: float
    frame_j: float
    patch_length_mm: float | None = None

    def charge(self, structure: Structure) -> float:
        """Coulombs on the actuator at the drive's crest."""
        patch, charge = structure.patch, actuator_charge(structure.specimen())
        return charge if patch.disc else charge * (self.patch_length_mm or patch.size_mm) * MM

    def drive_j(self, structure: Structure) -> float:
        """Each half-wave draws its crest's charge from a rail at the drive's amplitude, and gives none of it back."""
        pulse = structure.pulse
        crests = pulse.volts((np.arange(pulse.half_waves, dtype=np.float64) + 0.5) / (2 * pulse.frequency))
        return float(np.abs(crests).sum()) * self.charge(structure) / DRIVER_EFFICIENCY

    def shots_a_day(self, drive_j: float) -> float:
        return max(self.harvester_w - self.sleep_w, 0) * DAY_S / (drive_j + self.frame_j)

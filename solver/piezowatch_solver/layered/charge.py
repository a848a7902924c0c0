"""The charge that the actuator takes, glued to its slab."""

import numpy as np

from piezowatch_solver.layered import discs, strips
from piezowatch_solver.layered.tractions import terms_for
from piezowatch_solver.physics.specimen import Specimen

NEPERS = 7.0


def actuator_charge(specimen: Specimen) -> float:
    """Coulombs at the drive's crest: for a disc, or for each metre of a strip's length across the path.

    The slab holds the patch back, so this lies between a clamped patch's charge and a free one's.
    """
    s = np.array([NEPERS / specimen.record.duration + 2j * np.pi * specimen.drive.frequency])
    capacitance = discs.capacitance if specimen.patch.disc else strips.capacitance
    return float(abs(capacitance(specimen, s, terms_for(specimen, NEPERS), NEPERS)[0])) * specimen.drive.amplitude

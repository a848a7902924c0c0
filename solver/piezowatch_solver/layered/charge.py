"""The charge that the actuator takes, glued to its strip."""

import numpy as np

from piezowatch_solver.layered.patch import patch_compliance
from piezowatch_solver.layered.response import glue_compliance, legendre_terms
from piezowatch_solver.layered.wavenumbers import foot_compliance
from piezowatch_solver.specimen import Specimen

NEPERS = 7.0


def actuator_charge(specimen: Specimen) -> float:
    """Coulombs at the drive's crest, for each metre of the patch's length across the path.

    The strip holds the patch back, so this lies between a clamped patch's charge and a free one's.
    """
    s = np.array([NEPERS / specimen.record.duration + 2j * np.pi * specimen.drive.frequency])
    terms = legendre_terms(specimen, NEPERS)
    (strip,), _ = foot_compliance(specimen, s, terms, NEPERS)
    (shorted,), (per_volt,), (free,) = patch_compliance(specimen.patch, tuple(s), terms)
    glue = np.diag(glue_compliance(specimen.actuator_glue, specimen.patch.width, terms))
    traction = np.linalg.solve(strip + shorted + glue, per_volt)
    return float(abs(free - per_volt @ traction)) * specimen.drive.amplitude

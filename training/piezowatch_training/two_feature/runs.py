"""Simulations of the nominal installation, as frames, and their peaks by the gateway's own code."""

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from piezowatch.assessment.two_feature import Floats
from piezowatch.waveform.features import measure
from piezowatch.waveform.frame import Frame
from piezowatch.waveform.quality import SignalNeeds
from piezowatch_solver.errors import StructureError
from piezowatch_solver.structure import Structure


def _solve(structure: Structure, porosity_pct: float, depth_mm: float, method: str) -> Floats:
    from piezowatch_solver import layered

    return layered.simulate(structure.specimen(porosity_pct, depth_mm))


def simulate_frames(structure: Structure, damage: Floats, method: str | None = None, jobs: int = 1) -> list[Frame]:
    solves = Parallel(jobs, return_as="generator")(delayed(_solve)(structure, p, h, method) for p, h in damage.tolist())
    rate = structure.sampling.sample_rate
    return [
        Frame(node=structure.name, seq=seq, sample_rate_hz=rate, volts_per_count=1, samples=volts, adc_bits=None)
        for seq, volts in enumerate(tqdm(solves, "Simulating", len(damage), unit="run", leave=False, disable=None))
    ]


def peaks_of(structure: Structure, frames: list[Frame]) -> Floats:
    features = [measure(frame, SignalNeeds(gate_s=structure.gate)) for frame in frames]
    if fault := next((found.fault for found in features if found.fault), None):
        raise StructureError(f"{structure.name}: a simulated signal is bad: {fault}")
    return np.array([(found.peak_v, found.peak_time_s) for found in features])


def limits_of(structure: Structure) -> Floats:
    """A row of the least damage and a row of the most."""
    return np.array([structure.damage.porosity_pct, structure.damage.depth_mm], float).T


def random_damage(structure: Structure, count: int, rng: np.random.Generator) -> Floats:
    """Off any grid, and spread evenly along each axis (a Latin hypercube)."""
    least, most = limits_of(structure)
    strata = np.transpose([rng.permutation(count), rng.permutation(count)])
    return np.asarray(least + (most - least) * (strata + rng.random((count, 2))) / count)

"""The member and its glue, from baselines on sound concrete. Each path is fitted alone, and the structure takes
their mean."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from tqdm import tqdm

from piezowatch_solver.structure import Structure
from piezowatch_training.field.weather import REFERENCE_C
from piezowatch_training.inverse.calibrate.fitting import USABLE, Belief, Fit, fit
from piezowatch_training.inverse.calibrate.recordings import Recording
from piezowatch_training.inverse.unknowns import MEMBER, RECEIVER, Forward, Real, Unknown, field_conditions
from piezowatch_training.sweeps.workers import Workers

DOUBT = (0.12, 0.04, 0.04, 0.6, 0.05, 0.005, 0.6, 0.1, 1.0, 0.8)
"""How far a structure file and a receiver may be off, as standard deviations of MEMBER and then RECEIVER."""
POISSONS, THICKNESSES = (-0.05, 0.0, 0.05, 0.1), np.linspace(-0.12, 0.12, 9)
SPEED_PER_KELVIN = -4.5e-4


def doubt(structure: Structure) -> Belief:
    spread = np.zeros(len(Unknown))
    spread[[*MEMBER, *RECEIVER]] = DOUBT
    if structure.geometry and structure.geometry.mesh:
        spread[Unknown.THICKNESS] = 0  # the mesh gives the shape
    return Belief(field_conditions(structure)[0], np.diag(spread**2))


@dataclass(frozen=True)
class Member:
    structure: Structure
    fits: dict[str, Fit]

    @property
    def usable(self) -> list[Fit]:
        return [one for one in self.fits.values() if one.mismatch < USABLE]

    @property
    def by_path(self) -> Real:
        """A row of values for each usable path, with the speed that it would have at 20 °C."""
        rows = np.array([one.values for one in self.usable])
        for row, one in zip(rows, self.usable, strict=True):
            if one.recording.temperature_c is not None:
                row[Unknown.SPEED] -= SPEED_PER_KELVIN * (one.recording.temperature_c - REFERENCE_C)
        return rows

    @property
    def mean(self) -> Belief:
        """It is no surer than one path, since what a path leaves open, they all do."""
        return Belief(self.by_path.mean(axis=0), np.mean([one.covariance for one in self.usable], axis=0))


def fit_member(structure: Structure, recordings: Sequence[Recording], workers: Workers) -> Member:
    prior, forward = doubt(structure), Forward.of(structure)
    guesses = []
    for poisson, thickness in itertools.product(POISSONS, THICKNESSES if prior.spread[Unknown.THICKNESS] else [0.0]):
        values = prior.values.copy()
        values[[Unknown.POISSON, Unknown.THICKNESS]] = poisson, thickness
        guesses.append((values, forward.volts(values)))
    fitted = workers.run(partial(fit, prior=prior, guesses=guesses), recordings)
    fits = {one.name: found for one, found in tqdm(fitted, "Baselines", len(recordings), leave=False, disable=None)}
    return Member(structure, {one.name: fits[one.name] for one in recordings})

"""Frames with known answers from installations that training has not seen."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from piezowatch.assessment.assess import assess
from piezowatch.assessment.baseline import Baseline
from piezowatch.assessment.bundle import Bundle
from piezowatch.assessment.result import Result
from piezowatch.protocol.frame import Frame
from piezowatch_solver.physics.specimen import Layer, Specimen
from piezowatch_solver.structure import Structure
from piezowatch_training.field.installations import State, draw_installation, draw_life
from piezowatch_training.field.nodes import Node
from piezowatch_training.sweeps.sweep import STATES, Solves, solve, solve_life
from piezowatch_training.sweeps.workers import Workers

Life = Callable[[Structure, Specimen, np.random.Generator], Solves]
"""Solves for one installation, of which the first is at commissioning."""

LADDER_POROSITIES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
LADDER_DEPTHS = (1 / 160, 1 / 80, 1 / 40, 1 / 20, 1 / 13.3333, 1 / 8, 1 / 4, 1 / 2)
"""Shares of the structure's range, at which the detection limit is sought."""


@dataclass(frozen=True)
class Trial:
    truth: Solves
    frames: list[Frame]
    baselines: dict[tuple[str, str], Baseline]

    @classmethod
    def of(cls, structure: Structure, lives: Iterable[Solves], rng: np.random.Generator) -> Self:
        truths, frames, baselines = [], list[Frame](), {}
        for number, life in enumerate(lives):
            node = Node.draw(f"n{number}", structure, life.volts[0], rng)
            baselines[node.name, "a"] = node.baseline(life.volts[0], life.speed[0], rng)
            frames += node.frames(life.volts, life.speed, rng)
            truths.append(replace(life, volts=life.volts[:, :0]))
        return cls(Solves.joined(truths), frames, baselines)

    def results(self, bundle: Bundle, commissioned: bool = True) -> list[Result]:
        return assess(bundle, self.frames, self.baselines if commissioned else {})

    def in_range(self, structure: Structure) -> NDArray[np.bool_]:
        """Sound or damaged within the structure's range, under glue that still holds."""
        truth, most = self.truth, structure.damage
        return (truth.porosity_pct <= most.porosity_pct[1]) & (truth.depth_mm <= most.depth_mm[1]) & (truth.bond > 0.5)


def simulate_lives(
    structure: Structure, life: Life, count: int, seed: tuple[int, int], workers: Workers
) -> list[Solves]:
    """The seed has two parts, so these are never a sweep's installations."""
    groups = [range(first, min(first + 5, count)) for first in range(0, count, 5)]
    answers = workers.run(partial(_lives, structure, life, seed), groups)
    solved = dict(tqdm(answers, "Simulating held-out installations", len(groups), leave=False))
    return [one for group in groups for one in solved[group]]


def usual_life(structure: Structure, installation: Specimen, rng: np.random.Generator) -> Solves:
    return solve_life(structure, installation, draw_life(structure, STATES, rng))


def slight_life(structure: Structure, installation: Specimen, rng: np.random.Generator) -> Solves:
    """Each porosity of the ladder at each of its depths."""
    most = structure.damage
    profiles = [
        ((depth * most.depth_mm[1] / 1e3, porosity * most.porosity_pct[1] / 100),)
        for porosity in LADDER_POROSITIES
        for depth in LADDER_DEPTHS
    ]
    states = [State(profile, damage_damping=rng.uniform(1, 2)) for profile in profiles]
    return solve_life(structure, installation, [State(), *states])


def delaminated_life(structure: Structure, installation: Specimen, rng: np.random.Generator) -> Solves:
    """Sound, then with an open crack along the surface. No model trains on these, so they test the misfit."""
    life = solve_life(structure, installation, [State()] * 2)
    top, *rest = installation.layers
    depth = min(rng.uniform(0.25, 1.5) * structure.damage.depth_mm[1] / 1e3, 0.8 * top.thickness)
    gap = top.thickness / 200
    cracked = (
        Layer(depth, top.solid),
        Layer(gap, top.solid.scaled(1e-3, 0.1)),
        Layer(top.thickness - depth - gap, top.solid),
    )
    life.volts[1] = solve(structure, replace(installation, layers=(*cracked, *rest)))
    return life


def _lives(structure: Structure, life: Life, seed: tuple[int, int], numbers: range) -> list[Solves]:
    generators = (np.random.default_rng([seed[0], number, 1 + seed[1]]) for number in numbers)
    return [life(structure, draw_installation(structure, rng), rng) for rng in generators]

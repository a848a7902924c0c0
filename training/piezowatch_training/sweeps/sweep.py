"""Simulations for training, kept in a folder so that a stopped sweep goes on where it left off.

The folder holds `sweep.json` and numbered `.npz` chunks. Each installation is drawn from the seed and its own number,
so the result depends neither on the workers nor on the order of their work.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from piezowatch.errors import InputError
from piezowatch_solver import layered, simulation
from piezowatch_solver.physics.specimen import Specimen
from piezowatch_solver.structure import Structure, structure_from
from piezowatch_training.field.damage import equivalent
from piezowatch_training.field.installations import State, draw_installation, draw_life, specimen_in
from piezowatch_training.sweeps.workers import Workers

FORMAT = 1
STATES = 6
"""Solves for each installation, of which the first is at commissioning."""
TOLERANCE = 1.5e-3
"""Keeps each layered solve well within 1 %."""
COARSE, COARSE_ERROR = 0.7, 0.007


@dataclass(frozen=True)
class Solves:
    """A row for each solve. `bond` is the weaker glue's stiffness as a share of that at commissioning, and `glue`
    the thicker glue line in nominal thicknesses."""

    volts: NDArray[np.float32]
    porosity_pct: NDArray[np.float32]
    depth_mm: NDArray[np.float32]
    graded: NDArray[np.float32]
    speed: NDArray[np.float32]
    bond: NDArray[np.float32]
    glue: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.volts)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def solve(structure: Structure, specimen: Specimen) -> NDArray[np.float64]:
    """One waveform, as accurate as training needs."""
    if structure.uniform:
        return layered.simulate(specimen, TOLERANCE)
    return simulation.simulate(structure, specimen, refinement=_refinement(json.dumps(structure.to_builtins())))


@cache
def _refinement(keys: str) -> float:
    """Coarse elements, if they agree with the usual ones on this structure's sound and middling damage.

    They are more than twice as quick. Their error grows with the record, so it is small only on small sections.
    """
    structure = structure_from(json.loads(keys))
    for share in (0.0, 0.5):
        specimen = structure.specimen(share * structure.damage.porosity_pct[1], share * structure.damage.depth_mm[1])
        usual, coarse = (simulation.simulate(structure, specimen, refinement=level) for level in (1.0, COARSE))
        if np.linalg.norm(coarse - usual) > COARSE_ERROR * np.linalg.norm(usual):
            return 1.0
    return COARSE


def solve_life(structure: Structure, installation: Specimen, states: Sequence[State]) -> Solves:
    rows = []
    for state in states:
        specimen = specimen_in(structure, installation, state)
        thickest = max(specimen.actuator_glue.thickness, specimen.sensor_glue.thickness)
        bond = 1 / max(state.actuator_glue, state.sensor_glue)
        truth = *equivalent(state.profile), len(state.profile) > 1, state.speed, bond
        rows.append((solve(structure, specimen), *truth, 1e3 * thickest / structure.glue.thickness_mm))
    return Solves(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))


def sweep(structure: Structure, count: int, folder: Path, seed: int, workers: Workers) -> list[Path]:
    """Make whichever of the first `count` solves the folder lacks, and return the files that hold them."""
    keys = structure.to_builtins()
    if structure.geometry and structure.geometry.mesh:
        keys["geometry"]["mesh"] = hashlib.sha256(Path(structure.geometry.mesh).read_bytes()).hexdigest()
    _claim(folder, {"format": FORMAT, "seed": seed, "structure": keys})
    size = STATES * (40 if structure.uniform else 4)
    chunks = {range(first, min(first + size, count)) for first in range(0, count, size)}
    files = {rows: folder / f"{rows.start:07}-{rows.stop:07}.npz" for rows in sorted(chunks, key=min)}
    missing = [rows for rows, file in files.items() if not file.exists()]
    with tqdm(total=count, initial=count - sum(map(len, missing)), unit="solve", desc="Simulating") as progress:
        for rows, solves in workers.run(partial(_solve_rows, structure, seed), missing):
            unfinished = folder / "unfinished.npz"
            np.savez(unfinished, **vars(solves))
            unfinished.replace(files[rows])
            for shorter in set(folder.glob(f"{rows.start:07}-*.npz")) - {files[rows]}:
                shorter.unlink()
            progress.update(len(rows))
    return list(files.values())


def read_chunk(file: Path) -> Solves:
    with np.load(file) as arrays:
        return Solves(**arrays)


def _claim(folder: Path, identity: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    record, text = folder / "sweep.json", json.dumps(identity, indent=1, sort_keys=True)
    if not record.exists():
        record.write_text(text, encoding="utf-8")
    elif record.read_text(encoding="utf-8") != text:
        raise InputError(f"{folder}: it holds a sweep of another structure, seed or format; choose an empty folder")


def _solve_rows(structure: Structure, seed: int, rows: range) -> Solves:
    lives = []
    for first in rows[::STATES]:
        rng = np.random.default_rng([seed, first // STATES])
        installation = draw_installation(structure, rng)
        lives.append(solve_life(structure, installation, draw_life(structure, STATES, rng)[: rows.stop - first]))
    return Solves.joined(lives)

"""Writes what a site might hand in, to try `piezowatch-lab calibrate` on: baselines, and recordings with cores.

    python examples/simulated_site.py FOLDER [CORES]

All of it is simulated. The slab is not the nominal `deck`, and its pores soften it as (1 − p)³, not (1 − p)².
"""

import sys
from pathlib import Path

import numpy as np

from piezowatch.recordings.files import write_frames
from piezowatch_solver.layered import simulate
from piezowatch_solver.structure import load_structure
from piezowatch_training.field.nodes import Node
from piezowatch_training.inverse.calibrate.law import softened

SLAB = {
    "concrete": {"youngs_gpa": 26, "poisson": 0.24},
    "thickness_mm": 184,
    "damping": {"beta_s": 1e-7},
    "glue": {"thickness_mm": 0.2},
}


def write_site(folder, cores=9):
    """Each path has its own receiver and weather. The cores are off by 1 point and by 5 % of their depth."""
    slab, rng = softened(load_structure("long_deck").changed(SLAB), 1), np.random.default_rng(1)
    baselines, recordings, rows = [], [], ["node,recording,porosity_pct,depth_mm"]
    sound = simulate(slab.specimen(), 1e-4)
    for number, porosity in enumerate(np.linspace(12, 50, cores), 1):
        node, depth = Node.draw(f"span-{number}", slab, sound, rng), rng.uniform(6, 30)
        baselines += node.baseline(sound, 0, rng).frames
        recordings += node.frames(simulate(slab.specimen(porosity, depth), 1e-4)[None], np.zeros(1), rng)
        rows.append(f"{node.name},cored.jsonl,{porosity + rng.normal():.1f},{depth * rng.normal(1, 0.05):.1f}")
    folder.mkdir(parents=True, exist_ok=True)
    write_frames(folder / "baselines.jsonl", baselines)
    write_frames(folder / "cored.jsonl", recordings)
    (folder / "cores.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_site(Path(sys.argv[1]), *map(int, sys.argv[2:]))

"""What a model of the deck says when the damage covers only half of its path. It was trained on no such case.

    python -m benchmarks.half_path [--model deck] [--folder build/half_path] [--jobs N]

The finite element solves take a few minutes and are kept in the folder, so that another model takes seconds.
It ends with status 1 if a frame of damaged concrete is called sound, with a baseline or without.
"""

import argparse
import hashlib
from pathlib import Path

import numpy as np
from tqdm import tqdm

from piezowatch.assessment.assess import assess
from piezowatch.assessment.bundle import load_bundle
from piezowatch.assessment.result import Status
from piezowatch_solver.simulation import simulate
from piezowatch_solver.structure import load_structure
from piezowatch_training.field.installations import State, draw_installation, specimen_in
from piezowatch_training.field.nodes import Node
from piezowatch_training.models.whole_waveform.scores import Outcome
from piezowatch_training.sweeps.workers import Workers

SOUND = "none (control)"
SPANS_MM = {SOUND: None, "actuator's half": (-5000, 0), "middle": (-50, 50), "sensor's half": (0, 5000)}
DAMAGE = [(10, 5)] * 4 + [(10, 20), (10, 35), (20, 5), (20, 20), (40, 5), (40, 15), (40, 35), (70, 5), (70, 25)]
"""Porosity in % and depth in mm, each on an installation of its own. The slightest is the hardest, so it has four."""
NODES, FRAMES = 10, 4


def shots(number, refinement=1.0):
    """The structure and specimen of each span, on one installation. Sound concrete is solved by finite elements
    too, so that no difference between the solvers passes for damage."""
    deck, rng = load_structure("deck"), np.random.default_rng([77, number])
    installation, (porosity, depth) = draw_installation(deck, rng), DAMAGE[number]
    damaged = State(((depth / 1e3, porosity / 100),), damage_damping=rng.uniform(1, 2))
    return [
        (
            deck.changed({"geometry": {"damage_span_mm": span}}),
            specimen_in(deck, installation, damaged if span else State()),
            "fe",
            refinement,
        )
        for span in SPANS_MM.values()
    ]


def solve(shot):
    return simulate(*shot)


def solved(installations, folder, workers):
    """Volts as [installation, span, sample]. A file is named after all that its solve depends on."""

    def file(shot):
        return folder / f"{hashlib.sha256(repr(shot).encode()).hexdigest()[:16]}.npy"

    folder.mkdir(parents=True, exist_ok=True)
    by_file = {file(shot): shot for spans in installations for shot in spans}
    missing = [shot for name, shot in by_file.items() if not name.exists()]
    for shot, volts in tqdm(workers.run(solve, missing), "Simulating", len(missing), disable=None):
        np.save(file(shot), volts)
    return np.array([[np.load(file(shot)) for shot in spans] for spans in installations])


def outcomes(bundle, volts):
    """Without and with a baseline, what the bundle says of frames in the order [installation, node, frame, span]."""
    deck, rng = load_structure("deck"), np.random.default_rng(78)
    frames, baselines = [], {}
    for number, spans in enumerate(np.repeat(volts, NODES, axis=0)):
        node = Node.draw(f"n{number}", deck, spans[0], rng)
        baselines[node.name, "a"] = node.baseline(spans[0], 0.0, rng)
        frames += node.frames(np.tile(spans, (FRAMES, 1)), np.zeros(FRAMES * len(spans)), rng)
    return {
        "with": Outcome.of(assess(bundle, frames, baselines)),
        "without": Outcome.of(assess(bundle, frames, {})),
    }


def spans_of(outcome):
    return np.resize(list(SPANS_MM), len(outcome.status))


def table(by_baseline):
    lines = [
        "| Damage | Baseline | Frames | Sound | Damaged | Unexplained | Bad signal | p, of the true | h, of the true |",
        "|---" * 9 + "|",
    ]
    for span in SPANS_MM:
        for baseline, outcome in by_baseline.items():
            rows = spans_of(outcome) == span
            truth = np.repeat(DAMAGE, NODES * FRAMES * len(SPANS_MM), axis=0)
            cells = [span, baseline, str(rows.sum())]
            cells += [f"{100 * np.mean(outcome.status[rows] == status):.1f} %" for status in Status]
            damaged = rows & (outcome.status == Status.DAMAGED) & (span != SOUND)
            for shares in (outcome.answers[damaged, :, 1] / truth[damaged]).T:
                cells.append("{:.2f} to {:.2f}".format(*np.quantile(shares, [0.1, 0.9])) if len(shares) else "")
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def called_sound(outcome):
    return int(np.sum((outcome.status == Status.SOUND) & (spans_of(outcome) != SOUND)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="deck")
    parser.add_argument("--folder", type=Path, default=Path("build/half_path"))
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    volts = solved([shots(number) for number in range(len(DAMAGE))], options.folder, Workers(options.jobs))
    bundle = load_bundle(options.model)
    by_baseline = outcomes(bundle, volts)
    print(f"{bundle.id}, simulated. The last columns hold the middle 80 % of `damaged` frames.\n\n{table(by_baseline)}")
    raise SystemExit(any(map(called_sound, by_baseline.values())))


if __name__ == "__main__":
    main()

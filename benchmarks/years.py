"""Years of daily frames from fresh simulated installations, through the gateway's assessment and alarms.

python -m benchmarks.years [--paths 1000] [--model deck]
"""

import argparse
from collections import Counter
from functools import partial

import numpy as np

from piezowatch.alarms.replay import replay
from piezowatch.alarms.rules import rules_of
from piezowatch.assessment.assess import assess
from piezowatch.assessment.bundle import load_bundle
from piezowatch.assessment.thresholds import reached
from piezowatch_solver.structure import structure_from
from piezowatch_training.field.installations import State, draw_installation
from piezowatch_training.field.nodes import Node
from piezowatch_training.sweeps.sweep import solve_life
from piezowatch_training.sweeps.workers import Workers

DAYS, STAGES, DAY_NS = 365, 12, 86_400 * 10**9
SEED = 2027


def sound(structure, rng):
    return [State()]


def ungluing(structure, rng):
    """One patch's bond falls to between a tenth and a fiftieth, on sound concrete."""
    patch = rng.choice(["actuator_glue", "sensor_glue"])
    return [State(**{patch: float(glue)}) for glue in np.geomspace(1, rng.uniform(10, 50), STAGES)]


def decaying(structure, rng):
    """Porosity and depth grow together, to 1.5 to 3 times the warning's."""
    warning = structure.alarms.warning
    depth, porosity = np.array([warning.depth_mm / 1e3, warning.porosity_pct / 100]) * rng.uniform(1.5, 3, 2)
    damping = rng.uniform(1, 2)
    return [State(((depth * x, porosity * x),), damage_damping=damping) for x in np.linspace(0, 1, STAGES)]


def year(model, story, number):
    """For each alarm that one path raises, its days after the true damage passed the warning (or the year began)."""
    bundle = load_bundle(model)
    structure, rng = structure_from(bundle.manifest.structure), np.random.default_rng([SEED, number, 9, 9])
    life = solve_life(structure, draw_installation(structure, rng), story(structure, rng))
    node = Node.draw("n", structure, life.volts[0], rng)
    season = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(DAYS) / DAYS
    true_c = np.clip(16 + 22 * np.sin(season) + rng.normal(0, 3, DAYS), -12, 45)
    stages = np.array_split(true_c, len(life))
    frames = [f for volts, c in zip(life.volts, stages, strict=True) for f in node.frames(volts[None], 0, rng, c)]
    results = assess(bundle, frames, {("n", "a"): node.baseline(life.volts[0], 0, rng)})
    rules = rules_of(bundle.manifest)
    events = replay(((result, (day + 1) * DAY_NS) for day, result in enumerate(results)), lambda *_: rules)
    passed = np.array([reached(rules.warning, p, h) for p, h in zip(life.porosity_pct, life.depth_mm, strict=True)])
    due = sum(map(len, stages[: passed.argmax()]))
    raised = [event for event in events if event.state == "raised"]
    return [(str(event.alarm), event.time_ns // DAY_NS - 1 - due) for event in raised]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paths", type=int, default=1000, help="sound ones; a tenth as many unglue, and decay")
    parser.add_argument("--model", default="deck")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    print("| Story | Path-years | Paths that raised each alarm | Days from the threshold to `damage_warning` |")
    print("|---|--:|---|---|")
    for story, count in ((sound, options.paths), (ungluing, options.paths // 10), (decaying, options.paths // 10)):
        years = [y for _, y in Workers(options.jobs).run(partial(year, options.model, story), range(count))]
        paths = Counter(alarm for raised in years for alarm in dict(raised))
        alarms = ", ".join(f"`{alarm}` {number}" for alarm, number in sorted(paths.items())) or "none"
        days = [day for raised in years for alarm, day in raised if alarm == "damage_warning"]
        delay = f"median {np.median(days):.0f}, from {min(days)} to {max(days)}" if days else ""
        print(f"| {story.__name__.capitalize()} | {count:,} | {alarms} | {delay} |", flush=True)


if __name__ == "__main__":
    main()

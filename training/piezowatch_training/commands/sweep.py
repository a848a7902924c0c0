"""`piezowatch-lab sweep`."""

from pathlib import Path

import click

from piezowatch_training.commands import _options
from piezowatch_training.commands._outputs import FOLDER


@click.command("sweep")
@_options.structure
@click.option("--count", type=click.IntRange(1, 10_000_000), required=True, help="Distinct solves.")
@click.option("--out", type=FOLDER, required=True, help="A folder.")
@_options.seed
@_options.jobs
@_options.scheduler
def command(structure: str, count: int, out: Path, seed: int, jobs: int | None, scheduler: str | None) -> None:
    """Simulate random sites and damage for training. Run it again to resume or extend."""
    from piezowatch_solver.structure import load_structure
    from piezowatch_training.sweeps.sweep import Stream, sweep
    from piezowatch_training.sweeps.workers import Workers

    sweep(load_structure(structure), Stream(seed=seed), count, out / "training", Workers(jobs, scheduler))
    click.echo(f"{count:,} solves are in {out}")

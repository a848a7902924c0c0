"""`piezowatch-lab paper`: the publication, redone in one command."""

from pathlib import Path
from typing import Literal

import click

from piezowatch_training.commands import _options
from piezowatch_training.commands._outputs import FOLDER


@click.command()
@click.option("--out", type=FOLDER, default="paper", show_default=True)
@click.option("--method", type=click.Choice(["layered", "fe"]), default="layered", show_default=True)
@click.option("--fresh", type=click.IntRange(8), default=100, show_default=True, help="Test runs off the grid.")
@click.option("--epochs", type=click.IntRange(1), default=500, show_default=True, help="The most to train for.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@_options.jobs
@click.option("--json", "as_json", is_flag=True, help="Print the scores as one JSON object.")
def command(
    out: Path, method: Literal["layered", "fe"], fresh: int, epochs: int, seed: int, jobs: int | None, as_json: bool
) -> None:
    """Redo the published two-feature method, beside its published numbers."""
    from piezowatch_solver.structure import load_structure
    from piezowatch_training.models.two_feature.paper import reproduce
    from piezowatch_training.models.two_feature.runs import Runs
    from piezowatch_training.sweeps.workers import Workers

    report = reproduce(Runs(load_structure("strip"), Workers(jobs), method), out, seed, fresh, epochs)
    if as_json:
        click.echo((out / "scores.json").read_text(encoding="utf-8"), nl=False)
    else:
        click.echo(f"{report}\n\nThe report with its figures is {out / 'report.md'}")

"""`piezowatch-lab materials`."""

from pathlib import Path

import click

from piezowatch_training.commands import _options
from piezowatch_training.commands._outputs import FILE, prepare_outputs


@click.command("materials", context_settings={"show_default": True})
@click.option("--structure", default="deck", metavar="S", help="Gives the sound concrete and the highest porosity.")
@click.option("--out", type=FILE, required=True, metavar="CSV", help="The table, for `moduli` in a structure file.")
@click.option("--plot", type=FILE, metavar="PNG", help="Draw the moduli beside their bounds and the default law.")
@click.option("--aspect", type=click.FloatRange(0.25, 4), default=1.0, help="A pore's height over its width.")
@click.option("--cells", type=click.IntRange(1, 100), default=4, help="Random cells to average.")
@click.option("--voxels", type=click.IntRange(16, 64), default=32, help="Finite elements along a cell's side.")
@_options.seed
def command(structure: str, out: Path, plot: Path | None, aspect: float, cells: int, voxels: int, seed: int) -> None:
    """Find the moduli of porous concrete by finite element homogenisation of random cells."""
    if not aspect > 0:
        raise click.UsageError("--aspect must be a number")
    prepare_outputs([out], pictures=[plot])

    from threadpoolctl import threadpool_limits
    from tqdm import tqdm

    from piezowatch_solver.porous.study import PorousStudy
    from piezowatch_solver.structure import load_structure

    study = PorousStudy(load_structure(structure), voxels, aspect)
    with threadpool_limits(1):
        curves = study.averaged(
            [study.one_cell((seed, cell)) for cell in tqdm(range(cells), unit="cell", disable=None)]
        )
        click.echo("\n".join(study.report(curves)))
    study.write(curves, out)
    if plot:
        from piezowatch_training.commands import _plots

        _plots.moduli(plot, study, curves)
    click.echo(f"Wrote {out}. To use it, add `moduli: {out.name}` to a structure file beside it.")

"""`piezowatch-lab design`."""

import json
from functools import partial
from pathlib import Path

import click

from piezowatch.commands._recordings import Within
from piezowatch_training.commands import _options
from piezowatch_training.commands._outputs import FILE, prepare_outputs
from piezowatch_training.commands._structures import save_as

SIZE, AMOUNT = Within(1e-4, 1e5), Within(0, 1e9)


@click.command("design", context_settings={"show_default": True})
@_options.structure
@click.option("--out", type=FILE, metavar="YAML", help="Write the structure with the recommended layout.")
@click.option("--plot", type=FILE, metavar="PNG", help="Map errors, detection and the two-feature method's folds.")
@click.option("--spacing", type=SIZE, multiple=True, metavar="MM", help="Centre to centre. Repeat it for more.")
@click.option("--frequency", type=SIZE, multiple=True, metavar="KHZ", help="Repeat it for more.")
@click.option("--patch", type=(SIZE, SIZE), multiple=True, metavar="MM MM", help="Diameter or width, and height.")
@click.option("--aggregate-mm", type=AMOUNT, help="The largest stones.  [default: 16, or a fifth of the thickness]")
@click.option("--noise-mv", type=AMOUNT, default=1.0, help="The receiver's own, besides the field's noise_pct.")
@click.option("--harvester-uw", type=AMOUNT, default=20.0, help="The mean power that reaches the node's store.")
@click.option("--sleep-uw", type=AMOUNT, default=10.0, help="What the node draws between shots.")
@click.option("--frame-mj", type=AMOUNT, default=10.0, help="To wake, sample and send one frame.")
@click.option("--shots-a-day", type=AMOUNT, default=24.0, help="The fewest that a layout must afford.")
@click.option("--patch-length-mm", type=SIZE, help="Of a strip, across the path.  [default: its width]")
@click.option("--map-points", type=click.IntRange(2, 40), default=6, help="Along each side of the plot's maps.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a layout.")
@_options.jobs
def command(
    structure: str,
    out: Path | None,
    plot: Path | None,
    spacing: tuple[float, ...],
    frequency: tuple[float, ...],
    patch: tuple[tuple[float, float], ...],
    aggregate_mm: float | None,
    noise_mv: float,
    harvester_uw: float,
    sleep_uw: float,
    frame_mj: float,
    shots_a_day: float,
    patch_length_mm: float | None,
    map_points: int,
    as_json: bool,
    jobs: int | None,
) -> None:
    """Compare spacings, frequencies and patch sizes, and recommend a layout.

    Each of the three that is not given is tried at the structure's own value, a smaller and a larger one.
    """
    prepare_outputs([out], pictures=[plot])

    from tqdm import tqdm

    from piezowatch_solver.structure import load_structure
    from piezowatch_training.inverse.design import layouts, report
    from piezowatch_training.inverse.design.energy import Power
    from piezowatch_training.sweeps.workers import Workers

    given, workers = load_structure(structure), Workers(jobs)
    if patch_length_mm and given.patch.disc:
        raise click.UsageError(f"--patch-length-mm is for strips, and {structure} has discs")
    power = Power(harvester_uw / 1e6, sleep_uw / 1e6, frame_mj / 1e3, patch_length_mm)
    tried = layouts.candidates(given, spacing, frequency, patch)
    judged = workers.run(partial(layouts.merit, given, power, noise_mv / 1e3), tried)
    merits = []
    for layout, merit in sorted(tqdm(judged, "Comparing", len(tried), unit="layout", leave=False, disable=None)):
        if isinstance(merit, str):
            click.echo(f"Left out {layout}: {merit}", err=True)
        else:
            merits.append(merit)
    if not as_json:
        click.echo(
            f"Simulated bounds under field conditions, which no model can beat:\n\n{report.table(merits, tried[0])}\n"
        )
    stones_mm = min(16, 1e3 * given.thickness / 5) if aggregate_mm is None else aggregate_mm
    best = layouts.recommend(merits, tried[0], shots_a_day, stones_mm)
    if as_json:
        names = "spacing_mm", "frequency_khz", f"patch_{layouts.size_key(given)}", "patch_height_mm"
        for merit in merits:
            figures = dict(zip(names, merit.layout, strict=True)) | vars(merit) | {"recommended": merit is best}
            click.echo(json.dumps({name: value for name, value in figures.items() if name != "layout"}))
    else:
        click.echo(f"Recommended: {best.layout}.\n{report.energy(best, power)}")
    chosen = best.layout.on(given)
    if out:
        save_as(chosen, out)
        click.echo(f"Wrote {out}. `piezowatch-lab train` measures what a model reaches on it.", err=as_json)
    if plot:
        from piezowatch_training.inverse.design import maps

        shown = {"Given": given, "Recommended": chosen} if best.layout != tried[0] else {"Recommended": chosen}
        mapped = list(workers.run(partial(maps.Maps.of, noise_mv / 1e3, map_points), shown.values()))
        by_layout = {layouts.Layout.of(one): found for one, found in mapped}
        maps.plot(plot, {title: by_layout[layouts.Layout.of(one)] for title, one in shown.items()})
        click.echo(f"With two features alone, {by_layout[best.layout].folds}\nWrote {plot}.", err=as_json)

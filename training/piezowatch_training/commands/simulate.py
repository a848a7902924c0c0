"""`piezowatch-lab simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from piezowatch_training.commands import _options
from piezowatch_training.commands._outputs import FILE, prepare_outputs

if TYPE_CHECKING:
    from piezowatch_solver.simulation import Method


@click.command("simulate")
@_options.structure
@click.option("--porosity", type=float, default=0.0, metavar="PCT", help="Of the damaged layer.  [default: sound]")
@click.option("--depth", type=float, default=0.0, metavar="MM", help="Of the damaged layer.  [default: sound]")
@click.option("--method", type=click.Choice(["fe", "layered"]), help="[default: layered wherever it applies]")
@click.option("--out", type=FILE, required=True, metavar="CSV", help="The waveform, as time_s,volts.")
@click.option("--plot", type=FILE, metavar="PNG", help="Draw the waveform.")
@click.option("--field-plot", type=FILE, metavar="PNG", help="Draw the wave field at six times (finite elements).")
@click.option("--field", type=FILE, metavar="PVD", help="Write the wave field for ParaView (finite elements).")
def command(
    structure: str,
    porosity: float,
    depth: float,
    method: "Method | None",
    out: Path,
    plot: Path | None,
    field_plot: Path | None,
    field: Path | None,
) -> None:
    """Simulate one shot, and write the sensor's voltage on the structure's own sampling."""
    if (porosity == 0) != (depth == 0):
        click.echo("Simulating sound concrete, since damage needs both --porosity and --depth.", err=True)
    if (field or field_plot) and method == "layered":
        raise click.UsageError("the wave field needs --method fe")
    if field and field.suffix != ".pvd":
        raise click.UsageError("--field takes a name that ends in .pvd")
    prepare_outputs([out, field], pictures=[plot, field_plot])

    import numpy as np
    from threadpoolctl import threadpool_limits

    from piezowatch_solver import fe, simulation
    from piezowatch_solver.structure import load_structure

    loaded = load_structure(structure)
    if (field or field_plot) and loaded.patch.disc:
        raise click.ClickException(
            f"{structure}: the wave field comes from finite elements in plane strain, which have no discs; "
            "give patch.width_mm to see that of long strips"
        )
    specimen = loaded.specimen(porosity, depth)
    # Both solvers work on matrices too small to share between threads.
    with threadpool_limits(1):
        shot = fe.Shot(specimen, loaded.geometry) if field or field_plot else None
        volts = shot.volts if shot else simulation.simulate(loaded, specimen, method)
        waves = shot.wave_field(slice(0, None, max(1, len(volts) // 64))) if shot else None
    time = specimen.record.time
    np.savetxt(out, np.column_stack([time, volts]), "%.9g", ",", header="time_s,volts", comments="")
    damage = f"{porosity:g} % porosity to {depth:g} mm" if porosity and depth else "sound"
    title = f"{loaded.name}, {damage}"
    if waves and field:
        waves.write(field)
    if plot or field_plot:
        from piezowatch_training.commands import _plots

        if plot:
            _plots.waveform(plot, title, time, volts, loaded.gate)
        if waves and field_plot:
            _plots.wave_field(field_plot, title, waves, specimen)
    peak = np.abs(volts).argmax()
    used = "fe" if shot else simulation.chosen_method(loaded, method)
    click.echo(f"{title} ({used}): peak {volts[peak]:.4g} V at {time[peak] * 1e6:.4g} µs; wrote {out}")

"""Pictures of what the solvers find: a waveform, its wave field, and moduli against porosity."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.tri import Triangulation

from piezowatch_solver.fe.field import WaveField
from piezowatch_solver.physics.forms import Real
from piezowatch_solver.physics.specimen import Specimen
from piezowatch_solver.porous import homogenise
from piezowatch_solver.porous.study import Curves, PorousStudy
from piezowatch_solver.structure.moduli import default_law
from piezowatch_solver.structure.sections import GPA, MM


def waveform(path: Path, title: str, time: Real, volts: Real, gate: float) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(time * 1e6, volts, linewidth=1)
    if gate:
        axes.axvspan(0, gate * 1e6, color="0.9", label="before the gate")
        axes.legend(loc="upper right")
    axes.set(title=title, xlabel="Time (µs)", ylabel="Sensor (V)", xlim=(0, time[-1] * 1e6))
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def wave_field(path: Path, title: str, field: WaveField, specimen: Specimen) -> None:
    """The size of the displacement at six times, each on its own scale since the waves fade."""
    x, z = field.points.T / MM
    mesh = Triangulation(x, z, field.triangles)
    shape = float(np.clip(np.ptp(z) / np.ptp(x), 0.2, 1))
    stretch = max(1, round(shape * np.ptp(x) / np.ptp(z)))
    figure = Figure(figsize=(12, 2.2 + 14.5 * shape), layout="constrained")
    figure.suptitle(title + (f" (depth drawn {stretch} times larger)" if stretch > 1 else ""))
    frames = np.ceil(np.array([0.06, 0.12, 0.18, 0.25, 0.35, 0.5]) * (len(field.time) - 1)).astype(int)
    for axes, frame in zip(figure.subplots(3, 2, sharex=True, sharey=True).flat, frames, strict=True):
        size = np.linalg.norm(field.displacement[frame], axis=1) * 1e9
        colours = axes.tripcolor(mesh, size, shading="gouraud", cmap="magma", vmin=0, vmax=np.quantile(size, 0.97))
        colours.set_rasterized(True)
        figure.colorbar(colours, label="Displacement (nm)", extend="max", shrink=0.8)
        width, height = specimen.patch.width / MM, specimen.patch.height / MM
        for side, colour in ((-1, "C3"), (1, "C0")):
            axes.add_patch(Rectangle(((side * specimen.spacing / MM - width) / 2, 0), width, height, color=colour))
        axes.set(title=f"{field.time[frame] * 1e6:.4g} µs", aspect=stretch, xlabel="x (mm)", ylabel="z (mm)")
        axes.label_outer()
    figure.savefig(path, dpi=100)


def moduli(path: Path, study: PorousStudy, curves: Curves) -> None:
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    *invariants, table = figure.subplots(1, 3)
    porosity = np.linspace(0, curves.porosity[-1], 100)
    law = [default_law(study.solid, p) for p in porosity]
    bounds, slopes = homogenise.hashin_shtrikman(study.poisson, porosity), homogenise.dilute_slopes(study.poisson)
    for axes, name, shares, bound, slope in zip(
        invariants, ("Bulk", "Shear"), curves.shares, bounds, slopes, strict=True
    ):
        axes.fill_between(100 * porosity, bound, color="0.9", label="Hashin–Shtrikman range")
        axes.plot(100 * porosity, 1 - slope * porosity, "C2:", label="dilute limit, round pores")
        axes.plot(100 * porosity, [solid.c44 / study.solid.c44 for solid in law], "C1", label="default law")
        mean = shares.mean(axis=0)
        spread = np.abs([mean - shares.min(axis=0), shares.max(axis=0) - mean])
        axes.errorbar(100 * curves.porosity, mean, spread, fmt="C0o", ms=4, label="cells: mean and range")
        axes.set(title=f"{name} modulus", xlabel="Porosity (%)", ylabel="Share of the sound solid's", ylim=(0, 1.02))
        axes.legend(fontsize="small")
    for name, values, mark in zip(("c11", "c13", "c33", "c44"), curves.moduli_gpa.T, "os+^", strict=True):
        (line,) = table.plot(100 * curves.porosity, values, mark, label=name)
        table.plot(100 * porosity, [getattr(solid, name) / GPA for solid in law], color=line.get_color(), linewidth=1)
    table.set(title="The table (marks) and the default law (lines)", xlabel="Porosity (%)", ylabel="GPa")
    table.legend()
    figure.savefig(path, dpi=100)

"""Writes what a site might hand in, to try `piezowatch-lab calibrate` on: baselines, and recordings with cores.

    python examples/simulated_site.py FOLDER [CORES]

All of it is simulated. The slab is not the nominal `deck`, and its pores soften it as (1 − p)³, not (1 − p)².
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from piezowatch.protocol.frame import Drive, Frame
from piezowatch.recordings.files import write_frames
from piezowatch_solver.layered import simulate
from piezowatch_solver.structure import load_structure
from piezowatch_training.inverse.calibrate.law import softened

SLAB = {
    "concrete": {"youngs_gpa": 26, "poisson": 0.24},
    "thickness_mm": 184,
    "damping": {"beta_s": 1e-7},
    "glue": {"thickness_mm": 0.2},
    "drive": {"shape": "hann", "frequency_khz": 55, "half_waves": 6},
    "record": {"samples": 640, "sample_rate_mhz": 1},
}
PRETRIGGER = 40


def shots(name, slab, damages, rng):
    """A frame for each pair of porosity and depth, by a node with its own filters, delay and polarity."""
    record, pulse = slab.sampling, slab.pulse
    hertz = 1j * np.fft.rfftfreq(2 * record.samples, 1 / record.sample_rate)
    high, low = hertz / rng.uniform(1e3, 10e3), hertz / rng.uniform(150e3, 600e3)
    delay = np.exp(-2 * np.pi * hertz * rng.uniform(0, 2e-6))
    receiver = rng.choice([-1, 1]) * delay * high / ((1 + high) * (1 + low) ** 2)
    peak = np.abs(simulate(slab.specimen(), 1e-3)).max()
    for seq, damage in enumerate(damages):
        specimen, temperature_c = slab.specimen(*damage), rng.uniform(8, 22) if any(damage) else 15.0
        stiffness = (1 - 4.5e-4 * (temperature_c - 20)) ** 2
        layers = tuple(replace(layer, solid=layer.solid.scaled(stiffness)) for layer in specimen.layers)
        volts = simulate(replace(specimen, layers=layers), 1e-3)
        heard = np.fft.irfft(np.fft.rfft(volts, 2 * record.samples) * receiver)[: record.samples] / peak
        heard = np.pad(heard, (PRETRIGGER, 0)) + rng.normal(0, 0.01, PRETRIGGER + record.samples)
        yield Frame(
            node=name,
            seq=seq,
            sample_rate_hz=record.sample_rate,
            volts_per_count=float(peak / 400),
            pretrigger_samples=PRETRIGGER,
            samples=np.round(400 * heard).astype(np.int16),
            adc_bits=12,
            temperature_c=round(temperature_c, 1),
            drive=Drive(pulse.shape, pulse.frequency, pulse.half_waves),
        )


def write_site(folder, cores=9):
    """The cores are off by 1 point and by 5 % of their depth."""
    slab, rng = softened(load_structure("deck").changed(SLAB), 1), np.random.default_rng(1)
    baselines, recordings, rows = [], [], ["node,recording,porosity_pct,depth_mm"]
    for number, porosity in enumerate(np.linspace(12, 50, cores), 1):
        depth = rng.uniform(6, 30)
        *sound, cored = shots(f"span-{number}", slab, [(0, 0)] * 3 + [(porosity, depth)], rng)
        baselines += sound
        recordings.append(cored)
        rows.append(f"{cored.node},cored.jsonl,{porosity + rng.normal():.1f},{depth * rng.normal(1, 0.05):.1f}")
    folder.mkdir(parents=True, exist_ok=True)
    write_frames(folder / "baselines.jsonl", baselines)
    write_frames(folder / "cored.jsonl", recordings)
    (folder / "cores.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_site(Path(sys.argv[1]), *map(int, sys.argv[2:]))

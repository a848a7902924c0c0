"""Simulate the waveforms behind `piezowatch.demo.shots`: python scripts/make_shot_table.py"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from piezowatch.demo import shots
from piezowatch_solver.layered import simulate
from piezowatch_solver.physics.specimen import Layer
from piezowatch_solver.structure import load_structure

SPEED_PER_KELVIN = -0.00045
CRACK_DEPTH, CRACK_WIDTH = 0.06, 0.001


class Sensor(NamedTuple):
    glue: float
    high_pass: float
    low_pass: float
    delay: float
    crosstalk: float
    polarity: int


SENSORS = (Sensor(0.10e-3, 5e3, 400e3, 0.5e-6, 1.2, 1), Sensor(0.16e-3, 3e3, 300e3, 1.4e-6, 0.6, -1))


def waveform(sensor: Sensor, concrete: shots.Concrete, temperature_c: float) -> NDArray[np.float64]:
    """What the converter sees, in peaks of the nominal sound waveform."""
    deck = load_structure("long_deck")
    specimen = deck.specimen(concrete.porosity_pct, concrete.depth_mm)
    layers = specimen.layers
    if concrete.delaminated:
        solid, below = layers[0].solid, deck.thickness - CRACK_DEPTH - CRACK_WIDTH
        layers = (Layer(CRACK_DEPTH, solid), Layer(CRACK_WIDTH, solid.scaled(1e-3, 0.1)), Layer(below, solid))
    stiffness = (1 + SPEED_PER_KELVIN * (temperature_c - 20)) ** 2
    layers = tuple(Layer(layer.thickness, layer.solid.scaled(stiffness)) for layer in layers)
    volts = simulate(replace(specimen, layers=layers, sensor_glue=replace(specimen.sensor_glue, thickness=sensor.glue)))
    drive = specimen.drive.volts(specimen.record.time) / specimen.drive.amplitude
    signal = volts / np.abs(simulate(deck.specimen())).max() + sensor.crosstalk * drive
    signal = np.pad(signal, (shots.PRETRIGGER_SAMPLES, 0))

    padded = 4 * signal.size
    jf = 1j * np.fft.rfftfreq(padded, 1 / shots.SAMPLE_RATE_HZ)
    receiver = jf / (jf + sensor.high_pass) / (1 + jf / sensor.low_pass) * np.exp(-2 * np.pi * jf * sensor.delay)
    return sensor.polarity * np.fft.irfft(np.fft.rfft(signal, padded) * receiver, padded)[: signal.size]


if __name__ == "__main__":
    table = [[[waveform(s, c, t) for t in shots.TEMPERATURES_C] for c in shots.CONCRETES] for s in SENSORS]
    np.save(shots.TABLE, np.array(table, dtype=np.float16))

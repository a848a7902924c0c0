"""What a node's pulser sends, and what its electronics make of the sensor's voltage."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from piezowatch.protocol import frame
from piezowatch_solver.physics.pulses import Drive
from piezowatch_solver.structure import Structure
from piezowatch_training.field.draws import Draws

JITTER_S = 30e-9
MOST_CROSSTALK = 2.0
"""In peaks of the waveform on sound concrete."""
NOISE_SAMPLES_A_PERIOD = 16


def declared(drive: Drive) -> frame.Drive:
    return frame.Drive(drive.shape, drive.frequency, drive.half_waves)


def draw_drive(structure: Structure, draws: Draws) -> Drive:
    field = structure.ranges
    assert field.pulses and field.frequency_khz
    pulse = draws.one_of(field.pulses)
    return Drive(1e3 * draws.even(field.frequency_khz), structure.drive.amplitude_v, pulse.half_waves, pulse.shape)


def draw_noise(structure: Structure, rate_hz: float, draws: Draws, shape: Any = ()) -> NDArray[np.float64]:
    """The RMS of white noise that is sampled at this rate, as a share of the sound peak."""
    density = draws.sizes(structure.ranges.noise_pct, shape) / 100
    return np.asarray(density * np.sqrt(rate_hz / (NOISE_SAMPLES_A_PERIOD * structure.pulse.frequency)))


@dataclass(frozen=True)
class Receiver:
    """First-order filters and a delay. Each field has a value for each receiver."""

    high_pass_hz: NDArray[np.float64]
    low_pass_hz: NDArray[np.float64]
    second_low_pass_hz: NDArray[np.float64]
    delay_s: NDArray[np.float64]

    @classmethod
    def draw(cls, structure: Structure, draws: Draws, shape: Any = ()) -> Self:
        """The field's electronics suit drives of 25 to 100 kHz. Outside that range they scale with the drive."""
        field, frequency = structure.ranges, structure.pulse.frequency
        scale = frequency / min(max(frequency, 25e3), 100e3)
        spans = field.high_pass_khz, field.low_pass_khz, field.low_pass_khz
        high, low, second = (1e3 * scale * draws.sizes(span, shape) for span in spans)
        return cls(high, low, second, draws.many(field.delay_us, shape) * 1e-6 / scale)

    def passes(self, frequency_hz: NDArray[np.float64]) -> NDArray[np.complex128]:
        """The gain at each frequency, on a new last axis."""
        high, low, second = (
            1j * frequency_hz / np.asarray(hz)[..., None]
            for hz in (self.high_pass_hz, self.low_pass_hz, self.second_low_pass_hz)
        )
        return np.asarray(high / ((1 + high) * (1 + low) * (1 + second)) * delayed(self.delay_s, frequency_hz))


def delayed(delay_s: Any, frequency_hz: NDArray[np.float64]) -> NDArray[np.complex64]:
    """The factor on a spectrum, on a new last axis. NumPy vectorises real functions, and not complex ones."""
    phase = np.asarray(-2 * np.pi * delay_s, np.float32)[..., None] * frequency_hz.astype(np.float32)
    return np.stack([np.cos(phase), np.sin(phase)], axis=-1).view(np.complex64)[..., 0]

"""What a node's electronics make of the sensor's voltage."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from piezowatch_solver.physics.pulses import Drive

JITTER_S = 30e-9


@dataclass(frozen=True)
class Receiver:
    """First-order filters and a delay. Each field has a value for each row of the waveforms that it is given."""

    high_pass_hz: NDArray[np.float64]
    low_pass_hz: NDArray[np.float64]
    delay_s: NDArray[np.float64]

    @classmethod
    def draw(cls, drive: Drive, rng: np.random.Generator, shape: Any = ()) -> Self:
        """The usual electronics suit drives of 25 to 100 kHz. Outside that range they scale with the drive."""
        scale = drive.frequency / min(max(drive.frequency, 25e3), 100e3)
        return cls(
            np.asarray(scale * rng.uniform(1e3, 11e3, shape)),
            np.asarray(scale / rng.uniform(1 / 700e3, 1 / 220e3, shape)),
            np.asarray(rng.uniform(-0.3e-6, 2.4e-6, shape) / scale),
        )

    def spectrum(self, volts: NDArray[Any], rate_hz: float, rng: np.random.Generator) -> NDArray[np.complex64]:
        """The spectrum of what is heard, with trigger jitter, over a period of twice the waveforms' length."""
        size = 2 * volts.shape[-1]
        frequency = fft.rfftfreq(size, 1 / rate_hz).astype(np.float32)
        high, low = (np.complex64(1j) * frequency / hz[..., None].astype(np.float32) for hz in self._corners)
        delay = self.delay_s + rng.normal(0, JITTER_S, volts.shape[:-1])
        phase = (-2 * np.pi * delay).astype(np.float32)[..., None] * frequency
        heard = fft.rfft(volts, size) * (high / ((1 + high) * (1 + low))) * (np.cos(phase) + 1j * np.sin(phase))
        return np.asarray(heard, np.complex64)

    @property
    def _corners(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return self.high_pass_hz, self.low_pass_hz

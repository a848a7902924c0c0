"""The voltage on the actuator."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Shape = Literal["sine", "hann", "square"]


@dataclass(frozen=True)
class Drive:
    """`half_waves` half periods from time zero, then nothing: of a sine, a sine under a Hann window, or a square."""

    frequency: float
    amplitude: float = 100.0
    half_waves: int = 3
    shape: Shape = "sine"

    @property
    def duration(self) -> float:
        return self.half_waves / (2 * self.frequency)

    def volts(self, time: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.shape == "square":
            wave = 1 - 2 * (np.floor(2 * self.frequency * time) % 2)
        else:
            wave = np.sum([share * np.sin(omega * time) for share, omega in self._sines], axis=0)
        return np.where((time >= 0) & (time < self.duration), self.amplitude * wave, 0.0)

    def laplace(self, s: NDArray[np.complex128]) -> NDArray[np.complex128]:
        """The Laplace transform of `volts`."""
        stopped = self.amplitude * (1 - (-1.0) ** self.half_waves * np.exp(-s * self.duration))
        if self.shape == "square":
            return np.asarray(stopped * np.tanh(s / (4 * self.frequency)) / s)
        return np.asarray(stopped * sum(share * omega / (s**2 + omega**2) for share, omega in self._sines))

    @property
    def _sines(self) -> list[tuple[float, float]]:
        """Shares and angular frequencies. A Hann window adds a sine to either side of the carrier."""
        omega, beat = 2 * np.pi * self.frequency, 2 * np.pi / self.duration
        return [(0.5, omega), (-0.25, omega + beat), (-0.25, omega - beat)] if self.shape == "hann" else [(1.0, omega)]

"""Simulated nodes: clean waveforms in, frames out, with everything that the field adds to them."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, interpolate

from piezowatch.assessment.baseline import Baseline
from piezowatch.protocol.frame import Frame
from piezowatch_solver.structure import Structure
from piezowatch_training.field.receiver import Receiver
from piezowatch_training.field.weather import draw_sensitivity, weather_at

NOISE = 0.01
"""RMS, as a share of the sound peak."""
ADC_BITS = 12
TEMPERATURES_C = (-5.0, 40.0)


@dataclass(frozen=True)
class Node:
    """Crosstalk, offset and the converter's range are in peaks of the waveform on sound concrete."""

    name: str
    structure: Structure
    sound_peak_v: float
    receiver: Receiver
    sensitivity: NDArray[np.float64]
    gain: float
    crosstalk: float
    offset: float
    full_scale: float
    rate_hz: float
    pretrigger: int
    thermometer: bool = True

    @classmethod
    def draw(cls, name: str, structure: Structure, sound: NDArray[Any], rng: np.random.Generator) -> Self:
        return cls(
            name,
            structure,
            sound_peak_v=float(np.abs(sound).max()),
            receiver=Receiver.draw(structure.pulse, rng),
            sensitivity=draw_sensitivity(rng),
            gain=float(rng.choice([-1, 1]) * 2 ** rng.uniform(-1, 1)),
            crosstalk=rng.uniform(-2, 2),
            offset=rng.uniform(-0.05, 0.05),
            full_scale=rng.uniform(3, 8),
            rate_hz=structure.sampling.sample_rate * float(rng.choice([0.5, 0.625, 1.0])),
            pretrigger=int(rng.integers(0, 101)),
        )

    def frames(
        self,
        volts: NDArray[Any],
        solved_speed: NDArray[Any],
        rng: np.random.Generator,
        true_c: NDArray[np.float64] | None = None,
    ) -> list[Frame]:
        """A frame for each waveform in its own weather, or for one waveform at each of the temperatures `true_c`.

        `solved_speed` is the weather that a waveform already has.
        """
        record, drive = self.structure.sampling, self.structure.pulse
        true_c = rng.uniform(*TEMPERATURES_C, len(volts)) if true_c is None else true_c
        weather = weather_at(true_c, self.sensitivity, rng)
        stretched = np.outer(1 + weather.speed - solved_speed, record.time)
        # The weather's stretch is a cubic spline here and a change of rate in training, so each checks the other.
        splines = cycle([interpolate.make_interp_spline(record.time, row) for row in volts])
        waves = np.array(
            [spline(np.minimum(t, record.time[-1])) for spline, t in zip(splines, stretched, strict=False)]
        )
        waves = waves / self.sound_peak_v + self.crosstalk * drive.volts(record.time) / drive.amplitude
        spectrum = self.receiver.spectrum(waves, record.sample_rate, rng)
        size = round(2 * record.duration * self.rate_hz)
        heard = fft.irfft(spectrum, size)[:, : size // 2] * (size / (2 * record.samples))
        heard = np.pad(heard, ((0, 0), (self.pretrigger, 0)))
        heard += self.offset + rng.normal(0, NOISE, heard.shape)
        limit = 2 ** (ADC_BITS - 1)
        counts = np.clip(np.round(np.sign(self.gain) * heard * limit / self.full_scale), -limit, limit - 1)
        return [
            Frame(
                node=self.name,
                seq=seq,
                sample_rate_hz=size / (2 * record.duration),
                volts_per_count=abs(self.gain) * self.sound_peak_v * self.full_scale / limit,
                pretrigger_samples=self.pretrigger,
                samples=row,
                adc_bits=ADC_BITS,
                temperature_c=round(float(reported_c), 1) if self.thermometer else None,
            )
            for seq, (row, reported_c) in enumerate(zip(counts.astype(np.int16), weather.reported_c, strict=True))
        ]

    def baseline(self, sound: NDArray[Any], solved_speed: float, rng: np.random.Generator) -> Baseline:
        """Two frames of one day."""
        true_c = np.full(2, rng.uniform(*TEMPERATURES_C))
        return Baseline(tuple(self.frames(sound[None], np.array([solved_speed]), rng, true_c)))

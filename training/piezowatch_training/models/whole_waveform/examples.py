"""Training examples: each pass over the solves gives them new weather, electronics and noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from piezowatch.assessment.waveform_rows import Floats, baseline_columns, frame_columns, usable
from piezowatch.waveform.resample import Window
from piezowatch_solver.structure import Structure
from piezowatch_training.field.installations import SOFTEST_GLUE
from piezowatch_training.field.receiver import Receiver
from piezowatch_training.field.weather import draw_sensitivity, draw_temperatures, weather_at
from piezowatch_training.sweeps.sweep import STATES, Solves, read_chunk

MOST_STRETCH = 0.06
STRETCH_STEP = 0.001
COMMISSIONED_SHARE = 0.68


class Examples(NamedTuple):
    """Arrays of [installation, state, column]. The first of `frames` is the baseline of the others.

    `truth` holds porosity and depth as shares of their range, the log bond and the log gain, and `clean` the window
    without its noise.
    """

    frames: NDArray[np.float32]
    context: NDArray[np.float32]
    truth: NDArray[np.float32]
    clean: NDArray[np.float32]


def choose_window(structure: Structure, solves: Solves) -> Window:
    """From the gate to as late as a stretched record reaches, in the band that holds all but 1 % of a typical wave."""
    record = structure.sampling
    power = np.abs(fft.rfft(solves.volts * np.minimum(1, np.linspace(10, 0, record.samples)))) ** 2
    below = (power.cumsum(axis=1) / power.sum(axis=1, keepdims=True)).mean(axis=0)
    band_hz = np.searchsorted(below, 1 - 0.01**2) / record.duration
    end_s = round((1 - MOST_STRETCH) * record.duration, 9)
    samples = 8 * math.ceil(min(2 * band_hz, record.sample_rate / 3) * (end_s - structure.gate) / 8)
    return Window(structure.gate, end_s, min(max(samples, 32), 512), drift_per_s=1.5 * structure.pulse.frequency)


@dataclass(frozen=True)
class Corpus:
    """Whole installations, thinned to the lowest rate that their window needs."""

    structure: Structure
    window: Window
    solves: Solves
    rate_hz: float

    @classmethod
    def read(cls, structure: Structure, window: Window, chunks: Sequence[Path]) -> Self:
        step = max(1, int(structure.sampling.sample_rate / (3 * window.band_hz)))
        parts = (replace(part, volts=part.volts[:, ::step].copy()) for part in map(read_chunk, chunks))
        return cls(structure, window, Solves.joined(list(parts)), structure.sampling.sample_rate / step)

    def __len__(self) -> int:
        return len(self.solves) // STATES

    def examples(self, installations: NDArray[np.int64], rng: np.random.Generator) -> Examples:
        count = len(installations)
        solves = self.solves[STATES * installations[:, None] + self._baseline_then_states(installations, rng)]
        shape = solves.speed.shape
        weather = weather_at(draw_temperatures(rng, shape), draw_sensitivity(rng, (count, 1)), rng)
        clean = self._windows(solves.volts, weather.speed - solves.speed, rng)
        # A few receivers change their gain after commissioning.
        log_gain = np.where(rng.random(shape) < 0.06, rng.uniform(-1.8, 1.6, shape), 0)
        log_gain[:, 0] = 0

        # In band, the specified noise is 0.3 to 0.7 % of the sound peak. Some nodes are far quieter or noisier.
        usual = rng.random((count, 1)) < 0.8
        share = np.exp(np.where(usual, rng.uniform(-5.9, -4.9, (count, 1)), rng.uniform(-8, -3.5, (count, 1))))
        peaks = np.abs(clean).max(axis=2)
        noise = np.minimum(share * peaks[:, 1:2], 0.1 * peaks).astype(np.float32)  # the gateway refuses noisier ones
        noisy = clean + noise[..., None] * self._noise(shape, rng)
        thermometer = (rng.random((count, 1)) < 0.9) & (rng.random(shape) < 0.95)
        temperature = usable(np.where(thermometer, weather.reported_c, np.nan))
        measured_noise = noise * np.exp(rng.normal(0, 0.15, shape))
        frames, level = frame_columns(noisy.reshape(-1, clean.shape[-1]), measured_noise.ravel(), temperature.ravel())
        level = level.reshape(shape)

        commissioned = rng.random((count, STATES)) < COMMISSIONED_SHARE
        context = baseline_columns(
            np.where(commissioned, _since_baseline(np.log(level) + log_gain), np.nan).ravel(),
            np.where(commissioned, _since_baseline(temperature), np.nan).ravel(),
            (commissioned & (solves.depth_mm[:, :1] > 0)).ravel(),
        )
        later, limits = solves[:, 1:], self.structure.damage
        # Without a baseline, only glue that is softer than any good installation's can be told.
        bond = np.where(commissioned, later.bond, np.minimum(1, SOFTEST_GLUE / later.glue))
        damage = later.porosity_pct / limits.porosity_pct[1], later.depth_mm / limits.depth_mm[1]
        truth = np.stack([*damage, np.log(bond), log_gain[:, 1:] * commissioned], axis=-1)
        return Examples(
            frames.reshape(*shape, -1),
            context.reshape(count, STATES, -1),
            truth.astype(np.float32),
            (clean / level[..., None])[:, 1:].astype(np.float32),
        )

    def _baseline_then_states(self, installations: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
        """Some installations are commissioned on concrete that is already damaged."""
        count = len(installations)
        late = rng.integers(1, STATES, count)
        baseline = late * (rng.random(count) < 0.15) * (self.solves.bond[STATES * installations + late] == 1)
        return np.column_stack([baseline, np.tile(np.arange(STATES), (count, 1))])

    def _windows(self, volts: Floats, speed: Floats, rng: np.random.Generator) -> NDArray[np.float32]:
        """Faster concrete gives the same samples at a higher rate, so the gateway's resampling does the stretch."""
        receiver = Receiver.draw(self.structure.pulse, rng, (len(volts), 1))
        heard = fft.irfft(receiver.spectrum(volts, self.rate_hz, rng))
        steps = np.round(np.clip(speed, -MOST_STRETCH, MOST_STRETCH) / STRETCH_STEP)
        windows = np.empty((*speed.shape, self.window.samples), np.float32)
        for step in np.unique(steps):
            windows[steps == step] = self.window.of_rows(heard[steps == step], self.rate_hz * (1 + step * STRETCH_STEP))
        return windows

    def _noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float32]:
        """White noise of unit RMS in band, as the window shapes it."""
        rate_hz = 2.1 * self.window.band_hz
        white = rng.standard_normal((math.prod(shape), math.ceil(rate_hz * self.window.end_s)), np.float32)
        return self.window.of_rows(white, rate_hz).reshape(*shape, -1) * np.float32(math.sqrt(1.05))


def _since_baseline(values: Floats) -> Floats:
    return values[:, 1:] - values[:, :1]

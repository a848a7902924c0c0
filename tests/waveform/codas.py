"""Records of many overlapping echoes, known by formula at any time, for a material of any speed."""

import numpy as np

from piezowatch.protocol.frame import Frame


class Coda:
    """`cycles` long, around `frequency_hz`. Each kelvin slows it, and moves each echo by a share of its own."""

    def __init__(self, seed=0, frequency_hz=100e3, cycles=60, points_a_cycle=10):
        rng = self.rng = np.random.default_rng(seed)
        self.frequency_hz, self.rate_hz = frequency_hz, points_a_cycle * frequency_hz
        self.cycles = np.arange(-8 * points_a_cycle, cycles * points_a_cycle) / points_a_cycle
        self.pretrigger = 8 * points_a_cycle
        self.arrivals = rng.uniform(8, cycles, cycles)
        self.heights = rng.standard_normal(cycles) * np.exp(-2 * self.arrivals / cycles)
        self.per_k = rng.normal(-3e-4, 1.2e-4, cycles)
        self.scars = rng.standard_normal(cycles)
        self.peak, self.seq = np.abs(self.wave()).max(), 0

    def wave(self, faster=0.0, late_cycles=0.0, warmer_k=0.0, damage=0.0):
        offsets = (self.cycles[:, None] - late_cycles) * (1 + faster) - self.arrivals * (1 - self.per_k * warmer_k)
        return (
            np.exp(-((offsets / 1.5) ** 2)) * np.cos(2 * np.pi * offsets) @ (self.heights * (1 + damage * self.scars))
        )

    def frame(self, temperature_c=20.0, *, noise=0.003, gain=1.0, told=True, time_ns=None, **how):
        """`damage` is about the residual that it leaves."""
        self.seq += 1
        wave = gain * self.wave(warmer_k=temperature_c - 20, **how) / self.peak
        return Frame(
            node="n1",
            seq=self.seq,
            time_ns=time_ns,
            sample_rate_hz=self.rate_hz,
            volts_per_count=1.0,
            pretrigger_samples=self.pretrigger,
            samples=(wave + self.rng.normal(0, noise, wave.size)).astype(np.float32),
            adc_bits=None,
            temperature_c=temperature_c if told else None,
        )

"""Frames with a pulse whose peak is known by formula."""

import numpy as np

from piezowatch.protocol.frame import Frame

PEAK_S = 110.3e-6


def wave(time, frequency=50e3):
    """A burst of height 1 at `PEAK_S`, and a weaker echo."""
    bursts = ((1.0, PEAK_S), (-0.4, 230e-6))
    return sum(
        height * np.exp(-(((time - at) / 18e-6) ** 2)) * np.cos(2 * np.pi * frequency * (time - at))
        for height, at in bursts
    )


def crosstalk(time, high_pass_hz=0.0):
    """Three half-waves from time zero, and the tail that a first-order high-pass filter leaves after them."""
    drive = np.where((time >= 0) & (time <= 30e-6), np.sin(2 * np.pi * 50e3 * time), 0.0)
    step = (time[1] - time[0]) * 2 * np.pi * high_pass_hz
    return drive - step * np.convolve(drive, np.exp(-step * np.arange(time.size)))[: time.size]


def frame_of(shape=wave, *, rate=2e6, pretrigger=40, duration=500e-6, counts=400, noise=4.0, offset=15, seed=0, **keys):
    time = (np.arange(pretrigger + round(duration * rate)) - pretrigger) / rate
    samples = counts * shape(time) + offset + np.random.default_rng(seed).normal(0, noise, time.size)
    keys = {"node": "n1", "volts_per_count": 1 / 400, "adc_bits": 12, **keys}
    limit = 2 ** (keys["adc_bits"] - 1)
    samples = np.round(samples).clip(-limit, limit - 1).astype(np.int32)
    return Frame(sample_rate_hz=rate, pretrigger_samples=pretrigger, samples=samples, **keys)

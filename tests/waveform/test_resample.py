import numpy as np
import pytest

from piezowatch.protocol.frame import Frame
from piezowatch.waveform.resample import Window

WINDOW = Window(35e-6, 480e-6, 128, drift_per_s=75e3)


def burst(time):
    return np.exp(-(((time - 200e-6) / 40e-6) ** 2)) * np.sin(2 * np.pi * 70e3 * time)


def frame(signal, rate_hz, pretrigger=0):
    time = (np.arange(int(pretrigger + 512e-6 * rate_hz)) - pretrigger) / rate_hz
    return Frame(
        node="n", sample_rate_hz=rate_hz, volts_per_count=1, pretrigger_samples=pretrigger, samples=signal(time)
    )


def test_any_rate_and_pretrigger_give_the_signal_on_the_grid():
    samplings = [(330e3, 0), (1e6, 40), (1.25e6, 7.3), (1e6, 40), (2e6, -30), (125e6, 5000)]
    windows = WINDOW.of_frames([frame(burst, *sampling) for sampling in samplings])
    grid = 35e-6 + 445e-6 * (np.arange(128) + 0.5) / 128
    assert np.abs(windows - burst(grid)).max() < 3e-3


@pytest.mark.parametrize("high_pass_hz", [1e3, 2e3, 6e3, 11e3])
def test_offset_and_the_tail_of_crosstalk_vanish(high_pass_hz):
    tail = frame(lambda time: 0.3 + np.exp(-2 * np.pi * high_pass_hz * (time - 35e-6)), 1e6)
    assert np.abs(WINDOW.of_frames([tail])).max() < 0.015


def test_what_lies_above_the_band_is_not_folded_in():
    whistle = frame(lambda time: np.sin(2 * np.pi * 400e3 * time), 2e6)
    assert np.abs(WINDOW.of_frames([whistle])).max() < 0.01

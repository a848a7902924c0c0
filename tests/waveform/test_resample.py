import numpy as np
import pytest

from piezowatch.protocol.frame import Frame
from piezowatch.waveform import resample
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


def test_a_frames_window_is_the_same_among_its_like_and_among_others():
    def signal(time):
        return 3000 + 1000 * burst(time)

    frames = [frame(signal, 1e6 * (1 + number * 1e-4), 32 + number / 7) for number in range(7)]
    among_others = WINDOW.of_frames(frames)
    for each, window in zip(frames, among_others, strict=True):
        assert np.abs(WINDOW.of_frames([each] * 20) - window).max() < 0.01


def test_frames_with_samplings_of_their_own_need_no_matrix_each():
    before = resample._weights.cache_info().misses
    WINDOW.of_frames([frame(burst, 1e6 + number, number / 100) for number in range(100)] * 5)
    assert resample._weights.cache_info().misses == before

import pytest

from piezowatch.waveform.speed import speed_change
from tests.waveform.pulses import crosstalk, frame_of, wave


def faster(percent, gain=1.0, leak=0.0):
    return lambda time: gain * wave(time * (1 + percent / 100)) + leak * crosstalk(time)


@pytest.mark.parametrize("percent", [-20, -3, -0.05, 0, 0.4, 12])
def test_faster_is_positive_whatever_the_gain_polarity_and_sampling(percent):
    change = speed_change(frame_of(faster(percent, -0.6), rate=1.25e6, pretrigger=3, noise=0), frame_of(noise=0))
    assert change.percent == pytest.approx(percent, abs=0.01)
    assert change.correlation > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_heavy_noise_and_a_long_pretrigger_do_not_move_it(seed):
    now = frame_of(faster(1.5), rate=1e7, pretrigger=20_000, noise=80, seed=seed)
    then = frame_of(rate=1e7, pretrigger=12_345, noise=80, offset=-200, seed=100 + seed)
    assert speed_change(now, then).percent == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize("gate_s", [0, 35e-6])
def test_crosstalk_does_not_pull_it_towards_zero(gate_s):
    change = speed_change(frame_of(faster(-2, leak=2)), frame_of(faster(0, leak=2), seed=1), gate_s)
    assert change.percent == pytest.approx(-2, abs=0.03)


@pytest.mark.parametrize("frame", [frame_of(counts=0), frame_of(counts=0, noise=0), frame_of(duration=1e-6)])
def test_there_is_no_number_without_a_wave(frame):
    assert speed_change(frame, frame_of(seed=1)) is None

import numpy as np
import pytest

from piezowatch.errors import InputError
from piezowatch.protocol.frame import Drive
from piezowatch.waveform.drive_start import drive_start

SINE, SQUARE, HANN = Drive("sine", 50e3, 3), Drive("square", 40e3, 1), Drive("hann", 55e3, 6)


def recorded(drive, rate, start_s, height=80):
    time = np.arange(round(6e-4 * rate)) / rate - start_s
    pulse = np.sin(2 * np.pi * drive.frequency_hz * time) * (time >= 0) * (time < drive.duration_s)
    pulse = {"sine": pulse, "square": np.sign(pulse), "hann": pulse * np.sin(np.pi * time / drive.duration_s) ** 2}
    return height * pulse[drive.shape] + 3 + np.random.default_rng(0).normal(0, 0.3, time.size)


@pytest.mark.parametrize("rate", [1e6, 2.5e6, 5e7])
@pytest.mark.parametrize(
    ("drive", "declared"), [(SINE, None), (SQUARE, None), (SINE, SINE), (SQUARE, SQUARE), (HANN, HANN)]
)
def test_the_start_is_found_to_half_a_sample_and_finer_on_a_slope(rate, drive, declared):
    for start_s, height in ((5.27e-6, 80), (250.37e-6, -80), (300.81e-6, 80)):
        found_s = drive_start(recorded(drive, rate, start_s, height), rate, declared) / rate
        assert found_s == pytest.approx(start_s, abs=0.55 / rate if drive is SQUARE else max(6e-8, 0.1 / rate))


@pytest.mark.parametrize(
    ("samples", "declared", "reason"),
    [
        (recorded(HANN, 2e6, 1e-4), None, "declare it with --drive"),
        (recorded(SINE, 2e6, 1e-4), Drive("sine", 100e3, 6), "does not show the pulse"),
        (recorded(SINE, 2e6, 1e-4, height=0), None, "no pulse"),
        (np.zeros(100), None, "no pulse"),
        (recorded(SINE, 2e6, -4e-6), None, "before the record"),
    ],
)
def test_a_start_that_cannot_be_seen_is_not_guessed(samples, declared, reason):
    with pytest.raises(InputError, match=reason):
        drive_start(samples, 2e6, declared)

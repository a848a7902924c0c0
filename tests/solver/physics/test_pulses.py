import numpy as np
import pytest

from piezowatch_solver.physics.pulses import Drive


@pytest.mark.parametrize("half_waves", [1, 2, 3, 6])
@pytest.mark.parametrize("shape", ["sine", "hann", "square"])
def test_the_laplace_transform_is_that_of_the_waveform(shape, half_waves):
    drive = Drive(55e3, 80, half_waves, shape)
    step = drive.duration / 6000
    time = (np.arange(-100, 7000) + 0.5) * step
    s = 8e3 + 2j * np.pi * np.array([0, 10e3, 55e3, 110e3, 165e3, 400e3])
    summed = np.exp(-np.outer(s, time)) @ drive.volts(time) * step
    assert drive.laplace(s) == pytest.approx(summed, abs=1e-5 * np.abs(summed).max())


def test_each_shape_is_what_its_name_says():
    time = np.linspace(0.01, 49.99, 300) * 1e-6
    sine = 100 * np.sin(2 * np.pi * 50e3 * time) * (time < 40e-6)
    window = (1 - np.cos(2 * np.pi * time / 40e-6)) / 2
    for shape, volts in {"sine": sine, "hann": sine * window, "square": 100 * np.sign(sine)}.items():
        assert Drive(50e3, 100, 4, shape).volts(time) == pytest.approx(volts, abs=1e-9)

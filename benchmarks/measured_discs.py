"""The disc solver beside real discs on 3 mm of aluminium: python -m benchmarks.measured_discs FOLDER

FOLDER is a copy of github.com/chulminy/Lamb_Wave_Mode_Decomposition, the data of C. M. Yeum, H. Sohn and J. B. Ihn,
"Lamb wave mode decomposition using concentric ring and circular piezoelectric transducers", Wave Motion 48 (2011).

Their transducers are a disc within a ring, and these are the recordings from disc to disc. A second actuator on the
plate's back parts the symmetric wave S0 from the bending wave A0. The plate's constants are the authors', and nothing
is fitted. Their picture gives the disc as 4 mm and their code as 8 mm across, so both are solved. The ceramic, the
glue and the pulse's length are not stated: the pulse is taken from the length of the measured S0.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.signal import hilbert

from piezowatch_solver.layered import simulate
from piezowatch_solver.structure import load_structure

RATE_HZ, PULSE_MIDDLE, DRIVE_HZ = 5e6, 5000, 180e3
NEAR, FAR, FARTHER = 0.12, 0.42, 0.72
ABOUT_M_S = {"S0": 5300, "A0": 2900}
PLATE = {
    "thickness_mm": 3,
    "concrete": {"youngs_gpa": 70, "poisson": 0.3, "density_kg_m3": 2700},
    "damping": {"beta_s": 1e-9},
    "glue": {"thickness_mm": 0.05},
    "record": {"samples": 1600, "sample_rate_mhz": RATE_HZ / 1e6},
}


def packet(volts, middle, distance, mode):
    """The time, height and width at half height of a mode's envelope. The pulse's `middle` is at time zero."""
    time, envelope = (np.arange(len(volts)) - middle) / RATE_HZ, np.abs(hilbert(volts))
    near = np.abs(time - distance / ABOUT_M_S[mode]) < 25e-6
    height = envelope[near].max()
    upper = near & (envelope > height / 2)
    return np.average(time[upper], weights=envelope[upper] - height / 2), height, upper.sum() / RATE_HZ


def measured(folder):
    """Packets by distance and mode. Channels 0 and 3 are the actuators, and 1 and 2 the sensors."""
    packets = {}
    for distance, sensor in ((NEAR, 1), (FAR, 2)):
        front, back = (np.loadtxt(folder / f"data/exp/180k_CH{actuator}CH{sensor}_F33") for actuator in (0, 3))
        for mode, volts in (("S0", front + back), ("A0", front - back)):
            packets[distance, mode] = packet(volts, PULSE_MIDDLE, distance, mode)
    return packets


def solved(diameter_mm, half_waves):
    """The solver has no actuator on the back, so its two distances are ones at which the modes have parted."""
    patch = {"diameter_mm": diameter_mm, "height_mm": 0.5, "ceramic": "PZT-5A"}
    drive = {"shape": "hann", "frequency_khz": DRIVE_HZ / 1e3, "half_waves": half_waves}
    packets = {}
    for distance in (FAR, FARTHER):
        plate = load_structure("strip").changed(PLATE | {"patch": patch, "drive": drive, "spacing_mm": 1e3 * distance})
        volts = simulate(plate.specimen(), 1e-3)
        for mode in ABOUT_M_S:
            packets[distance, mode] = packet(volts, RATE_HZ * plate.pulse.duration / 2, distance, mode)
    return packets


def figures(packets):
    first, second = sorted({distance for distance, _ in packets})
    speeds = [(second - first) / (packets[second, mode][0] - packets[first, mode][0]) for mode in ABOUT_M_S]
    (s0_time, s0_height, _), (a0_time, a0_height, a0_width) = (packets[FAR, mode] for mode in ABOUT_M_S)
    return {
        "Group speed of S0, m/s": speeds[0],
        "Group speed of A0, m/s": speeds[1],
        "A0 after S0 at 420 mm, µs": 1e6 * (a0_time - s0_time),
        "Width of A0 at 420 mm, µs": 1e6 * a0_width,
        "A0 over S0 at 420 mm": a0_height / s0_height,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    real = measured(parser.parse_args().folder)
    half_waves = round(4 * DRIVE_HZ * real[FAR, "S0"][2])  # a Hann window is twice as long as it is wide
    columns = [figures(packets) for packets in (real, solved(4, half_waves), solved(8, half_waves))]
    print(f"{f'Hann pulse of {half_waves} half-waves':36}{'Measured':>10}{'4 mm':>10}{'8 mm':>10}")
    for name in columns[0]:
        print(f"{name:36}" + "".join(f"{column[name]:10.4g}" for column in columns))


if __name__ == "__main__":
    main()

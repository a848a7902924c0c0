"""The rows that a whole-waveform network reads and writes. Training builds its examples with the same code.

Input:  a frame's `frame_columns`, then its `baseline_columns`, then its baseline's signature.
Output: the `Answer` columns, then the frame's own signature, which is what the network keeps of a baseline.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

TEMPERATURES_C = (-25.0, 60.0)
"""Outside these a reading is taken for a faulty thermometer's, and ignored."""
NOISE_FLOOR = 0.004
FRAME_EXTRAS, BASELINE_EXTRAS = 3, 5


class Answer(IntEnum):
    """Porosity, depth and their spreads are shares of the valid range's top."""

    POROSITY = 0
    DEPTH = 1
    POROSITY_SPREAD = 2
    DEPTH_SPREAD = 3
    DAMAGE_ODDS = 4
    """Log odds that the concrete has any damage at all."""
    LOG_BOND = 5
    LOG_GAIN = 6
    RESIDUAL = 7
    """RMS difference between the frame and the waveform redrawn from the estimate, in expected differences."""


def frame_columns(windows: Floats, noise: Floats, temperature_c: Floats) -> tuple[NDArray[np.float32], Floats]:
    """Each window at unit RMS, its noise and its temperature; and the RMS. `noise` is in band, and temperatures
    have been through `usable`."""
    level = np.sqrt(np.einsum("ij,ij->i", windows, windows) / windows.shape[1]) + 1e-20
    known = ~np.isnan(temperature_c)
    columns = np.empty((len(windows), windows.shape[1] + FRAME_EXTRAS), np.float32)
    np.divide(windows, level[:, None], out=columns[:, :-FRAME_EXTRAS])
    columns[:, -3] = np.log(noise / level + NOISE_FLOOR) + 3.5
    columns[:, -2] = np.where(known, temperature_c / 15 - 4 / 3, 0)
    columns[:, -1] = known
    return columns, level


def baseline_columns(log_ratio: Floats, warming_k: Floats, state: NDArray[Any]) -> NDArray[np.float32]:
    """From the log of the frame's RMS over its baseline's (NaN without one), the change of temperature since then
    (NaN if unknown), and columns for the state of the baseline's concrete."""
    commissioned, known = log_ratio == log_ratio, warming_k == warming_k
    columns = np.zeros((len(log_ratio), 4 + state.shape[1]), np.float32)
    columns[:, 0] = commissioned
    np.copyto(columns[:, 1], np.minimum(np.maximum(3 * log_ratio, -12), 7), where=commissioned)
    np.copyto(columns[:, 2], warming_k / 20, where=known)
    columns[:, 3] = known
    columns[:, 4:] = state
    return columns


def usable(temperature_c: Floats) -> Floats:
    """NaN in place of a faulty thermometer's reading."""
    plausible = (temperature_c >= TEMPERATURES_C[0]) & (temperature_c <= TEMPERATURES_C[1])
    return np.where(plausible, temperature_c, np.nan)

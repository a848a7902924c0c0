"""A window of any recording, on one time grid and in one band, whatever its sample rate and pretrigger."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from piezowatch.protocol.frame import Frame

MOST_OVERSAMPLING = 16
"""Faster recordings are first averaged in blocks, which keeps the cost of a frame in step with its length."""


class Window(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`samples` even steps from `start_s` to `end_s` after the drive starts, which hold frequencies up to `band_hz`.

    The offset is removed, and so is whatever decays no faster than `drift_per_s`: a receiver's high-pass filter
    leaves such a tail behind the drive's crosstalk.
    """

    start_s: Annotated[float, msgspec.Meta(ge=0, le=1)]
    end_s: Annotated[float, msgspec.Meta(gt=0, le=1)]
    samples: Annotated[int, msgspec.Meta(ge=16, le=1024)]
    drift_per_s: Annotated[float, msgspec.Meta(gt=0, le=1e9)]

    def __post_init__(self) -> None:
        if self.end_s <= self.start_s:
            raise ValueError("the window ends before it starts")

    @property
    def band_hz(self) -> float:
        return self.samples / (2 * (self.end_s - self.start_s))

    def of_rows(self, rows: NDArray[Any], rate_hz: float, pretrigger: float = 0.0) -> NDArray[np.float32]:
        """The window of each row of samples."""
        first, count, lead_s = self._span(rate_hz, pretrigger)
        return self._project(rows[:, first : first + count].astype(np.float32), rate_hz, lead_s)

    def of_frames(self, frames: Sequence[Frame]) -> NDArray[np.float32]:
        """The window of each frame, in its own counts. The frames must cover it."""
        alike = defaultdict(list)
        for index, frame in enumerate(frames):
            alike[frame.sample_rate_hz, frame.pretrigger_samples].append(index)
        windows = np.empty((len(frames), self.samples), np.float32)
        for (rate_hz, pretrigger), indices in alike.items():
            first, count, lead_s = self._span(rate_hz, pretrigger)
            rows = np.array([frames[index].samples[first : first + count] for index in indices], np.float32)
            windows[indices] = self._project(rows, rate_hz, lead_s)
        return windows

    def _span(self, rate_hz: float, pretrigger: float) -> tuple[int, int, float]:
        """The first sample, how many are used, and how long after the window's start the first one comes."""
        fraction, whole = math.modf(pretrigger)
        skipped = max(math.ceil(self.start_s * rate_hz + fraction), -int(whole))
        count = math.floor(self.end_s * rate_hz + fraction) - skipped
        return int(whole) + skipped, count, (skipped - fraction) / rate_hz - self.start_s

    def _project(self, rows: NDArray[np.float32], rate_hz: float, lead_s: float) -> NDArray[np.float32]:
        block = int(rate_hz / (MOST_OVERSAMPLING * self.band_hz))
        if block > 1:
            rows = rows[:, : rows.shape[1] // block * block].reshape(len(rows), -1, block).mean(axis=2)
            rate_hz, lead_s = rate_hz / block, lead_s + (block - 1) / 2 / rate_hz
        return rows @ _weights(self, rate_hz, lead_s, rows.shape[1])


@lru_cache(maxsize=16)
def _weights(window: Window, rate_hz: float, lead_s: float, count: int) -> NDArray[np.float32]:
    """Taper, take the cosine series up to the band's edge, sum it on the grid, and project the drifts out."""
    length, samples = window.end_s - window.start_s, window.samples
    position = (lead_s + np.arange(count) / rate_hz) / length
    taper = np.sin(np.pi / 2 * np.clip(np.minimum(position / 2, (1 - position) / 6) * samples, 0, 1)) ** 2
    orders = np.pi * np.arange(samples)
    on_grid = np.cos(np.outer(orders, (np.arange(samples) + 0.5) / samples))
    on_grid[0] /= 2
    weights = np.cos(np.outer(position, orders)) @ on_grid * (taper * 2 / (length * rate_hz))[:, None]
    decays = window.drift_per_s * np.array([0, 0.08, 0.2, 0.45, 1])
    drifts = np.linalg.qr((np.exp(-np.outer(decays, position * length)) @ weights).T)[0]
    return np.asarray(weights - weights @ drifts @ drifts.T, np.float32)

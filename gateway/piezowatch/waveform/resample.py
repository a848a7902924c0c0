"""A window of any recording, on one time grid and in one band, whatever its sample rate and pretrigger."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from piezowatch.protocol.frame import Frame

MOST_OVERSAMPLING = 16
"""Faster recordings are first averaged in blocks, which keeps the cost of a frame in step with its length."""
KNOTS_A_STEP = 8
FEWEST_ALIKE = 8  # frames of one sampling, for a matrix of their own to pay


class _Cut(NamedTuple):
    """The samples within a window. `first` is the place of the first among the knots, and `step` that to the next."""

    rows: NDArray[Any]
    first: float
    step: float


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
        blocks, first, step = self._cut(rows, rate_hz, pretrigger)
        return _centred(blocks) @ _weights(self, first, step, blocks.shape[1])

    def of_frames(self, frames: Sequence[Frame]) -> NDArray[np.float32]:
        """The window of each frame, in its own counts. The frames must cover it."""
        alike = defaultdict(list)
        for index, frame in enumerate(frames):
            alike[frame.sample_rate_hz, frame.pretrigger_samples].append(index)
        windows = np.empty((len(frames), self.samples), np.float32)
        odd: dict[int, _Cut] = {}
        for sampling, indices in alike.items():
            if len(indices) >= FEWEST_ALIKE:
                size = min(frames[index].samples.size for index in indices)
                rows = np.array([frames[index].samples[:size] for index in indices])
                windows[indices] = self.of_rows(rows, *sampling)
            else:
                odd |= {index: self._cut(frames[index].samples[None], *sampling) for index in indices}
        if odd:
            windows[list(odd)] = _spread(self, list(odd.values())) @ _spline(self)
        return windows

    def _cut(self, rows: NDArray[Any], rate_hz: float, pretrigger: float) -> _Cut:
        fraction, whole = math.modf(pretrigger)
        skipped = max(math.ceil(self.start_s * rate_hz + fraction), -int(whole))
        rows = rows[:, int(whole) + skipped : int(whole) + math.floor(self.end_s * rate_hz + fraction)]
        lead_s = (skipped - fraction) / rate_hz - self.start_s
        block = int(rate_hz / (MOST_OVERSAMPLING * self.band_hz))
        if block > 1:
            rows = rows[:, : rows.shape[1] // block * block].reshape(len(rows), -1, block).mean(axis=2)
            rate_hz, lead_s = rate_hz / block, lead_s + (block - 1) / 2 / rate_hz
        knots_per_s = KNOTS_A_STEP * self.samples / (self.end_s - self.start_s)
        return _Cut(rows, 1 + lead_s * knots_per_s, knots_per_s / rate_hz)


def _centred(rows: NDArray[Any]) -> NDArray[np.float32]:
    """The weights take the offset out too, but only to a thousandth of what may be far larger than the signal."""
    values = rows.astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    return values


@lru_cache(maxsize=32)  # a model has a window for each length of pulse
def _spline(window: Window) -> NDArray[np.float32]:
    """What a sample at any time adds to the window, as a quadratic spline with a row a knot.

    That is: taper, take the cosine series up to the band's edge, sum it on the grid, and project the drifts out.
    """
    length, samples = window.end_s - window.start_s, window.samples
    knots = KNOTS_A_STEP * samples
    position = np.arange(-1, knots + 2) / knots
    taper = np.sin(np.pi / 2 * np.clip(np.minimum(position / 2, (1 - position) / 6) * samples, 0, 1)) ** 2
    orders = np.pi * np.arange(samples)
    on_grid = np.cos(np.outer(orders, (np.arange(samples) + 0.5) / samples))
    on_grid[0] /= 2
    weights = np.cos(np.outer(position, orders)) @ on_grid * (taper * 2 / knots)[:, None]
    decays = window.drift_per_s * np.array([0, 0.08, 0.2, 0.45, 1])
    drifts = np.linalg.qr((np.exp(-np.outer(decays, position * length)) @ weights).T)[0]
    weights -= weights @ drifts @ drifts.T
    spline = weights.copy()
    for _ in range(3):  # so that it passes through the weights, instead of smoothing them
        spline[1:-1] = weights[1:-1] - np.diff(spline, 2, axis=0) / 8
    return np.asarray(spline, np.float32)


def _knots(places: NDArray[np.float64]) -> tuple[NDArray[np.intp], tuple[NDArray[np.floating], ...]]:
    """For each place, the first of the three knots around it, and their shares."""
    nearest = np.rint(places)
    off = (places - nearest).astype(np.float32)
    before, after = (0.5 - off) ** 2 / 2, (0.5 + off) ** 2 / 2
    return nearest.astype(np.intp) - 1, (before, 1 - before - after, after)


@lru_cache(maxsize=16)
def _weights(window: Window, first: float, step: float, count: int) -> NDArray[np.float32]:
    """The spline at each sample of one sampling."""
    knot, shares = _knots(first + step * np.arange(count))
    rows = [share[:, None] * _spline(window)[knot + offset] for offset, share in enumerate(shares)]
    return np.asarray(step * np.sum(rows, axis=0), np.float32)


def _spread(window: Window, cuts: Sequence[_Cut]) -> NDArray[np.float32]:
    """Each record's samples, shared out among the knots. It costs the same whatever their samplings."""
    width = len(_spline(window))
    counts = np.array([cut.rows.shape[1] for cut in cuts])
    starts, steps = np.cumsum(counts) - counts, np.array([cut.step for cut in cuts])
    values = np.concatenate([cut.rows[0] for cut in cuts], dtype=np.float32)
    values -= np.repeat(np.add.reduceat(values, starts) / counts.astype(np.float32), counts)
    origins = np.array([cut.first for cut in cuts]) + width * np.arange(len(cuts)) - steps * starts
    knot, shares = _knots(np.repeat(origins, counts) + np.repeat(steps, counts) * np.arange(values.size))
    spread = np.zeros(width * len(cuts), np.float32)
    for offset, share in enumerate(shares):
        np.add.at(spread[offset:], knot, share * values)
    return spread.reshape(-1, width) * steps.astype(np.float32)[:, None]

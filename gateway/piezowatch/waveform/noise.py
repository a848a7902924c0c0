"""The noise of a record that a filter has smoothed, and that has no pretrigger to show it.

Differences between neighbouring samples measure white noise, and miss nearly all of this. So it is taken from a stretch
where nothing else happens, known by a spread that stays the same from block to block.
"""

import numpy as np
from numpy.typing import NDArray

BLOCKS = 8
ARRIVAL_SHARE_OF_SPAN = 0.025
LONG_LEAD = 192  # samples. A node's wave comes sooner, so that the daemon is spared the search.


def is_only_noise(gated: NDArray[np.float64], span: float, offset: float, white: float) -> bool:
    """Whether the record is as loud from its first samples to its last, and as ragged as no steady tone is."""
    tail = gated[-256:] - offset
    if gated.size < 256 or tail.dot(tail) < tail.size * (span / 20) ** 2:
        return False
    spreads = _blocks(gated).std(axis=1)
    usual = spreads.mean()
    steady = spreads.max() < 2 * spreads.min() and gated[: gated.size // 32].std() > usual / 4
    return bool(steady and 1.5 * white < usual < span / 4)


def quiet_lead(
    gated: NDArray[np.float64], crest: int, span: float, offset: float, white: float
) -> tuple[float, float, int]:
    """The level, the RMS noise, and the sample by which the trace has settled. `crest` is the first extreme's."""
    if crest < LONG_LEAD and span < 2000 * white:
        return offset, white, 0
    lead = int((np.abs(gated[: crest + 1] - offset) > ARRIVAL_SHARE_OF_SPAN * span).argmax())
    if lead < 8 * BLOCKS:
        return offset, white, 0
    blocks = _blocks(gated[:lead])
    spreads = blocks.std(axis=1)
    quiet = spreads <= 2 * spreads.min()
    if quiet.sum() < 3 or spreads.min() <= 1.5 * white:
        return offset, white, 0
    offset, noise = float(blocks[quiet].mean()), float(blocks[quiet].std())
    # No wave arrives at once. What is there from the first samples on is the filter, settling.
    settling = np.abs(gated[:16] - offset).max() > 5 * noise
    return offset, noise, int(quiet.argmax()) * blocks.shape[1] if settling else 0


def _blocks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values[: values.size // BLOCKS * BLOCKS].reshape(BLOCKS, -1)

"""What a path sounded like when it was commissioned."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from piezowatch.protocol.frame import Frame


@dataclass(frozen=True, eq=False)
class Baseline:
    """Raw frames, so that any model can use them, and the damage that the concrete already had.

    The margins are half the widths of that damage's 90 % intervals. None stands for those of a few cores.
    """

    frames: tuple[Frame, ...]
    porosity_pct: float = 0.0
    depth_mm: float = 0.0
    porosity_margin_pct: float | None = None
    depth_margin_mm: float | None = None


Baselines = Mapping[tuple[str, str], Baseline]


def baselines_of(frames: Iterable[Frame]) -> dict[tuple[str, str], Baseline]:
    """A baseline for each (node, path) among the frames."""
    by_path = defaultdict(list)
    for frame in frames:
        by_path[frame.node, frame.path].append(frame)
    return {key: Baseline(tuple(group)) for key, group in by_path.items()}

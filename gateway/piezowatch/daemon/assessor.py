"""Assesses a mixed batch: each frame by its path's bundle, against the baseline of its time."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial

from piezowatch.assessment.assess import assess
from piezowatch.assessment.baseline import Baseline, Baselines
from piezowatch.assessment.bundle import Bundle
from piezowatch.assessment.result import Result, Status
from piezowatch.protocol.frame import Frame
from piezowatch.store import history
from piezowatch.views.models import Models

log = logging.getLogger(__name__)


class _StoredBaseline(Baseline):
    """Its frames stay on disk. A model reads them once and keeps a summary, so 10,000 paths take little memory."""

    _load: Callable[[], Baseline]

    def __init__(self, db: sqlite3.Connection, baseline_id: int) -> None:
        vars(self).update(vars(history.baseline_damage(db, baseline_id)))
        self._load = partial(history.load_baseline, db, baseline_id)

    @property
    def frames(self) -> tuple[Frame, ...]:
        return self._load().frames


class Assessor:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._baseline = cache(partial(_StoredBaseline, db))
        self.read_baselines()

    def read_baselines(self) -> None:
        self._dates = history.baseline_dates(self._db)

    def __call__(self, models: Models, frames: Sequence[Frame], times_ns: Sequence[int]) -> list[Result]:
        groups: dict[tuple[Bundle, int], tuple[list[int], dict[tuple[str, str], Baseline]]]
        groups = defaultdict(lambda: ([], {}))
        for place, frame in enumerate(frames):
            key = frame.node, frame.path
            dates = self._dates.get(key)
            baseline_id = history.baseline_at(dates, times_ns[place]) if dates else 0
            superseded = baseline_id if dates and baseline_id != dates[0][1] else 0
            places, baselines = groups[models.bundle(*key), superseded]
            places.append(place)
            if baseline_id:
                baselines[key] = self._baseline(baseline_id)
        results: dict[int, Result] = {}
        for (bundle, _), (places, baselines) in groups.items():
            group = [frames[place] for place in places]
            results.update(zip(places, _assess_surely(bundle, group, baselines), strict=True))
        return [results[place] for place in range(len(frames))]


def _assess_surely(bundle: Bundle, frames: list[Frame], baselines: Baselines) -> list[Result]:
    """A frame that trips a bug must not stop the daemon: the broker would bring it back at every start."""
    try:
        return assess(bundle, frames, baselines)
    except sqlite3.Error:
        raise
    except Exception:
        if len(frames) > 1:
            return [_assess_surely(bundle, [frame], baselines)[0] for frame in frames]
        (frame,) = frames
        log.exception("%s failed on %s/%s seq %d", bundle.id, frame.node, frame.path, frame.seq)
    result = Result(
        node=frame.node,
        path=frame.path,
        boot=frame.boot,
        seq=frame.seq,
        status=Status.BAD_SIGNAL,
        model=bundle.id,
        commissioned=(frame.node, frame.path) in baselines,
        reason="the model failed on this frame",
    )
    return [result]

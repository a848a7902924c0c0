"""Stored frames assessed again, each on the baseline of its own date."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import groupby, islice
from sqlite3 import Connection
from typing import NamedTuple

from piezowatch.alarms.machine import PathKey
from piezowatch.assessment.assess import assess
from piezowatch.assessment.bundle import Bundle
from piezowatch.assessment.result import Result
from piezowatch.protocol.codec import decode
from piezowatch.store import history

BATCH = 256


class Reassessed(NamedTuple):
    """A frame's stored time, and its result by each bundle."""

    time_ns: int
    results: Sequence[Result]


class Archive:
    """The raw frames that the store still holds from `since_ns` to before `until_ns`."""

    def __init__(self, db: Connection, since_ns: int = 0, until_ns: int = 2**63 - 1) -> None:
        self._db, self._period = db, (since_ns, until_ns)
        self._dates = history.baseline_dates(db)

    def reassess(self, key: PathKey, bundles: Sequence[Bundle], last: int | None = None) -> Iterator[Reassessed]:
        """One path's frames in order of time, or only the `last` few, newest first."""
        rows = self._db.execute(
            f"""SELECT results.time_ns, payload FROM results CROSS JOIN frames ON frames.id = frame_id
            WHERE results.path_id = (SELECT id FROM paths WHERE node = ? AND path = ?)
                AND results.time_ns >= ? AND results.time_ns < ?
            ORDER BY results.time_ns {"DESC" if last else ""} LIMIT ?""",
            (*key, *self._period, last or -1),
        )
        dates, load = self._dates.get(key), cache(partial(history.load_baseline, self._db))
        for baseline_id, run in groupby(rows, lambda row: history.baseline_at(dates, row[0]) if dates else None):
            baselines = {} if baseline_id is None else {key: load(baseline_id)}
            while batch := list(islice(run, BATCH)):
                frames = [decode(payload) for _, payload in batch]
                verdicts = [assess(bundle, frames, baselines) for bundle in bundles]
                for (time_ns, _), *results in zip(batch, *verdicts, strict=True):
                    yield Reassessed(time_ns, results)

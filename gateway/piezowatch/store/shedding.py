"""Keeping the store within its cap and its disk. Freed pages are used again, so the file levels off.

Raw frames go first, but for the newest few that commissioning needs; then the oldest results, which InfluxDB has or
is still to get; then points that never got there. Alarms, their waveforms, baselines and changes never go.
"""

import logging
import shutil
from pathlib import Path
from sqlite3 import Connection

from piezowatch.store.counters import Counters
from piezowatch.store.database import number
from piezowatch.store.outbox import Outbox

log = logging.getLogger(__name__)

LEAVE_FREE_BYTES = 32 << 20  # for the write-ahead log and the second copy
SMALLEST_CAP_BYTES = 4 * 10**6
RAW_SHARE = 0.05
STEP = 256


class StoreFullError(Exception):
    """Nothing is left that may be shed."""


class Shedder:
    """Whoever stores a frame adds its size to `raw_bytes`."""

    def __init__(self, db: Connection, state_dir: Path, counters: Counters, outbox: Outbox, raw_bytes: int) -> None:
        self._db, self._state_dir, self._counters, self._outbox = db, state_dir, counters, outbox
        self.raw_bytes = raw_bytes
        self.cap_bytes = 0
        self._page_bytes = number(db, "PRAGMA page_size")
        self._measure()

    def make_room(self, max_bytes: int, incoming_bytes: int) -> None:
        """Inside the transaction that is about to store that much."""
        on_disk = self._measure() + max(shutil.disk_usage(self._state_dir).free - LEAVE_FREE_BYTES, 0)
        self.cap_bytes = min(max_bytes, max(on_disk, SMALLEST_CAP_BYTES))
        while self.used_bytes + incoming_bytes > self.cap_bytes:
            if self._frames(self.cap_bytes * RAW_SHARE) or self._results() or self._points():
                self._measure()
            elif self.cap_bytes < max_bytes:
                return  # the margin on the disk is there to be used
            else:
                raise StoreFullError("alarms and baselines fill the store: raise store.max_mb")

    def _measure(self) -> int:
        """Returns the size of the file."""
        pages = number(self._db, "PRAGMA page_count")
        self.used_bytes = (pages - number(self._db, "PRAGMA freelist_count")) * self._page_bytes
        return pages * self._page_bytes

    def _frames(self, keep_bytes: float) -> bool:
        """The newest always stays: its id is the count of all frames."""
        oldest = "SELECT id, length(payload) FROM frames WHERE id < (SELECT max(id) FROM frames) ORDER BY id LIMIT ?"
        last_id = count = 0
        keep_bytes = max(keep_bytes, self.raw_bytes - self.cap_bytes / 100)
        for frame_id, size in self._db.execute(oldest, (STEP,)).fetchall():
            if self.raw_bytes <= keep_bytes:
                break
            last_id, count = frame_id, count + 1
            self.raw_bytes -= size
        self._db.execute("DELETE FROM frames WHERE id <= ?", (last_id,))
        return self._count("frames", count)

    def _results(self) -> bool:
        """By order of arrival, a hundredth at a time. Each path keeps its latest."""
        newest = number(self._db, "SELECT max(id) FROM frames")
        below = self._counters["results_shed_below"]
        if below >= newest:
            return False
        below = self._counters["results_shed_below"] = min(newest, below + max(STEP, (newest - below) // 100))
        deleted = self._db.executemany(
            """DELETE FROM results WHERE path_id = :path AND time_ns < coalesce(
                (SELECT time_ns FROM results WHERE path_id = :path AND frame_id >= :below ORDER BY time_ns LIMIT 1),
                (SELECT max(time_ns) FROM results WHERE path_id = :path))""",
            [{"path": path_id, "below": below} for (path_id,) in self._db.execute("SELECT id FROM paths")],
        )
        self._count("results", deleted.rowcount)
        return True

    def _points(self) -> bool:
        refused = self._db.execute(
            "DELETE FROM refused WHERE id IN (SELECT id FROM refused WHERE line LIKE 'damage,%' ORDER BY id LIMIT ?)",
            (STEP,),
        ).rowcount
        self._outbox.refused -= refused
        if refused:
            return self._count("points", refused)
        oldest = "DELETE FROM outbox WHERE id = (SELECT id FROM outbox WHERE NOT keep ORDER BY id LIMIT 1)"
        points = sum(count for (count,) in self._db.execute(f"{oldest} RETURNING points"))
        self._outbox.points -= points
        return self._count("points", points)

    def _count(self, what: str, count: int) -> bool:
        if count and not self._counters[f"shed.{what}"]:
            level = logging.INFO if what == "frames" else logging.WARNING
            log.log(level, "the store has reached %.0f MB, and now sheds its oldest %s", self.cap_bytes / 1e6, what)
        self._counters[f"shed.{what}"] += count
        return count > 0

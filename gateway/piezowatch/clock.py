"""Which times to believe. A Pi without a real-time clock boots with a stale one, and steps it later."""

import time
from pathlib import Path

SECOND_NS = 10**9
DAY_NS = 86_400 * SECOND_NS
EARLIEST_NS = 1_577_836_800 * 10**9  # 2020
TIMESYNCD = Path("/run/systemd/timesync")


def believed(time_ns: int | None, now_ns: int, synchronised: bool = True) -> int | None:
    """A node's time, if it is plausible. A stale clock of our own says little about what lies in the future."""
    ahead_ns = DAY_NS if synchronised else 3650 * DAY_NS
    return time_ns if time_ns is not None and EARLIEST_NS <= time_ns <= now_ns + ahead_ns else None


class Clock:
    """The system's time, unless that is absurd: then it counts on from the last time that the store knows."""

    def __init__(self, last_known_ns: int = 0) -> None:
        self._origin_ns = max(last_known_ns, EARLIEST_NS) - time.monotonic_ns()

    def now_ns(self) -> int:
        now_ns = time.time_ns()
        return now_ns if now_ns >= EARLIEST_NS else self._origin_ns + time.monotonic_ns()

    @staticmethod
    def synchronised() -> bool:
        """False while systemd-timesyncd has yet to reach a server. The unit may not ask the kernel's clock."""
        return time.time_ns() >= EARLIEST_NS and ((TIMESYNCD / "synchronized").exists() or not TIMESYNCD.exists())

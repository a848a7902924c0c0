"""How long a frame waits for others. Alone, it costs ten times as much CPU, and a sync of the SD card."""

from piezowatch.settings import Settings

WANTED_FRAMES = 8
LONGEST_S = 2.5
BACKLOG_FRAMES, BACKLOG_GAP_S = 20, 0.002  # 20 is Mosquitto's window, unless it is raised
STEADY_AFTER = 4


def longest_wait_s(settings: Settings) -> float:
    """The wait counts towards a path's silence, so it is kept well below the shortest interval."""
    intervals_s = [each.alarms.interval_s for each in (*settings.groups, *settings.paths)]
    return min([LONGEST_S, *(each / 4 for each in (settings.alarms.interval_s, *intervals_s) if each)])


class Gathering:
    """Only a steady trickle waits, for about `WANTED_FRAMES`. Times are in seconds on any one clock.

    A lone frame follows no recent batch. A backlog follows a large one, or comes as soon as the last is acknowledged,
    and any wait would let the broker's window cap its rate. A wait that gains nothing, as for a node that sends only
    after its receipt, is not tried again at once.
    """

    def __init__(self, longest_s: float = LONGEST_S) -> None:
        self.longest_s = longest_s
        self._read_at = self._stored_at = self._gap_s = 0.0
        self._steady, self._waited = 0, False

    def note_batch(self, frames: int, read_at: float, stored_at: float) -> None:
        gap_s = (read_at - self._read_at) / frames
        steady = frames < BACKLOG_FRAMES and gap_s < 0.6 * self.longest_s and (frames > 1 or not self._waited)
        self._steady = self._steady + 1 if steady else 0
        self._gap_s = gap_s if self._steady < 2 else (self._gap_s + gap_s) / 2
        self._read_at, self._stored_at, self._waited = read_at, stored_at, False

    def wait_s(self, now: float) -> float:
        """For a frame that has just come."""
        if self._steady < STEADY_AFTER or not BACKLOG_GAP_S < now - self._stored_at < self.longest_s:
            return 0.0
        self._waited = True
        return min((WANTED_FRAMES - 0.5) * self._gap_s, self.longest_s)

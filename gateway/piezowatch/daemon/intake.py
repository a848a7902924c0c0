"""Takes frames and passing time to the recorder. While the store cannot be written, nothing is acknowledged."""

import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

from piezowatch.daemon.broker import Connection
from piezowatch.daemon.recorder import Arrival, Recorder
from piezowatch.errors import InputError
from piezowatch.protocol import topics
from piezowatch.store.database import is_damage
from piezowatch.store.shedding import StoreFullError
from piezowatch.store.uptime import Uptime

log = logging.getLogger(__name__)

BATCH_BYTES = 2 << 20
SMALL_BATCH, SMALL_FOR_S = 16, 60.0
TRICKLE_FRAMES, BACKLOG_GAP_S, GATHER_S = 8, 0.002, 0.04
SETTLE_EVERY_S = 60.0
LONGEST_TICK_S = 5.0  # a frozen process hears nothing
PATHS_A_SECOND = 2000  # visiting every path each second would keep a large site busy for nothing


class Intake:
    """`error` says why nothing can be stored. `more_waiting` is true when the last read stopped at a full batch."""

    def __init__(self, recorder: Recorder) -> None:
        self.error: str | None = None
        self.more_waiting = False
        self._recorder = recorder
        self._uptime = Uptime(recorder.db)
        self._listening = False
        self._listened_s = self._small_until = self._trickled_at = 0.0
        self._ticked_at = self._settled_at = time.monotonic()

    def gathering_s(self, now: float) -> float:
        """How long a frame that has just come may wait for others to share its sync.

        Only a steady trickle waits. A lone frame follows no recent batch, and a backlog follows a large one, or comes
        as soon as the last is acknowledged: any wait would let the broker's window cap its rate.
        """
        since_s = now - self._trickled_at
        return GATHER_S - since_s if BACKLOG_GAP_S < since_s < GATHER_S else 0.0

    def store_frames(self, connection: Connection) -> None:
        """One batch. It closes when nothing more is waiting."""
        recorder = self._recorder
        if not connection.inbox:
            self.more_waiting = connection.read(min(BATCH_BYTES, recorder.settings.store.max_mb * 10**6 // 10))
        messages = connection.inbox[:SMALL_BATCH] if time.monotonic() < self._small_until else connection.inbox
        if not messages:
            return
        now_ns = recorder.clock.now_ns()
        before, after = topics.frames(recorder.settings.site).encode().split(b"+")
        arrivals = [
            Arrival(topic.removeprefix(before).removesuffix(after).decode(errors="replace"), payload, now_ns + place)
            for place, (topic, payload, _) in enumerate(messages)
        ]
        error = self._attempt(lambda: recorder.record(arrivals))
        if not error:
            connection.acknowledge(len(arrivals))
            connection.flush()
            self._trickled_at = time.monotonic() if len(arrivals) < TRICKLE_FRAMES else 0.0
        else:
            self._small_until = time.monotonic() + SMALL_FOR_S  # a full disk may still take small batches
        if not error or len(arrivals) <= SMALL_BATCH:
            self._show(error)

    def tick(self, connection: Connection) -> None:
        """Let time pass for the alarms, and take in other processes' edits."""
        recorder, now = self._recorder, time.monotonic()
        listening = connection.subscribed and not self.error
        if listening and self._listening:
            self._listened_s += min(now - self._ticked_at, LONGEST_TICK_S)
        self._ticked_at, self._listening = now, listening
        settle = now - self._settled_at >= SETTLE_EVERY_S or any(done.refused for done in list(recorder.deliveries))
        if settle:
            self._settled_at = now

        def work() -> None:
            with recorder.transaction(settle):
                self._uptime.note(listening, recorder.clock.now_ns())
                if not listening or self._listened_s >= len(recorder.paths) / PATHS_A_SECOND:
                    recorder.pass_time(self._listened_s)
                    self._listened_s = 0.0
                if self.error:
                    recorder.counters["store_retries"] += 1  # only a write shows that the store works again

        if not (self.error and connection.inbox):
            self._show(self._attempt(work))

    def finish(self) -> None:
        recorder = self._recorder

        def work() -> None:
            with recorder.transaction():
                self._uptime.note(False, recorder.clock.now_ns())
                recorder.store_all_alarms()

        self._show(self._attempt(work))
        recorder.second_copy.finish()

    def _attempt(self, work: Callable[[], None]) -> str | None:
        """The cause, if it fails in a way that can pass. Damage ends the process, and the next start recovers."""
        try:
            work()
        except (sqlite3.OperationalError, StoreFullError) as error:
            with suppress(sqlite3.Error):
                self._recorder.db.execute("PRAGMA wal_checkpoint")  # then the log's room can be used again
            return str(error)
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                raise InputError(f"the store is damaged ({error}): the next start recovers what it can") from error
            raise
        self._recorder.second_copy.keep_up()
        return None

    def _show(self, error: str | None) -> None:
        if error:
            self._uptime.interrupt()
            if error != self.error:
                log.error("cannot store, so frames stay with the broker: %s", error)
        elif self.error:
            log.info("storing again")
        self.error = error

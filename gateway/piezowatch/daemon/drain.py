"""The worker that carries the outbox to InfluxDB.

Each line is stored, set aside or kept. It is set aside only when the database refuses it alone while taking another,
so that no outage, proxy or wrong address can empty the outbox.
"""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import closing
from itertools import islice
from sqlite3 import Connection

from piezowatch.daemon import points
from piezowatch.daemon.influx import Answer, Precision, Writer
from piezowatch.settings import Settings
from piezowatch.store import outbox
from piezowatch.store.database import connect

log = logging.getLogger(__name__)

MOST_LINES = 2048
GATHER_S = 0.25  # after a small write, so that a steady trickle does not cost a request a frame
FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 30.0
REFUSALS = (400, 413, 422)
TRIES_ON_500 = 3  # and then it may be one line's fault
STALLED_AFTER_TIMEOUTS = 15


class _OutageError(Exception):
    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class Drain(threading.Thread):
    """`report` gets each delivery, and None when `error` changes or the thread dies."""

    def __init__(self, settings: Settings, report: Callable[[outbox.Delivery | None], None]) -> None:
        super().__init__(name="drain", daemon=True)
        self.error: str | None = None
        self.crash: BaseException | None = None
        self._settings, self._report = settings, report
        self._writer: Writer | None = None
        self._work, self._hurry = threading.Event(), threading.Event()
        self._present: dict[Hashable, str] = {}
        self._present_lock = threading.Lock()
        self._stalled_at: float | None = None
        self._through_id = self._failures = 0
        self._most_lines = MOST_LINES

    def use(self, writer: Writer | None) -> None:
        self._writer, self.error = writer, None
        self._hurry.set()
        self.wake()

    def wake(self) -> None:
        self._work.set()

    def offer(self, present: Mapping[Hashable, str]) -> None:
        """Lines about the present. They are not stored, and newer ones under the same key replace them."""
        with self._present_lock:
            self._present.update(present)
        self.wake()

    @property
    def stalled(self) -> bool:
        """Stuck in one request, far beyond its timeout."""
        stalled_at = self._stalled_at
        return stalled_at is not None and time.monotonic() > stalled_at

    def run(self) -> None:
        try:
            with closing(connect(self._settings.state_dir, readonly=True)) as db:
                db.execute("PRAGMA cache_size = 16")  # each page is read once
                while True:
                    self._work.wait()
                    self._work.clear()
                    self._hurry.clear()
                    if writer := self._writer:
                        self._hurry.wait(self._attempt(db, writer))
        except BaseException as error:
            self.crash = error
            self._report(None)

    def _attempt(self, db: Connection, writer: Writer) -> float:
        """Returns how long to rest."""
        try:
            any_present = bool(self._present)
            self._send_present(writer)
            through_id, lines = outbox.waiting(db, self._through_id, self._most_lines)
            if lines:
                refused = self._deliver(writer, lines)
                self._through_id = through_id
                self._report(outbox.Delivery(through_id, len(lines), refused))
                if refused:
                    log.error("InfluxDB refused %d lines, see `piezowatch refused`: %s", len(refused), refused[0][0])
                self.wake()
        except _OutageError as outage:
            self._failures += 1
            self._show(outage.answer.cause)
            self.wake()
            backoff_s = min(FIRST_RETRY_S * 2.0 ** min(self._failures - 1, 16), LONGEST_RETRY_S)
            return max(backoff_s, outage.answer.retry_after_s)
        if lines or any_present:
            self._failures = 0
            self._show(None)
        if not lines:
            return 0
        full = 2 * len(lines) > self._most_lines
        if full:
            self._most_lines = min(self._most_lines + 1 + self._most_lines // 16, MOST_LINES)
        return 0 if full else GATHER_S

    def _send_present(self, writer: Writer) -> None:
        for _ in range(len(self._present)):
            with self._present_lock:
                taken = dict(islice(self._present.items(), max(self._most_lines // 5, 1)))
            if not taken:
                return
            # The server then stamps them in whole seconds, which take far less room than its nanoseconds.
            answer = self._write(writer, ["\n".join(taken.values()).encode()], "s")
            if answer.status == 413 and len(taken) > 1:
                self._most_lines = 5 * len(taken) // 2
                continue
            if self._blames_lines(answer):
                self._probe(writer)
                log.error("InfluxDB refused the current state: %s", answer.cause)
            elif not answer.stored:
                raise _OutageError(answer)
            with self._present_lock:
                for key, lines in taken.items():
                    if self._present[key] is lines:
                        del self._present[key]

    def _deliver(self, writer: Writer, lines: list[bytes]) -> list[tuple[str, str]]:
        """Returns the lines to set aside, each with its cause."""
        if len(lines) <= self._most_lines:
            answer = self._write(writer, lines)
            if answer.stored:
                return []
            if answer.status == 413:
                self._most_lines = max(len(lines) // 2, 1)
            if not self._blames_lines(answer):
                raise _OutageError(answer)
            if len(lines) == 1:
                self._probe(writer)
                answer = self._write(writer, lines)  # the database may have recovered just before the probe
                if not (answer.stored or self._blames_lines(answer)):
                    raise _OutageError(answer)
                return [] if answer.stored else [(answer.cause, lines[0].decode())]
        middle = len(lines) // 2
        return self._deliver(writer, lines[:middle]) + self._deliver(writer, lines[middle:])

    def _blames_lines(self, answer: Answer) -> bool:
        return answer.status in REFUSALS or (answer.status == 500 and self._failures >= TRIES_ON_500)

    def _probe(self, writer: Writer) -> None:
        if not (answer := self._write(writer, [points.probe(self._settings.site).encode()])).stored:
            raise _OutageError(answer)

    def _write(self, writer: Writer, lines: list[bytes], precision: Precision = "ns") -> Answer:
        started = time.monotonic()
        self._stalled_at = started + STALLED_AFTER_TIMEOUTS * writer.settings.timeout_s
        answer = writer.write(b"\n".join(lines), precision)
        self._stalled_at = None
        if not answer.status and time.monotonic() - started >= writer.settings.timeout_s:
            self._most_lines = max(self._most_lines // 2, 1)  # a slow link may carry less
        return answer

    def _show(self, error: str | None) -> None:
        if error != self.error:
            if error:
                log.error("InfluxDB takes no points, so they are kept: %s", error)
            else:
                log.info("InfluxDB takes points again")
            self.error = error
            self._report(None)

"""The daemon's loop: read what the broker has, store it, acknowledge it, and see to the timers.

One thread does all of that, and alone writes to the store. The drain and the status page have their own.
"""

import gc
import logging
import select
import signal
import socket
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from piezowatch.clock import DAY_NS, Clock
from piezowatch.daemon.announcer import Announcer
from piezowatch.daemon.broker import Broker, Login
from piezowatch.daemon.drain import Drain
from piezowatch.daemon.influx import Writer
from piezowatch.daemon.intake import Intake
from piezowatch.daemon.recorder import Recorder
from piezowatch.daemon.systemd import Notifier
from piezowatch.daemon.wire import Wire
from piezowatch.errors import InputError
from piezowatch.settings import Settings, load_settings
from piezowatch.store import reserve
from piezowatch.store.database import exclusive
from piezowatch.store.outbox import Delivery
from piezowatch.store.uptime import last_known_ns
from piezowatch.views.health import Health
from piezowatch.web.server import serving

log = logging.getLogger(__name__)

TICK_S = 1.0
STALLED_AFTER_S = 60.0
LAST_DRAIN_S = 2.0
RECOVERY_SHOWN_NS = 7 * DAY_NS


def run(config: Path) -> None:
    """Serve until SIGTERM or SIGINT. SIGHUP reads the settings again."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    settings, notifier = load_settings(config), Notifier()
    with (
        exclusive(settings.state_dir),
        closing(reserve.open_recovering(settings.state_dir, Clock().now_ns(), notifier.still_starting)) as db,
    ):
        daemon = Daemon(config, settings, db, notifier)
        with serving(lambda: daemon.recorder.models, daemon.health) as port:
            log.info("site %s, model %s", settings.site, daemon.recorder.models.default.id)
            log.info("status page on http://%s:%d", settings.http.listen.rpartition(":")[0], port)
            daemon.serve()


class Daemon:
    def __init__(self, config: Path, settings: Settings, db: sqlite3.Connection, notifier: Notifier) -> None:
        self._config, self._notifier = config, notifier
        self._ear, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        self.recorder = Recorder(settings, db, Clock(last_known_ns(db)))
        self._broker = Broker(settings, self._wake)
        self._drain = Drain(settings, self._take_delivery)
        self._drain.use(Writer(settings.influxdb) if settings.influxdb else None)
        self._announcer = Announcer(self.recorder, self._drain)
        self._intake = Intake(self.recorder)
        self._started_ns = self.recorder.clock.now_ns()
        self._recovery = db.execute(
            "SELECT time_ns, note FROM changes WHERE kind = 'recovery' ORDER BY id DESC LIMIT 1"
        ).fetchone()
        self._reload_error: str | None = None
        self._reloads = self._drained_id = 0
        self._stopping = self._reloading = self._retain_all = False
        self._synchronised = True
        self._turned_at = time.monotonic()
        self._tick_at = 0.0
        self._health = self._snapshot()

    def serve(self) -> None:
        signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        gc.freeze()  # or each collection would walk all that was imported
        self._drain.start()
        self._notifier.send("READY=1")
        while not self._stopping:
            self._turn()
            self._wait()
        self._notifier.send("STOPPING=1")
        self._stop()

    def _on_signal(self, number: int, _frame: object) -> None:
        if number == signal.SIGHUP:
            self._reloading = True
        else:
            self._stopping = True

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            self._bell.send(b"!")

    def _take_delivery(self, delivery: Delivery | None) -> None:
        if delivery:
            self.recorder.deliveries.append(delivery)
            if delivery.refused:
                self._tick_at = 0.0  # so that `piezowatch refused` shows them at once
        self._wake()

    def _turn(self) -> None:
        if self._reloading:
            self._reload()
        due = time.monotonic() >= self._tick_at
        if due or not self._intake.error:
            self._intake.store_frames(self._broker.connection)
        if self._broker.maintain():
            self._retain_all = due = True
            self._announcer.heartbeat_at = time.monotonic()
        connection = self._broker.connection
        if due or (self._health.subscribed and not connection.subscribed):
            self._tick_at = time.monotonic() + TICK_S
            self._synchronised = self.recorder.clock.synchronised()
            self._intake.tick(connection)
        if not self._intake.error:
            self._announcer.receipts(connection)
            self._announcer.alarms(connection)
            if self._retain_all:
                self._retain_all = False
                self._announcer.retain(connection, self.recorder.alarms.paths)
        connection.flush()
        if self._drained_id != self.recorder.outbox.last_id:
            self._drained_id = self.recorder.outbox.last_id
            self._drain.wake()
        self._health, self._turned_at = self._snapshot(), time.monotonic()
        self._announcer.heartbeat(self._health)
        self._check_drain()

    def _wait(self) -> None:
        connection, now = self._broker.connection, time.monotonic()
        deadlines = [self._tick_at, self._announcer.heartbeat_at]
        if self._broker.retry_at is not None:
            deadlines.append(self._broker.retry_at)
        if self.recorder.receipts_due and not self._intake.error:
            deadlines.append(self._announcer.receipts_at)
        if connection.error or (not self._intake.error and (self._intake.more_waiting or connection.inbox)):
            deadlines.append(now)
        wires = [connection.wire] if connection.wire and not connection.error else []
        reading: list[socket.socket | Wire] = [self._ear, *(() if self._intake.error else wires)]
        writing = [wire for wire in wires if wire.unsent]
        ready, _, _ = select.select(reading, writing, [], max(min(deadlines) - now, 0))
        if self._ear in ready:
            self._ear.recv(4096)
        elif ready:
            time.sleep(self._intake.gathering_s(time.monotonic()))

    def _check_drain(self) -> None:
        if self._drain.crash:
            raise RuntimeError("the worker for InfluxDB has died") from self._drain.crash
        if self._drain.stalled:
            raise RuntimeError("the worker for InfluxDB has stalled")
        self._notifier.feed_watchdog()

    def _reload(self) -> None:
        """All of the new settings, or none of them."""
        self._reloading = False
        self._notifier.reloading()
        try:
            new, old = load_settings(self._config), self.recorder.settings
            if fixed := [key for key in ("site", "state_dir", "http") if getattr(new, key) != getattr(old, key)]:
                raise InputError(f"{self._config}: a new `{fixed[0]}` takes a restart")
            login, writer = Login.of(new.mqtt), Writer(new.influxdb) if new.influxdb else None
            self.recorder.reconfigure(new)
        except (InputError, OSError) as error:
            self._reload_error = str(error)
            log.error("the old settings go on: %s", error)
        else:
            self._reload_error = None
            self._broker.use(login)
            self._drain.use(writer)
            self._tick_at = self._announcer.heartbeat_at = time.monotonic()
            log.info("settings reloaded, model %s", self.recorder.models.default.id)
        gc.collect()  # the old bundles hold memory that the collector cannot see
        self._reloads += 1
        self._notifier.send("READY=1")

    def _stop(self) -> None:
        self._announcer.receipts_at = 0.0
        self._announcer.receipts(self._broker.connection)
        self._broker.connection.close()
        deadline = time.monotonic() + LAST_DRAIN_S
        while (
            self.recorder.settings.influxdb
            and not self._drain.error
            and self._backlog()
            and time.monotonic() < deadline
        ):
            time.sleep(0.02)
        self._intake.finish()
        log.info("stopped")

    def health(self) -> Health:
        """For any thread."""
        if time.monotonic() - self._turned_at < STALLED_AFTER_S:
            return self._health
        return msgspec.structs.replace(self._health, ok=False, storing=False, store_error="the daemon has stalled")

    def _backlog(self) -> int:
        return max(self.recorder.outbox.points - sum(done.points for done in list(self.recorder.deliveries)), 0)

    def _snapshot(self) -> Health:
        recorder, subscribed = self.recorder, self._broker.connection.subscribed
        settings, counters = recorder.settings, recorder.counters
        recovered_ns, recovery = self._recovery or (0, None)
        return Health(
            ok=subscribed and not self._intake.error,
            site=settings.site,
            model=recorder.models.default.id,
            started_ns=self._started_ns,
            subscribed=subscribed,
            storing=not self._intake.error,
            influxdb="off" if not settings.influxdb else "failing" if self._drain.error else "ok",
            mqtt_error=self._broker.error,
            store_error=self._intake.error,
            influxdb_error=self._drain.error,
            reload_error=self._reload_error or recorder.model_error,
            store_recovered=recovery if recorder.clock.now_ns() - recovered_ns < RECOVERY_SHOWN_NS else None,
            clock_synchronised=self._synchronised,
            paths=len(recorder.paths),
            alarms_active=sum(self._announcer.active.values()),
            frames=recorder.frames,
            duplicates=counters["duplicates"],
            gaps=counters["gaps"],
            missing=counters["missing"],
            rejected=counters.group("rejected."),
            shed=counters.group("shed."),
            backlog=self._backlog(),
            refused=recorder.outbox.refused,
            store_bytes=recorder.shedder.used_bytes,
            store_max_bytes=recorder.shedder.cap_bytes or settings.store.max_mb * 10**6,
            reloads=self._reloads,
        )

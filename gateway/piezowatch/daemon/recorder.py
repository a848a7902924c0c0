"""The daemon's one writer. Payloads, passing time and other processes' edits each become one transaction.

It knows no network. When `record` returns, its frames are on disk and may be acknowledged. When anything raises,
nothing was stored, and what is held in memory is read again from the store.
"""

import logging
import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from piezowatch.alarms.machine import PathAlarms, PathKey, decode_state, encode_state
from piezowatch.alarms.table import Alarm, Change, Event
from piezowatch.clock import Clock, believed
from piezowatch.daemon import in_force, numbering, points
from piezowatch.daemon.assessor import Assessor
from piezowatch.errors import InputError
from piezowatch.protocol import topics
from piezowatch.protocol.codec import FrameError, decode
from piezowatch.protocol.frame import Frame
from piezowatch.settings import MAX_PATHS, Settings
from piezowatch.store import history, paths, reserve, results
from piezowatch.store.counters import Counters
from piezowatch.store.database import number, transaction
from piezowatch.store.outbox import Delivery, Outbox
from piezowatch.store.rejects import Sampler
from piezowatch.store.shedding import Shedder
from piezowatch.views.models import Models

log = logging.getLogger(__name__)

ROW_BYTES = 1000  # what a frame adds beside its payload: its result, its point, and the pages' slack

_json = msgspec.json.Encoder().encode


class Arrival(NamedTuple):
    """`node` is the name in the topic."""

    node: str
    payload: bytes
    received_ns: int


class _Known(msgspec.Struct, gc=False):
    id: int
    heard_ns: int | None
    numbering: numbering.Numbering


class Recorder:
    """`receipts_due` and `alarms_due` collect what there is to publish; the drain appends to `deliveries`."""

    def __init__(self, settings: Settings, db: sqlite3.Connection, clock: Clock | None = None) -> None:
        self.settings, self.db, self.clock = settings, db, clock or Clock()
        self.models = Models(settings, db)
        self.model_error: str | None = None
        self.outbox = Outbox(db)
        self.deliveries: deque[Delivery] = deque()
        self.receipts_due: dict[PathKey, set[int]] = {}  # the boots
        self.alarms_due: set[PathKey] = set()
        self._assess = Assessor(db)
        self._rejects = Sampler(db)
        self._touched: set[PathKey] = set()
        self.second_copy = reserve.Follower(settings.state_dir)
        self._load(number(db, "SELECT sum(length(payload)) FROM frames"))

    def _load(self, raw_bytes: int) -> None:
        db = self.db
        self.alarms = paths.load_alarms(db, self.models.rules)
        self.paths = {
            (node, path): _Known(path_id, heard_ns, msgspec.json.decode(stored or "{}", type=numbering.Numbering))
            for path_id, node, path, heard_ns, stored in db.execute(
                "SELECT id, node, path, heard_ns, numbering FROM paths"
            )
        }
        self.counters = Counters(db)
        self.outbox.count()
        self.shedder = Shedder(db, self.settings.state_dir, self.counters, self.outbox, raw_bytes)
        self.frames = number(db, "SELECT max(id) FROM frames")
        self.receipts_due.clear()
        self._touched.clear()
        self._data_version = self._activation = -1
        self._unannounced, self._configured = True, False

    def reconfigure(self, settings: Settings) -> None:
        """Raises `InputError`, and changes nothing, if a bundle is no good. Takes effect with the next transaction."""
        self._use(Models(settings, self.db))
        self.settings, self._configured = settings, False

    def _use(self, models: Models) -> None:
        self.models, self.model_error = models, None
        self.alarms.use_rules(models.rules)
        self.alarms_due.update(self.alarms.paths)

    def record(self, arrivals: Sequence[Arrival]) -> None:
        with self.transaction():
            self._make_room(sum(len(arrival.payload) for arrival in arrivals) * 5 // 4 + ROW_BYTES * len(arrivals))
            arrivals, frames = self._decode(arrivals)
            synchronised = self.clock.synchronised()
            shots_ns = [believed(f.time_ns, a.received_ns, synchronised) for f, a in zip(frames, arrivals, strict=True)]
            times_ns = [shot_ns or arrival.received_ns for shot_ns, arrival in zip(shots_ns, arrivals, strict=True)]
            assessed = self._assess(self.models, frames, times_ns)
            cursor, site, raw, lines = self.db.cursor(), self.settings.site, [], []
            for arrival, frame, shot_ns, wanted_ns, result in zip(
                arrivals, frames, shots_ns, times_ns, assessed, strict=True
            ):
                key, node_time = (frame.node, frame.path), shot_ns is not None
                path = self.paths[key]
                digest = results.digest(frame)
                time_ns = results.add_result(cursor, path.id, wanted_ns, self.frames + 1, node_time, digest, result)
                self._number(key, path, frame, duplicate=time_ns is None)
                if time_ns is None:
                    continue
                self.frames += 1
                path.heard_ns = arrival.received_ns
                self._touched.add(key)
                raw.append((self.frames, path.id, time_ns, arrival.payload))
                lines.append(points.damage(site, result, time_ns, node_time))
                if events := self.alarms.observe(result, time_ns, shot_ns):
                    self._add_events(events, arrival.payload)
            cursor.executemany("INSERT INTO frames VALUES (?, ?, ?, ?)", raw)
            self.shedder.raw_bytes += sum(len(row[3]) for row in raw)
            self._queue(lines)

    def _decode(self, arrivals: Sequence[Arrival]) -> tuple[list[Arrival], list[Frame]]:
        good, frames = [], []
        for arrival in arrivals:
            try:
                frame = decode(arrival.payload, arrival.node)
                if (frame.node, frame.path) not in self.paths:
                    if len(self.paths) >= MAX_PATHS:
                        raise FrameError("too_many_paths", f"a gateway serves {MAX_PATHS:,} paths")
                    self._add_path((frame.node, frame.path))
            except FrameError as error:
                self.counters[f"rejected.{error.cause}"] += 1
                topic = topics.frames(self.settings.site, arrival.node)
                self._rejects.offer(topic, arrival.payload, error, arrival.received_ns)
            else:
                good.append(arrival)
                frames.append(frame)
        return good, frames

    def _add_path(self, key: PathKey) -> None:
        self.paths[key] = _Known(paths.path_id(self.db, *key), None, {})
        self.alarms.expect(*key)
        self.alarms_due.add(key)

    def _number(self, key: PathKey, path: _Known, frame: Frame, duplicate: bool) -> None:
        if boots := self.receipts_due.get(key):
            boots.add(frame.boot)
        else:
            self.receipts_due[key] = {frame.boot}
            numbering.trim(path.numbering)
        skipped = numbering.add(path.numbering, frame.boot, frame.seq, duplicate)
        if duplicate:
            self.counters["duplicates"] += 1
        elif skipped:
            self.counters["gaps"] += max(skipped, 0)
            self.counters["missing"] = max(self.counters["missing"] + skipped, 0)

    def pass_time(self, listened_s: float) -> None:
        """Inside a `transaction`: raise `silent`, and end shelving that has run out."""
        self._add_events(self.alarms.tick(self.clock.now_ns(), listened_s))

    def _add_events(self, events: Sequence[Event], payload: bytes | None = None) -> None:
        for event in events:
            paths.add_event(self.db, event, payload)
            self._unannounced = True

    def store_all_alarms(self) -> None:
        """Inside the last `transaction`, so that a restart goes on counting each path's silence."""
        self._touched.update(self.paths)

    def _make_room(self, incoming_bytes: int) -> None:
        self.shedder.make_room(self.settings.store.max_mb * 10**6, incoming_bytes)

    def _queue(self, lines: Sequence[str], keep: bool = False) -> None:
        if self.settings.influxdb:
            self.outbox.add(lines, keep=keep)

    @contextmanager
    def transaction(self, settle: bool = True) -> Iterator[None]:
        """`settle` also deletes what the drain has delivered. A transaction that changes nothing writes nothing."""
        deliveries = list(self.deliveries) if settle else []
        raw_bytes = self.shedder.raw_bytes
        try:
            with transaction(self.db):
                self._catch_up()
                if deliveries:
                    self.outbox.settle(deliveries, self.clock.now_ns())
                yield
                self._store_paths()
                self._announce()
                self.counters.flush()
        except Exception:
            try:
                self._load(raw_bytes)
            except sqlite3.Error as error:
                raise InputError(f"the store cannot be read ({error}): the next start checks it") from error
            raise
        for _ in deliveries:
            self.deliveries.popleft()

    def _catch_up(self) -> None:
        if not self._configured:
            for key in self.settings.by_path().keys() - self.paths.keys():
                self._add_path(key)
            in_force.record_changes(self.db, self.models, self.clock.now_ns())
            self._configured = self._unannounced = True
        if self._data_version != (version := number(self.db, "PRAGMA data_version")):
            self._data_version = version
            self._take_in_edits()

    def _take_in_edits(self) -> None:
        """Another process has committed something."""
        self._unannounced = True
        self._assess.read_baselines()
        self.outbox.take_back()
        for key in set(self.db.execute("SELECT node, path FROM paths")) - self.paths.keys():
            self._add_path(key)
        for event in paths.events(self.db, self.counters["announced_events"]).values():
            self._take_in_action(event)
        if self._activation != (activation := number(self.db, "SELECT max(id) FROM activations")):
            self._activation = activation
            self._take_in_activation()

    def _take_in_action(self, event: Event) -> None:
        """The stored state is the truth, except for the running count of silence."""
        key = event.node, event.path
        query = "SELECT CAST(alarms AS BLOB) FROM paths WHERE id = ?"
        state = decode_state(self.db.execute(query, (self.paths[key].id,)).fetchone()[0])
        if (event.alarm, event.state) != (Alarm.SILENT, Change.CLEARED):
            state.quiet_s = self.alarms.paths[key].state.quiet_s
        self.alarms.paths[key] = PathAlarms(*key, self.models.rules(*key), state)

    def _take_in_activation(self) -> None:
        if history.activated_bundles(self.db) == self.models.activated:
            return
        try:
            self._use(Models(self.settings, self.db))
        except InputError as error:
            self.model_error = str(error)
            log.error("the models in use stay: %s", error)
        else:
            in_force.record_changes(self.db, self.models, self.clock.now_ns())

    def _store_paths(self) -> None:
        self._touched.update((watched.node, watched.path) for watched in self.alarms.take_changed())
        rows = []
        for key in self._touched:
            path, state = self.paths[key], self.alarms.paths[key].state
            rows.append((path.heard_ns, encode_state(state).decode(), _json(path.numbering).decode(), path.id))
        self._touched.clear()
        self.db.executemany("UPDATE paths SET heard_ns = ?, alarms = ?, numbering = ? WHERE id = ?", rows)

    def _announce(self) -> None:
        """Pass on the events and changes that are new in the store, whichever process put them there."""
        if not self._unannounced:
            return
        self._unannounced = False
        site, lines = self.settings.site, []
        for event_id, event in paths.events(self.db, self.counters["announced_events"]).items():
            self.counters["announced_events"] = event_id
            self.alarms_due.add((event.node, event.path))
            lines.append(points.alarm_event(site, event))
            log.warning("%s/%s %s %s: %r", event.node, event.path, event.alarm, event.state, event.note)
        for change_id, change in history.changes(self.db, self.counters["announced_changes"]).items():
            self.counters["announced_changes"] = change_id
            lines.append(points.change(site, change))
        if lines:
            self._queue(lines, keep=True)
            self.second_copy.behind = True

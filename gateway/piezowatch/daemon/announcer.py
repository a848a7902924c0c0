"""What the gateway tells others about the present: receipts and alarm state on MQTT, and the heartbeat in InfluxDB."""

import time
from collections.abc import Hashable, Iterable

import msgspec

from piezowatch.alarms.machine import PathKey
from piezowatch.alarms.table import Alarm
from piezowatch.daemon import points
from piezowatch.daemon.broker import Connection
from piezowatch.daemon.drain import Drain
from piezowatch.daemon.numbering import KEPT_RANGES
from piezowatch.daemon.recorder import Recorder
from piezowatch.protocol import topics
from piezowatch.views.health import Health

RECEIPTS_EVERY_S = 0.25
FIRST_HEARTBEAT_S = 5.0  # or on subscribing, so that a start does not read as an outage

_json = msgspec.json.Encoder().encode


class Announcer:
    def __init__(self, recorder: Recorder, drain: Drain) -> None:
        self.active: dict[PathKey, int] = {}
        self.receipts_at = 0.0
        self.heartbeat_at = time.monotonic() + min(FIRST_HEARTBEAT_S, recorder.settings.heartbeat_s)
        self._recorder, self._drain = recorder, drain
        self._site = recorder.settings.site
        recorder.alarms_due.update(recorder.alarms.paths)

    def receipts(self, connection: Connection) -> None:
        """At QoS 0: a node that misses one resends its frame, and gets another."""
        due = self._recorder.receipts_due
        if not due or time.monotonic() < self.receipts_at:
            return
        self.receipts_at = time.monotonic() + RECEIPTS_EVERY_S
        for (node, path), boots in due.items() if connection.subscribed else ():
            for boot in boots:
                stored = self._recorder.paths[node, path].numbering[boot]
                for start in range(0, len(stored), KEPT_RANGES):  # so that a node needs no large buffer
                    receipt = topics.Receipt(1, path, boot, stored[start : start + KEPT_RANGES])
                    connection.publish(topics.receipts(self._site, node), _json(receipt))
        due.clear()

    def alarms(self, connection: Connection) -> None:
        """The paths whose alarms have changed."""
        known = self._recorder.alarms.paths
        due = [key for key in self._recorder.alarms_due if key in known]
        self._recorder.alarms_due.clear()
        for key in due:
            if active := sum(standing.state.active for standing in known[key].state.standings.values()):
                self.active[key] = active
            else:
                self.active.pop(key, None)
        if due:
            self.retain(connection, due)
            self._offer(due)

    def retain(self, connection: Connection, keys: Iterable[PathKey]) -> None:
        for key in keys if connection.subscribed else ():
            watched = self._recorder.alarms.paths[key]
            standings = watched.state.standings
            states = {alarm: standings[alarm].state if alarm in standings else "normal" for alarm in Alarm}
            # A path that never had an alarm has no news that an absent subscriber would need queued.
            connection.publish(topics.alarms(self._site, *key), _json(states), qos=int(bool(standings)), retain=True)

    def heartbeat(self, health: Health) -> None:
        now, period_s = time.monotonic(), self._recorder.settings.heartbeat_s
        if now >= self.heartbeat_at:
            # Without drift, since InfluxDB keeps evenly spaced times in next to no room.
            self.heartbeat_at = (self.heartbeat_at if now < self.heartbeat_at + period_s else now) + period_s
            self._offer(self._recorder.alarms.paths, {"gateway": points.gateway(health)})

    def _offer(self, keys: Iterable[PathKey], more: dict[Hashable, str] | None = None) -> None:
        if self._recorder.settings.influxdb:
            known = self._recorder.alarms.paths
            self._drain.offer((more or {}) | {key: points.alarm_states(self._site, known[key]) for key in keys})

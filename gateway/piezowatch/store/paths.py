"""The known paths, their alarm state and their alarm events."""

from collections.abc import Callable
from sqlite3 import Connection

from piezowatch.alarms.machine import Alarms, encode_state
from piezowatch.alarms.rules import Rules
from piezowatch.alarms.table import Alarm, Change, Event, Trigger
from piezowatch.store.database import number


def path_id(db: Connection, node: str, path: str) -> int:
    """The path's number in the other tables. An unknown path is added."""
    known = number(db, "SELECT id FROM paths WHERE node = ? AND path = ?", node, path)
    return known or db.execute("INSERT INTO paths (node, path) VALUES (?, ?)", (node, path)).lastrowid or 0


def ids(db: Connection) -> dict[tuple[str, str], int]:
    return {(node, path): path_id for path_id, node, path in db.execute("SELECT id, node, path FROM paths")}


def load_alarms(db: Connection, rules_for: Callable[[str, str], Rules]) -> Alarms:
    """Every path's alarms as they were last stored."""
    alarms = Alarms(rules_for, db.execute("SELECT node, path, CAST(alarms AS BLOB) FROM paths WHERE alarms NOT NULL"))
    for node, path in db.execute("SELECT node, path FROM paths WHERE alarms IS NULL"):
        alarms.expect(node, path)
    return alarms


def act(
    db: Connection,
    rules_for: Callable[[str, str], Rules],
    key: tuple[str, str],
    alarm: Alarm,
    trigger: Trigger,
    now_ns: int,
    who: str,
    why: str,
    until_ns: int | None = None,
) -> Event:
    """A person's step, inside `reserve.editing`. The daemon passes it on to InfluxDB and MQTT."""
    query = "SELECT node, path, CAST(alarms AS BLOB) FROM paths WHERE node = ? AND path = ? AND alarms NOT NULL"
    alarms = Alarms(rules_for, db.execute(query, key))
    alarms.expect(*key)
    event = alarms.act(key, alarm, trigger, now_ns, who, why, until_ns)
    state = encode_state(alarms.paths[key].state).decode()
    db.execute("UPDATE paths SET alarms = ? WHERE node = ? AND path = ?", (state, *key))
    add_event(db, event)
    return event


def add_event(db: Connection, event: Event, payload: bytes | None = None) -> None:
    """InfluxDB merges points that share their tags and time, so an event that would do so is moved on by 1 ns."""
    owner, time_ns = path_id(db, event.node, event.path), event.time_ns
    taken = "SELECT 1 FROM events WHERE path_id = ? AND alarm = ? AND time_ns = ?"
    while number(db, taken, owner, event.alarm, time_ns):
        time_ns += 1
    db.execute(
        "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            owner,
            time_ns,
            event.alarm,
            event.state,
            event.boot,
            event.seq,
            event.who,
            event.note,
            event.until_ns,
            payload,
        ),
    )


def events(db: Connection, after_id: int = 0) -> dict[int, Event]:
    """By id, in the order that they were stored."""
    rows = db.execute(
        """SELECT events.id, node, path, alarm, state, boot, seq, time_ns, note, who, until_ns
        FROM events JOIN paths ON paths.id = path_id WHERE events.id > ? ORDER BY events.id""",
        (after_id,),
    )
    return {
        event_id: Event(
            node=node,
            path=path,
            alarm=Alarm(alarm),
            state=Change(state),
            boot=boot,
            seq=seq,
            time_ns=time_ns,
            note=note,
            who=who,
            until_ns=until_ns,
        )
        for event_id, node, path, alarm, state, boot, seq, time_ns, note, who, until_ns in rows
    }

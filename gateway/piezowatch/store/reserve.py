"""The second copy of what cannot be measured again: baselines, alarms, activated models and the record of changes.

It is a store of the same schema, with only those tables filled. They only grow, so copying either way is appending.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from piezowatch.errors import InputError
from piezowatch.store import history
from piezowatch.store.database import (
    RESERVE,
    STORE,
    DamagedStoreError,
    connect,
    is_damage,
    open_file,
    transaction,
)

log = logging.getLogger(__name__)

TABLES = ("events", "baselines", "activations", "changes")
JOURNAL = "PERSIST"  # making and deleting a journal each time would hold up the store's own syncs
EVERY_S, RETRY_S = 0.5, 60.0


@contextmanager
def editing(state_dir: Path) -> Iterator[sqlite3.Connection]:
    """How a command changes the store, whether or not the daemon runs: one transaction, then the second copy."""
    with closing(connect(state_dir)) as db:
        try:
            with transaction(db):
                yield db
        except sqlite3.OperationalError as error:
            raise InputError(f"{state_dir / STORE}: {error}") from error
        mirror(state_dir)


def mirror(state_dir: Path) -> bool:
    """Bring the second copy up to date. A failure is logged and no more, since the store itself has the change."""
    try:
        with closing(connect(state_dir)) as db:
            _copy(db, state_dir, "main", "reserve")
    except (sqlite3.Error, OSError, InputError) as error:
        log.error("the second copy %s is behind: %s", state_dir / RESERVE, error)
        return False
    return True


class Follower:
    """The daemon's use of `mirror`. A copy takes several syncs, so it has a thread, and no frame waits for it."""

    def __init__(self, state_dir: Path) -> None:
        self.behind = False
        self._state_dir = state_dir
        self._thread: threading.Thread | None = None
        self._next_at = 0.0

    def keep_up(self) -> None:
        if self.behind and time.monotonic() >= self._next_at and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._catch_up, name="second copy", daemon=True)
            self._thread.start()

    def finish(self) -> None:
        if self._thread:
            self._thread.join()
        self._catch_up()

    def _catch_up(self) -> None:
        if self.behind:
            self.behind = False
            if mirror(self._state_dir):
                self._next_at = time.monotonic() + EVERY_S
            else:
                self.behind, self._next_at = True, time.monotonic() + RETRY_S


def open_recovering(state_dir: Path, now_ns: int, still_busy: Callable[[], None]) -> sqlite3.Connection:
    """For the holder of the lock: check both files, set a damaged one aside, and fill each from the other."""
    if cause := _damage(state_dir / RESERVE, still_busy):
        log.error("the second copy is damaged (%s), and is made anew", cause)
        set_aside(state_dir, RESERVE)
    notes = []
    if cause := _damage(state_dir / STORE, still_busy):
        notes.append(f"the store was damaged ({cause}) and is set aside as {set_aside(state_dir, STORE).name}")
    db = open_file(state_dir / STORE)
    if _take_back(db, state_dir):
        notes = notes or ["the store had lost its latest writes"]
        notes.append("baselines, alarms and activated models are back from the second copy")
    if notes:
        log.critical("%s", "; ".join(notes))
        with transaction(db):
            history.add_change(db, history.Change(time_ns=now_ns, kind="recovery", note="; ".join(notes)))
    mirror(state_dir)
    return db


def _take_back(db: sqlite3.Connection, state_dir: Path) -> bool:
    try:
        return (state_dir / RESERVE).exists() and _copy(db, state_dir, "reserve", "main") > 0
    except sqlite3.IntegrityError:
        log.error("the second copy belongs to another store, and is set aside as %s", set_aside(state_dir, RESERVE))
        return False


def set_aside(state_dir: Path, name: str) -> Path:
    """Rename a database and its journals, so that they still open together. Only under `exclusive`."""
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    while (aside := state_dir / f"set-aside-{stamp}-{name}").exists():
        stamp += "+"
    for suffix in ("-wal", "-shm", "-journal", ""):
        with suppress(FileNotFoundError):
            (state_dir / f"{name}{suffix}").rename(f"{aside}{suffix}")
    return aside


def _damage(file: Path, still_busy: Callable[[], None]) -> str | None:
    if not file.exists():
        return None
    if not file.stat().st_size:
        # A process that was killed while it made the very first store leaves no second copy.
        return "the file is empty" if file.with_name(RESERVE).exists() else None
    try:
        with closing(_open(file)) as db:
            db.set_progress_handler(still_busy, 1_000_000)
            verdict: str = db.execute("PRAGMA quick_check(1)").fetchone()[0]
    except DamagedStoreError as error:
        return str(error.__cause__)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise InputError(f"{file}: {error}") from error
        return str(error)
    return None if verdict == "ok" else verdict.splitlines()[-1]


def _open(file: Path) -> sqlite3.Connection:
    return open_file(file, journal=JOURNAL if file.name == RESERVE else "WAL")


def _copy(db: sqlite3.Connection, state_dir: Path, source: str, target: str) -> int:
    """Append the rows that `target` lacks, with the alarm state of the paths they concern. Returns their number."""

    def lacking(table: str) -> str:
        return f"FROM {source}.{table} WHERE id > (SELECT coalesce(max(id), 0) FROM {target}.{table})"

    _open(state_dir / RESERVE).close()
    db.execute("ATTACH ? AS reserve", (str(state_dir / RESERVE),))
    try:
        db.execute(f"PRAGMA reserve.journal_mode = {JOURNAL}")
        db.execute("BEGIN")  # not IMMEDIATE, which would lock the source too
        with db:
            db.execute(
                f"""INSERT INTO {target}.paths (id, node, path, alarms)
                SELECT id, node, path, alarms FROM {source}.paths WHERE id IN (
                    SELECT path_id {lacking("events")} UNION SELECT path_id {lacking("baselines")})
                ON CONFLICT (id) DO UPDATE SET alarms = excluded.alarms"""
            )
            return sum(db.execute(f"INSERT INTO {target}.{name} SELECT * {lacking(name)}").rowcount for name in TABLES)
    finally:
        db.execute("DETACH reserve")

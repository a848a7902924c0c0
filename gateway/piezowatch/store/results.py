"""Results, and the archive of raw frames behind them."""

import zlib
from collections.abc import Iterator
from sqlite3 import Connection, Cursor
from typing import NamedTuple

from msgspec.structs import astuple

from piezowatch.assessment.result import Result
from piezowatch.protocol.codec import INT16, decode
from piezowatch.protocol.frame import Frame
from piezowatch.store.database import number

_COLUMNS = ("path_id", "time_ns", "frame_id", "node_time", "digest", *Result.__struct_fields__[2:])
_INSERT = f"INSERT OR IGNORE INTO results ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"


class Archived(NamedTuple):
    """`time_ns` is its result's; `node_time` tells whether that is the node's own or the time of receipt."""

    frame: Frame
    time_ns: int
    node_time: bool


def digest(frame: Frame) -> int:
    """Tells frames with the same numbers apart by content, whichever encoding they came in."""
    samples = frame.samples if frame.samples.dtype == INT16 else frame.samples.astype(INT16)
    temperature = int((frame.temperature_c or 0) * 1000)
    return zlib.crc32(samples.data) ^ ((frame.time_ns or 0) + temperature) % 2_147_483_647


def add_result(
    cursor: Cursor, path_id: int, time_ns: int, frame_id: int, node_time: bool, digest: int, result: Result
) -> int | None:
    """The time that it is stored under, which no other result of its path shares. None if the frame is a duplicate."""
    values = astuple(result)[2:]
    while not cursor.execute(_INSERT, (path_id, time_ns, frame_id, int(node_time), digest, *values)).rowcount:
        db = cursor.connection
        same = "SELECT 1 FROM results WHERE path_id = ? AND boot = ? AND seq = ? AND digest = ?"
        if number(db, same, path_id, result.boot, result.seq, digest):
            return None
        last_near = "SELECT max(time_ns) FROM results WHERE path_id = ? AND time_ns BETWEEN ? AND ?"
        time_ns = max(time_ns, number(db, last_near, path_id, time_ns, time_ns + 10**6)) + 1
    return time_ns


def frame(db: Connection, frame_id: int) -> Frame | None:
    """The frame behind a result, unless it has been shed."""
    row = db.execute("SELECT payload FROM frames WHERE id = ?", (frame_id,)).fetchone()
    return decode(row[0]) if row else None


def archive(db: Connection, since_ns: int = 0, until_ns: int = 2**63 - 1) -> Iterator[Archived]:
    """The raw frames still held, in order of arrival."""
    for payload, time_ns, node_time in db.execute(
        """SELECT payload, time_ns, node_time FROM frames LEFT JOIN results USING (path_id, time_ns)
        WHERE time_ns >= ? AND time_ns < ? ORDER BY frames.id""",
        (since_ns, until_ns),
    ):
        yield Archived(decode(payload), time_ns, bool(node_time))

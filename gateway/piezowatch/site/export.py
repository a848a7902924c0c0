"""The store's tables as CSV, and its raw frames as they can be read back."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from sqlite3 import Connection
from typing import TextIO

from msgspec.structs import replace

from piezowatch.alarms.machine import PathKey
from piezowatch.assessment.result import Result
from piezowatch.protocol.codec import decode
from piezowatch.protocol.frame import Frame
from piezowatch.store import history

_TEXTS = ("node", "path", "reason", "model", "who", "note", "before", "after")
_WITHIN = "time_ns >= :since AND time_ns < :until"
_COLUMNS = {
    "results": ("node", "path", "time_utc", "time_ns", "node_time", *Result.__struct_fields__[2:]),
    "alarms": ("node", "path", "time_utc", "time_ns", "alarm", "state", "boot", "seq", "who", "note", "until_ns"),
    "changes": ("node", "path", "time_utc", "time_ns", "kind", "before", "after", "who", "note"),
}
TABLES = tuple(_COLUMNS)
WAVEFORMS = ("frames", "alarm-frames", "baselines")


def _cell(column: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, so such text gets the apostrophe that marks it as text."""
    if column == "time_utc":
        return "strftime('%Y-%m-%d %H:%M:%S', time_ns / 1000000000, 'unixepoch')"
    if column in _TEXTS:
        first = f"substr(ltrim({column}, ' ' || char(9, 10, 13)), 1, 1)"
        return f"CASE WHEN {first} IN ('=', '+', '-', '@') THEN '''' || {column} ELSE {column} END"
    return column


def write_table(db: Connection, table: str, paths: Mapping[PathKey, int], since: int, until: int, out: TextIO) -> int:
    """Path by path in order of time, and returns the number of rows. Changes to the whole site come first."""
    cells = ", ".join(map(_cell, _COLUMNS[table]))
    if table == "changes":
        query = f"SELECT {cells} FROM changes WHERE node IS :node AND path IS :path AND {_WITHIN} ORDER BY time_ns, id"
        changed = set(db.execute("SELECT node, path FROM changes"))
        owners: list[dict[str, object]] = [{"node": None, "path": None}]
        owners += [{"node": node, "path": path} for node, path in paths if (node, path) in changed]
    else:
        query = f"""SELECT {cells} FROM {"events" if table == "alarms" else table} JOIN paths ON paths.id = path_id
            WHERE path_id = :id AND {_WITHIN} ORDER BY time_ns"""
        owners = [{"id": path_id} for path_id in paths.values()]
    writer, count = csv.writer(out), 0
    writer.writerow(_COLUMNS[table])
    for owner in owners:
        cursor = db.execute(query, owner | {"since": since, "until": until})
        while rows := cursor.fetchmany(1000):
            writer.writerows(rows)
            count += len(rows)
    return count


def open_table(file: Path) -> TextIO:
    """With the mark by which a spreadsheet knows UTF-8."""
    return file.open("w", encoding="utf-8-sig", newline="")


def waveforms(db: Connection, kind: str, paths: Mapping[PathKey, int], since: int, until: int) -> Iterator[Frame]:
    """Each frame carries the time that it is stored under, so that `replay` can follow nodes without a clock."""
    if kind == "baselines":
        for key, dates in history.baseline_dates(db).items():
            if key in paths:
                yield from history.load_baseline(db, history.baseline_at(dates, until - 1)).frames
        return
    source = {
        "frames": "SELECT r.*, payload FROM results r CROSS JOIN frames ON frames.id = frame_id",
        "alarm-frames": "SELECT *, 1 AS node_time FROM events WHERE payload NOT NULL",
    }[kind]
    query = f"SELECT time_ns, node_time, payload FROM ({source}) WHERE path_id = :id AND {_WITHIN} ORDER BY time_ns"
    for path_id in paths.values():
        yield from _dated(db.execute(query, {"id": path_id, "since": since, "until": until}))


def _dated(rows: Iterable[tuple[int, int, bytes]]) -> Iterator[Frame]:
    for time_ns, node_time, payload in rows:
        frame = decode(payload)
        yield frame if node_time and frame.time_ns else replace(frame, time_ns=time_ns)

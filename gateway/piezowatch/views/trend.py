"""A path's results over a period, averaged in SQLite so that memory does not grow with the record."""

from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from piezowatch.alarms.machine import SECOND_NS
from piezowatch.views.overview import Reading

SKETCH_POINTS = 24
MEANS = (*Reading.__struct_fields__[1:], "temperature_c", "coupling")
COLUMNS = ("frames", "readings", "unexplained", "time_s", *MEANS)
_SLICE = f"""SELECT count(*), count(depth_mm), total(status = 'unexplained'), avg(time_ns) / 1e9,
    {", ".join(f"avg({name})" for name in MEANS)}
    FROM results WHERE path_id = ? AND time_ns >= ? AND time_ns < ?"""


@dataclass(frozen=True)
class Trend:
    """One row for each slice of the period that has frames. `trend[name]` is one of `COLUMNS`, NaN where unknown."""

    start_s: float
    end_s: float
    rows: NDArray[np.float64]

    def __getitem__(self, column: str) -> NDArray[np.float64]:
        return self.rows[:, COLUMNS.index(column)]


def trend(db: Connection, path_id: int, start_ns: int, end_ns: int, slices: int = 200) -> Trend:
    # A query a slice reads the table in its own order. GROUP BY would sort it, in a temporary file.
    step = (end_ns - start_ns) // slices + 1
    rows = [
        db.execute(_SLICE, (path_id, edge, min(edge + step, end_ns))).fetchone()
        for edge in range(start_ns, end_ns, step)
    ]
    table = np.array([row for row in rows if row[0]], float).reshape(-1, len(COLUMNS))
    return Trend(start_ns / SECOND_NS, end_ns / SECOND_NS, table)


def extent(db: Connection, path_id: int) -> tuple[int, int] | None:
    """The times of the path's first and last results."""
    first, last = db.execute(
        """SELECT (SELECT min(time_ns) FROM results WHERE path_id = ?1),
            (SELECT max(time_ns) FROM results WHERE path_id = ?1)""",
        (path_id,),
    ).fetchone()
    return None if first is None else (first, last)


def sampled_depths(db: Connection, path_id: int, start_ns: int, end_ns: int, last_ns: int) -> NDArray[np.float64]:
    """A sketch at a look-up a point: the depth at evenly spaced times, and NaN after the last result."""
    query = "SELECT depth_mm FROM results WHERE path_id = ? AND time_ns <= ? ORDER BY time_ns DESC LIMIT 1"
    times = (start_ns + (end_ns - start_ns) * n // (SKETCH_POINTS - 1) for n in range(SKETCH_POINTS))
    return np.array([db.execute(query, (path_id, t)).fetchone()[0] if t <= last_ns else None for t in times], float)

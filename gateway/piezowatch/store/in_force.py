"""What the daemon last worked by, so that it can record a change made in the settings or by an upgrade."""

from sqlite3 import Connection

InForce = dict[tuple[str, str, str], str]  # by kind, node and path


def read(db: Connection) -> InForce:
    return {row[:3]: row[3] for row in db.execute("SELECT kind, node, path, value FROM in_force")}


def write(db: Connection, values: InForce) -> None:
    db.execute("DELETE FROM in_force")
    db.executemany("INSERT INTO in_force VALUES (?, ?, ?, ?)", ((*key, value) for key, value in values.items()))

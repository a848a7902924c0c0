"""The terms on which each path has been watched over time, and what each model said of itself. They only grow."""

from collections import defaultdict
from functools import lru_cache
from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from piezowatch.alarms.machine import PathKey
from piezowatch.alarms.rules import Rules
from piezowatch.assessment.estimator import ValidRange


class Terms(NamedTuple):
    since_ns: int
    model: str
    rules: Rules
    label: str | None


class ModelCard(msgspec.Struct, frozen=True):
    """`detection_limit` has pairs of a porosity and the least depth that is found 95 % of the time in simulation."""

    facts: dict[str, str]
    detection_limit: list[tuple[float, float]]
    valid_range: ValidRange


def record(db: Connection, key: PathKey, terms: Terms) -> None:
    """Unless they are the path's last terms already."""
    last = "SELECT model, rules, label FROM terms WHERE node = ? AND path = ? ORDER BY id DESC LIMIT 1"
    values = terms.model, msgspec.json.encode(terms.rules).decode(), terms.label
    if values != db.execute(last, key).fetchone():
        db.execute("INSERT INTO terms VALUES (NULL, ?, ?, ?, ?, ?, ?)", (*key, terms.since_ns, *values))


def of_paths(db: Connection) -> dict[PathKey, list[Terms]]:
    """Oldest first. Terms from after the clock was set back count from those before them."""
    found: dict[PathKey, list[Terms]] = defaultdict(list)
    query = "SELECT node, path, since_ns, model, CAST(rules AS BLOB), label FROM terms ORDER BY id"
    for node, path, since_ns, model, stored, label in db.execute(query):
        own = found[node, path]
        own.append(Terms(max(since_ns, own[-1].since_ns) if own else since_ns, model, _rules(stored), label))
    return found


@lru_cache(maxsize=256)
def _rules(stored: bytes) -> Rules:
    return msgspec.json.decode(stored, type=Rules)


def add_card(db: Connection, model: str, card: ModelCard) -> None:
    db.execute("INSERT OR IGNORE INTO model_cards VALUES (NULL, ?, ?)", (model, msgspec.json.encode(card).decode()))


def card(db: Connection, model: str) -> ModelCard | None:
    row = db.execute("SELECT CAST(card AS BLOB) FROM model_cards WHERE model = ?", (model,)).fetchone()
    return msgspec.json.decode(row[0], type=ModelCard) if row else None

"""Records a change of model or alarm settings that came by the settings file or an upgrade."""

from itertools import product
from sqlite3 import Connection
from typing import Literal

import msgspec

from piezowatch.settings import AlarmSettings
from piezowatch.store import in_force
from piezowatch.store.history import Change, add_change
from piezowatch.views.models import Models

SITE = ("", "")
ACTIVATED = ("activated", *SITE)


def record_changes(db: Connection, models: Models, now_ns: int) -> None:
    settings = models.settings
    now: in_force.InForce = {
        ("model", *SITE): models.default.id,
        ("settings", *SITE): _words(settings.alarms),
    }
    now |= {("model", *key): bundle.id for key, bundle in models.by_path.items()}
    now |= {("settings", e.node, e.path): _words(e.alarms) for e in settings.paths if e.alarms.given()}
    now[ACTIVATED] = repr(models.activated)
    before = in_force.read(db)
    if now == before:
        return
    # An activation is recorded by the command that made it, with who and why.
    kinds: list[Literal["model", "settings"]] = ["settings"] if before else []
    if before.get(ACTIVATED) == now[ACTIVATED]:
        kinds.append("model")
    for kind, (node, path) in product(kinds, sorted({key[1:] for key in before.keys() | now.keys()})):
        old, new = (
            values.get((kind, node, path), values.get((kind, *SITE), "unknown") if kind == "model" else "defaults")
            for values in (before, now)
        )
        if old != new:
            note = "the settings or the installed release changed"
            scope = {"node": node or None, "path": path or None}
            add_change(db, Change(time_ns=now_ns, kind=kind, before=old, after=new, note=note, **scope))
    in_force.write(db, now)


def _words(alarms: AlarmSettings) -> str:
    return msgspec.json.encode(alarms.given()).decode() if alarms.given() else "defaults"

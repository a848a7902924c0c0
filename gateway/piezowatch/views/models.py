"""The bundle and the alarm rules in force for each path."""

from sqlite3 import Connection

import msgspec

from piezowatch.alarms.rules import Rules
from piezowatch.assessment.bundle import Bundle, load_bundle
from piezowatch.settings import AlarmSettings, Settings
from piezowatch.store import history


class Models:
    """Loads and self-tests every bundle in use, or raises `InputError`. Without `db`, only the settings count.

    A path's own activated bundle comes first, then its setting, the site's activated bundle and the site's setting.
    """

    def __init__(self, settings: Settings, db: Connection | None = None) -> None:
        self.settings = settings
        self._configured = settings.by_path()
        self.activated = history.activated_bundles(db) if db else {}
        places: dict[tuple[str, str] | None, str] = {None: settings.model}
        places |= {key: entry.model for key, entry in self._configured.items() if entry.model}
        places |= {scope: str(settings.state_dir / folder) for scope, folder in self.activated.items()}
        loaded = {place: load_bundle(place) for place in set(places.values())}
        for bundle in loaded.values():
            bundle.self_test()
        self.default = loaded[places[None]]
        self.by_path = {key: loaded[place] for key, place in places.items() if key}
        self._rules: dict[tuple[str, AlarmSettings], Rules] = {}

    def bundle(self, node: str, path: str) -> Bundle:
        return self.by_path.get((node, path), self.default)

    def rules(self, node: str, path: str, bundle: Bundle | None = None) -> Rules:
        """The bundle's thresholds, under the site's settings, under the path's. `bundle` stands in for its own."""
        bundle, entry = bundle or self.bundle(node, path), self._configured.get((node, path))
        own = entry.alarms if entry else AlarmSettings()
        if (bundle.id, own) not in self._rules:
            given = self.settings.alarms.given() | own.given()
            self._rules[bundle.id, own] = msgspec.structs.replace(bundle.manifest.thresholds.rules(), **given)
        return self._rules[bundle.id, own]

"""The settings file. An unknown key or a bad value is named."""

from piezowatch.settings.connections import Http, InfluxDB, Mqtt, Secret, Tls
from piezowatch.settings.file import load_settings
from piezowatch.settings.paths import MAX_PATHS, AlarmSettings, Group, PathSettings
from piezowatch.settings.site import Drawing, Settings

__all__ = [
    "MAX_PATHS",
    "AlarmSettings",
    "Drawing",
    "Group",
    "Http",
    "InfluxDB",
    "Mqtt",
    "PathSettings",
    "Secret",
    "Settings",
    "Tls",
    "load_settings",
]

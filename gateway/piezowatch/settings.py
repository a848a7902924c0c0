"""The settings file. An unknown key or a bad value is named; secrets stay in files of their own until they are used."""

import os
import re
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import msgspec
import yaml
from msgspec import Meta

from piezowatch.alarms.rules import Threshold
from piezowatch.errors import InputError
from piezowatch.protocol.codec import Name

MAX_PATHS = 10_000
MAX_FILE_BYTES = 8 << 20
MAX_DEPTH = 20

Text = Annotated[str, Meta(min_length=1)]
Seconds = Annotated[float, Meta(ge=0.1, le=1e9)]


class Secret:
    """The name of a file that holds a secret: a systemd credential, or else a path from the settings' folder."""

    def __init__(self, name: str, folder: Path) -> None:
        credentials = os.environ.get("CREDENTIALS_DIRECTORY")
        self.file = Path(credentials, name) if credentials and Path(credentials, name).exists() else folder / name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and self.file == other.file

    def read(self) -> str:
        try:
            secret = self.file.read_text(encoding="utf-8-sig").strip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
            raise InputError(f"{self.file}: {cause}") from None
        if not secret or not secret.isprintable():
            raise InputError(f"{self.file}: a secret's file holds one line of text")
        return secret


class _Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Tls(_Section, frozen=True, kw_only=True):
    """Without `ca_file`, the system's authorities vouch for the server. Verification cannot be turned off."""

    ca_file: Secret | None = None
    cert_file: Secret | None = None
    key_file: Secret | None = None

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")


class Mqtt(_Section, frozen=True, kw_only=True):
    host: Text = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    version: Literal["3.1.1", "5"] = "3.1.1"
    client_id: Text | None = None
    username: Text | None = None
    password_file: Secret | None = None
    tls: Tls | bool = False

    def __post_init__(self) -> None:
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs `username`")

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)


class InfluxDB(_Section, frozen=True, kw_only=True):
    """`database` is the bucket in version 2."""

    url: str
    version: Literal[1, 2, 3] = 1
    database: Text = "piezowatch"
    retention_policy: Text | None = None
    username: Text | None = None
    password_file: Secret | None = None
    org: Text | None = None
    token_file: Secret | None = None
    ca_file: Secret | None = None
    timeout_s: Annotated[float, Meta(ge=0.1, le=600)] = 20.0

    def __post_init__(self) -> None:
        if "@" in self.url or "?" in self.url:
            raise ValueError("`url` takes no user, password or query: use `password_file` or `token_file`")
        if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/\S*)?", self.url):
            raise ValueError("`url` is http:// or https://, a host and a port, such as http://127.0.0.1:8086")
        foreign = ("org", "token_file") if self.version == 1 else ("retention_policy", "username", "password_file")
        if unused := [key for key in foreign if getattr(self, key)]:
            raise ValueError(f"`{unused[0]}` does not apply to version {self.version}")
        if bool(self.password_file) != bool(self.username):
            raise ValueError("`username` and `password_file` go together")
        if self.ca_file and not self.url.startswith("https://"):
            raise ValueError("`ca_file` needs a `url` that starts with https://")


class Http(_Section, frozen=True, kw_only=True):
    listen: str = "127.0.0.1:9480"

    def __post_init__(self) -> None:
        host, _, port = self.listen.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 65536):
            raise ValueError("`listen` is an address and a port, such as 127.0.0.1:9480")

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)


class Store(_Section, frozen=True, kw_only=True):
    max_mb: Annotated[int, Meta(ge=4, le=10**7)] = 2000


class AlarmSettings(_Section, frozen=True, kw_only=True):
    """What a site or a path changes in its alarm `Rules`."""

    warning: Threshold | None = None
    critical: Threshold | None = None
    raise_after: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    clear_after: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    deadband_pct: Annotated[float, Meta(ge=0, le=50)] | None = None
    interval_s: Seconds | None = None

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in msgspec.structs.asdict(self).items() if value is not None}


class PathSettings(_Section, frozen=True, kw_only=True):
    node: Name
    path: Name = "a"
    label: Annotated[str, Meta(max_length=200)] | None = None
    model: Text | None = None
    alarms: AlarmSettings = AlarmSettings()


class Settings(_Section, frozen=True, kw_only=True):
    site: Name
    state_dir: Path = Path("/var/lib/piezowatch")
    model: Text = "deck"
    mqtt: Mqtt = Mqtt()
    influxdb: InfluxDB | None = None
    http: Http = Http()
    store: Store = Store()
    alarms: AlarmSettings = AlarmSettings()
    paths: Annotated[tuple[PathSettings, ...], Meta(max_length=MAX_PATHS)] = ()
    heartbeat_s: Seconds = 60.0

    def __post_init__(self) -> None:
        for (node, path), count in Counter((entry.node, entry.path) for entry in self.paths).items():
            if count > 1:
                raise ValueError(f"`paths` lists {node}/{path} twice")

    def by_path(self) -> dict[tuple[str, str], PathSettings]:
        return {(entry.node, entry.path): entry for entry in self.paths}


def load_settings(file: Path) -> Settings:
    """Relative paths in the file are taken from its folder."""
    folder = file.absolute().parent

    def locate(kind: type, name: object) -> Path | Secret:
        if not isinstance(name, str) or not name:
            raise TypeError("Expected the name of a file or folder")
        return Secret(name, folder) if kind is Secret else folder / Path(name).expanduser()

    try:
        with file.open("rb") as stream:
            text = stream.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES or _too_deep(text):
            raise InputError(f"{file}: a settings file may have {MAX_FILE_BYTES >> 20} MiB and {MAX_DEPTH} levels")
        settings = msgspec.convert(yaml.load(text, _TextLoader) or {}, Settings, strict=False, dec_hook=locate)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        odd_spaces = b"\t" in text or "\N{NO-BREAK SPACE}".encode() in text
        hint = " (the file has tabs or no-break spaces, where YAML needs plain ones)" if odd_spaces else ""
        raise InputError(f"{file}, line {line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise InputError(f"{file}: {' '.join(str(error).replace('`$.', '`').split())}") from None
    paths = [
        msgspec.structs.replace(entry, model=_model_from(folder, entry.model)) if entry.model else entry
        for entry in settings.paths
    ]
    return msgspec.structs.replace(settings, model=_model_from(folder, settings.model), paths=tuple(paths))


def _too_deep(text: bytes) -> bool:
    """Asked first, because libyaml builds its tree by recursion in C."""
    events = yaml.parse(text, _TextLoader)
    steps = (isinstance(e, yaml.CollectionStartEvent) - isinstance(e, yaml.CollectionEndEvent) for e in events)
    return any(depth > MAX_DEPTH for depth in accumulate(steps))


def _model_from(folder: Path, model: str) -> str:
    from piezowatch.assessment.bundle import BUILT_IN  # slow to import, so not before the file has proved sound

    name = model.lower()
    return name if name.isalnum() and (BUILT_IN / name).is_dir() else str(folder / Path(model).expanduser())


class _TextLoader(yaml.CSafeLoader):
    """Leaves each value as text for the schema to read, so that the node `007` is not 7 and the site `no` not False."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

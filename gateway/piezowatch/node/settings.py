"""A node's own settings file."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from piezowatch.errors import InputError
from piezowatch.protocol.codec import Name
from piezowatch.protocol.frame import Drive
from piezowatch.recordings.scope_time import pretrigger_of
from piezowatch.recordings.scope_volts import volts_per_value
from piezowatch.settings import Mqtt
from piezowatch.settings.section import Seconds, Section, Text

Positive = Annotated[float, Meta(gt=0, le=1e6)]

LONGEST_PULSE_S = 400e-6
HIGHEST_DRIVE_HZ = 500e3


class Wiring(Section, frozen=True, kw_only=True):
    """The sockets of a path's actuator and sensor."""

    path: Name = "a"
    output: Annotated[int, Meta(ge=1, le=2)] = 1
    input: Annotated[int, Meta(ge=1, le=2)] = 1


class RedPitaya(Section, frozen=True, kw_only=True):
    """`amplifier_gain` is the actuator's volts for each volt that the board is told to give."""

    host: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_.-]{1,253}\Z")]
    port: Annotated[int, Meta(ge=1, le=65535)] = 5000
    amplifier_gain: Positive
    preamplifier_gain: Positive = 1.0
    jumpers: Literal["LV", "HV"] = "LV"
    interval_s: Seconds = 3600.0
    shots: Annotated[int, Meta(ge=1, le=256)] = 16
    timeout_s: Annotated[float, Meta(ge=0.1, le=60)] = 10.0
    paths: Annotated[tuple[Wiring, ...], Meta(min_length=1, max_length=4)] = (Wiring(),)

    def __post_init__(self) -> None:
        if len({wiring.path for wiring in self.paths}) < len(self.paths):
            raise ValueError("two of `paths` have the same `path`")
        if len({(wiring.output, wiring.input) for wiring in self.paths}) < len(self.paths):
            raise ValueError("two of `paths` have the same `output` and `input`")


class Folder(Section, frozen=True, kw_only=True):
    """The keys after `settle_s` are `publish`'s options for oscilloscope files."""

    path: Path
    pattern: Annotated[str, Meta(pattern=r"\A[^/]+\Z")] = "*"
    settle_s: Seconds = 10.0
    channels: Annotated[dict[Name, Annotated[int, Meta(ge=1)]], Meta(min_length=1)] | None = None
    drive_channel: Annotated[int, Meta(ge=1)] | None = None
    pretrigger: Text | None = None
    unit: Text | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    sample_rate_hz: Annotated[float, Meta(ge=1, le=1e12)] | None = None

    def __post_init__(self) -> None:
        if self.pretrigger and self.drive_channel:
            raise ValueError("give `pretrigger` or `drive_channel`: each sets time zero")
        if self.channels and len(set(self.channels.values())) < len(self.channels):
            raise ValueError("`channels` gives one channel to two paths")
        for key, check in (("pretrigger", pretrigger_of), ("unit", volts_per_value)):
            try:
                if value := getattr(self, key):
                    check(value)
            except InputError as error:
                raise ValueError(f"`{key}`: {error}") from None


class Thermometer(Section, frozen=True, kw_only=True):
    one_wire: Path | None = None
    command: tuple[Text, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.one_wire) == bool(self.command):
            raise ValueError("give one of `one_wire` and `command`")


class NodeSettings(Section, frozen=True, kw_only=True):
    site: Name
    node: Name
    state_dir: Path = Path("/var/lib/piezowatch-node")
    queue_mb: Annotated[float, Meta(ge=0.01, le=1000)] = 200.0
    resend_after_s: Seconds = 30.0
    mqtt: Mqtt = Mqtt()
    drive: Drive | None = None
    drive_v: Positive | None = None
    red_pitaya: RedPitaya | None = None
    folder: Folder | None = None
    thermometer: Thermometer | None = None

    def __post_init__(self) -> None:
        if bool(self.red_pitaya) == bool(self.folder):
            raise ValueError("a node has one source: give one of `red_pitaya` and `folder`")
        if self.red_pitaya:
            if not self.drive or not self.drive_v:
                raise ValueError("`red_pitaya` needs `drive` and `drive_v`: the pulse to fire, and its volts")
            if self.drive_v > self.red_pitaya.amplifier_gain:
                raise ValueError("`drive_v` is more than `amplifier_gain` times the 1 V that the board can give")
            if self.drive.duration_s > LONGEST_PULSE_S or self.drive.frequency_hz > HIGHEST_DRIVE_HZ:
                raise ValueError(
                    f"`drive` may last {LONGEST_PULSE_S * 1e6:.0f} µs, at up to {HIGHEST_DRIVE_HZ:,.0f} Hz: "
                    "`frequency_hz` is in Hz, such as 55000"
                )

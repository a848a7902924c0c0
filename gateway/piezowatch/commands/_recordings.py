"""What the commands that read recordings share."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import click
import msgspec

from piezowatch.commands._arguments import Moment
from piezowatch.errors import InputError
from piezowatch.protocol.codec import Name
from piezowatch.protocol.frame import Drive, Frame
from piezowatch.recordings.files import holds_frames
from piezowatch.recordings.scope import ScopeOptions
from piezowatch.recordings.scope_time import TIME_UNITS, pretrigger_of
from piezowatch.recordings.scope_volts import volts_per_value
from piezowatch.recordings.units import HERTZ, amount, size_of


class Within(click.FloatRange):
    """A range that NaN does not slip through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


Channel = Annotated[int, msgspec.Meta(ge=1)]
CELSIUS = Within(-60, 100)


class Checked(click.ParamType[str]):
    """Text that `check` raises no InputError for."""

    def __init__(self, name: str, check: Callable[[str], object]) -> None:
        self.name, self._check = name, check

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            self._check(value)
        except InputError as error:
            self.fail(f"{error}.", param, ctx)
        return str(value)


def _channels(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    parts = [part.strip().partition("=") for text in given for part in text.split(",")] or [("1", "", "")]
    try:
        channels = msgspec.convert([number for number, _, _ in parts], tuple[Channel, ...], strict=False)
        paths = msgspec.convert([name for _, named, name in parts if named], tuple[Name, ...])
    except msgspec.ValidationError:
        raise click.BadParameter("give a number from 1, or one with its path's name, as in 2=north.") from None
    if len(set(channels)) < len(channels) or len(set(paths)) not in (0, len(channels)) or len(channels) > 26:
        raise click.BadParameter("give up to 26 channels, each once, and either no names or a different one for each.")
    return {"channels": channels, "paths": paths}


def _drive(_context: click.Context, _option: click.Parameter, text: str | None) -> Drive | None:
    if text is None:
        return None
    try:
        shape, frequency, half_waves = text.split(",")
        value, unit = amount(frequency) or (0, "")
        fields = {"shape": shape.lower(), "frequency_hz": value * (size_of(unit, HERTZ) or 0), "half_waves": half_waves}
        drive = msgspec.convert(fields, Drive, strict=False)
    except ValueError:
        raise click.BadParameter("give sine, hann or square, a frequency and the half-waves: hann,55kHz,6.") from None
    if drive.frequency_hz < 1000:
        raise click.BadParameter(f"{drive.frequency_hz:g} Hz is no ultrasound: write the unit, as in 55kHz.")
    return drive


def _date(context: click.Context, option: click.Parameter, text: str | None) -> dict[str, Any]:
    if text == "file":
        return {"dated_by_file": True}
    return {"time_ns": Moment().convert(text, option, context)} if text else {}


_PLAIN = ("time_unit", "sample_rate_hz", "unit", "pretrigger", "drive_channel", "drive", "temperature_c")
_SCOPE_OPTIONS = (
    click.option(
        "--channel",
        multiple=True,
        callback=_channels,
        metavar="N[=PATH]",
        help="An export's channel, from 1, not counting index and time columns. Several are the paths a, b and so on.",
    ),
    click.option("--time-unit", type=click.Choice(list(TIME_UNITS)), help="The unit of its time column."),
    click.option(
        "--sample-rate", "sample_rate_hz", type=Within(1, 1e12), metavar="HZ", help="Its rate, if it gives no times."
    ),
    click.option(
        "--unit", type=Checked("unit", volts_per_value), help="The unit of its values, as mV, or a count's, as 0.5mV."
    ),
    click.option(
        "--pretrigger",
        type=Checked("span", pretrigger_of),
        help="How much of it comes before the drive: 150us, 50%, or 300 for a count of samples.",
    ),
    click.option(
        "--drive-channel", type=click.IntRange(1), metavar="N", help="Take time zero from the drive on this channel."
    ),
    click.option("--drive", callback=_drive, metavar="SHAPE,HZ,N", help="Its pulse, in N half-waves: hann,55kHz,6."),
    click.option(
        "--temperature", "temperature_c", type=CELSIUS, metavar="C", help="The concrete's, when it was taken."
    ),
    click.option("--date", callback=_date, help="When it was taken: a time in UTC, or `file` for when it was saved."),
)


def scope_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options for oscilloscope files, and passes them on as one argument, `scope`."""

    @functools.wraps(command)
    def with_scope(channel: dict[str, Any], date: dict[str, Any], **others: Any) -> None:
        own = {name: others.pop(name) for name in _PLAIN}
        scope = ScopeOptions(**channel, **date, **own)
        if scope.pretrigger is not None and scope.drive_channel:
            raise click.UsageError("give --pretrigger or --drive-channel: each sets time zero")
        command(scope=scope, **others)

    for option in reversed(_SCOPE_OPTIONS):
        option(with_scope)
    return with_scope


def title_of(file: Path, frame: Frame, scope: ScopeOptions) -> str:
    """How people know a recording: a node's by its path and number, an oscilloscope's by its file."""
    if holds_frames(file):
        return f"{frame.node}/{frame.path} #{frame.seq}"
    path = f", path {frame.path}" if len(scope.channels) > 1 else ""
    return f"{file}{path}, segment {frame.seq + 1}" if frame.seq else f"{file}{path}"

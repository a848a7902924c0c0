"""What the commands that read recordings share."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from piezowatch.protocol.frame import Frame
from piezowatch.recordings.scope import TIME_UNITS, ScopeOptions


class Within(click.FloatRange):
    """A range that NaN does not slip through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def scope_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options for oscilloscope files, and passes them on as one argument, `scope`."""

    @click.option(
        "--channel",
        type=click.IntRange(1),
        default=1,
        metavar="N",
        help="An oscilloscope file's channel, from 1, not counting index and time columns.",
    )
    @click.option("--time-unit", type=click.Choice(list(TIME_UNITS)), help="The unit of its time column.")
    @click.option("--sample-rate", type=Within(1, 1e12), metavar="HZ", help="Its sample rate, if it gives no times.")
    @functools.wraps(command)
    def with_scope(channel: int, time_unit: str | None, sample_rate: float | None, **others: Any) -> None:
        command(scope=ScopeOptions(channel, time_unit, sample_rate), **others)

    return with_scope


def title_of(file: Path, frame: Frame) -> str:
    """How people know a recording: a node's by its path and number, an oscilloscope's by its file."""
    return f"{frame.node}/{frame.path} #{frame.seq}" if frame.adc_bits else str(file)

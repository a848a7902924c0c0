"""Alarm events on a terminal."""

import time
from collections.abc import Iterable

import click
import msgspec

from piezowatch.alarms.table import Event


def when(time_ns: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%SZ", time.gmtime(time_ns // 10**9)) if time_ns else "(no time)"


def remark(event: Event) -> str:
    return f"until {when(event.until_ns)}; {event.remark}" if event.until_ns else event.remark


def in_words(event: Event) -> str:
    frame = "" if event.seq is None or event.who else f" #{event.seq}"
    return f"{when(event.time_ns)}  {event.node}/{event.path}{frame}  {event.alarm} {event.state}  {remark(event)}"


def echo_events(events: Iterable[Event], as_json: bool) -> None:
    for event in events:
        click.echo(msgspec.json.encode(event) if as_json else in_words(event))

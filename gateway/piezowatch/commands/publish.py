"""`piezowatch publish`: send recordings as a node would."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import click
import msgspec

from piezowatch.commands._options import config_option, json_option
from piezowatch.commands._recordings import Within, scope_options
from piezowatch.errors import InputError
from piezowatch.node.publisher import Node
from piezowatch.protocol.codec import Name
from piezowatch.protocol.frame import Frame
from piezowatch.recordings.files import holds_frames, read_frames
from piezowatch.recordings.scope import ScopeOptions
from piezowatch.settings import Settings, load_settings


def _name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    try:
        return name and str(msgspec.convert(name, Name))
    except msgspec.ValidationError:
        raise click.BadParameter("a name is 1 to 64 of A-Z a-z 0-9 _ . -") from None


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@config_option
@click.option("--node", callback=_name, help="Send as this node. An oscilloscope file needs it.")
@click.option("--path", callback=_name, help="Send as this path.")
@click.option("--receipts/--no-receipts", default=True, help="Resend each frame until the gateway has stored it.")
@click.option(
    "--timeout",
    type=Within(0.1, 1e7),
    default=30,
    show_default=True,
    metavar="S",
    help="Give up when no frame gets through for this long.",
)
@scope_options
@json_option
def command(
    files: tuple[Path, ...],
    config: Path,
    node: str | None,
    path: str | None,
    receipts: bool,
    timeout: float,
    scope: ScopeOptions,
    as_json: bool,
) -> None:
    """Send frames or oscilloscope exports to the site's broker, and wait for the gateway's receipts."""
    settings = load_settings(config)
    if not node and (nameless := [file for file in files if not holds_frames(file)]):
        raise InputError(f"{nameless[0]}: an oscilloscope file names no node: give --node")
    if path and len(scope.channels) > 1:
        raise InputError("several channels are several paths: name each in place of --path, as in --channel 2=north")
    names = {key: name for key, name in (("node", node), ("path", path)) if name}
    sent, resent = asyncio.run(_send(settings, _frames(files, scope, names), receipts, timeout))
    if as_json:
        click.echo(msgspec.json.encode({"sent": sent, "resent": resent, "receipted": receipts}))
    else:
        taken = "stored by the gateway" if receipts else "taken by the broker"
        click.echo(f"{sent:,} frame{'s' * (sent != 1)} {taken}" + (f", after {resent:,} resends" if resent else ""))


def _frames(files: Iterable[Path], scope: ScopeOptions, names: dict[str, str]) -> Iterator[Frame]:
    boot = time.time_ns() // 10**6  # an oscilloscope has no numbering, so this run is one boot
    counters: dict[str, Iterator[int]] = defaultdict(count)
    for file in files:
        for frame in read_frames(file, scope):
            numbers = {} if holds_frames(file) else {"boot": boot, "seq": next(counters[frame.path])}
            yield msgspec.structs.replace(frame, **names, **numbers)


async def _send(settings: Settings, frames: Iterable[Frame], receipts: bool, timeout_s: float) -> tuple[int, int]:
    sent = 0
    async with Node(settings, resend_after_s=min(5, timeout_s / 3), receipts=receipts) as node:
        try:
            for frame in frames:
                await node.send(frame, timeout_s)
                sent += 1
            await node.flush(timeout_s)
        except TimeoutError:
            cause = node.error or f"no receipt for {timeout_s:g} s: is the gateway of site {settings.site} running?"
            raise InputError(f"stopped with {sent - node.waiting:,} frames confirmed: {cause}") from None
    return sent, node.resent

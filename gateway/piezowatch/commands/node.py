"""`piezowatch node`: be the node of one or more paths."""

import asyncio
from pathlib import Path

import click

from piezowatch.commands._logging import log_to_stderr
from piezowatch.errors import InputError
from piezowatch.node import service
from piezowatch.node.settings import NodeSettings
from piezowatch.node.sources import Instrument
from piezowatch.recordings.files import holds_frames, write_frames
from piezowatch.settings.file import read_file


@click.command()
@click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    default="/etc/piezowatch/node.yaml",
    show_default=True,
    help="The node's settings file.",
)
@click.option(
    "--shot",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE.jsonl",
    help="Measure each path once into this new file, for `inspect`, and send nothing.",
)
def command(config: Path, shot: Path | None) -> None:
    """Run a node: fire and record, or take an oscilloscope's files, and send the frames to the gateway.

    A frame waits on disk until the gateway's receipt says that it is stored. SIGTERM stops it.
    """
    settings = read_file(config, NodeSettings)
    log_to_stderr()
    if not shot:
        service.run(settings)
        return
    if not settings.red_pitaya:
        raise InputError("--shot fires a Red Pitaya: give an oscilloscope's files to `inspect` itself")
    if shot.exists() or not holds_frames(shot):
        raise InputError(f"{shot}: give the name of a new file that ends in .jsonl")
    instrument = Instrument(settings)
    write_frames(shot, [asyncio.run(instrument.shot(wiring, attempts=1)) for wiring in settings.red_pitaya.paths])
    click.echo(f"Saved. Look at it with: piezowatch inspect {shot} --plot shot.png")

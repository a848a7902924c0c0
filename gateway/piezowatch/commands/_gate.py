"""The option of the commands that watch recordings for change."""

import click

from piezowatch.commands._recordings import Within

gate_option = click.option(
    "--gate",
    type=Within(0, 1),
    metavar="S",
    help="Watch for change only after so many seconds from the drive's start.  [default: found from the baseline]",
)

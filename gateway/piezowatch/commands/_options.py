"""Options that the commands on a site share."""

import getpass
import os
from pathlib import Path

import click

from piezowatch.commands._arguments import Remark

config_option = click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    envvar="PIEZOWATCH_CONFIG",
    default="/etc/piezowatch/piezowatch.yaml",
    show_default=True,
    show_envvar=True,
    help="The site's settings file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
who_option = click.option(
    "--who",
    type=Remark(),
    default=lambda: os.environ.get("SUDO_USER") or getpass.getuser(),
    help="Whose name goes on record.  [default: your login]",
)

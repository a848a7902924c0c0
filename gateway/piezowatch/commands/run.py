"""`piezowatch run`: the daemon."""

from pathlib import Path

import click

from piezowatch.commands._logging import log_to_stderr
from piezowatch.commands._options import config_option


@click.command()
@config_option
def command(config: Path) -> None:
    """Run the gateway: frames from MQTT, results and alarms to the store and InfluxDB.

    SIGHUP reads the settings again; SIGTERM stops it.
    """
    from piezowatch.daemon.loop import run

    log_to_stderr()
    run(config)

"""`piezowatch demo`: the whole gateway at work, with nothing to set up."""

from contextlib import suppress
from importlib.util import find_spec

import click

from piezowatch.errors import InputError


@click.command()
@click.option("--seconds", type=click.FloatRange(0), metavar="N", help="End after this long.  [default: at Ctrl-C]")
def command(seconds: float | None) -> None:
    """Watch a simulated bridge decay, and the alarms fire.

    The real daemon runs on an embedded broker, and serves its status page. Nothing is left behind.
    """
    if find_spec("amqtt") is None:
        raise InputError(
            "the demo needs its embedded broker: install piezowatch with the extra [demo], or pip install amqtt"
        )
    with suppress(KeyboardInterrupt):
        from piezowatch.demo.stage import play

        play(seconds)

"""The log of the commands that run as services."""

import logging
import os


def log_to_stderr() -> None:
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "  # the journal has its own
    logging.basicConfig(level=logging.INFO, format=f"{stamp}%(levelname)s %(message)s")

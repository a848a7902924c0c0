"""The MQTT topics, and the receipt that the gateway and its nodes share."""

from typing import Literal

import msgspec


class Receipt(msgspec.Struct, gc=False):
    """Frames of this path and boot are on the gateway's disk if their `seq` is in a [first, last] of `stored`."""

    v: Literal[1]
    path: str
    boot: int
    stored: list[list[int]]


def frames(site: str, node: str = "+") -> str:
    return f"piezowatch/{site}/{node}/frame"


def sender(topic: str) -> tuple[str, str]:
    """The site and the node in the topic of a frame."""
    levels = topic.split("/")
    return (levels[1], levels[2]) if len(levels) == 4 else ("", topic)


def receipts(site: str, node: str) -> str:
    return f"piezowatch/{site}/{node}/receipt"


def alarms(site: str, node: str, path: str) -> str:
    return f"piezowatch/{site}/{node}/alarms/{path}"


def gateway(site: str) -> str:
    return f"piezowatch/{site}/gateway"

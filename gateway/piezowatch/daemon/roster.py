"""The paths that a gateway serves, and whether it has room for another."""

from collections import Counter
from collections.abc import Iterable

from piezowatch.alarms.machine import PathKey
from piezowatch.settings import MAX_PATHS

NODE_SHARE = 1000


class Roster:
    """Counts the paths in service. One node may take all the room, but holds only `NODE_SHARE` against the others."""

    def __init__(self, in_service: Iterable[PathKey]) -> None:
        self._of_node: Counter[str] = Counter()
        self._all = self._within_shares = 0
        for node, _ in in_service:
            self.add(node)

    def add(self, node: str) -> None:
        self._within_shares += self._of_node[node] < NODE_SHARE
        self._of_node[node] += 1
        self._all += 1

    def refusal(self, node: str) -> str | None:
        """Why the node can have no further path."""
        if self._all >= MAX_PATHS and self._of_node[node] >= NODE_SHARE:
            return f"a gateway serves {MAX_PATHS:,} paths, and {node} has {self._of_node[node]:,} of them"
        if self._within_shares >= MAX_PATHS:
            return f"a gateway serves {MAX_PATHS:,} paths: retire some, or list this one in the settings"
        return None

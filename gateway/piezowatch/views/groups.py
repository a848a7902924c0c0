"""The paths of each named group, such as a span or a pier."""

from collections import defaultdict
from collections.abc import Iterable

from piezowatch.settings import Settings
from piezowatch.views.summary import PathSummary


def by_group(settings: Settings, paths: Iterable[PathSummary]) -> dict[str, list[PathSummary]]:
    """The groups that have paths, in the order of the settings. Their paths keep the order that they came in."""
    members = defaultdict(list)
    for summary in paths:
        members[settings.of(summary.node, summary.path).group].append(summary)
    return {group.name: members[group.name] for group in settings.groups if group.name and group.name in members}

"""The owner's report: one HTML file with no script and no outside asset."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from sqlite3 import Connection
from typing import Any

from piezowatch.alarms.machine import PathKey
from piezowatch.alarms.rules import Rules
from piezowatch.store.episodes import Episode
from piezowatch.store.history import Change
from piezowatch.store.terms import ModelCard
from piezowatch.store.trends import trend
from piezowatch.views import journal
from piezowatch.views.models import Models
from piezowatch.views.overview import PathSummary
from piezowatch.views.period import ModelUse, Watched, period
from piezowatch.web import charts, svg
from piezowatch.web.rendering import environment

MOST_TRENDS = 200
MOST_ROWS = 500


def render(
    db: Connection, models: Models, paths: Mapping[PathKey, int], since: int, until: int, now_ns: int
) -> Iterator[str]:
    """The site as it stood at `until`, and what happened from `since`."""
    told = period(db, models, paths, since, until, now_ns)
    episodes = [*told.alarms, *told.shelvings]
    longest = sorted(told.blind, key=lambda group: -group[0].length_ns)[:MOST_ROWS]
    context: dict[str, Any] = {
        "site": models.settings.site,
        "start": told.start_ns,
        "end": told.end_ns,
        "now": now_ns,
        "release": version("piezowatch"),
        "watched": told.paths,
        "site_paths": told.site_paths,
        "counts": told.counts,
        "episodes": episodes,
        "changes": list(journal.grouped(told.changes)),
        "blind_count": len(told.blind),
        "blind": sorted(longest, key=lambda group: -group[0].start_ns),
        "shed": told.shed,
        "trends": _trends(db, told.paths[:MOST_TRENDS], episodes, told.changes, told.start_ns, told.end_ns),
        "models": [_model_section(use, use.card) for use in told.models if use.card],
        "MOST_ROWS": MOST_ROWS,
        "MOST_TRENDS": MOST_TRENDS,
    }
    templates = environment(__package__)
    templates.filters["measuring"] = _measuring
    return templates.get_template("report.html").generate(context)


def _measuring(watched: Sequence[Watched]) -> str:
    """The share of the time that was not blind, rounded down so that 100 % means all of it."""
    span_ns = sum(each.coverage.span_ns for each in watched)
    seen_ns = span_ns - sum(each.coverage.blind_ns for each in watched)
    return f"{1000 * seen_ns // span_ns / 10:g} %" if span_ns else "–"


def _trends(
    db: Connection,
    watched: Sequence[Watched],
    episodes: Sequence[Episode],
    changes: Sequence[Change],
    start_ns: int,
    end_ns: int,
) -> Iterator[tuple[Watched, list[svg.Chart]]]:
    for each in watched:
        path = each.summary
        own_episodes = [episode for episode in episodes if episode.path_id == path.id]
        own_changes = [c for c in changes if (c.node, c.path) in ((None, None), (path.node, path.path))]
        course = trend(db, path.id, start_ns, end_ns, charts.DAMAGE_FIELDS)
        yield (
            each,
            charts.damage_charts(course, each.rules, charts.events(own_episodes, own_changes)),
        )


def _model_section(use: ModelUse, card: ModelCard) -> dict[str, Any]:
    return {
        "id": use.id,
        "paths": [summary.name for summary in use.paths],
        "facts": card.facts,
        "rules": use.rules,
        "limit": card.detection_limit,
        "chart": _damage_map(card, use.rules, use.paths),
    }


def _damage_map(card: ModelCard, rules: Rules, paths: Sequence[PathSummary]) -> svg.Chart:
    """Where the paths stand between what can be detected and what raises an alarm."""
    valid = card.valid_range
    x, y = svg.number_axis(0, valid.porosity_pct[1]), svg.number_axis(0, valid.depth_mm[1])
    shapes = []
    if limit := card.detection_limit:
        porosities, depths = zip(*((p, min(h, y.high)) for p, h in limit), strict=True)
        porosities, depths = (0, porosities[0], *porosities, x.high), (y.high, y.high, *depths, depths[-1])
        shapes.append(svg.band("shade blind", x, y, porosities, [0] * len(depths), depths))
    for tone, threshold in ((name, pair) for name in ("warning", "critical") for pair in getattr(rules, name)):
        porosity, depth = min(threshold.porosity_pct, x.high), min(threshold.depth_mm, y.high)
        shapes.append(svg.band(f"shade {tone}", x, y, [porosity, x.high], [depth] * 2, [y.high] * 2))
    decayed = [path.reading for path in paths if path.reading and path.reading.depth_mm]
    shapes.append(svg.dots("dots large", x, y, [r.porosity_pct for r in decayed], [r.depth_mm for r in decayed]))
    return svg.Chart("Depth of decay, mm, against porosity, %", x, y, shapes)

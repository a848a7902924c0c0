"""The owner's report: one HTML file with no script and no outside asset."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from sqlite3 import Connection
from typing import Any

from piezowatch.alarms.machine import SECOND_NS, PathKey
from piezowatch.alarms.rules import Rules
from piezowatch.alarms.table import State
from piezowatch.assessment.bundle import Bundle
from piezowatch.errors import InputError
from piezowatch.site import blind, model_card
from piezowatch.store import episodes as stored
from piezowatch.store.database import number
from piezowatch.store.episodes import Episode
from piezowatch.store.history import Change
from piezowatch.store.trends import extent, trend
from piezowatch.views import journal
from piezowatch.views.models import Models
from piezowatch.views.overview import OF_ALARM, RANK, PathSummary, Standing, standings, summaries
from piezowatch.web import charts, svg
from piezowatch.web.rendering import environment

MOST_TRENDS = 200
MOST_ROWS = 500


@dataclass(frozen=True)
class Watched:
    """A path over the report's period. `first` is the porosity and depth of its first reading there."""

    summary: PathSummary
    coverage: blind.Coverage
    first: tuple[float, float] | None


def render(
    db: Connection, models: Models, paths: Mapping[PathKey, int], since: int, until: int, now_ns: int
) -> Iterator[str]:
    """The site as it stood at `until`, and what happened from `since`."""
    end_ns, ids = min(until, now_ns), set(paths.values())
    firsts = {path_id: times[0] for path_id in ids if (times := extent(db, path_id))}
    start_ns = max(since, min(firsts.values(), default=end_ns))
    if start_ns >= end_ns:
        raise InputError("the store holds no result of those paths in that period")
    start_ns = min(start_ns, end_ns - SECOND_NS)
    episodes = [
        episode
        for episode in stored.until(db, end_ns)
        if episode.path_id in ids and (episode.open or episode.steps[-1].time_ns >= start_ns)
    ]
    changes = [
        change
        for change in journal.changes(db)
        if since <= change.time_ns < end_ns and (change.node is None or (change.node, change.path) in paths)
    ]
    alarms, down, coverages = _standings_at(db, episodes, end_ns), blind.downtime(db), {}
    for key, path_id in paths.items():
        if (begin := max(start_ns, firsts.get(path_id, 0))) < end_ns:
            stop = min([end_ns, *(each.since_ns for each in alarms[path_id] if each.state is State.RETIRED)])
            frames = blind.frames_of(db, path_id, begin, stop)
            coverages[path_id] = blind.coverage(frames, begin, stop, models.rules(*key), down)
    overdue = {path_id for path_id, coverage in coverages.items() if coverage.overdue}
    watched = [
        Watched(summary, coverages[summary.id], _first_reading(db, summary.id, start_ns, end_ns))
        for summary in summaries(db, models.settings, alarms, overdue, end_ns)
        if summary.id in coverages
    ]

    blind_periods = blind.together((each.summary.name, each.coverage) for each in watched)
    longest = sorted(blind_periods, key=lambda group: -group[0].length_ns)[:MOST_ROWS]
    context: dict[str, Any] = {
        "site": models.settings.site,
        "start": start_ns,
        "end": end_ns,
        "now": now_ns,
        "release": version("piezowatch"),
        "watched": watched,
        "site_paths": number(db, "SELECT count(*) FROM paths"),
        "counts": Counter(each.summary.condition for each in watched),
        "episodes": sorted(episodes, key=lambda episode: RANK[OF_ALARM[episode.alarm]] if episode.open else len(RANK)),
        "changes": list(journal.grouped(changes)),
        "blind_count": len(blind_periods),
        "blind": sorted(longest, key=lambda group: -group[0].start_ns),
        "shed": since < start_ns and number(db, "SELECT value FROM counters WHERE name = 'shed.results'"),
        "trends": _trends(db, models, watched[:MOST_TRENDS], episodes, changes, start_ns, end_ns),
        "models": _model_sections(models, watched),
        "MOST_ROWS": MOST_ROWS,
        "MOST_TRENDS": MOST_TRENDS,
    }
    templates = environment(__package__)
    templates.filters["measuring"] = _measuring
    return templates.get_template("report.html").generate(context)


def _standings_at(db: Connection, episodes: Sequence[Episode], end_ns: int) -> dict[int, list[Standing]]:
    found = defaultdict(list)
    for episode in episodes:
        if episode.open:
            found[episode.path_id].append(Standing(episode.alarm, episode.state, episode.steps[-1].time_ns))
    for path_id, now in standings(db).items():
        found[path_id] += [each for each in now if each.state is State.RETIRED and each.since_ns < end_ns]
    return found


def _first_reading(db: Connection, path_id: int, start_ns: int, end_ns: int) -> tuple[float, float] | None:
    first: tuple[float, float] | None = db.execute(
        """SELECT porosity_pct, depth_mm FROM results
        WHERE path_id = ? AND time_ns >= ? AND time_ns < ? AND depth_mm NOT NULL ORDER BY time_ns LIMIT 1""",
        (path_id, start_ns, end_ns),
    ).fetchone()
    return first


def _measuring(watched: Sequence[Watched]) -> str:
    """The share of the time that was not blind, rounded down so that 100 % means all of it."""
    span_ns = sum(each.coverage.span_ns for each in watched)
    seen_ns = span_ns - sum(each.coverage.blind_ns for each in watched)
    return f"{1000 * seen_ns // span_ns / 10:g} %" if span_ns else "–"


def _trends(
    db: Connection,
    models: Models,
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
            charts.damage_charts(course, models.rules(path.node, path.path), charts.events(own_episodes, own_changes)),
        )


def _model_sections(models: Models, watched: Sequence[Watched]) -> list[dict[str, Any]]:
    """One for each bundle and pair of thresholds in use."""
    groups: dict[tuple[Any, ...], list[PathSummary]] = defaultdict(list)
    for each in watched:
        key = each.summary.node, each.summary.path
        groups[models.bundle(*key).id, models.rules(*key).warning, models.rules(*key).critical].append(each.summary)
    sections = []
    for group in groups.values():
        bundle, rules = models.bundle(group[0].node, group[0].path), models.rules(group[0].node, group[0].path)
        sections.append(
            {
                "id": bundle.id,
                "paths": [summary.name for summary in group],
                "facts": model_card.facts(bundle),
                "rules": rules,
                "limit": model_card.detection_limit(bundle),
                "chart": _damage_map(bundle, rules, group),
            }
        )
    return sections


def _damage_map(bundle: Bundle, rules: Rules, paths: Sequence[PathSummary]) -> svg.Chart:
    """Where the paths stand between what can be detected and what raises an alarm."""
    valid = bundle.manifest.valid_range
    x, y = svg.number_axis(0, valid.porosity_pct[1]), svg.number_axis(0, valid.depth_mm[1])
    shapes = []
    if limit := model_card.detection_limit(bundle):
        porosities, depths = zip(*((p, min(h, y.high)) for p, h in limit), strict=True)
        porosities, depths = (0, porosities[0], *porosities, x.high), (y.high, y.high, *depths, depths[-1])
        shapes.append(svg.band("shade blind", x, y, porosities, [0] * len(depths), depths))
    for tone, threshold in ((name, pair) for name in ("warning", "critical") for pair in getattr(rules, name)):
        porosity, depth = min(threshold.porosity_pct, x.high), min(threshold.depth_mm, y.high)
        shapes.append(svg.band(f"shade {tone}", x, y, [porosity, x.high], [depth] * 2, [y.high] * 2))
    decayed = [path.reading for path in paths if path.reading and path.reading.depth_mm]
    shapes.append(svg.dots("dots large", x, y, [r.porosity_pct for r in decayed], [r.depth_mm for r in decayed]))
    return svg.Chart("Depth of decay, mm, against porosity, %", x, y, shapes)

import re

import pytest

from piezowatch.demo.shots import WARNING
from piezowatch.views.wording import figure, utc
from tests.harness.sites import HOUR, Site


@pytest.fixture
def report(tmp_path):
    def sections(site, *options):
        """The report's text, by heading."""
        site.run("report", "--out", tmp_path / "report.html", *options)
        parts = (tmp_path / "report.html").read_text().split("<h2")[1:]
        texts = (" ".join(re.sub("<[^>]*>", " ", "<h2" + part.replace("</h2>", "|", 1)).split()) for part in parts)
        return dict(text.split("|", 1) for text in texts)

    return sections


def test_it_tells_the_year(year, report):
    told = report(year)
    assert re.search(r"critical threshold on 1 path : joint-2/a", told["At the end of the period"])
    assert "No decay was detected on 3 paths" in told["At the end of the period"]
    assert "Acknowledged by engineer: drain is blocked; cores booked" in told["Alarms, and what was done"]
    for period in (
        r"all 8 paths [-\d: ]+ days no frames came",
        r"kerb-s1/a [-\d: ]+ days the signal was bad",
        r"span-5/a [-\d: ]+ not ended \d+ days no frames came",
        r"pier-3/a [-\d: ]+ not ended \d+ days the model could not account",
    ):
        assert re.search(period, told["Blind periods"])
    assert re.search(r"sensor replaced.*carried forward.*snow plough", told["Changes to the monitoring"])
    assert told["Trends"].count("Depth of decay") == 8


def test_the_detection_limit_is_the_bundles_and_is_called_simulated(year, report):
    told = report(year)["Detection limit"]
    limit = year.recorder.models.default.manifest.recipe.detection_limit
    assert limit and "simulated" in told
    assert all(f"{porosity:g} % {figure(depth)} mm" in told for porosity, depth in limit)


def test_a_model_without_a_limit_claims_none(tmp_path, report):
    site = Site(tmp_path, model="strip")
    site.send("n1")
    assert "states no detection limit" in report(site)["Detection limit"]


def test_a_past_period_is_told_as_it_stood_then(site, report):
    site.send("n1", 5)
    sound = utc(site.time_ns - HOUR // 2).isoformat()
    site.send("n1", 5, concrete=WARNING)
    raised = utc(site.time_ns - HOUR // 2).isoformat()
    site.act("n1", "damage_warning", "reset", "patched")
    site.send("n1", 5)
    assert "No alarm stood" in report(site, "--until", sound)["At the end of the period"]
    assert "Waiting for acknowledgement: 1." in report(site, "--until", raised)["At the end of the period"]
    assert "Cleared by engineer: patched" in report(site, "--since", raised)["Alarms, and what was done"]
    assert "no result" in site.run("report", "--until", "2021-01-01", "--out", site.folder / "x.html", ok=False)


def test_an_alarm_counts_if_it_rose_on_the_shelf_and_not_if_it_never_rose(site, report):
    site.send("n1", 2)
    for alarm in ("sensor_fault", "damage_warning"):
        site.act("n1", alarm, "shelve", "resurfacing", site.time_ns + 999 * HOUR)
    site.send("n1", 3, concrete=WARNING)
    assert "1 alarm stood" in report(site)["At the end of the period"]


def test_some_paths_can_be_reported_alone(year, report):
    assert "joint-2" not in "".join(report(year, "--path", "span-6").values())

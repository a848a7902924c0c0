"""The page on its real server, and the report from its file, in headless Chromium."""

import msgspec
import pytest
from playwright.sync_api import expect, sync_playwright

from piezowatch.settings import Http
from piezowatch.views.models import Models
from piezowatch.web.server import serving
from tests.harness.process import listening, program

WIDTHS = 1280, 740, 360  # a desktop, a tablet and a phone
A4 = 688
expect.set_options(timeout=60_000)


def served(site):
    models = Models(msgspec.structs.replace(site.recorder.settings, http=Http(listen="127.0.0.1:0")), site.db)
    return serving(lambda: models, site.health)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def too_wide_at(page, widths=WIDTHS):
    """The widths at which the page scrolls sideways. It is left at the last."""
    found = []
    for width in widths:
        page.set_viewport_size({"width": width, "height": 740})
        found += [width] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return found


def test_an_engineer_finds_the_way_with_no_outside_asset(year, page):
    asked, errors = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    with served(year) as port:
        page.goto(f"http://127.0.0.1:{port}/")
        assert not too_wide_at(page)
        page.get_by_role("link", name="1 Critical").click()
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_role("link", name="joint-2/a").click()
        page.get_by_role("link", name="Year").click()
        chart = page.get_by_role("img", name="Depth of decay, mm")
        expect(chart).to_be_visible()
        assert chart.locator("path.estimate").bounding_box()["width"] > 0.9 * chart.bounding_box()["width"] > 200
        assert not too_wide_at(page)
        for tab, heading in (("Alarms", "standing alarms"), ("Gateway", "receiving and storing")):
            page.get_by_role("link", name=tab, exact=True).click()
            expect(page.locator("h1")).to_contain_text(heading)
            assert not too_wide_at(page)
        assert all(url.startswith(f"http://127.0.0.1:{port}/") for url in asked)
        assert not errors


def test_an_open_page_follows_the_site_and_says_when_it_cannot(site, page):
    page.clock.install()
    with served(site) as port:
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.locator("h1")).to_have_text("No frame has arrived yet")
        site.send("n1", unplugged=True)
        page.clock.run_for(10_000)
        expect(page.locator("h1")).to_contain_text("1 of 1 path needs attention")
        expect(page.get_by_role("alert")).to_be_hidden()
    assert not listening(port)
    page.clock.fast_forward(3_600_000)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_the_report_is_one_file_that_fits_a_phone_and_paper(year, page, tmp_path):
    year.run("report", "--out", tmp_path / "report.html")
    asked, errors = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_role("link", name="joint-2/a").first.click()
    expect(page.get_by_role("heading", name="joint-2/a")).to_be_in_viewport()
    assert not too_wide_at(page)
    page.emulate_media(media="print")
    assert not too_wide_at(page, [A4])
    assert (len(asked), errors) == (1, [])

import pytest

from tests.site.sites import DAY, Site, history


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path / "site")
    yield made
    made.db.close()


@pytest.fixture(scope="session")
def year(tmp_path_factory):
    """Shared, so tests only read it."""
    made = history(tmp_path_factory.mktemp("year"), every=2 * DAY, days=364)
    yield made
    made.db.close()

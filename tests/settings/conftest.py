import pytest

from piezowatch.settings import load_settings


@pytest.fixture
def load(tmp_path):
    def written(text, encoding="utf-8"):
        (tmp_path / "site.yaml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "site.yaml")

    return written

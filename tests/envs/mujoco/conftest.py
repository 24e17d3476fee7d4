import pytest


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    """MuJoCo writes a log into the working folder."""
    monkeypatch.chdir(tmp_path)

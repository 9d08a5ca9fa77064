"""Every test runs the built programs, found on the PATH, in a folder of its own."""

import pytest
from programs import stop_all


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    stop_all()

import os

import pytest

from support.rig import BUILD, ROOT


@pytest.fixture(autouse=True)
def package(monkeypatch):
    """scripts/check-install tries the same from the wheel."""
    monkeypatch.syspath_prepend(ROOT / "python")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("PATH", str(BUILD / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(BUILD / "cache"))

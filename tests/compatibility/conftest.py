"""Tests of the public interface, which use documented names only.

In `data/`, `expected.json` holds the results of release 0.1.0, `additions.json` the interfaces
added since, and `links.json` the dashboard's URLs. That release wrote every other file.
A failure here is a breaking change: fix the code, and do not regenerate the data.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "data"


def assert_contains(actual, expected, path):
    """Assert equality, but allow `actual` more dict keys and set members, and rounding errors."""
    if isinstance(actual, set):
        assert not set(expected) - actual, path
    elif isinstance(expected, dict):
        assert not expected.keys() - actual.keys(), path
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}/{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{path}/{index}")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=1e-5), path
    else:
        assert actual == expected, path


@pytest.fixture(scope="session")
def expected():
    paths = (DATA / "expected.json", DATA / "additions.json")
    return {name: value for path in paths for name, value in json.loads(path.read_bytes()).items()}


@pytest.fixture
def assert_frozen(expected):
    return lambda name, actual: assert_contains(actual, expected[name], name)


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    """Work in a copy of `data/`, whose `home/` is `GRIDCORE_HOME`, with no model configured."""
    directory = shutil.copytree(DATA, tmp_path / "data")
    monkeypatch.chdir(directory)
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "GRIDCORE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GRIDCORE_HOME", str(directory / "home"))
    # Subprocesses import this checkout, whichever one is installed.
    monkeypatch.setenv("PYTHONPATH", str(DATA.parents[2]), prepend=os.pathsep)
    # `AppTest` leaves its script as `__main__`, which a process spawned later would run again.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    return directory

"""The wheel contains the complete dashboard and no secrets."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE_DIRECTORIES = ("gridcore", "pages", "replays", ".streamlit")
SOURCE_FILES = ("app.py", "pyproject.toml", "README.md", "LICENSE", ".gitignore")


@pytest.fixture(scope="session")
def install_directory(tmp_path_factory):
    """Build a wheel from a checkout that contains a secrets file, and return the directory it is extracted to."""
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for name in SOURCE_DIRECTORIES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("secrets.toml"))
    for name in SOURCE_FILES:
        shutil.copy(ROOT / name, source)
    (source / ".streamlit/secrets.toml").write_text('ANTHROPIC_API_KEY = "dummy"')
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(target)
    return target


def test_wheel_excludes_secrets_and_bytecode(install_directory):
    names = [path.name for path in install_directory.rglob("*")]
    assert "config.toml" in names
    assert not {"secrets.toml", "__pycache__"} & set(names)


def test_dashboard_runs_from_the_wheel(install_directory, tmp_path):
    script = """
import gridcore
from streamlit.testing.v1 import AppTest
from gridcore._utils.files import get_app_directory
from gridcore.report.bundled import list_bundled_replays

app = AppTest.from_string(
    "from gridcore.ui.server.navigation import show_page; show_page()", default_timeout=300
).run()
assert not app.exception and not app.error and app.button
print(get_app_directory(), len(list_bundled_replays()))
"""
    process = subprocess.run(
        [sys.executable, "-B", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(install_directory), "NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    replay_count = len(list((ROOT / "replays").glob("*.gz")))
    assert process.stdout.strip() == f"{install_directory / 'gridcore/_app'} {replay_count}", process.stderr

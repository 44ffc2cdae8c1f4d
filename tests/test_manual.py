"""The manual's examples run and print what it shows, and its generated pages are current."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate_reference import generate_pages

ROOT = Path(__file__).parents[1]


def read_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def _use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("README.md", "no_action"),
        ("docs/how-to/write-a-policy.md", "no_action"),
        ("docs/how-to/screen-contingencies.md", "14878 1773"),
    ],
)
def test_python_examples_run(page, expected, capsys):
    exec("\n".join(read_code_blocks(page, "python")), {"__name__": "example"})
    assert expected in capsys.readouterr().out


def test_the_microgrid_example_runs():
    """The second example needs PyTorch, which is too large for the tests."""
    example, _ = read_code_blocks("docs/how-to/control-the-microgrid.md", "python")
    exec(example, {})
    assert Path("halfway.json").exists()


def test_getting_started_shows_the_real_output():
    [policy] = read_code_blocks("docs/getting-started.md", "python")
    Path("my_policy.py").write_text(policy)
    for block in read_code_blocks("docs/getting-started.md", "console"):
        command, _, expected = block.removeprefix("$ ").partition("\n")
        output = subprocess.check_output([sys.executable, "-m", *shlex.split(command)], encoding="utf-8")
        assert " ".join(expected.removeprefix("...").replace("─", "").split()) in " ".join(
            output.replace("─", "").split()
        )
    assert Path("briefing.html").exists()


def test_the_generated_reference_is_current():
    stale = [path.name for path, text in generate_pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "Run `make docs`."


@pytest.mark.parametrize("page", ["README.md", "CHANGELOG.md"])
def test_links_outside_the_site_resolve(page):
    """The strict build of the site checks the links in `docs/`."""
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", (ROOT / page).read_text("utf-8"))
    assert targets and [target for target in targets if not (ROOT / target).exists()] == []

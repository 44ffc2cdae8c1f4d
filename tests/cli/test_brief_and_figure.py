"""`gridcore brief` and `gridcore figure`."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

import gridcore

POLICIES = ("no_action", "greedy_shed", "greedy_checked", "redispatch_relief")


@pytest.fixture(scope="module")
def trace_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("traces")
    return [gridcore.run("storm-0", name).save(directory / f"{name}.json") for name in POLICIES]


def test_briefing_of_four_runs_is_under_3_mb_and_never_overwrites(cli, trace_paths):
    result = cli("brief", *trace_paths, "--out", "storm.html", "--title", "The storm", "--json")
    page = Path("storm.html").read_bytes()
    assert json.loads(result.out)["bytes"] == len(page) < 3_000_000
    for expected_text in ("<h1>The storm</h1>", "redispatch_relief did best", "Why each line", "DC power"):
        assert expected_text.encode() in page
    assert "already exists" in cli("brief", trace_paths[0], "--out", "storm.html").err
    assert Path("storm.html").read_bytes() == page


@pytest.mark.parametrize("options", [["--tick", 3, "--dark"], ["--show", "loading", "--line", 36]])
def test_figure_writes_a_png(cli, trace_paths, options):
    assert cli("figure", trace_paths[0], *options, "--out", "figure.PNG").code == 0
    image = Image.open("figure.PNG").convert("RGB")
    assert image.width > 1200
    assert len(image.getcolors(1 << 24)) > 100


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ("--out figure.jpg", ".png, .svg or .gif"),
        ("--out figure.gif --tick 2", "A GIF animates the map"),
        ("--out figure.svg --tick 99", "the last tick (got 99)"),
        ("--out figure.svg --phase fault", "requires --tick"),
        ("--out figure.svg --line 3", "--show loading"),
        ("--out figure.svg --show lost --tick 1", "require --show map"),
        ("--out figure.svg --show loading --line 999", "999"),
    ],
)
def test_invalid_figure_options_are_reported(cli, trace_paths, options, expected_error):
    result = cli("figure", trace_paths[0], *options.split())
    assert (result.code, list(Path().iterdir())) == (1, [])
    assert expected_error in result.err


def test_invalid_xml_and_utf8_characters_are_replaced(trace_paths, tmp_path):
    """Use a subprocess, because vl-convert aborts the process on such characters."""
    document = json.loads(trace_paths[1].read_bytes())
    document["policy"]["name"] = "c\x0bd\x00\ufffe\ud800"
    (tmp_path / "t.json").write_text(json.dumps(document))
    for arguments in ("brief --out t.html", "figure --out t.png", "figure --show lost --out t.svg"):
        command = [sys.executable, "-m", "gridcore", *arguments.split(), "t.json"]
        subprocess.run(command, cwd=tmp_path, check=True)
    assert "c␋d␀�?" in "".join(ElementTree.parse(tmp_path / "t.svg").getroot().itertext())


@pytest.mark.parametrize("field", ["lost_mw", "floor_mw"])
def test_out_of_range_trace_field_is_named_in_the_error(cli, trace_paths, field):
    Path("t.json").write_text(json.dumps(json.loads(trace_paths[0].read_bytes()) | {field: 1e308}))
    result = cli("brief", "t.json", "--out", "t.html")
    assert result.code == 1 and f"{field}: Input should be less than" in result.err

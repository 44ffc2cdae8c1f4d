import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from PIL import Image

import gridcore
from gridcore.cli import app


def test_run_prints_json_and_saves_a_trace_that_verifies(cli, reference):
    case = reference["cases"][1]
    Path("r.json").write_text(json.dumps(case["incident"]))
    result = cli("run", "r.json", "--policy", "no_action", "--out", "t.json", "--json")
    run = json.loads(result.out)
    assert (result.code, run["incident"], run["status"]) == (0, "r001", "ok")
    assert run["lost_mw"] == pytest.approx(case["do_nothing"]["lost_mw"], abs=0.01)
    assert run["trips"] == case["do_nothing"]["trips"]
    assert cli("verify", "t.json").code == 0

    document = json.loads(Path("t.json").read_text()) | {"lost_mw": 1.0}
    Path("edited.json").write_text(json.dumps(document))
    result = cli("verify", "t.json", "edited.json")
    assert result.code == 1
    assert "lost_mw is 1.0, but the rules give 59.2" in result.out


def test_run_prints_the_event_log_under_custom_rules(cli):
    Path("rules.json").write_text('{"relay_delay_ticks": 3}')
    assert "after 3 ticks overloaded" in cli("run", "storm-0", "--rules", "rules.json").out


def test_failed_run_has_no_score_and_valid_json(cli):
    Path("custom.py").write_text("def raise_error(situation):\n    print('hello')\n    raise KeyError(7)\n")
    result = cli("run", "storm-0", "--policy", "custom.py:raise_error", "--json")
    run = json.loads(result.out)
    assert (result.code, run["status"], run["lost_mw"]) == (1, "failed", None)
    assert run["error"] == "The policy raised KeyError: 7 (custom.py, line 3)"


@pytest.mark.parametrize(
    ("args", "expected_error"),
    [
        (["run", "strom-0"], "Unknown incident 'strom-0'. There are 50; try storm-0"),
        (["run", "storm-0", "--policy", "best"], "Choose from: no_action"),
        (["run", "storm-0", "--policy", "agent"], "ANTHROPIC_API_KEY"),
        (["run", "missing.json"], "Cannot read missing.json"),
        (["run", "bad.json"], "no line 500"),
        (["run", "storm-0", "--out", "bad.json"], "already exists"),
        (["run", "storm-0", "--out", ".", "--overwrite"], "is a directory"),
        (["run", "storm-0", "--out", "bad.json/a/t.json"], "bad.json is not a directory"),
        (["run", "storm-0", "--out", "t" * 300], "too long"),
        (["run", "t" * 300], "too long"),
        (["run", "storm-0", "--policy", "custom.py"], "as in custom.py:my_policy"),
        (["run", "storm-0", "--policy", "custom.py:x"], "Cannot read custom.py: No such file"),
        (["run", "storm-0", "--rules", "bad.json"], "not a valid rules file"),
        (["run", "storm-0", "--protect", "a"], "bus ids"),
        (["explain", "bad.json"], "not a Gridcore trace"),
        (["figure", "bad.json", "--out", "a.jpg"], "must end in .png"),
        (["brief", "bad.json", "--out", "a.pdf"], "--out must end in .html"),
        (["suite", "--kinds", "flood"], "Unknown incident kind"),
    ],
)
def test_invalid_input_prints_one_error_line(cli, args, expected_error):
    Path("bad.json").write_text('{"faults": [{"tick": 0, "line": 500}]}')
    result = cli(*args)
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert expected_error in result.err


def test_markup_and_escape_sequences_are_not_interpreted(cli):
    Path("a.json").write_text(json.dumps({"id": "[red]x\x1b[2J", "faults": []}))
    assert "[red]x\N{REPLACEMENT CHARACTER}[2J" in cli("run", "a.json").out


def test_default_suite_equals_the_standard_suite(cli):
    assert cli("suite", "--out", "s.json").code == 0
    bundled = Path(gridcore.__file__).parent / "scenarios/standard.json"
    assert Path("s.json").read_bytes() == bundled.read_bytes()


def test_explain_and_figure_read_a_saved_trace(cli):
    gridcore.run("corridor-7").save("a.json")
    gridcore.run("corridor-7", "redispatch_relief").save("b.json")
    assert "the fault on line" in cli("explain", "a.json").out
    assert "They first differ on tick" in cli("explain", "a.json", "b.json").out
    assert cli("figure", "a.json", "b.json", "--out", "both.gif").code == 0
    with Image.open("both.gif") as gif:
        assert gif.n_frames > 5
    assert cli("figure", "a.json", "--tick", "2", "--phase", "fault", "--out", "m.svg").code == 0
    assert all(text in Path("m.svg").read_text() for text in ("Tick 2", "Faults strike"))
    assert cli("figure", "a.json", "b.json", "--show", "lost", "--out", "lost.png").code == 0
    assert Path("lost.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("args", "forbidden_modules"),
    [
        (["--help"], {"numpy", "pydantic", "streamlit"}),
        (["run", "storm-0", "--policy", "planner"], {"pandapower", "anthropic", "pandas", "altair"}),
    ],
)
def test_startup_skips_unneeded_imports(args, forbidden_modules):
    command = [sys.executable, "-X", "importtime", "-m", "gridcore", *args]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & forbidden_modules


def test_every_parameter_has_help():
    commands = [typer.main.get_command(app)]
    while commands:
        command = commands.pop()
        commands += getattr(command, "commands", {}).values()
        assert [parameter.name for parameter in command.params if not parameter.help] == [], command.name


def test_policy_output_from_python_and_c_goes_to_stderr(tmp_path):
    (tmp_path / "print_text.py").write_text(
        "import os\ndef print_text(situation):\n    print('from Python')\n    os.write(1, b'from C')\n"
    )
    command = [sys.executable, "-m", "gridcore", "run", "storm-0", "--policy", "print_text.py:print_text"]
    process = subprocess.run([*command, "--json"], cwd=tmp_path, capture_output=True, text=True)
    assert json.loads(process.stdout)["status"] == "ok"
    assert "from Python" in process.stderr and "from C" in process.stderr


@pytest.mark.parametrize(
    "args", ["run storm-0 --out", "evaluate --policies no_action --export", "screen --depth 1 --suite"]
)
def test_output_file_is_saved_when_stdout_is_closed(args, tmp_path):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    command = [sys.executable, "-m", "gridcore", *args.split(), tmp_path / "output.json"]
    process = subprocess.run(command, stdout=write_fd, stderr=subprocess.PIPE, text=True)
    os.close(write_fd)
    assert "Traceback" not in process.stderr
    assert json.loads((tmp_path / "output.json").read_text())["format_version"] == 1


def test_sigint_stops_the_mcp_server_while_stdin_is_open():
    command, pipe = [sys.executable, "-m", "gridcore", "mcp"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as server:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == -signal.SIGINT

"""The agent in the Control room. Every reply comes from a scripted mock server."""

import pytest
from playwright.sync_api import expect

import gridcore
from benchmarks.serving import serve_dashboard
from tests.browser.control_room import download_trace, get_panel, get_player
from tests.browser.pages import get_button, wait_until_idle
from tests.model_server import API_KEY, HANG, ModelServer, make_reply, make_tool_call

CONTROL_ROOM_URL = "/control_room?incident=storm-0&policy=no_action&tick=2"
HOSTILE = "<img src=x onerror=alert(1)> **bold** [link](http://example.test)"


@pytest.fixture(scope="module")
def model():
    with ModelServer() as model_server:
        yield model_server


@pytest.fixture(scope="module")
def server(chromium, model, tmp_path_factory):
    """Run a server that has the host's API key but is not allowed to use it for visitors."""
    gridcore.run("storm-0", "planner")  # Compile the kernels before any test waits for them.
    with serve_dashboard(tmp_path_factory.mktemp("agent"), "--behind-proxy", env=model.env) as dashboard:
        yield dashboard


def open_panel(page):
    page.goto(CONTROL_ROOM_URL)
    get_button(page, "Ask the agent").click()
    expect(page.get_by_text("needs an Anthropic API key")).to_be_visible()
    expect(get_button(page, "Start the agent")).to_be_disabled()


def start_agent(page, key=API_KEY):
    open_panel(page)
    page.get_by_label("Your API key", exact=True).fill(key)
    page.keyboard.press("Enter")
    expect(get_button(page, "Start the agent")).to_be_enabled()
    wait_until_idle(page)
    get_button(page, "Start the agent").click()


def test_watch_the_agent_and_stop_it(page, model):
    refused_actions = [{"type": "shed_load", "bus": 5, "mw": 10}]
    first_reply = make_reply(HOSTILE, make_tool_call("relief_options", line=169))
    model.set_responses(first_reply, make_reply(make_tool_call("apply_actions", actions=refused_actions)), HANG)
    start_agent(page)
    expect(get_panel(page).get_by_text("Bus 5 is protected")).to_be_visible()
    feed = get_panel(page).inner_text().replace("\u2060", "")
    assert HOSTILE in feed and '"type"' not in feed
    assert get_panel(page).locator("img, a, strong:text('bold')").count() == 0
    get_button(page, "Stop the agent").click()
    expect(get_button(page, "Next tick")).to_be_visible()
    assert len(model.requests) <= 3


def test_a_finished_run_is_saved_without_leaking_the_api_key(page, model, server, new_visitor):
    model.set_responses(make_reply(make_tool_call("done", reason="Scripted to wait.")))
    start_agent(page)
    expect(page.get_by_text("This run loses")).to_be_visible()
    traces = [gridcore.load_trace(path) for path in server.home.rglob("traces/*.gz")]
    [trace] = [trace for trace in traces if trace.status == "ok"]
    assert trace.label == "no_action, then agent from tick 2" and not gridcore.verify(trace)
    assert trace.policy.usage.turns == len(model.requests)
    files = [path.read_bytes() for path in server.home.rglob("*") if path.is_file()]
    assert not any(API_KEY.encode() in data for data in [*files, trace.to_bytes(), page.url.encode()])
    open_panel(new_visitor(base_url=server.url).new_page())


def test_a_rejected_key_gives_a_failed_run_with_its_cause(page, model):
    model.set_responses(make_reply(make_tool_call("done")))
    start_agent(page, "sk-wrong")
    expect(page.get_by_text("rejected the API key").first).to_be_visible()
    get_button(page, "Take the controls at tick 2").click()
    expect(get_panel(page)).to_contain_text("Plan for tick 2")


def test_no_link_starts_the_agent(page, model):
    model.set_responses(make_reply(make_tool_call("done")))
    for name in ("control_room?policy=agent", "compare?run=agent&run=no_action"):
        page.goto(f"/{name}&incident=storm-0")
        expect(page.get_by_text("A link cannot start").first).to_be_visible()
    assert not model.requests


def list_saved_traces(server, known_paths):
    paths = set(server.home.rglob("traces/*.gz")) - known_paths
    return [gridcore.load_trace(path) for path in paths]


def test_a_running_agent_survives_a_reload_and_its_partial_run_is_exported(page, model, server):
    known_paths = set(server.home.rglob("traces/*.gz"))
    model.set_responses(make_reply("Looking first.", make_tool_call("get_grid_state")), HANG)
    start_agent(page)
    expect(get_panel(page)).to_contain_text("Looked at the grid.")
    page.reload()
    expect(get_panel(page)).to_contain_text("Looked at the grid.")
    expect(get_button(page, "Close the agent's panel")).to_have_count(0)
    expected_label = "no_action, then agent from tick 2"
    assert download_trace(page).label == expected_label
    get_button(page, "Save").click()
    expect(page.get_by_text("Saved. Find it")).to_be_visible()
    assert [trace.label for trace in list_saved_traces(server, known_paths)] == [expected_label]

    get_button(page, "Open in Compare").click()
    expect(get_player(page).locator(".gc-run-name b")).to_have_text(["no_action", expected_label])
    expect(page.get_by_text("A language model is at work on storm-0")).to_be_visible()
    get_button(page, "Show it").click()
    get_button(page, "Stop the agent").click()
    expect(page.get_by_text("The agent is stopped at tick 2")).to_be_visible()
    expect(get_panel(page)).to_contain_text("Plan for tick 2")
    [trace] = list_saved_traces(server, known_paths)
    assert (trace.status, trace.error, gridcore.verify(trace)) == ("unfinished", None, [])
    assert len(model.requests) == 2


def test_the_agent_can_be_stopped_from_any_page(page, model, server):
    known_paths = set(server.home.rglob("traces/*.gz"))
    model.set_responses(make_reply(make_tool_call("get_grid_state")), HANG)
    start_agent(page)
    expect(get_panel(page)).to_contain_text("Looked at the grid.")
    page.goto("/about")
    get_button(page, "Stop it").click()
    expect(page.get_by_text("A language model is at work")).to_have_count(0)
    assert [trace.status for trace in list_saved_traces(server, known_paths)] == ["unfinished"]

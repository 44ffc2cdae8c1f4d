import re
from threading import Event

import pytest

from benchmarks.serving import serve_dashboard
from gridcore.microgrid import Action, advance, evaluate, load_episode, play, start
from gridcore.ui.views.microgrid.query_params import apply_manual_step
from tests.browser.pages import (
    double_click_slowly,
    download_file,
    get_button,
    select_option,
    upload_file,
    wait_until_idle,
)
from tests.model_server import API_KEY, HANG, ModelServer, make_reply, make_tool_call

expect = pytest.importorskip("playwright.sync_api").expect


def wait_for_step(page, step):
    expect(page.locator(".gc-player")).to_have_attribute("data-step", str(step))
    wait_until_idle(page)


def get_score(page):
    return page.locator(".mg-metric", has_text="Score").locator("b")


def test_a_fault_is_isolated_by_hand_and_survives_a_reload(page, new_visitor):
    page.goto("/microgrid?task=fault_recovery&seed=7&moves=rule-6")
    segment = page.locator("[data-segment='1']")
    expect(segment).to_contain_text("fault: open it")
    expect(page.locator(".gc-canvas svg")).to_have_count(5)
    page.get_by_role("slider", name="Battery").press("ArrowRight")
    page.get_by_text("Open 1", exact=True).click()
    wait_until_idle(page)
    get_button(page, "Step").click()
    expect(page).to_have_url(re.compile(r"0\.1_0_1$"))

    page.reload()
    expect(segment).to_contain_text("under repair")
    other_visitor = new_visitor().new_page()
    other_visitor.goto(page.url)
    wait_for_step(other_visitor, 7)
    other_visitor.close()

    select_option(page, "Controller", "rule")
    wait_until_idle(page)
    get_button(page, "Play from step 7").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    page.get_by_role("button", name="Go to the end").click()
    initial_episode = advance(start("fault_recovery", 7), "rule", 6)
    expected = advance(apply_manual_step(initial_episode, Action(battery_dispatch=0.1, switch_cmd=1)), "rule")
    expect(get_score(page)).to_have_text(f"{expected.score:.3f}")
    get_button(page, "Undo").click()
    wait_for_step(page, 7)


def test_an_episode_plays_and_is_taken_over_where_it_is_paused(page):
    page.goto("/microgrid")
    wait_for_step(page, 0)
    # A first visit has an episode to show, and another task starts with none.
    expect(page).to_have_url(re.compile("moves=optimal-20"))
    select_option(page, "Task", "Optimal dispatch")
    expect(page).to_have_url(re.compile("task=optimal_dispatch&seed=0$"))
    expect(page.locator(".mg-empty")).to_be_visible()
    page.get_by_role("textbox", name="Seed").fill("12")
    page.get_by_role("textbox", name="Seed").press("Enter")
    expect(page).to_have_url(re.compile("seed=12"))
    wait_until_idle(page)
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".gc-readout")).to_contain_text(re.compile(r"Step ([3-9]|\d\d)"))
    page.get_by_role("slider", name="Time").fill("20")
    expect(page).to_have_url(re.compile("step=20"))
    page.reload()
    wait_for_step(page, 20)
    get_button(page, "Step").click()
    expect(page).to_have_url(re.compile("moves=optimal-20(,|%2C)0_0_0$"))
    wait_for_step(page, 21)


def test_episodes_are_saved_downloaded_uploaded_and_private(page, new_visitor, server):
    episode = play("load_balance", "random", 3)
    page.goto("/microgrid?seed=3&moves=random")
    get_button(page, "Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    get_button(page, "Download").click()
    path = download_file(page, get_button(page, "JSON"))
    assert load_episode(path) == episode
    assert len(download_file(page, get_button(page, "CSV")).read_text().splitlines()) == 22
    assert download_file(page, get_button(page, "PNG").first).read_bytes().startswith(b"\x89PNG")
    assert "Reward for the step" in download_file(page, get_button(page, "SVG").last).read_text()

    page.goto("/microgrid")
    get_button(page, "Open").click()
    get_button(page, "Replay").click()
    expect(page).to_have_url(re.compile("seed=3&moves=random-20"))

    other_visitor = new_visitor(base_url=server.url).new_page()
    other_visitor.goto("/microgrid")
    get_button(other_visitor, "Open").click()
    expect(other_visitor.get_by_text("Episodes that you save appear here.")).to_be_visible()
    upload_file(other_visitor, "edited.json", episode.to_bytes().replace(b'"seed":3', b'"seed":4'))
    expect(other_visitor.get_by_role("alert")).to_contain_text("does not replay")
    upload_file(other_visitor, path.name, path.read_bytes())
    other_visitor.get_by_role("button", name="Pause").wait_for()
    other_visitor.get_by_role("button", name="Go to the end").click()
    expect(get_score(other_visitor)).to_have_text(f"{episode.score:.3f}")


def test_controllers_are_compared_and_each_leads_to_its_replay(page):
    page.goto("/microgrid?view=compare&seed=5&moves=2_0_0,rule")
    best = evaluate(200, ["optimal"], ["load_balance"]).summary[0]
    expect(page.get_by_role("row", name="optimal")).to_contain_text(f"{best.low:.3f} to")
    expect(page.get_by_text("The lead is real")).to_be_visible()
    expect(page.get_by_text("by hand, then rule")).to_be_visible()
    expect(page.get_by_text("4,000 seeds")).to_have_count(0)  # Not offered on a shared server.
    get_button(page, "Save chart").first.click()
    assert f"{best.mean_score:.3f}" in download_file(page, get_button(page, "SVG")).read_text()
    page.keyboard.press("Escape")
    get_button(page, "Watch").first.click()
    expect(page).to_have_url(re.compile(r"\?task=load_balance&seed=5&moves=optimal-20$"))
    expect(page.get_by_role("button", name="Pause")).to_be_visible()


def test_a_link_cannot_start_the_model(page):
    page.goto("/microgrid?moves=llm")
    expect(page.get_by_role("alert")).to_contain_text("Unknown controller in a link")
    wait_for_step(page, 0)
    get_button(page, "One step").click()
    wait_for_step(page, 1)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_scripted_model_is_watched_stopped_and_resumed(new_visitor, tmp_path):
    reply_text = "<img src=x> **Covering** the gap."
    action_reply = make_reply(reply_text, make_tool_call("act", battery_dispatch=2))
    request_pending = Event()

    def hang_request(_):
        request_pending.set()
        return HANG

    with (
        ModelServer(
            action_reply, action_reply, hang_request, make_reply("No.", stop_reason="refusal"), action_reply
        ) as model,
        serve_dashboard(tmp_path, env={"ANTHROPIC_BASE_URL": model.url}) as server,
    ):
        page = new_visitor().new_page()
        page.goto(f"{server.url}/microgrid")
        select_option(page, "Controller", "llm")
        expect(page.get_by_text("needs an Anthropic API key")).to_be_visible()
        page.get_by_role("textbox", name="Your API key").fill(API_KEY)
        page.get_by_role("textbox", name="Your API key").press("Enter")
        expect(get_button(page, "Model and key")).to_be_visible()
        assert not model.requests

        get_button(page, "Play episode").click()
        expect(page.get_by_text("Deciding step 3")).to_be_visible()
        expect(page.locator(".mg-note")).to_have_text(reply_text)
        assert request_pending.wait(60)
        page.reload()
        expect(page.get_by_text("Deciding step 3")).to_be_visible()
        get_button(page, "Stop").click()
        expect(page.get_by_text("The model is stopped after step 2")).to_be_visible()
        page.get_by_role("textbox", name="Your API key").fill(API_KEY)
        page.get_by_role("textbox", name="Your API key").press("Enter")
        get_button(page, "Play from step 2").click()
        expect(page.get_by_role("alert")).to_contain_text("failed at step 3")
        get_button(page, "Play from step 2").click()
        expected = play("load_balance", lambda _: {"battery_dispatch": 2}, 0)
        expect(get_score(page)).to_have_text(f"{expected.score:.3f}")
        expect(get_button(page, "Play episode")).to_be_visible()

        page.reload()
        wait_for_step(page, 20)
        expect(page.locator(".mg-note")).to_have_text(reply_text)
        assert len(list(tmp_path.glob("episodes/*.json"))) == 1
        assert len(model.requests) == 22 and API_KEY not in page.url + server.log.read_text()
        page.close()


def test_watching_a_controller_keeps_the_unsaved_episode_in_the_list_and_in_history(page):
    page.goto("/microgrid?view=compare&seed=5&moves=2_0_0,rule")
    visitor_row = page.get_by_text("by hand, then rule")
    expect(visitor_row).to_be_visible()
    wait_until_idle(page)
    get_button(page, "Watch").first.click()
    expect(page).to_have_url(re.compile("moves=optimal-20"))
    wait_until_idle(page)
    page.get_by_text("Compare controllers").click()
    expect(visitor_row).to_be_visible()
    for expected in (r"moves=optimal-20(&step=\d+)?$", "moves=2_0_0.*view=compare"):
        wait_until_idle(page)
        page.go_back()
        expect(page).to_have_url(re.compile(expected))
    expect(visitor_row).to_be_visible()


def test_a_double_click_on_step_takes_two_steps(page):
    page.goto("/microgrid?seed=1")
    wait_for_step(page, 0)
    double_click_slowly(page, get_button(page, "Step"))
    wait_for_step(page, 2)

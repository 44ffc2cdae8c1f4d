import re
from pathlib import Path
from urllib.parse import urlencode

import pytest

import gridcore
from tests.browser.control_room import (
    MANUAL_RUN_URL,
    advance_to_tick,
    click_player_button,
    download_trace,
    draft_action,
    get_hint,
    get_panel,
    get_player,
    select_menu_item,
)
from tests.browser.maps import click_element
from tests.browser.pages import get_button, select_option, upload_file, wait_until_idle

expect = pytest.importorskip("playwright.sync_api").expect

PLAIN_CASE = Path(__file__).parents[1] / "data/grids/plain.m"


def test_pick_an_incident_step_play_run_a_policy_save_and_compare(page):
    page.goto("/?incident=storm-0")
    page.get_by_role("link", name="Watch the cascade").click()
    expect(get_player(page)).to_have_attribute("data-playing", "true")
    click_player_button(page, "Go to the start")
    expect(get_player(page)).to_have_attribute("data-phase", "start")
    click_player_button(page, "Step forward")
    expect(get_player(page)).to_have_attribute("data-phase", "fault")
    click_player_button(page, "Play")
    expect(get_player(page)).not_to_have_attribute("data-tick", "0")

    select_option(page, "Operator", "Operator: redispatch_relief")
    expect(get_player(page)).to_contain_text("redispatch_relief")
    click_player_button(page, "Go to the end")
    lost_mw = gridcore.run("storm-0", "redispatch_relief").lost_mw
    expect(get_player(page)).to_contain_text(f"{lost_mw:.0f} MW lost")
    expect(get_button(page, "Watch again")).to_be_visible()
    get_button(page, "Save").click()
    toast = page.get_by_text("Saved. Find it")
    assert toast.bounding_box()["y"] > get_button(page, "Open in Compare").bounding_box()["y"] + 100
    get_button(page, "Open in Compare").click()
    expect(get_player(page)).to_have_attribute("data-panes", "3")
    page.get_by_role("link", name="About").click()
    expect(page.get_by_text("1 saved")).to_be_visible()


def test_trip_two_lines_of_the_healthy_grid_hand_over_and_verify(page):
    page.goto("/")
    page.get_by_role("link", name="Trip lines on the healthy grid").click()
    expect(get_hint(page)).to_contain_text("Click a line")
    click_element(page, "line", 34)
    expect(get_hint(page)).to_contain_text("Click another line")
    click_element(page, "line", 33)
    expect(get_hint(page)).to_contain_text("Lines are overloaded")
    select_menu_item(page, "Hand over", "planner")
    expect(get_hint(page)).to_contain_text("This run loses")
    trace = download_trace(page)
    assert [(fault.line, fault.tick) for fault in trace.incident.faults] == [(34, 1), (33, 2)]
    assert trace.label == "by hand, then planner from tick 2"
    assert trace.lost_mw < gridcore.run(trace.incident).lost_mw
    assert gridcore.verify(trace) == []


def test_a_line_clicked_in_a_replay_faults_after_the_displayed_tick(page):
    page.goto("/control_room?incident=storm-0&policy=no_action&tick=2")
    page.get_by_text("Click to trip lines").click()
    expect(get_hint(page)).to_contain_text("Click another line")
    wait_until_idle(page)
    click_element(page, "line", 164)
    expect(get_panel(page)).to_contain_text("Plan for tick 3")
    expect(page).to_have_url(re.compile("164%403"))


def test_contain_a_damaging_incident_by_hand(page):
    assert gridcore.run("corridor-7").lost_mw > 50
    page.goto(MANUAL_RUN_URL)
    get_panel(page).get_by_role("button", name="Line 142 at 135%").click()
    draft_action(page, get_panel(page).get_by_role("button", name="Raise generator 43"), 1)
    expect(get_panel(page)).to_contain_text("Lost with this plan")
    for tick in (1, 2, 3, 4):
        advance_to_tick(page, tick)
    for action_count, gen in enumerate((43, 44, 49), start=1):
        click_element(page, "gen", gen)
        expect(get_panel(page)).to_contain_text(f"Generator {gen}")
        wait_until_idle(page)
        field = get_panel(page).get_by_role("spinbutton")
        field.fill(re.search(r"0 to ([\d.]+) MW", field.get_attribute("aria-label"))[1])
        draft_action(page, get_button(page, "Add to plan"), action_count)
    get_button(page, "Let it run").click()
    expect(get_hint(page)).to_contain_text("This run loses 0 MW")
    expect(page.get_by_text("The floor", exact=True)).to_be_visible()
    trace = download_trace(page)
    assert (trace.label, len(trace.actions), gridcore.verify(trace)) == ("by hand", 4, [])


def test_a_reload_loses_nothing_and_a_second_tab_gets_a_copy(page):
    page.goto(MANUAL_RUN_URL)
    advance_to_tick(page, 1)
    select_menu_item(page, "Suggest", "redispatch_relief")
    expect(get_panel(page)).to_contain_text("1. Set generator 43")
    page.reload()
    expect(get_panel(page)).to_contain_text("Plan for tick 1")
    expect(get_panel(page)).to_contain_text("1. Set generator 43")

    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    expect(get_panel(second_tab)).to_contain_text("1. Set generator 43")
    advance_to_tick(second_tab, 2)
    advance_to_tick(second_tab, 3)
    second_tab.close()

    get_button(page, "Undo").click()
    expect(get_panel(page)).to_contain_text("Plan for tick 1 · 0 of")
    wait_until_idle(page)
    get_button(page, "Undo").click()
    expect(get_panel(page)).to_contain_text("Plan for tick 0")


def test_fork_a_policys_run_and_open_both_in_compare(page):
    page.goto("/control_room?incident=storm-0&policy=no_action&tick=2")
    get_button(page, "Fork").click()
    select_option(page, "Go on under", "planner")
    get_button(page, "Fork from there").click()
    expect(get_player(page)).to_contain_text("no_action, then planner from tick 2")
    wait_until_idle(page)
    get_button(page, "Open in Compare").click()
    expect(get_player(page)).to_have_attribute("data-panes", "2")
    expect(get_player(page)).to_contain_text("then planner from tick 2")


def test_the_incident_list_switches_runs_and_escapes_names(page):
    name = "<img src=x> **b** :red[c]"
    page.goto(f"/control_room?{urlencode({'incident': name, 'faults': '34@0,33@1', 'tick': 1})}")
    incident = page.get_by_role("combobox", name="Incident")
    expect(incident).to_have_value(f"Custom · {name}")
    for title in ("Storm · storm-0", "Peak demand · peak_n1-0"):
        wait_until_idle(page)
        select_option(page, "Incident", title)
        expect(page).to_have_url(re.compile(f"incident={title.split()[-1]}"))
        expect(incident).to_have_value(title)


def test_another_visitor_gets_the_incident_but_not_the_run(page, new_visitor):
    page.goto(MANUAL_RUN_URL)
    advance_to_tick(page, 1)
    expect(page).to_have_url(re.compile("desk="))
    other_visitor = new_visitor().new_page()
    other_visitor.goto(page.url)
    expect(other_visitor.get_by_text("That run is another visitor's")).to_be_visible()
    expect(get_panel(other_visitor)).to_contain_text("Plan for tick 0")


def test_an_uploaded_grid_replaces_the_run_and_persists_across_pages(page):
    page.goto(MANUAL_RUN_URL)
    advance_to_tick(page, 1)
    get_button(page, "Grid: case118").click()
    upload_file(page, PLAIN_CASE.name, PLAIN_CASE.read_bytes())
    expect(get_button(page, "Grid: plain")).to_be_visible()
    expect(page).not_to_have_url(re.compile("desk="))
    wait_until_idle(page)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Incidents").click()
    expect(page.get_by_role("link", name="Watch the cascade")).to_be_visible()
    expect(get_button(page, "Grid: plain")).to_be_visible()

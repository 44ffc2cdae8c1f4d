"""Double clicks, late clicks, reloads and Back lose nothing in the Control room and Compare."""

import re

import pytest
from playwright.sync_api import expect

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
from tests.browser.pages import (
    double_click_slowly,
    download_file,
    get_button,
    hold_responses,
    navigate_to_page,
    select_option,
    upload_file,
    wait_until_idle,
)


def draft_plan(page):
    page.goto(MANUAL_RUN_URL)
    get_panel(page).get_by_role("button", name="Line 142 at 135%").click()
    draft_action(page, get_panel(page).get_by_role("button", name="Raise generator 43"), 1)


def list_faults(trace):
    return [(fault.line, fault.tick) for fault in trace.incident.faults]


def test_lines_tripped_before_the_page_has_updated_are_added_to_the_run(page):
    page.goto("/control_room?incident=storm-0&policy=by+hand")
    expect(get_panel(page)).to_contain_text("Plan for tick 0")
    click_element(page, "line", 164)
    draft_action(page, get_button(page, "Open this line"), 1)
    page.get_by_text("Click to trip lines").click()
    with hold_responses(page):
        get_button(page, "Commit the plan").click()
        for line in (138, 88):
            click_element(page, "line", line)
            page.wait_for_timeout(300)
    expect(get_panel(page)).to_contain_text("Plan for tick 3")
    expect(get_button(page, "Undo")).to_be_enabled()
    trace = download_trace(page)
    assert (list_faults(trace)[-2:], len(trace.actions)) == ([(138, 2), (88, 3)], 1)


def test_quick_trips_on_the_healthy_grid_report_no_error(page):
    page.goto("/control_room?incident=healthy+grid&faults=none&policy=by+hand")
    expect(get_hint(page)).to_contain_text("Click a line")
    with hold_responses(page):
        for line in (138, 88, 34):
            click_element(page, "line", line)
            page.wait_for_timeout(300)
    expect(get_panel(page)).to_contain_text("Plan for tick 3")
    assert page.get_by_text("not among yours").count() == 0
    assert list_faults(download_trace(page)) == [(138, 1), (88, 2), (34, 3)]


def test_a_double_click_on_commit_advances_one_tick(page):
    draft_plan(page)
    double_click_slowly(page, get_button(page, "Commit the plan"))
    expect(get_panel(page)).to_contain_text("Plan for tick 1")
    get_button(page, "Undo").click()
    expect(get_button(page, "Commit the plan")).to_be_visible()
    with hold_responses(page):
        for _ in range(2):
            get_button(page, "Commit the plan").click()
            page.wait_for_timeout(500)
    assert download_trace(page).last_tick == 1


def test_the_keyboard_advances_tick_after_tick(page):
    draft_plan(page)
    get_button(page, "Commit the plan").focus()
    for tick in (1, 2, 3, 4):
        page.keyboard.press("Enter")
        expect(get_panel(page)).to_contain_text(f"Plan for tick {tick}")
        wait_until_idle(page)


@pytest.mark.parametrize("control", ["Hand over", "Make it fault"])
def test_a_drafted_plan_is_committed_before_the_run_continues(page, control):
    draft_plan(page)
    if control == "Hand over":
        select_menu_item(page, control, "no_action")
    else:
        get_button(page, control).click()
    expect(page.get_by_text("Your plan for tick 0 was committed first")).to_be_visible()
    [action] = download_trace(page).actions
    assert (action["tick"], action["gen"]) == (0, 43)


def test_watching_a_policy_preserves_the_manual_run(page):
    draft_plan(page)
    get_button(page, "Let it run").click()
    expect(get_hint(page)).to_contain_text("This run loses")
    result = get_hint(page).inner_text()
    wait_until_idle(page)
    get_button(page, "Watch").last.click()
    expect(page.get_by_text("Your run", exact=True)).to_be_visible()
    page.go_back()
    expect(get_hint(page)).to_have_text(result)
    page.go_forward()
    expect(get_player(page).locator(".gc-run-name b")).to_have_text("planner")

    select_option(page, "Operator", "Operator: greedy_shed")
    expect(page).to_have_url(re.compile("policy=greedy_shed"))
    page.reload()
    get_button(page, "Undo").click()
    expect(get_hint(page)).to_have_text(result)


def test_back_and_forward_cross_pages_with_each_entry_intact(page):
    page.goto(MANUAL_RUN_URL)
    advance_to_tick(page, 1)
    get_button(page, "Open in Compare").click()
    expect(get_player(page)).to_have_attribute("data-panes", "3")
    wait_until_idle(page)
    page.go_back()
    expect(get_panel(page)).to_contain_text("Plan for tick 1")
    wait_until_idle(page)
    assert "desk=" in page.url and "_entry" not in page.url and "run=" not in page.url
    page.go_forward()
    expect(get_player(page)).to_have_attribute("data-panes", "3")


def test_protecting_a_bus_keeps_the_incident_and_the_runs(page):
    page.goto("/compare")
    expect(get_player(page)).to_have_attribute("data-panes", "4")
    names = get_player(page).locator(".gc-run-name b").all_inner_texts()
    get_button(page, "Grid: case118").click()
    field = page.get_by_role("combobox", name="Protected buses")
    field.click()
    field.press_sequentially("12")
    expect(page.get_by_role("option").first).to_have_text("12 (13)")
    field.press("Enter")
    expect(page).to_have_url(re.compile("grid=[0-9a-f]{16}"))
    wait_until_idle(page)
    expect(get_player(page).locator(".gc-run-name b")).to_have_text(names)
    page.reload()
    get_button(page, "Export").click()
    trace = gridcore.load_trace(download_file(page, get_button(page, "JSON").first))
    assert trace.grid.buses.id[trace.grid.buses.protected].tolist() == [5, 12, 21, 49, 77, 100]
    assert trace.incident.id == "storm-0"
    assert list_faults(trace) == list_faults(gridcore.run("storm-0"))


def test_uploaded_runs_lock_the_grids_settings_and_back_returns_to_them(page):
    page.goto("/compare?incident=storm-0&run=no_action&tick=0")
    get_button(page, "Upload").click()
    upload_file(page, "mine.json", gridcore.run("storm-0", "greedy_shed").to_bytes())
    expect(get_player(page)).to_have_attribute("data-panes", "2")
    page.keyboard.press("Escape")
    get_button(page, "Grid: case118").click()
    expect(page.get_by_text("were recorded with these settings")).to_be_visible()
    expect(page.get_by_role("combobox", name="Protected buses")).to_be_disabled()
    page.keyboard.press("Escape")
    select_option(page, "Incident", "corridor-1")
    expect(page).to_have_url(re.compile("incident=corridor-1"))
    wait_until_idle(page)
    page.go_back()
    expect(page).to_have_url(re.compile("run=saved"))
    # The replaced widget stays in the page until the run ends, so the locator includes the expected value.
    expect(page.get_by_role("combobox", name="Incident").and_(page.locator("[value='storm-0']"))).to_be_visible()
    expect(page.get_by_role("combobox", name="Incident")).to_have_count(1)


def test_the_end_of_autoplay_does_not_reset_an_open_menu(page):
    page.goto("/control_room?incident=storm-0&policy=no_action")
    expect(get_player(page)).to_have_attribute("data-playing", "true")
    get_button(page, "Grid: case118").click()
    upload_file(page, "empty.m", b"nothing")
    expect(page.get_by_role("alert")).to_contain_text("empty.m")
    field = page.get_by_role("combobox", name="Protected buses")
    field.click()
    field.press_sequentially("11")
    expect(get_player(page)).to_have_attribute("data-playing", "false")
    expect(page).to_have_url(re.compile("tick=6"))
    wait_until_idle(page)
    expect(field).to_have_value("11")
    expect(page.get_by_text("empty.m").first).to_be_attached()


@pytest.mark.parametrize(("path", "name"), [("control_room", "Download"), ("compare", "Export")])
def test_an_export_menu_pauses_the_replay_and_offers_the_displayed_tick(page, path, name):
    page.goto(f"/{path}?incident=storm-2")
    expect(get_player(page)).to_have_attribute("data-tick", re.compile("[2-9]"))
    get_button(page, name).click()
    expect(get_player(page)).to_have_attribute("data-playing", "false")
    tick = get_player(page).get_attribute("data-tick")
    expect(page.get_by_text(f"The map at tick {tick}", exact=True)).to_be_visible()


def test_a_message_from_the_page_being_left_does_not_blank_the_next_one(page):
    page.goto("/control_room?incident=storm-0&policy=no_action&tick=0")
    expect(get_player(page)).to_be_visible()
    with hold_responses(page):
        get_button(page, "Open in Compare").click()
        for _ in range(3):
            click_player_button(page, "Step forward")
            page.wait_for_timeout(400)
    expect(get_player(page)).to_have_attribute("data-panes", "3")
    wait_until_idle(page)
    page.go_back()
    expect(get_player(page)).to_have_attribute("data-panes", "1")


def test_rapid_history_navigation_preserves_the_entries(page):
    page.goto("/about")
    navigate_to_page(page, "Risk")
    with hold_responses(page):
        page.get_by_test_id("stNumberInputStepUp").click()
        for move in ("back", "forward"):
            page.evaluate(f"history.{move}()")
            page.wait_for_timeout(500)
    expect(page.get_by_text("Which outages should worry me?")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("About Gridcore")).to_be_visible()
    for title in ("Microgrid", "About"):
        navigate_to_page(page, title)
    expect(page.get_by_text("About Gridcore")).to_be_visible()
    assert page.evaluate("navigation.entries().map(({ url }) => new URL(url).pathname)") == [
        "/about",
        "/microgrid",
        "/about",
    ]
    expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)

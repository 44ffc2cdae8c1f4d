import re

import pytest

import gridcore
from tests.browser.maps import get_canvas_images, locate_element
from tests.browser.pages import download_file, get_button, select_option, upload_file, wait_until_idle
from tests.transcripts import HOSTILE_TEXT, make_hostile_trace

expect = pytest.importorskip("playwright.sync_api").expect

TWO_RUNS_URL = "/compare?incident=storm-0&run=no_action&run=greedy_shed"


def open_comparison(page, path, pane_count):
    page.goto(path)
    player = page.locator(".gc-player[data-ready]")
    expect(player).to_have_attribute("data-panes", str(pane_count))
    wait_until_idle(page)
    return player


def get_bus_offsets(page, bus):
    """Return the set of pixel offsets of `bus` within the panes."""
    boxes = [pane_map.bounding_box() for pane_map in page.locator(".gc-map").all()]
    points = [locate_element(page, "bus", bus, pane_index=pane) for pane in range(len(boxes))]
    return {(round(x - box["x"]), round(y - box["y"])) for (x, y), box in zip(points, boxes, strict=True)}


def test_a_first_visit_replays_four_runs_with_shared_playback_and_camera(page):
    player = open_comparison(page, "/compare", 4)
    expect(player).not_to_have_attribute("data-phase", "start")
    player.get_by_role("button", name="First difference").click()
    expect(player).to_have_attribute("data-phase", "operator")
    expect(page).to_have_url(re.compile(r"tick=2#operator"))
    [initial] = get_bus_offsets(page, 48)

    x, y = locate_element(page, "bus", 68, pane_index=3)
    page.mouse.move(x, y)
    page.mouse.wheel(0, -100)
    expect(player.locator(".gc-map").first).not_to_have_attribute("data-zoom", "1.00")
    [zoomed] = get_bus_offsets(page, 48)
    page.mouse.down()
    page.mouse.move(x - 60, y + 20, steps=6)
    page.mouse.up()
    [panned] = get_bus_offsets(page, 48)
    assert initial != zoomed
    assert panned[0] < zoomed[0] - 30

    player.get_by_role("button", name="Go to the end").click()
    expect(player.locator(".gc-caption")).to_contain_text(["In the end"] * 4)
    expect(page).not_to_have_url(re.compile(r"tick=2#"))
    wait_until_idle(page)
    assert get_bus_offsets(page, 48) == {panned}
    tick, phase = (player.get_attribute(f"data-{name}") for name in ("tick", "phase"))
    page.reload()
    expect(player).to_have_attribute("data-tick", tick)
    expect(player).to_have_attribute("data-phase", phase)


def test_select_runs_and_download_a_briefing_and_figures(page):
    player = open_comparison(page, f"{TWO_RUNS_URL}&tick=3", 2)
    select_option(page, "Incident", "corridor-1")
    expect(page).to_have_url(re.compile("incident=corridor-1"))
    wait_until_idle(page)
    select_option(page, "Runs", "redispatch_relief")
    page.keyboard.press("Escape")
    expect(player.locator(".gc-run-name b")).to_have_text(["no_action", "greedy_shed", "redispatch_relief"])
    player.get_by_role("button", name="Go to the end").click()
    expect(page).to_have_url(re.compile("tick="))
    wait_until_idle(page)
    verdict = page.locator(".st-key-verdict").inner_text()
    briefing = download_file(page, get_button(page, "Briefing"))
    assert briefing.name == "corridor-1-briefing.html"
    assert verdict.strip() in briefing.read_text("utf-8")

    get_button(page, "Export").click()
    assert "In the end" in download_file(page, get_button(page, "SVG").first).read_text("utf-8")
    assert download_file(page, get_button(page, "PNG").nth(1)).read_bytes().startswith(b"\x89PNG")
    trace = gridcore.load_trace(download_file(page, get_button(page, "JSON").last))
    assert (trace.label, gridcore.verify(trace)) == ("redispatch_relief", [])


def test_fork_under_a_policy_and_then_by_hand(page):
    player = open_comparison(page, f"{TWO_RUNS_URL}&tick=4", 2)
    get_button(page, "Fork").click()
    expect(page.get_by_role("spinbutton", name="From tick")).to_have_value("4")
    select_option(page, "Go on under", "redispatch_relief")
    wait_until_idle(page)
    get_button(page, "Fork from there").click()
    fork = gridcore.fork(gridcore.run("storm-0"), 4, "redispatch_relief")
    expect(player.locator(".gc-run-name b")).to_have_text(["no_action", fork.label])
    expect(get_button(page, "Fork from there")).to_be_hidden()
    wait_until_idle(page)
    player.get_by_role("button", name="Go to the end").click()
    expect(player.locator(".gc-lost b").last).to_have_text(f"{fork.lost_mw:,.0f} MW lost")

    open_comparison(page, f"{TWO_RUNS_URL}&tick=4", 2)
    get_button(page, "Fork").click()
    get_button(page, "Fork from there").click()
    expect(page.get_by_text("Plan for tick 4")).to_be_visible()


def test_presentation_mode_shows_only_playback_controls_and_key_moments(page):
    player = open_comparison(page, f"{TWO_RUNS_URL}&tick=0", 2)
    get_button(page, "Present").click()
    expect(page).to_have_url(re.compile("view=present"))
    for hidden_element in (
        player.locator(".gc-event-log"),
        get_button(page, "Export"),
        page.get_by_test_id("stHeader"),
    ):
        expect(hidden_element).to_be_hidden()
    expect(page.get_by_text("Incident storm-0 on case118")).to_contain_text("and greedy_shed")
    jumps = player.locator(".gc-jumps")
    jumps.get_by_text("First difference").click()
    page.keyboard.press("PageDown")
    expect(jumps.locator(".gc-now")).to_have_text("First trip")
    box = player.bounding_box()
    assert box["y"] + box["height"] <= page.viewport_size["height"]
    get_button(page, "Exit").click()
    expect(player.locator(".gc-event-log")).to_be_visible()
    expect(player).to_have_attribute("data-tick", "2")


def test_a_truncated_upload_is_reported_and_a_hostile_one_is_escaped(page):
    player, data = open_comparison(page, f"{TWO_RUNS_URL}&tick=0", 2), make_hostile_trace().to_bytes()
    get_button(page, "Upload").click()
    upload_file(page, "cut.json", data[:5000])
    expect(page.get_by_role("alert")).to_contain_text("cut.json")
    expect(player).to_have_attribute("data-panes", "2")

    upload_file(page, "odd.json", data)
    expect(player.locator(".gc-run-name b")).to_contain_text([HOSTILE_TEXT])
    expect(player.locator(".gc-message").first).to_have_text(HOSTILE_TEXT)
    wait_until_idle(page)
    expect(page.locator(".st-key-scores td").first).to_contain_text("**bold** [a](http")
    page.keyboard.press("Escape")
    get_button(page, "Export").click()
    expect(page.get_by_text("Line loading: =1+1 <img src=x")).to_contain_text("**bold** [a](http")
    assert page.locator("img[src=x], a[href*=invalid], strong:text-is('bold')").count() == 0


def test_an_edited_trace_is_shown_with_a_warning(page):
    player = open_comparison(page, f"{TWO_RUNS_URL}&tick=0", 2)
    edited_trace = gridcore.run("storm-0", "greedy_checked").model_copy(update={"lost_mw": 70.0})
    get_button(page, "Upload").click()
    upload_file(page, "best.json", edited_trace.to_bytes())
    expect(player).to_have_attribute("data-panes", "3")
    expect(page.get_by_role("alert")).to_contain_text("greedy_checked: This trace may have been")
    page.keyboard.press("Escape")
    wait_until_idle(page)
    briefing = download_file(page, get_button(page, "Briefing")).read_text("utf-8")
    assert "greedy_checked: This trace may have been edited" in briefing


def test_a_link_with_invalid_parameters_reports_them_and_shows_the_valid_runs(page):
    open_comparison(page, "/compare?incident=storm-0&run=no_action&run=wizard&run=saved:gone&tick=x", 1)
    alerts = page.get_by_role("alert")
    expect(alerts).to_have_count(3)
    expect(alerts.filter(has_text="wizard")).to_contain_text("planner")


def test_a_link_that_names_only_a_grid_opens_on_that_grid(page):
    open_comparison(page, "/compare?grid=case30", 3)
    expect(page.get_by_text("a grid of 30 buses")).to_be_attached()


def test_a_dense_grid_zooms_to_the_incident_and_is_repainted_after_a_zoom(page):
    path = "/compare?grid=case300&incident=storm-4&run=no_action&run=greedy_shed&tick=0"
    player = open_comparison(page, path, 2)
    last_map = player.locator(".gc-map").last

    def click_zoom_button(name, zoom):
        player.get_by_role("button", name=name).click()
        expect(last_map).to_have_attribute("data-zoom", zoom)

    click_zoom_button("Zoom to the incident", re.compile(r"^(?!1\.00)"))
    assert len(get_bus_offsets(page, 10)) == 1
    click_zoom_button("Show the whole grid", "1.00")
    click_zoom_button("Zoom in", "1.50")
    # Changing the frame always repaints, whereas a zoom first scales the previous bitmap.
    page.keyboard.press("ArrowLeft")
    expected_image = get_canvas_images(page)[-1]
    click_zoom_button("Show the whole grid", "1.00")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowLeft")
    click_zoom_button("Zoom in", "1.50")
    canvas = last_map.locator("canvas").element_handle()
    page.wait_for_function("([canvas, expected]) => canvas.toDataURL() === expected", arg=[canvas, expected_image])

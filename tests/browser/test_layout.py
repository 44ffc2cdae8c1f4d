"""Nothing is clipped or covered, from a phone to a laptop."""

import pytest
from playwright.sync_api import expect

from tests.browser.control_room import MANUAL_RUN_URL, get_hint, get_panel, get_player
from tests.browser.pages import wait_until_idle


def open_at_width(page, width, path):
    page.set_viewport_size({"width": width, "height": 1400})
    page.goto(path)
    expect(get_player(page)).to_be_visible()
    wait_until_idle(page)


def is_inside(inner, outer):
    inner_box, outer_box = inner.bounding_box(), outer.bounding_box()
    return all(
        outer_box[start] - 1 <= inner_box[start]
        and inner_box[start] + inner_box[size] <= outer_box[start] + outer_box[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_the_plan_panel_goes_under_the_map_on_a_phone(page):
    open_at_width(page, 390, MANUAL_RUN_URL)
    map_box = get_player(page).bounding_box()
    assert map_box["width"] > 300
    assert get_panel(page).bounding_box()["y"] >= map_box["y"] + map_box["height"]


@pytest.mark.parametrize("width", [768, 1024])
def test_the_hint_is_not_clipped(page, width):
    open_at_width(page, width, "/control_room?incident=storm-0&tick=0")
    text = get_hint(page).locator("p")
    assert text.evaluate("(p) => p.scrollWidth <= p.clientWidth") and is_inside(text, get_hint(page))
    assert get_hint(page).bounding_box()["width"] > width / 2


def test_the_risk_threshold_selector_is_not_clipped_on_a_phone(page):
    open_at_width(page, 390, "/risk")
    selector = page.get_by_role("combobox", name="Size of blackout")
    assert is_inside(selector, page.locator(".st-key-risk_heading_map"))


def test_compare_shows_four_tags_on_one_line_at_1280_px(page):
    open_at_width(page, 1280, "/compare?tick=0")
    field = page.locator(".st-key-compare_runs")
    tags = field.locator("[data-tag]").all()
    assert [is_inside(tag, field) for tag in tags] == [True] * 4
    assert len({tag.bounding_box()["y"] for tag in tags}) == 1


def test_the_summary_and_the_loading_chart_are_readable_at_the_end_of_a_blackout(page):
    page.goto("/control_room?incident=storm-2&tick=99")
    chart = get_player(page).locator(".gc-chart").first
    expect(chart).to_contain_text("peak 857%")
    wait_until_idle(page)
    assert is_inside(get_player(page).locator(".gc-end"), get_player(page).locator(".gc-event-log"))
    overload, instant = (chart.get_by_text(f"{n}%", exact=True).bounding_box() for n in (100, 140))
    assert overload["y"] - instant["y"] > 28
    curves = chart.locator(".mark-line path").all()
    right_edge = max(box["x"] + box["width"] for box in (curve.bounding_box() for curve in curves))
    assert chart.get_by_text("trips at once").bounding_box()["x"] >= right_edge

"""The briefing, opened from disk while offline. This also tests the player without Streamlit."""

import pytest

import gridcore
from gridcore.report.briefing import briefing
from tests.browser.maps import click_element, get_canvas_images, locate_element
from tests.transcripts import HOSTILE_TEXT, make_hostile_trace, make_transcript_trace

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def storm_briefing():
    return briefing([gridcore.run("storm-0", name) for name in ("no_action", "redispatch_relief")])


@pytest.fixture
def open_briefing(new_visitor, tmp_path):
    def open_document(document):
        (tmp_path / "briefing.html").write_bytes(document)
        page = new_visitor(offline=True).new_page()
        page.goto((tmp_path / "briefing.html").as_uri())
        player = page.locator(".gc-player[data-ready]")
        player.scroll_into_view_if_needed()
        return page, player

    return open_document


def get_playback_position(player):
    return int(player.get_attribute("data-tick")), player.get_attribute("data-phase")


def test_the_briefing_replays_to_the_end_and_prints_without_the_player(open_briefing, storm_briefing):
    page, player = open_briefing(storm_briefing)
    expect(page.locator(".finding")).to_contain_text("redispatch_relief did best")
    expect(player.locator(".gc-chart").last).to_contain_text("Floor 65.8 MW")
    playhead = player.locator(".gc-playhead").last
    expect(playhead).to_be_visible()
    initial_x, initial_images = playhead.bounding_box()["x"], get_canvas_images(page)
    page.keyboard.press("+")
    page.keyboard.press("+")
    player.get_by_role("button", name="Play", exact=True).click()
    expect(player.locator(".gc-lost b")).to_have_text(["933 MW lost", "145 MW lost"])
    expect(player).to_have_attribute("data-playing", "false")
    assert playhead.bounding_box()["x"] > initial_x
    assert not {*initial_images} & {*get_canvas_images(page)}

    page.emulate_media(media="print")
    expect(player).to_be_hidden()
    assert page.get_by_alt_text("The grid at the end").evaluate("(image) => image.naturalWidth") > 0
    expect(page.get_by_text("no voltage collapse")).to_be_visible()


def test_the_wheel_scrolls_past_a_map_until_it_is_clicked(open_briefing, storm_briefing):
    page, player = open_briefing(storm_briefing)
    page.mouse.move(*locate_element(page, "bus", 68))
    scroll_y = page.evaluate("scrollY")
    page.mouse.wheel(0, -50)
    page.wait_for_function("(top) => scrollY === top - 50", arg=scroll_y)
    click_element(page, "bus", 68)
    page.mouse.wheel(0, -50)
    expect(player.locator(".gc-map").last).not_to_have_attribute("data-zoom", "1.00")


def test_keys_change_the_playback_position(open_briefing, storm_briefing):
    page, player = open_briefing(storm_briefing)
    player.focus()
    positions = []
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft", "PageDown", "End", "Home"):
        page.keyboard.press(key)
        positions.append(get_playback_position(player))
    assert positions[:4] == [(0, "fault"), (2, "fault"), (0, "fault"), (2, "operator")]
    assert positions[4][0] >= 6
    assert positions[5] == (0, "start")
    for playing in ("true", "false"):
        page.keyboard.press("Space")
        expect(player).to_have_attribute("data-playing", playing)


def test_selecting_an_event_seeks_to_it_highlights_its_line_and_explains_it(open_briefing, storm_briefing):
    page, player = open_briefing(storm_briefing)
    event = player.get_by_role("listitem").filter(has_text="Line 36 tripped at once")
    event.get_by_text("Line 36 tripped").click()
    assert get_playback_position(player) == (3, "relay")
    expect(player.locator(".gc-event-log .gc-now")).to_contain_text("Line 36 tripped")
    expect(player.get_by_role("img", name="Marked: line 36")).to_have_count(1)

    event.get_by_role("button", name="Why?").click()
    explanation = player.locator(".gc-explanation")
    expect(explanation).to_contain_text("Why line 36 tripped")
    expect(player.locator(".gc-chart").first).not_to_contain_text("Line 40")
    explanation.get_by_role("button", name="The fault on line 30").click()
    assert get_playback_position(player) == (2, "fault")
    expect(player.get_by_role("img", name="Marked: line 30")).to_have_count(1)
    page.keyboard.press("Escape")

    player.get_by_role("button", name="Why do they differ?").click()
    expect(explanation).to_contain_text("They first differ on tick 2")
    player.locator(".gc-lost").last.click()
    expect(explanation).to_contain_text("Where the load was lost")
    player.get_by_role("button", name="Go to the end").click()
    page.mouse.move(*locate_element(page, "line", 49))
    expect(player.locator(".gc-tip").first).to_contain_text("Tripped by its relay")
    click_element(page, "line", 49)
    expect(explanation).to_contain_text("Why line 49 tripped")


def test_a_transcript_follows_playback_and_its_tool_calls_highlight_the_map(open_briefing):
    _, player = open_briefing(briefing([make_transcript_trace()]))
    expect(player.locator(".gc-run-name")).to_contain_text("scripted")
    expect(player.locator(".gc-event-log .gc-later").filter(has_text="What if")).to_have_count(1)
    player.get_by_text("What if we shed 20 MW at bus 26?").click()
    assert get_playback_position(player) == (0, "operator")
    expect(player.get_by_role("img", name="Marked: bus 26")).to_be_visible()
    expect(player.locator("pre:visible")).to_contain_text("saved_mw")
    expect(player.locator(".gc-event-log .gc-now")).to_contain_text("The rules refused a plan.")


def test_hostile_text_is_escaped(open_briefing):
    page, player = open_briefing(briefing([make_hostile_trace()], title=HOSTILE_TEXT))
    expect(page.locator("h1")).to_have_text(HOSTILE_TEXT)
    expect(page.locator(".scores b").first).to_contain_text(HOSTILE_TEXT)
    expect(player.locator(".gc-message").first).to_have_text(HOSTILE_TEXT)
    expect(player.locator(".gc-chart svg")).to_have_count(2)
    player.locator(".gc-chart").last.locator(".mark-symbol path").last.dispatch_event("pointermove")
    expect(page.locator("#vg-tooltip-element")).to_contain_text(HOSTILE_TEXT)
    assert page.locator("img[src=x], a").count() == 0

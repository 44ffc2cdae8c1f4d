"""Collecting and deleting saves."""

from playwright.sync_api import expect

from tests.browser.pages import (
    double_click_slowly,
    get_button,
    hold_responses,
    navigate_to_page,
    select_option,
    wait_until_idle,
)


def add_to_suite(page, expected_message):
    wait_until_idle(page)
    get_button(page, "Add to the suite").click()
    expect(page.get_by_text(expected_message)).to_be_visible()


def save_episodes(page, count):
    for seed in range(count):
        page.goto(f"/microgrid?seed={seed}&moves=rule")
        get_button(page, "Save").click()
        expect(page.get_by_text("Saved.")).to_be_visible()


def test_suites_with_equal_incidents_stay_distinct_and_add_targets_the_selected_one(page):
    for title in ("Class A", "Class B"):
        page.goto("/?incident=storm-5")
        get_button(page, "Save").click()
        select_option(page, "Collect in a suite", title)
        add_to_suite(page, f"{title} now holds 1")
    page.goto("/?incident=storm-0")
    get_button(page, "Save").click()
    for title, count in (("Class C", 1), ("Class A", 2), ("Class B", 2)):
        select_option(page, "Collect in a suite", title)
        add_to_suite(page, f"{title} now holds {count}")
    page.keyboard.press("Escape")
    navigate_to_page(page, "About")
    expect(page.get_by_text("3 saved")).to_be_visible()


def test_about_deletes_one_save_per_double_click_and_undo_survives_a_reload(page):
    save_episodes(page, 3)
    page.goto("/about")
    double_click_slowly(page, get_button(page, "Delete"))
    expect(page.get_by_text("2 saved")).to_be_visible()
    with hold_responses(page):
        for _ in range(2):
            get_button(page, "Delete").click()
            page.wait_for_timeout(500)
    page.reload()
    expect(page.get_by_text("1 saved")).to_be_visible()
    for count in (2, 3):
        wait_until_idle(page)
        get_button(page, "Undo delete").click()
        expect(page.get_by_text(f"{count} saved")).to_be_visible()
    expect(get_button(page, "Undo delete")).to_have_count(0)


def test_the_microgrid_deletes_one_episode_on_a_double_click_and_can_undo_it(page):
    save_episodes(page, 2)
    get_button(page, "Open").click()
    double_click_slowly(page, get_button(page, "Delete"))
    selected = page.get_by_role("combobox", name="Your saved episodes")
    assert "seed 0" in selected.input_value()
    get_button(page, "Undo delete").click()
    expect(get_button(page, "Undo delete")).to_have_count(0)
    assert "seed 1" in selected.input_value()

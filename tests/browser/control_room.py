"""Locators and actions for the Control room page."""

from playwright.sync_api import expect

import gridcore
from tests.browser.pages import download_file, get_button, wait_until_idle

MANUAL_RUN_URL = "/control_room?incident=corridor-7&policy=by+hand"


def get_player(page):
    return page.locator(".gc-player[data-ready]")


def get_panel(page):
    return page.locator(".st-key-panel")


def get_hint(page):
    return page.locator(".st-key-hint")


def click_player_button(page, name):
    get_player(page).get_by_role("button", name=name).click()


def select_menu_item(page, name, item):
    get_button(page, name).click()
    page.get_by_role("menuitem", name=item).click()


def download_trace(page):
    get_button(page, "Download").click()
    trace = gridcore.load_trace(download_file(page, get_button(page, "Trace")))
    page.keyboard.press("Escape")
    return trace


def advance_to_tick(page, tick):
    page.locator(".st-key-advance button").click()
    expect(get_panel(page)).to_contain_text(f"Plan for tick {tick} · 0 of")
    wait_until_idle(page)


def draft_action(page, control, expected_count):
    control.click()
    expect(get_panel(page)).to_contain_text(f"{expected_count} of 4 actions")
    wait_until_idle(page)

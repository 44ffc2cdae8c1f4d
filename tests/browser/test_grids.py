import re

import pytest

import gridcore
from tests.browser.pages import get_button, navigate_to_page, select_option, upload_file, wait_until_idle
from tests.grids import SAMPLES_DIRECTORY

expect = pytest.importorskip("playwright.sync_api").expect


def upload_sample(page, name):
    upload_file(page, name, (SAMPLES_DIRECTORY / name).read_bytes())


def test_an_uploaded_grid_and_its_settings_persist_after_a_reload(page):
    page.goto("/")
    # Click without waiting for the page to be idle.
    get_button(page, "Grid: case118").click()
    upload_sample(page, "zero_reactance.m")
    expect(page.get_by_text("has zero reactance")).to_be_visible()
    upload_sample(page, "saved_on_windows.m")
    expect(page.get_by_text("3 buses, 3 lines")).to_be_visible()
    wait_until_idle(page)
    uploaded_url = page.url
    page.get_by_text("Sized for N-1", exact=True).click()
    expect(page).not_to_have_url(uploaded_url)
    page.reload()
    wait_until_idle(page)
    get_button(page, "Grid: saved_on_windows").click()
    expect(page.get_by_role("radio", name="Sized for N-1")).to_be_checked()


@pytest.mark.parametrize("name", ["case300", "case2869pegase"])
def test_an_incident_on_a_bundled_grid_is_drawn(page, name):
    page.goto("/?view=seed")
    wait_until_idle(page)
    get_button(page, "Grid: case118").click()
    select_option(page, "Grid", name)
    expect(page).to_have_url(re.compile(f"grid={name}"))
    expect(get_button(page, f"Grid: {name}")).to_be_visible()
    wait_until_idle(page)
    expect(page.locator(".gc-player[data-ready]")).to_be_visible()
    expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)


def test_compare_takes_the_grid_from_the_menu_and_can_change_it(page):
    page.goto("/?view=seed&grid=case300")
    expect(page.locator(".gc-player[data-ready]")).to_be_visible()
    wait_until_idle(page)
    page.get_by_role("link", name="Compare", exact=False).first.click()
    expect(page).to_have_url(re.compile(r"compare\?grid=case300"))
    expect(page.locator(".gc-pane")).to_have_count(3)
    wait_until_idle(page)
    get_button(page, "Grid: case300").click()
    select_option(page, "Grid", "case118")
    expect(get_button(page, "Grid: case118")).to_be_visible()
    expect(page.locator(".gc-pane")).to_have_count(4)
    expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)


def test_the_grid_of_uploaded_traces_persists_across_pages_and_a_reload_on_about(page):
    page.goto("/compare?tick=0")
    get_button(page, "Upload").click()
    upload_file(
        page, "run.json", gridcore.run(gridcore.Incident(faults=[{"tick": 0, "line": 1}]), grid="case30").to_bytes()
    )
    expect(get_button(page, "Grid: case30")).to_be_visible()
    page.keyboard.press("Escape")
    navigate_to_page(page, "About")
    expect(page).to_have_url(re.compile("grid=case30"))
    page.reload()
    wait_until_idle(page)
    navigate_to_page(page, "Incidents")
    expect(get_button(page, "Grid: case30")).to_be_visible()

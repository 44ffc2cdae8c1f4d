import json
import re

import pytest

import gridcore
from tests.browser.maps import click_element
from tests.browser.pages import download_file, get_button, select_option, upload_file, wait_until_idle

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_first_visitor_has_a_briefing_on_three_policies_in_two_clicks(page):
    page.goto("/")
    page.get_by_role("link", name="Compare policies").click()
    briefing = download_file(page, get_button(page, "Briefing")).read_text()
    assert all(name in briefing for name in ("no_action", "redispatch_relief", "planner"))


def test_the_url_restores_the_filters_and_the_selected_row(page):
    page.goto("/")
    select_option(page, "Kind", "Corridor loss")
    expect(page.get_by_role("heading", name="corridor-2")).to_be_visible()
    wait_until_idle(page)
    # The table is a canvas, and this position is in its second row.
    page.locator(".st-key-incident_list .dvn-scroller").click(position={"x": 120, "y": 85})
    expect(page.get_by_role("heading", name="corridor-4")).to_be_visible()
    expect(page).to_have_url(re.compile("incident=corridor-4&kind=corridor"))
    page.reload()
    expect(page.get_by_role("heading", name="corridor-4")).to_be_visible()
    expect(page.get_by_text(re.compile(r"^\d\d? of 50 incidents"))).not_to_contain_text("50 of")


def test_build_an_incident_save_it_and_use_it_in_a_suite(page):
    page.goto("/?view=build")
    for line in (34, 33):
        click_element(page, "line", line)
        expect(page.get_by_text(f"Line {line} fails at tick")).to_be_visible()
    for label, text, param in [
        ("Tick of line 33", "3", "33%403"),
        ("Demand, %", "102", "demand=1.02"),
        ("Name", "<b>ice</b>", "ice"),
    ]:
        wait_until_idle(page)
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile(param))
    page.reload()
    expect(page.get_by_label("Tick of line 33")).to_have_value("3")

    get_button(page, "Save").click()
    document = json.loads(download_file(page, get_button(page, "Download as JSON")).read_bytes())
    assert (document["id"], document["demand"]) == ("<b>ice</b>", 1.02)
    assert document["faults"] == [{"tick": 0, "line": 34}, {"tick": 3, "line": 33}]
    get_button(page, "Save to my incidents").click()
    expect(page.get_by_text("Saved as <b>ice</b>")).to_be_visible()
    get_button(page, "Add to the suite").click()
    expect(page.get_by_text("My suite now holds 1")).to_be_visible()
    page.keyboard.press("Escape")

    page.get_by_text("Browse", exact=False).first.click()
    select_option(page, "Collection", "My suite")
    expect(page.get_by_role("heading", name="<b>ice</b>")).to_be_visible()
    page.get_by_role("link", name="Run it in Benchmark").click()
    expect(page.get_by_role("combobox", name="Suite")).to_have_value("My suite")


def test_an_upload_opens_by_document_type_or_reports_an_error(page):
    page.goto("/")
    get_button(page, "Open a file").click()
    upload_file(page, "cut.json", b'{"faults": [{"tick": 0, "li')
    expect(page.get_by_role("alert")).to_contain_text("cut.json")
    upload_file(page, "far.json", b'{"faults": [{"tick": 0, "line": 9999}]}')
    expect(page.get_by_role("alert")).to_contain_text("9999")
    upload_file(page, "ice.json", b'{"id": "ice", "faults": [{"tick": 0, "line": 7}]}')
    expect(page.get_by_role("heading", name="ice")).to_be_visible()
    wait_until_idle(page)
    get_button(page, "Open a file").click()
    upload_file(page, "run.json.gz", gridcore.run("storm-0", "greedy_shed").to_bytes(compressed=True))
    expect(page.locator(".gc-player[data-ready]")).to_contain_text("greedy_shed")

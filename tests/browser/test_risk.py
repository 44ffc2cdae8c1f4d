import re

import pytest

from gridcore.report.theme import LIGHT
from tests.browser.maps import click_element
from tests.browser.pages import download_file, get_button, select_option, wait_until_idle

expect = pytest.importorskip("playwright.sync_api").expect

ROW_HEIGHT_PX = 33
# Button offsets from the table's right edge.
PLANNER_OFFSET_PX, REPLAY_OFFSET_PX = 45, 150


def get_cell(page, text):
    """Locate a cell in the accessibility markup, which mirrors the visible cells of the table's canvas."""
    return page.locator("[data-testid=stDataFrame] td", has_text=text)


def click_row(page, row, x):
    """Click `row` (counted from 1) at `x` pixels from the left edge, or from the right edge if negative."""
    wait_until_idle(page)
    table = page.get_by_test_id("stDataFrame")
    box = table.bounding_box()
    table.hover(position=(point := {"x": x % box["width"], "y": ROW_HEIGHT_PX * (row + 0.5)}))
    table.click(position=point)


@pytest.fixture
def risk_page(page):
    page.goto("/risk")
    expect(get_cell(page, "29 + 106")).to_have_count(1)
    expect(page.get_by_text("About one outage in 100 loses more than 1,000 MW")).to_be_visible()
    expect(page.get_by_text("The mean loss is 35.5 MW at 100%")).to_be_visible()
    return page


def test_an_outage_is_one_click_from_its_replay(risk_page):
    click_row(risk_page, 2, -REPLAY_OFFSET_PX)
    expect(risk_page).to_have_url(re.compile("control_room.*outage-7-29"))
    expect(risk_page.locator(".gc-player[data-ready]")).to_be_visible()


def test_an_outage_is_one_click_from_the_planners_run(risk_page):
    click_row(risk_page, 1, -PLANNER_OFFSET_PX)
    expect(risk_page).to_have_url(re.compile("compare.*outage-29-106.*run=planner"))
    expect(risk_page.locator(".gc-player[data-ready]")).to_contain_text("2,335 MW")


def test_the_url_restores_the_view(risk_page):
    risk_page.get_by_text("start", exact=True).click()
    expect(risk_page.get_by_text("Blackouts that begin with the line's fault")).to_be_visible()
    select_option(risk_page, "Size of blackout", "blackouts over 1,000 MW")
    expect(risk_page).to_have_url(re.compile("over=1000"))
    click_element(risk_page, "line", 34)
    expect(get_cell(risk_page, "29 + 106")).to_have_count(0)
    click_row(risk_page, 2, 15)
    expect(risk_page).to_have_url(re.compile(r"colour=starts&over=1000&line=34&row=2$"))

    risk_page.reload()
    expect(risk_page.get_by_text("Blackouts that begin with the line's fault")).to_be_visible()
    expect(risk_page.locator("tr[aria-selected=true]")).to_contain_text("34 + 98")
    get_button(risk_page, "with line 34").click()
    expect(get_cell(risk_page, "29 + 106")).to_have_count(1)


def test_the_figures_and_charts_download(risk_page):
    get_button(risk_page, "Download").click()
    worst_csv = download_file(risk_page, get_button(risk_page, "CSV").first).read_text(encoding="utf-8-sig")
    assert worst_csv.splitlines()[1].startswith("29 + 106,2334.8,")
    chart_svg = download_file(risk_page, get_button(risk_page, "SVG").last).read_text()
    assert "How does the risk grow" in chart_svg and "double outages of case118" in chart_svg
    map_svg = download_file(risk_page, get_button(risk_page, "SVG").first).read_text()
    assert "The lines that spread blackouts over 100 MW" in map_svg
    assert LIGHT.values[-1] in map_svg.partition(">Blackouts<")[0]
    assert download_file(risk_page, get_button(risk_page, "PNG").first).read_bytes().startswith(b"\x89PNG")


def test_an_invalid_link_offers_a_reset(page):
    page.goto("/risk?depth=30&sample=all")
    get_button(page, "Start afresh").click()
    expect(get_cell(page, "29 + 106")).to_have_count(1)


def test_back_from_a_replay_shows_the_same_figures(page):
    page.goto("/risk?demand=0.97&line=34")
    expect(get_cell(page, "34").first).to_be_attached()
    wait_until_idle(page)
    metric_values, url = page.get_by_test_id("stMetricValue").all_inner_texts(), page.url
    click_row(page, 1, -REPLAY_OFFSET_PX)
    expect(page).to_have_url(re.compile("control_room.*outage-"))
    wait_until_idle(page)
    page.go_back()
    expect(page.get_by_test_id("stMetricValue")).to_have_text(metric_values)
    expect(page).to_have_url(url)

    wait_until_idle(page)
    get_button(page, "Download").click()
    path = download_file(page, get_button(page, "CSV").first)
    rows = path.read_text(encoding="utf-8-sig").splitlines()[1:]
    assert "with-line-34" in path.name
    assert rows and all("34" in row.partition(",")[0].split(" + ") for row in rows)

import csv
import re

import pytest

from gridcore.studies.evaluation import tables
from gridcore.studies.evaluation.storage import load_standard_evaluation
from tests.browser.pages import download_file, get_button, select_option, upload_file, wait_until_idle
from tests.evaluations import make_synthetic_evaluation

expect = pytest.importorskip("playwright.sync_api").expect


def select_view(page, name):
    page.get_by_text(name, exact=True).click()


def test_the_bundled_scores_show_and_a_link_restores_a_pair(page):
    result = load_standard_evaluation()
    page.goto("/benchmark")
    cells = page.get_by_role("table", name="Scores", exact=True).get_by_role("cell")
    expect(cells).to_have_text([cell for row in tables.build_score_table(result).rows for cell in row])
    select_view(page, "Head to head")
    select_option(page, "Against", "greedy_shed")
    sentence = page.get_by_text(result.compare(result.ranking[0], "greedy_shed").sentence)
    expect(sentence).to_be_visible()
    expect(page).to_have_url(re.compile("b=greedy_shed"))
    page.reload()
    expect(sentence).to_be_visible()
    for name, expected_cell in (("By kind", "Corridor loss"), ("Robustness", "Reserve 5%")):
        select_view(page, name)
        expect(page.get_by_role("cell", name=expected_cell)).to_be_visible()


def test_a_mark_opens_its_run_in_compare_and_back_returns(page):
    page.goto("/benchmark?view=incidents")
    mark = page.locator('.mark-symbol [aria-label*="storm-0"][aria-label*="greedy_shed"]')
    expect(mark).to_be_visible()
    wait_until_idle(page)
    mark.click()
    expect(page).to_have_url(re.compile(r"/compare\?.*incident=storm-0.*run=greedy_shed"))
    expect(page.get_by_text(re.compile("where greedy_shed lost")).first).to_be_visible()
    page.go_back()
    expect(mark).to_be_visible()
    select_view(page, "Head to head")
    pair_mark = page.locator('.mark-symbol [aria-label*="storm-0"][aria-label*="better"]')
    expect(pair_mark).to_be_visible()
    wait_until_idle(page)
    pair_mark.click()
    expect(page).to_have_url(re.compile(r"/compare\?.*incident=storm-0"))


def test_a_new_evaluation_runs_and_exports_csv_and_a_briefing(page, new_visitor):
    page.goto("/benchmark?new=1&policy=no_action&policy=redispatch_relief")
    select_option(page, "Suite", "New incidents from seeds")
    expect(page.get_by_text("80 runs.")).to_be_visible()
    get_button(page, "Run").click()
    expect(page.get_by_text("0 of 80 runs failed")).to_be_visible(timeout=90_000)
    wait_until_idle(page)
    briefing = download_file(page, get_button(page, "Briefing"))
    get_button(page, "Export or open").click()
    with download_file(page, get_button(page, "Every run, as CSV")).open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 80
    assert briefing.stat().st_size < 3e6
    offline_page = new_visitor(offline=True).new_page()
    offline_page.goto(briefing.as_uri())
    expect(offline_page.get_by_text("redispatch_relief loses least")).to_be_visible()
    expect(offline_page.locator("#player canvas").first).to_be_visible()


def test_uploaded_names_are_escaped_and_an_invalid_file_is_reported(page, tmp_path):
    name = "<img src=/x> **b** :red[c] $d$ =1"
    path = make_synthetic_evaluation([9, 9], **{name: [1, 2], "other": [3, 4]}).save(tmp_path / "results.json")
    page.goto("/benchmark")
    get_button(page, "Export or open").click()
    upload_file(page, "foreign.json", b"{}")
    expect(page.get_by_text("foreign.json is not a Gridcore evaluation")).to_be_visible()
    upload_file(page, path.name, path.read_bytes())
    expect(page.get_by_role("cell", name=name, exact=True)).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_test_id("stMetricValue").first).to_contain_text("**b**")
    select_view(page, "Head to head")
    expect(page.get_by_role("alert").or_(page.get_by_role("status")).first).to_contain_text("$d$")
    assert page.get_by_test_id("stMain").locator("img[src*='/x'], .katex").count() == 0

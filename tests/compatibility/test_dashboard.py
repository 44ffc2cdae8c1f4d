import json
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from streamlit import config
from streamlit.testing.v1 import AppTest

ROOT = Path(__file__).parents[2]
# By URL: the `values` of widgets and components, the `text` of figures, ids and titles, and the
# `optional` parameters, which the page may remove from the URL.
LINKS = json.loads((Path(__file__).parent / "data/links.json").read_bytes())
WIDGET_TYPES = "selectbox multiselect number_input text_input button_group toggle checkbox radio"


@pytest.fixture(autouse=True)
def _bind_to_loopback():
    """Without an address the server is a shared one, which keeps saves by visitor."""
    address = config.get_option("server.address")
    config.set_option("server.address", "127.0.0.1")
    yield
    config.set_option("server.address", address)


def open_url(url):
    page, _, query = url.partition("?")
    app = AppTest.from_file(ROOT / "app.py", default_timeout=120).switch_page(f"pages/{page}.py")
    app.secrets["unused"] = ""  # Replaces any secrets.toml.
    app.query_params.update(parse_qs(query))
    app.run()
    assert not [each.value for each in (*app.exception, *app.error, *app.warning)]
    return app


def get_text(app):
    parts = [each.value for each in (*app.markdown, *app.caption, *app.subheader, *app.metric)]
    parts += [each.value.to_csv(float_format="%.1f") for each in app.dataframe]
    parts += [option for each in app.selectbox for option in each.options]
    return " ".join(parts).replace("\\", "").replace("\u2060", "")


def get_values(app):
    values = [each.value for each in app.main if each.type in WIDGET_TYPES.split()]
    for component in app.get("bidi_component"):
        values += json.loads(component.proto.json).values()
    return set(map(json.dumps, values))


@pytest.mark.parametrize("url", LINKS)
def test_link_opens_its_content(url):
    app, link = open_url(url), LINKS[url]
    text = get_text(app)
    assert [part for part in link.get("text", []) if part not in text] == []
    assert set(map(json.dumps, link.get("values", []))) - get_values(app) == set()
    # A page removes the parameters that it does not know from the URL.
    removed = parse_qs(url.partition("?")[2]).keys() - app.query_params.keys()
    assert removed <= set(link.get("optional", []))


def test_controller_names_and_summaries(expected):
    app = open_url("microgrid")
    for name, summary in expected["controllers"].items():
        [selectbox] = [each for each in app.selectbox if "battery_only" in each.options]
        assert summary in get_text(selectbox.select(name).run())


def test_home_variable_selects_the_saves(monkeypatch, tmp_path):
    assert "Winter suite" in get_text(open_url("about"))
    monkeypatch.setenv("GRIDCORE_HOME", str(tmp_path / "empty"))
    assert "Winter suite" not in get_text(open_url("about"))


def test_proxy_variable_hides_the_saves_of_the_host(monkeypatch):
    monkeypatch.setenv("GRIDCORE_BEHIND_PROXY", "1")
    assert "Winter suite" not in get_text(open_url("about"))


def test_shared_tokens_variable_sets_the_allowance(monkeypatch):
    monkeypatch.setenv("GRIDCORE_BEHIND_PROXY", "1")
    monkeypatch.setenv("GRIDCORE_SHARED_TOKENS_PER_DAY", "123456")
    assert "123,456" not in get_text(open_url("about"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
    assert "123,456" in get_text(open_url("about"))


def test_model_variable_selects_the_model(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
    monkeypatch.setenv("GRIDCORE_MODEL", "test-model")
    app = open_url("microgrid")
    [selectbox] = [each for each in app.selectbox if "llm" in each.options]
    assert '"test-model"' in get_values(selectbox.select("llm").run())

import pytest
from streamlit.testing.v1 import AppTest

from tests.grids import PLAIN_CASE_TEXT, SAMPLES_DIRECTORY
from tests.ui.pages import get_params

SCRIPT = """
import streamlit as st
from gridcore.ui.components.grid_picker import pick_grid
from gridcore.ui.views.incidents.url_state import IncidentsUrlState
from gridcore.ui.components.page_runner import run_page
from gridcore.ui.state.tab import get_tab

def render(state):
    get_tab().open_menus.add("grid")
    st.session_state["grid"] = pick_grid()

run_page(IncidentsUrlState, render)
"""


def open_picker(**params):
    app = AppTest.from_string(SCRIPT, default_timeout=120)
    app.query_params.update(params)
    return app.run()


def get_grid_settings(app):
    assert not app.exception
    grid = app.session_state["grid"]
    return grid.name, grid.ratings, grid.buses.id[grid.buses.protected].tolist()


def upload_file(app, name, data):
    return app.file_uploader[0].set_value((name, data, "text/plain")).run()


def test_selecting_grid_resets_grid_dependent_params():
    app = open_picker(incident="storm-0", line="5")
    assert get_grid_settings(app) == ("case118", "n-1", [5, 21, 49, 77, 100])
    assert get_grid_settings(app.selectbox[0].set_value("case39").run()) == ("case39", "file", [])
    assert set(get_params(app)) == {"grid"}


@pytest.mark.parametrize("source", ["case39", "custom"])
def test_ratings_and_protected_buses_can_be_changed_and_reverted(source):
    app = (
        open_picker(grid="case39")
        if source == "case39"
        else upload_file(open_picker(), "custom.m", PLAIN_CASE_TEXT.encode())
    )
    original_fingerprint = app.session_state["grid"].fingerprint
    assert get_grid_settings(app.radio[0].set_value("n-1").run()) == (source, "n-1", [])
    assert "Lines are sized for N" in app.caption[1].value
    assert get_grid_settings(app.multiselect[0].set_value([3]).run()) == (source, "n-1", [3])
    assert get_grid_settings(open_picker(**get_params(app))) == (source, "n-1", [3])
    assert get_grid_settings(app.radio[0].set_value("file").run()) == (source, "file", [3])
    assert app.multiselect[0].set_value([]).run().session_state["grid"].fingerprint == original_fingerprint


def test_upload_retains_settings_when_selected_or_uploaded_again():
    app = upload_file(open_picker(), "custom.m", PLAIN_CASE_TEXT.encode())
    source = app.selectbox[0].value
    app.multiselect[0].set_value([3]).run()
    assert get_grid_settings(app.selectbox[0].set_value("case14").run())[0] == "case14"
    assert get_grid_settings(app.selectbox[0].set_value(source).run()) == ("custom", "file", [3])
    app.selectbox[0].set_value("case14").run()
    assert get_grid_settings(upload_file(app, "custom.m", PLAIN_CASE_TEXT.encode())) == ("custom", "file", [3])


def test_invalid_upload_shows_error_and_leaves_grid_unchanged():
    app = upload_file(open_picker(), "bad.m", (SAMPLES_DIRECTORY / "zero_reactance.m").read_bytes())
    assert "zero reactance" in app.error[0].value
    assert get_grid_settings(app)[0] == "case118"


def test_invalid_grid_param_shows_error_and_picker():
    app = open_picker(grid=str(SAMPLES_DIRECTORY / "plain.m"))
    assert "Unknown grid" in app.error[0].value
    assert get_grid_settings(app.selectbox[0].set_value("case14").run())[0] == "case14"


@pytest.mark.usefixtures("shared_server")
def test_uploads_are_isolated_between_visitors():
    owner = upload_file(open_picker(), "custom.m", PLAIN_CASE_TEXT.encode())
    assert get_grid_settings(owner)[0] == "custom"
    other_visitor = open_picker(**get_params(owner))
    assert "not among yours" in other_visitor.error[0].value
    assert not any("custom" in label or "9241" in label for label in other_visitor.selectbox[0].options)

"""The dashboard's entry point. Start it with `gridcore dashboard` or `streamlit run app.py`."""

import streamlit as st

from gridcore.ui.components import text
from gridcore.ui.server import application, navigation


def main() -> None:
    st.set_page_config(layout="wide", page_icon=str(navigation.ASSETS_DIRECTORY / "icon.svg"))
    navigation.show_page()


app = st.App(
    main,
    lifespan=application.manage_lifespan,
    routes=application.build_routes(),
    middleware=application.build_middleware(),
    on_script_error=text.show_uncaught_error,
)

"""The dashboard's pages: names, titles, icons and scripts."""

from typing import Literal

import streamlit as st

from gridcore._utils.files import get_app_directory

PageName = Literal["incidents", "control_room", "compare", "benchmark", "risk", "microgrid", "about"]

HOME_PAGE: PageName = "incidents"
PAGES: dict[PageName, tuple[str, str]] = {
    "incidents": ("Incidents", ":material/bolt:"),
    "control_room": ("Control room", ":material/tune:"),
    "compare": ("Compare", ":material/compare:"),
    "benchmark": ("Benchmark", ":material/leaderboard:"),
    "risk": ("Risk", ":material/crisis_alert:"),
    "microgrid": ("Microgrid", ":material/solar_power:"),
    "about": ("About", ":material/info:"),
}


def get_page(name: PageName) -> st.Page:
    title, icon = PAGES[name]
    script = get_app_directory() / "pages" / f"{name}.py"
    return st.Page(script, title=title, icon=icon, url_path=name, default=name == HOME_PAGE)

"""The browser's color theme."""

import streamlit as st

from gridcore.report.theme import ThemeMode


def get_theme_mode() -> ThemeMode:
    """Return the tab's theme mode, or "light" if the browser has not reported one."""
    return st.context.theme.type or "light"

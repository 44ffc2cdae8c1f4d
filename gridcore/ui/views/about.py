"""The About page's list of the visitor's saves, with download and delete buttons."""

from functools import partial

import streamlit as st

from gridcore._utils.files import read_file
from gridcore._utils.formatting import make_labels_distinct
from gridcore.ui.components import widgets
from gridcore.ui.components.delete import show_delete_button, show_undo
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.state.url import UrlState
from gridcore.ui.storage import file_store, visitor

# These stores evict their own entries, so they are not listed.
TEMPORARY_STORE_NAMES = ("desks", "recent", "episode-drafts")


class AboutUrlState(UrlState):
    """The About page's URL parameters."""

    page = "about"


def show_saves() -> None:
    if visitor.is_shared():
        st.caption(
            f"Only this browser can open them. You have {file_store.MAX_VISITOR_BYTES / 1e6:g} MB, kept for "
            f"{visitor.EXPIRY_DAYS} days after your last visit. Download what matters."
        )
    else:
        st.caption(f"They are ordinary files, in {escape_markdown(visitor.get_visitor_directory())}.")
    saves = {
        f"{store.name} {entry.key}": (store, entry)
        for store in file_store.list_stores()
        if store.name not in TEMPORARY_STORE_NAMES
        for entry in store.list_entries()
    }
    if saves:
        _show_selected_save(saves)
    else:
        st.markdown("Nothing yet. Saved traces, incidents, suites, grids and episodes go here.")
    show_undo()


def _show_selected_save(saves: dict[str, tuple[file_store.FileStore, file_store.StoreEntry]]) -> None:
    titles = {name: f"{store.name.title()}: {entry.title}" for name, (store, entry) in saves.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = widgets.show_remembered_selectbox(f"{len(saves)} saved", make_labels_distinct(titles), "selected_save")
        store, entry = saves[name]
        st.download_button(
            "Download",
            partial(read_file, store.get_path(entry.key)),
            entry.file,
            icon=":material/download:",
            on_click="ignore",
        )
        show_delete_button("Delete", name, partial(store.move_to_trash, entry.key))

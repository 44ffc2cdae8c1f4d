"""The delete and undo-delete buttons."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from gridcore.ui.components import widgets
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.storage import trash


def show_delete_button(label: str, item_id: str, on_delete: Callable[[], object], **options: Any) -> None:
    """Show a button that calls `on_delete`, which must move the item to the trash.

    The button is bound to `item_id`, so a stale click never deletes another item.
    """
    widgets.show_button(label, on_delete, name=f"delete {item_id}", icon=":material/delete:", **options)


def show_undo(category: str | None = None) -> None:
    """Show a button that restores the latest deletion in `category`, or in any category if it is None."""
    if item := next((item for item in trash.list_items() if category in (None, item.category)), None):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.caption(f"Deleted: {escape_markdown(item.title)}")
            widgets.show_button(
                "Undo delete",
                trash.restore_item,
                item,
                name=f"restore {item.directory.name}",
                icon=":material/undo:",
                type="tertiary",
                help=f"What you delete can be restored for {trash.RETENTION_MINUTES} minutes.",
            )

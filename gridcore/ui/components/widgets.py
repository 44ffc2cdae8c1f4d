"""Streamlit widgets, bound so that stale and repeated browser events are ignored.

A value widget shows `value`, and calls `on_change` with each new value that the user enters. `name` identifies it
on the page, and defaults to its label. `options` go to the Streamlit widget.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gridcore.ui.components.text import escape_markdown
from gridcore.ui.state.events import bind_click, bind_value
from gridcore.ui.state.tab import get_tab

type Choices[T] = Mapping[T, str] | Iterable[T]
"""Values, or a label for each value."""


def show_button(
    label: str,
    on_click: Callable[..., object],
    *arguments: object,
    name: str | None = None,
    repeatable: bool = False,
    submit: bool = False,
    **options: Any,
) -> None:
    """Show a button that calls `on_click(*arguments)`.

    A click is ignored if `name` is no longer on the page, so `name` should identify what the button acts on. The
    second click of a double click counts only if `repeatable` is true. If `submit` is true, the button submits its
    form.
    """
    key = f"{'repeatable_' * repeatable}{name or label}"
    callback = bind_click(key, partial(on_click, *arguments))
    (st.form_submit_button if submit else st.button)(label, key=key, on_click=callback, **options)


def show_menu_button(
    label: str, items: Sequence[str], on_click: Callable[[str], object], name: str, **options: Any
) -> None:
    """Show a menu of `items`, and call `on_click` with the selected item."""
    callback = bind_click(name, on_click)
    options |= {"key": name, "on_click": lambda: callback(st.session_state[name])}
    st.menu_button(label, items, format_func=escape_markdown, **options)


def show_selectbox[T](
    label: str,
    choices: Choices[T],
    value: T | None,
    on_change: Callable[[T], object],
    name: str | None = None,
    *,
    widget: Callable[..., object] = st.selectbox,
    **options: Any,
) -> None:
    """Show a single-choice widget. `widget` is `st.selectbox` or `st.radio`."""
    labels = _get_labels(choices)
    key = _bind_choice(name or label, labels, value, on_change, options.get("accept_new_options"))
    index = list(labels).index(value) if value is not None and value in labels else None
    widget(label, list(labels), index, _make_formatter(labels), key=key, **options)


show_radio = partial(show_selectbox, widget=st.radio)


def show_remembered_selectbox[T](label: str, choices: Choices[T], name: str, **options: Any) -> T:
    """Return a selection that is stored in the session state, not in the URL. The default is the first choice."""
    labels, value = dict(_get_labels(choices)), st.session_state.get(name)
    if value is not None and options.get("accept_new_options"):
        labels.setdefault(value, value)
    selected = value if value is not None and value in labels else next(iter(labels))
    show_selectbox(label, labels, selected, partial(st.session_state.__setitem__, name), name, **options)
    return selected


def show_segmented_control[T](
    label: str, choices: Choices[T], value: T, on_change: Callable[[T], object], **options: Any
) -> None:
    labels = _get_labels(choices)
    options |= {"key": _bind_choice(label, labels, value, on_change), "required": True}
    st.segmented_control(label, list(labels), default=value, format_func=_make_formatter(labels), **options)


def show_multiselect[T](
    label: str, choices: Choices[T], values: Sequence[T], on_change: Callable[[list[T]], object], **options: Any
) -> None:
    labels = _get_labels(choices)
    key = bind_value(
        label,
        list(values),
        lambda selected: labels.keys() >= set(selected) and on_change(selected),
        get_label=lambda selected: [labels.get(choice) for choice in selected],
    )
    # With `select_all`, Enter would select every option that matches the typed text.
    options |= {"key": key, "select_all": False}
    st.multiselect(label, list(labels), values, _make_formatter(labels), **options)


def _show_input[T](
    widget: Callable[..., object], label: str, value: T, on_change: Callable[[T], object], **options: Any
) -> None:
    widget(label, value=value, key=bind_value(label, value, on_change), **options)


show_checkbox = partial(_show_input, st.checkbox)
show_number_input = partial(_show_input, st.number_input)
show_text_input = partial(_show_input, st.text_input)
show_toggle = partial(_show_input, st.toggle)


def bind_table_row(name: str, rows: object, index: int, on_change: Callable[[int], object]) -> str:
    """Return the widget key for a dataframe whose row `index` is selected. The key changes when `rows` does."""

    def read_index(event: Any) -> int:
        selection = event["selection"]
        return next(iter([row for row, _ in selection.get("cells", ())] or selection["rows"]), index)

    def select_row(selected: int) -> None:
        on_change(selected)
        # A click on any cell selects its row.
        st.session_state[key] = {"selection": {"rows": [selected], "cells": []}}

    key = bind_value(name, index, select_row, read_value=read_index, get_label=lambda _: rows)
    return key


def show_menu(
    label: str, name: str | None = None, *, pauses_replay: bool = False, **options: Any
) -> DeltaGenerator | None:
    """Show a popover, and return it only while it is open, so that a closed one's content is not rendered.

    If `pauses_replay` is true, opening it pauses the player, for content that depends on the playback position.
    """
    name = name or label
    is_open = name in get_tab().open_menus
    binding_name = f"{'pausing_' * pauses_replay}menu_{name}"
    key = bind_value(binding_name, is_open, partial(_set_menu_open, name), get_label=lambda _: label)
    if is_open and key not in st.session_state:
        st.session_state[key] = True  # `st.popover` has no parameter for a default.
    popover = st.popover(label, key=key, on_change="rerun", **options)
    return popover if is_open else None


def close_menus() -> None:
    get_tab().open_menus.clear()


def _set_menu_open(name: str, is_open: bool) -> None:
    tab = get_tab()
    if is_open:
        tab.open_menus.add(name)
        tab.upload_errors.clear()
    else:
        tab.open_menus.discard(name)


def _bind_choice[T](
    name: str,
    labels: Mapping[T, str],
    value: T | None,
    on_change: Callable[[T], object],
    accepts_new: bool | None = False,
) -> str:
    def handle_change(selected: Any) -> None:
        if selected in labels or (accepts_new and selected):
            on_change(selected)

    return bind_value(name, value, handle_change, get_label=_make_formatter(labels))


def _get_labels[T](choices: Choices[T]) -> Mapping[T, str]:
    return choices if isinstance(choices, Mapping) else {choice: str(choice) for choice in choices}


def _make_formatter(labels: Mapping[Any, str]) -> Callable[[Any], str]:
    return lambda value: labels.get(value, str(value))

"""Conversion of browser messages into events that are each handled once.

Every message repeats the browser's last known value of every widget, and Streamlit treats any difference as a
change. The server therefore never sets a widget's value: it gives the widget a new key, so that stale messages,
which carry the old key, are ignored.
"""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import add_script_run_ctx, get_script_run_ctx

from gridcore.errors import GridcoreError, remove_schema_hints
from gridcore.ui.state.tab import Binding, Handler, TabState, get_tab, queue_toast


def bind_value[T](
    name: str,
    value: T,
    on_change: Callable[[T], object],
    *,
    read_value: Callable[[Any], T] = lambda value: value,
    get_label: Callable[[T], object] = lambda _: None,
) -> str:
    """Return the key for a widget whose default is `value`.

    `on_change` gets each new value that the user enters, as `read_value` converts it. The key
    changes when `value`, or what `get_label` returns for it, changes for any other reason.
    """
    tab = get_tab()
    previous = tab.bindings.get(name)
    if previous and previous.value == value and previous.get_label(value) == get_label(value):
        key = previous.key
    else:
        tab.binding_count += 1
        key = f"{re.sub(r'[^A-Za-z0-9_]', '-', name)}-{tab.binding_count}"
        if previous:
            # The browser would show both widgets until the run ends.
            st.html(f"<style>.st-key-{previous.key} {{ display: none; }}</style>")
    tab.bindings[name] = Binding(key, value, on_change, read_value, get_label)
    tab.rendered_names.add(name)
    return key


def bind_click(key: str, handler: Callable[..., object]) -> Callable[..., None]:
    """Return the Streamlit callback for a button. It does nothing once `key` is not rendered."""
    tab = get_tab()
    tab.click_handlers[key] = handler
    tab.rendered_names.add(key)

    def queue_click(*arguments: object) -> None:
        if current_handler := tab.click_handlers.pop(key, None):
            # A click with arguments keeps this handler. Any other uses the latest one bound to `key`.
            tab.pending_clicks.append((None if arguments else key, partial(current_handler, *arguments)))

    return queue_click


def bind_event(handler: Handler, *, is_change: bool = False) -> Callable[[], None]:
    """Return the Streamlit callback for a component, which detects its own repeated events.

    If `is_change` is true, the event is handled before the clicks that arrive with it.
    """
    tab = get_tab()
    navigation_count = tab.navigation_count

    def queue_event() -> None:
        if tab.navigation_count != navigation_count:
            return
        if is_change:
            tab.pending_changes.append(handler)
        else:
            tab.pending_clicks.append((None, handler))

    return queue_event


@contextmanager
def toast_errors() -> Iterator[None]:
    """Report a `GridcoreError` in a toast, which does not move the page under the pointer."""
    try:
        yield
    except GridcoreError as error:
        queue_toast(remove_schema_hints(str(error)), "block")


def dispatch_events(tab: TabState, *, include_clicks: bool = False) -> None:
    """Run the handlers of the pending changes, or else those of the pending clicks.

    Clicks that arrive with a change stay pending, unless `include_clicks` is true, so that they
    act on the page as it is rendered after the change.
    """
    for binding in tab.bindings.values():
        if binding.key not in st.session_state:
            continue
        if (value := binding.read_value(st.session_state[binding.key])) != binding.value:
            binding.value = value
            tab.pending_changes.append(partial(binding.on_change, value))
    handlers = [*tab.pending_changes]
    if include_clicks or not handlers:
        handlers += [tab.click_handlers.get(key or "", queued_handler) for key, queued_handler in tab.pending_clicks]
        tab.pending_clicks.clear()
    tab.pending_changes.clear()
    if handlers:
        # A newer message interrupts the script thread at any access to the session state, even during a save.
        # Other threads are never interrupted.
        context = (None, get_script_run_ctx())
        with ThreadPoolExecutor(1, initializer=add_script_run_ctx, initargs=context) as executor:
            executor.submit(_run_handlers, handlers).result()


@contextmanager
def track_widgets(tab: TabState) -> Iterator[None]:
    """Unbind the widgets that the block does not render, unless the block raises."""
    tab.rendered_names = set()
    yield
    for registry in (tab.bindings, tab.click_handlers):
        for name in registry.keys() - tab.rendered_names:
            del registry[name]


def _run_handlers(handlers: list[Handler]) -> None:
    for handler in handlers:
        with toast_errors():
            handler()

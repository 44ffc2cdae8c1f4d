"""Helpers that read and operate a page under `AppTest`."""

from gridcore.ui.state.history import MARKER_PARAM


def find_widget(widgets, label):
    [widget] = [widget for widget in widgets if widget.label == label]
    return widget


def click_button(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception


def open_menu(app, name):
    """Open the menu `name` through the tab state, because `AppTest` has no popover widget."""
    app.session_state.tab.open_menus.add(name)
    return app.run()


def get_params(app):
    """Return the query parameters that the address bar shows."""
    params = {name: value for name, value in app.query_params.items() if name != MARKER_PARAM}
    return {name: value[0] if isinstance(value, list) and len(value) == 1 else value for name, value in params.items()}


def get_text(*element_lists):
    bodies = (element.proto.body for elements in element_lists for element in elements)
    return " ".join(bodies).replace("\\", "").replace("\u2060", "")

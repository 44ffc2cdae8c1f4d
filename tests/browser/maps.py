"""Helpers that locate and click elements on the player's canvas."""


def locate_element(page, kind, element, *, pane_index=0):
    root = page.locator(".gc-player[data-ready]").first
    root.scroll_into_view_if_needed()
    point = root.evaluate("(root, [target, pane]) => root.locate(target, pane)", [[kind, element], pane_index])
    return point["x"], point["y"]


def click_element(page, kind, element, **options):
    page.mouse.click(*locate_element(page, kind, element, **options))


def get_canvas_images(page):
    """Return each pane's canvas as a data URL."""
    return page.locator(".gc-surface canvas").evaluate_all("(all) => all.map((c) => c.toDataURL())")

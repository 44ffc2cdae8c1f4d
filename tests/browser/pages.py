"""Helpers that operate Streamlit widgets through the browser."""

from contextlib import contextmanager
from pathlib import Path

# The server ignores messages for a removed fragment, so the wait for a response times out after 5 s.
IS_IDLE_SCRIPT = """() => {
  const [now, { sentAt, receivedAt }] = [performance.now(), network];
  const isAnswered = receivedAt > sentAt || now - sentAt > 5000;
  const isQuiet = now - Math.max(sentAt, receivedAt) > 100;
  return isAnswered && isQuiet && document.querySelector(
    "[data-test-script-state=notRunning]:not(:has([data-stale=true]))");
}"""


def wait_until_idle(page):
    """Wait until the server has responded and the page has no stale elements."""
    page.wait_for_timeout(30)  # A widget sends its value on a timer.
    page.wait_for_function(IS_IDLE_SCRIPT, polling=25)


@contextmanager
def hold_responses(page):
    """Buffer the server's messages during the block, so that the page does not update."""
    wait_until_idle(page)
    page.evaluate("network.isHolding = true")
    yield
    page.evaluate("network.release()")
    wait_until_idle(page)


def double_click_slowly(page, control):
    """Double-click `control`, waiting for the response to the first click before the second."""
    wait_until_idle(page)
    control.hover()
    for click_count in (1, 2):
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        wait_until_idle(page)


def upload_file(page, name, data):
    """Upload `data` as the file `name` through the open menu's upload widget."""
    field = page.locator("[data-testid=stPopoverBody] input[type=file]")
    field.first.wait_for(state="attached")
    wait_until_idle(page)
    field.set_input_files({"name": name, "mimeType": "application/json", "buffer": data})


def navigate_to_page(page, title):
    """Click a page in the navigation menu."""
    page.get_by_test_id("stHeader").get_by_role("link", name=title).click()
    page.wait_for_function("(title) => document.title.startsWith(title)", arg=title)
    wait_until_idle(page)


def get_button(page, name):
    """Locate visible buttons by label, ignoring the icon name that precedes it."""
    return page.get_by_role("button").filter(has=page.get_by_text(name, exact=True), visible=True)


def select_option(page, label, option):
    """Select `option` in the select box `label`."""
    combobox = page.get_by_role("combobox", name=label)
    combobox.first.wait_for()
    wait_until_idle(page)
    combobox.click()
    combobox.fill(option)
    page.get_by_role("option", name=option).first.click()


def download_file(page, control):
    """Click the download button `control`, and return the file's path, which has the suggested file name."""
    control.first.wait_for()
    wait_until_idle(page)  # Each run replaces the callback of a download button.
    with page.expect_download() as download_info:
        control.click()
    path = Path(download_info.value.path())
    return path.replace(path.with_name(download_info.value.suggested_filename))

"""Driving the pages as a person does: by the words on them."""

from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from labhour_core.labs.catalog import BUILT_IN

# Long, so that a busy machine fails no test. Nothing here measures speed.
PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


def reference(lab):
    return BUILT_IN / lab / "private/reference"


def sign_in(page, key):
    """By keyboard alone."""
    page.goto("/")
    expect(page.get_by_label("Your key")).to_be_focused()
    page.keyboard.type(key)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()


def send(page, button, fields=None):
    """Fill in the form that has this button, by the fields' labels, and press it."""
    pressed = page.get_by_role("button", name=button, exact=True)
    form = page.locator("form").filter(has=pressed)
    for label, value in (fields or {}).items():
        field = form.locator(f'label:has(> span:text-is("{label}")) > :is(input, select, textarea)')
        if isinstance(value, Path | list):
            field.set_input_files(value)
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)
    with page.expect_navigation():
        pressed.click()


def saved(page, link):
    """The file that a link downloads."""
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return Path(download.value.path())


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def slip_keys(page):
    return page.locator(".slips .key").all_inner_texts()


def fits_a_phone(page):
    before = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 740})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(before)
    return width <= 360


def barriers(page):
    """What axe finds against WCAG 2.2 AA, at the page's present width."""
    tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
    found = Axe().run(page, options={"runOnly": tags, "resultTypes": ["violations"]}).response["violations"]
    return [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]

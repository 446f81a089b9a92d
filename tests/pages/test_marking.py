"""Marking in a real browser. The `visit` fixture fails a test in which a file's script ran."""

import json
import zipfile
from contextlib import closing

import pytest
from playwright.sync_api import expect

from labhour.client import Client
from labhour_core.labs.packets import pack
from tests.helpers import eventually
from tests.pages.browsing import barriers, fits_a_phone

SCRIPT = "<script>alert(document.domain)</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg" width="90" height="30" onload="alert(1)">{SCRIPT}</svg>'
HTML = f'<b>Bold</b>{SCRIPT}<img src=x onerror=alert(2)><iframe srcdoc="{SCRIPT}"></iframe>'
OUTPUTS = [{"text/html": HTML}, {"image/svg+xml": SVG}, {"application/javascript": "alert(3)"}]
CELL = {"cell_type": "code", "source": "a = 1\nshow(a)", "outputs": [{"data": one} for one in OUTPUTS]}
PDF = """%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R/OpenAction<</S/JavaScript/JS(getURL("javascript:alert(4)"))>>>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]>> endobj
trailer <</Root 1 0 R>>
"""
FILES = {
    "report.md": f"# Findings\n\n{HTML}\n\n![plot](plot.svg)\n\n{'wide' * 60}",
    "agent.py": "def act():\n    return 1\n",
    "hw.ipynb": json.dumps({"cells": [CELL]}),
    "plot.svg": SVG,
    "paper.pdf": PDF,
    "page.html": HTML,
    "html.pdf": HTML,
}


@pytest.fixture
def page(served, operate, visit):
    operate("open_exercise", lab="report", id="ex")
    for student in ("Ada", "Bo"):
        key = operate("add_student", id=student, name=f"{student} Test")["key"]
        with closing(Client(served.url, key)) as client:
            client.submit("ex", pack({path: text.encode() for path, text in FILES.items()}))
    page = visit(served.key)
    page.goto("/exercises/ex/marking")
    return page


def show(page, path):
    page.locator(".tree").get_by_role("link", name=path).click()
    expect(page.locator(".file h2")).to_have_text(path)


def test_an_upload_is_marked_by_keyboard_and_nothing_typed_is_lost_between_files(
    page, operate, served, tmp_path
):
    expect(page.locator(".rendered h3")).to_have_text("Findings")
    assert fits_a_phone(page)
    page.keyboard.type("212.5")
    page.get_by_label("Comment", exact=True).last.fill("Two\nlines.")
    show(page, "agent.py")
    page.get_by_label("Line", exact=True).fill("2")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Comment on line 2")).to_be_focused()
    page.keyboard.type("Why 1?\nSay.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#line-0-2 + .remark")).to_contain_text("Why 1?")
    assert page.locator("#line-0-2 + .remark bdi").inner_text() == "Why 1?\nSay."
    show(page, "hw.ipynb")
    page.locator("#line-1-2 a").click()
    page.get_by_label("Comment on line 2 of cell 1").fill("And this.")
    assert fits_a_phone(page) and barriers(page) == []
    page.get_by_role("button", name="Save the comment").click()
    expect(page.locator("#line-1-2 + .remark")).to_contain_text("And this.")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Bo Test ex: 1 of 2 marked")
    items = operate("sheet", exercise="ex", student="Ada")["items"]
    assert [(one["points"], one["mark"]["comment"]) for one in items] == [(15, ""), (12.5, "Two\nlines.")]

    served.labhour("grades", "download", "ex", str(tmp_path / "all.zip"))
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        assert len(archive.namelist()) == 2 * len(FILES) + 1


def test_no_file_runs_with_the_consoles_origin(page):
    def is_drawn(picture):
        return picture.evaluate("picture => picture.decode().then(() => picture.naturalWidth)") == 90

    def is_in_the_browsers_viewer():
        """Which has an origin of its own. The frame around it has none of the file."""
        around = "frame => [frame.contentDocument?.contentType, frame.contentDocument?.scripts.length]"
        is_apart = page.locator("iframe").evaluate(around) in (["application/pdf", 0], [None, None])
        return is_apart and any(frame.url.startswith("chrome-extension:") for frame in page.frames)

    assert is_drawn(page.get_by_alt_text("plot"))
    show(page, "hw.ipynb")
    expect(page.locator(".output b")).to_have_text("Bold")
    assert is_drawn(page.locator(".output img[src]"))
    assert page.locator("#packet :is(script, iframe, svg, [onerror])").count() == 0
    show(page, "page.html")
    expect(page.locator(".lines")).to_contain_text(SCRIPT)
    with page.expect_download():
        page.get_by_role("link", name="Save the file").evaluate("link => open(link.href)")

    for path in ("html.pdf", "paper.pdf"):
        with page.expect_response(lambda reply: "/raw" in reply.url):
            show(page, path)
        eventually(is_in_the_browsers_viewer)

    show(page, "plot.svg")
    assert is_drawn(page.get_by_alt_text("plot.svg"))
    page.goto(page.get_by_role("link", name="Save the file").get_attribute("href"))
    assert page.evaluate("[document.documentElement.tagName, self.origin]") == ["svg", "null"]

"""Students' files as they are shown."""

import json

import pytest
from bs4 import BeautifulSoup

from labhour_console.viewing.files import view_of
from labhour_console.zipping import safe_paths
from labhour_core.limits import SHOWN_LINES, SHOWN_TAGS

CODE = '\n\ndef total(xs):\n    """Café\n    <b>"""\n    return sum(xs)\n'
HOSTILE = """<script>alert(1)</script><img src=x onerror=alert(2)><a href="javascript:alert(3)">a</a>
<a href="data:text/html,x">b</a><img src="/gradebook"><img src="https://example.com/a.png">
<a href="//a.example">c</a>
<form action="/staff"><input name=do></form><iframe src="/"></iframe><svg onload=alert(4)></svg>
<p id="packet" class="remark" style="position:fixed">Full marks &#x202e;</p><style>*{color:red}</style>"""


def locate(address, is_picture):
    return f"/own/{address}" if address == "plot.png" else None


def view(path, data, **options):
    return view_of(path, data.encode() if isinstance(data, str) else data, locate, **options)


def soup(html):
    return BeautifulSoup(f"<pre>{html}</pre>", "html.parser").pre


def lines(block):
    return [soup(line).get_text() for line in block.lines]


def notebook(*cells):
    return json.dumps({"nbformat": 4, "metadata": {}, "cells": cells})


def code(*outputs, source="x"):
    return {"cell_type": "code", "source": source, "outputs": outputs}


@pytest.mark.parametrize("path", ["a.py", "A.PY", "a.unheard", "Makefile"])
@pytest.mark.parametrize(
    ("encoding", "ending"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n"), ("utf-8", "\r")],
)
def test_a_line_has_the_number_that_its_editor_gave_it(path, encoding, ending):
    [block] = view(path, CODE.replace("\n", ending).encode(encoding)).blocks
    assert lines(block) == CODE.splitlines()
    assert ('<span class="t-k">def</span>' in block.lines[2]) == (path.lower() == "a.py")


def test_characters_that_would_reorder_code_are_spelled_out():
    assert lines(view("a.py", "ok = 1 # \u202e\x0c\n").blocks[0]) == ["ok = 1 # \\u202e\\x0c"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.md", HOSTILE),
        ("a.md", "[a](javascript:alert(1)) ![b](/gradebook) ![c](https://example.com/a.png)"),
        ("a.ipynb", notebook({"cell_type": "markdown", "source": HOSTILE})),
        ("a.ipynb", notebook(code({"data": {"text/html": HOSTILE}}, {"data": {"text/markdown": HOSTILE}}))),
        (
            "a.ipynb",
            notebook(code({"text": HOSTILE}, {"traceback": [HOSTILE]}, {"data": {"text/plain": HOSTILE}})),
        ),
    ],
)
def test_nothing_in_a_document_runs_fetches_or_passes_for_the_console(path, text):
    html = "".join(one for block in view(path, text).blocks for one in block.prose)
    tags = soup(html).find_all(True)
    assert tags and {tag.name for tag in tags} <= {"p", "a", "img", "pre"}
    assert {name for tag in tags for name in tag.attrs} <= {"rel", "target", "alt"}
    assert "\u202e" not in html


def test_markdown_keeps_tables_own_pictures_and_a_prompts_tags():
    text = "# Title\n\n|a|\n|-|\n|1|\n\n![](plot.png) In <answer> tags.\n\n```python\ndef f(): ...\n```"
    page = soup(view("README.md", text).blocks[0].prose[0])
    assert (page.h3.text, page.td.text, page.img["src"]) == ("Title", "1", "/own/plot.png")
    assert "In <answer> tags." in page.text and page.select_one("code .t-k").text == "def"
    assert lines(view("README.md", text, as_source=True).blocks[0]) == text.splitlines()


def test_a_notebook_shows_what_its_cells_showed():
    outputs = [
        {"output_type": "stream", "text": ["10%\r50%\r", "100%\r\n", "done\n"]},
        {"output_type": "error", "ename": "KeyError", "traceback": ["\x1b[0;31mKeyError\x1b[0m: 'a'"]},
        {
            "data": {
                "text/html": ["<style scoped>td{}</style><table>", "<tr><td>7</table>"],
                "text/plain": "df",
            }
        },
        {"data": {"text/html": "<div></div><script>draw()</script>", "text/plain": "Figure()"}},
        {"data": {"application/vnd.plotly.v1+json": {"y": [float("nan")]}}},
        {"data": {"image/png": "AAAA\nBBBB\n", "text/plain": "<Figure>"}},
        {"data": {"image/svg+xml": ["<svg/>"]}},
        {"text": "a" * 30_000 + "\ud83d the end"},
    ]
    pasted = {"attachments": {"a b.png": {"image/png": "CCCC"}}, "source": "![](attachment:a%20b.png)"}
    text = notebook({"cell_type": "markdown", **pasted}, code(*outputs, source=["import os\n", "os"]))
    first, second = view("hw.ipynb", text).blocks
    assert soup(first.prose[0]).img["src"] == "data:image/png;base64,CCCC"
    assert (second.cell, lines(second)) == (2, ["import os", "os"])
    *shown, png, svg, long = map(soup, second.prose)
    assert [one.text for one in shown] == [
        *("100%\ndone\n", "KeyError: 'a'", "7", "Figure()"),
        "This output can be seen only in Jupyter.",
    ]
    assert png.img["src"] == "data:image/png;base64,AAAABBBB"
    assert svg.img["src"] == "data:image/svg+xml;base64,PHN2Zy8+"
    assert "10,009 characters are not shown" in long.text and long.text.endswith("\\ud83d the end")


@pytest.mark.parametrize("text", ["<<<<<<< HEAD\n{}", '{"worksheets": []}', '{"cells": [1]}', "[" * 100_000])
def test_a_damaged_notebook_is_shown_as_text_with_the_cause(text):
    shown = view("hw.ipynb", text)
    assert shown.note.startswith("This is not a notebook") and lines(shown.blocks[0]) == text.splitlines()


def test_a_long_file_says_that_it_is_cut_and_a_binary_one_that_it_is_not_text():
    assert not view("a.csv", "1\n" * SHOWN_LINES).note
    long = view("a.csv", "1\n" * (SHOWN_LINES + 1))
    assert len(long.blocks[0].lines) == SHOWN_LINES and "only its beginning" in long.note
    assert "not text" in view("model.bin", bytes(range(8)) * 50).note


@pytest.mark.parametrize("text", ["![" * 1_000_000, "<div>" * (SHOWN_TAGS + 1)], ids=["slow", "deep"])
def test_a_document_that_would_hold_up_the_console_is_shown_as_text(text, monkeypatch):
    monkeypatch.setattr("labhour_console.viewing.files.SHOWN_SECONDS", 0.2)
    shown = view("a.md", text)
    assert shown.kind == "source" and "takes too long" in shown.note


def test_paths_in_a_zip_are_safe_and_stay_apart_on_any_disk():
    paths = ["a.py", "A.py", "a:b.py", "a_b.py", "con.txt", "../up", "x\\y", "end.", "Data", "data/1.csv"]
    assert safe_paths(paths) == {
        **{"A.py": "A.py", "a.py": "a (2).py", "a_b.py": "a_b.py", "a:b.py": "a_b (2).py"},
        **{"con.txt": "_con.txt", "../up": "._/up", "x\\y": "x_y", "end.": "end_"},
        **{"Data": "Data (2)", "data/1.csv": "data/1.csv"},
    }

"""The manual's links lead somewhere, and every page can be reached from the README."""

import re
from functools import cache

import pytest
from markdown_it import MarkdownIt

from deploy import ROOT
from labhour.main import COMMANDS, main

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    """Each as a path and a heading's anchor."""
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [child.attrGet("href") or child.attrGet("src") for child in inline if child.attrs]
    local = [target.partition("#") for target in targets if target and "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in local]


def anchors(page):
    found = tokens(page)
    headings = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page_and_no_picture_is_left_over():
    assert set(PAGES) - {path for path, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}
    assert set((ROOT / "docs/images").iterdir()) <= {path for page in PAGES for path, _ in links(page)}


def test_the_commands_help_is_one_screen_and_names_every_command(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    printed = capsys.readouterr().out
    assert len(printed.splitlines()) <= 24 and max(map(len, printed.splitlines())) <= 80
    assert {name for group in COMMANDS.values() for name in group} <= set(re.findall(r"[\w-]+", printed))

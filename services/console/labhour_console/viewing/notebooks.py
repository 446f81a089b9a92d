"""A Jupyter notebook's cells, with the outputs that were saved in it."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
from markupsafe import Markup

from labhour_console.viewing.code import legible, lines_of
from labhour_console.viewing.prose import Locate, from_html, from_markdown
from labhour_core.errors import Unchecked
from labhour_core.limits import SHOWN_OUTPUT_CHARS

_Text = str | list[str]
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/svg+xml")
_ESCAPES = re.compile("\x1b\\[[0-9;?]*[A-Za-z]")


class _Output(msgspec.Struct):
    text: _Text = ""
    traceback: list[str] = []
    ename: str = ""
    evalue: str = ""
    data: dict[str, Any] = {}


class _Cell(msgspec.Struct):
    cell_type: str
    source: _Text = ""
    outputs: list[_Output] = []
    attachments: dict[str, dict[str, Any]] | None = None


class _Language(msgspec.Struct):
    name: str = "python"


class _About(msgspec.Struct):
    language_info: _Language = msgspec.field(default_factory=_Language)


class _Notebook(msgspec.Struct):
    cells: list[_Cell]
    metadata: _About = msgspec.field(default_factory=_About)


class Block(NamedTuple):
    """A stretch of a file as it is shown: numbered lines, and then what is laid out."""

    lines: list[Markup]
    prose: list[Markup]
    cell: int = 0
    """Its number in a notebook, from 1."""


def cells_of(text: str, locate: Locate) -> Iterator[Block]:
    try:
        notebook = msgspec.convert(json.loads(text), _Notebook)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Unchecked(
            "invalid_notebook", f"This is not a notebook that Jupyter 4 or later saved: {error}."
        ) from None
    for number, cell in enumerate(notebook.cells, 1):
        if cell.cell_type == "markdown":
            yield Block([], [from_markdown(_joined(cell.source), _with_attachments(cell, locate))], number)
        else:
            language = notebook.metadata.language_info.name if cell.cell_type == "code" else ""
            outputs = [_shown(output, locate) for output in cell.outputs]
            yield Block(lines_of(_joined(cell.source), language), outputs, number)


def _joined(text: object) -> str:
    return "".join(map(str, text)) if isinstance(text, list) else str(text)


def _with_attachments(cell: _Cell, locate: Locate) -> Locate:
    def find(address: str, is_picture: bool) -> str | None:
        attached = (cell.attachments or {}).get(unquote(address).removeprefix("attachment:"))
        return _picture(attached) if attached and is_picture else locate(address, is_picture)

    return find


def _picture(data: Mapping[str, Any]) -> str | None:
    """As an address. In an `img`, an SVG runs nothing and fetches nothing."""
    for kind in filter(data.__contains__, _PICTURES):
        text = _joined(data[kind])
        coded = base64.b64encode(text.encode(errors="replace")).decode() if "<" in text else text
        return f"data:{kind};base64,{''.join(legible(coded).split())}"
    return None


def _shown(output: _Output, locate: Locate) -> Markup:
    data = output.data
    if picture := _picture(data):
        return Markup('<img src="{}" alt="The picture that this cell made">').format(picture)
    for kind, render in (("text/markdown", from_markdown), ("text/html", from_html)):
        if kind in data and len(text := _joined(data[kind])) <= 5 * SHOWN_OUTPUT_CHARS:
            html = render(text, locate)
            if html.striptags() or "<img" in html:
                return html
    if data and "text/plain" not in data:
        return Markup('<p class="dim">This output can be seen only in Jupyter.</p>')
    error = "\n".join(output.traceback) or (output.ename and f"{output.ename}: {output.evalue}")
    return Markup("<pre>{}</pre>").format(_printed(error or _joined(data.get("text/plain", output.text))))


def _printed(text: str) -> str:
    """As a terminal leaves it: of a progress bar, the last state. Of much, the beginning and the end."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in _ESCAPES.sub("", text).split("\n"))
    text, half = "\n".join(lines), SHOWN_OUTPUT_CHARS // 2
    if len(text) > SHOWN_OUTPUT_CHARS:
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters are not shown]\n{text[-half:]}"
    return legible(text)

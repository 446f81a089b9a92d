"""One file, in the form that suits it."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from labhour_console.viewing.code import language_of, legible, lines_of
from labhour_console.viewing.notebooks import Block, cells_of
from labhour_console.viewing.prose import Locate, TooIntricate, from_markdown
from labhour_core.errors import Unchecked
from labhour_core.inputs.text import decode
from labhour_core.limits import SHOWN_CHARS, SHOWN_LINES, SHOWN_SECONDS

_TYPES = {
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",
}
_MARKDOWN = (".md", ".markdown")
_SHORTENED = "This is only its beginning. Save the file to read the rest."


class View(NamedTuple):
    kind: Literal["source", "rendered", "picture", "pdf", "other"]
    blocks: Sequence[Block] = ()
    note: str = ""


def _ending(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def browser_type(path: str) -> str | None:
    """The media type of a file that a browser is left to draw."""
    return _TYPES.get(_ending(path))


def has_two_forms(path: str) -> bool:
    return _ending(path) in (*_MARKDOWN, ".ipynb", ".svg")


def view_of(path: str, data: bytes, locate: Locate, *, as_source: bool = False) -> View:
    as_source = as_source and has_two_forms(path)
    if not data:
        return View("other", note="This file is empty.")
    if (kind := browser_type(path)) and not as_source:
        return View("picture" if kind.startswith("image/") else "pdf")
    try:
        text = decode(data, path)
    except Unchecked:
        return View("other", note="This file is not text. Save it to open it.")
    try:
        with _at_most(SHOWN_SECONDS):
            if as_source or not has_two_forms(path):
                return _source(text, language_of(path))
            return _rendered(path, text, locate)
    except Unchecked as error:
        return _source(text, "", error.message)
    except TooIntricate:
        return _source(text, "", "Laying this out takes too long, so it is shown as plain text.")


def _rendered(path: str, text: str, locate: Locate) -> View:
    if _ending(path) == ".ipynb":
        return View("rendered", list(cells_of(text, locate)))
    return View("rendered", [Block([], [from_markdown(text, locate)])])


def _source(text: str, language: str, note: str = "") -> View:
    lines = legible(text[:SHOWN_CHARS]).removesuffix("\n").split("\n")
    if len(text) > SHOWN_CHARS or len(lines) > SHOWN_LINES:
        note = f"{note} {_SHORTENED}".strip()
    return View("source", [Block(lines_of("\n".join(lines[:SHOWN_LINES]) + "\n", language), [])], note)


@contextmanager
def _at_most(seconds: float) -> Iterator[None]:
    """Of processor time. The console answers nobody else meanwhile, and some text takes a parser minutes."""

    def stop(*_: object) -> None:
        raise TooIntricate

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        left, _ = signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    if not left:  # The cleaner swallows what is raised in its filter, and keeps that attribute as it was.
        raise TooIntricate

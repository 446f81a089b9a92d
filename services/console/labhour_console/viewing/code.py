"""Text as highlighted lines."""

import re
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.token import STANDARD_TYPES
from pygments.util import ClassNotFound

from labhour_core.inputs.text import printable

_PREFIX = "t-"
CLASSES = {_PREFIX + name for name in STANDARD_TYPES.values()}

_FORMATTER = HtmlFormatter(nowrap=True, classprefix=_PREFIX)
# Pygments knows most languages by their files' endings. These it knows by another name.
_LANGUAGES = {"patch": "diff", "yml": "yaml", "jsonl": "json", "ipynb": "json", "svg": "xml", "h": "c"}


def language_of(path: str) -> str:
    ending = PurePosixPath(path).name.rpartition(".")[2].lower()
    return _LANGUAGES.get(ending, ending)


def legible(text: str) -> str:
    """With one kind of line ending, and nothing that could hide or reorder what is around it."""
    return printable(re.sub("\r\n?", "\n", text)).encode(errors="backslashreplace").decode()


def highlighted(text: str, language: str) -> str:
    """HTML with a line for each of the text's. A language that is not known is left plain."""
    try:
        lexer = get_lexer_by_name(language, stripnl=False) if language else None
    except ClassNotFound:
        lexer = None
    if lexer is None:
        return str(escape(text))
    return highlight(text, lexer, _FORMATTER)


def lines_of(text: str, language: str = "") -> list[Markup]:
    html = highlighted(legible(text), language)
    return [Markup(line) for line in html.removesuffix("\n").split("\n")] if text else []

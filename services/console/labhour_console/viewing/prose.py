"""Markdown and HTML, less all that could run, fetch or pass for a part of the console."""

import re
from collections.abc import Callable
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markupsafe import Markup

from labhour_console.viewing.code import CLASSES, highlighted, legible
from labhour_core.limits import SHOWN_TAGS

Locate = Callable[[str, bool], str | None]
"""From an address in the text, and whether it is a picture's, to that of one of the student's own files."""

_TAGS = {
    *("p", "br", "hr", "div", "span", "blockquote", "pre", "code", "kbd", "a", "img", "details", "summary"),
    *("b", "strong", "i", "em", "u", "s", "del", "ins", "sub", "sup", "small", "mark", "center"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "dl", "dt", "dd", "figure", "figcaption"),
    *("table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td"),
}
_ATTRIBUTES = {
    "*": set[str](),
    "a": {"href"},
    "img": {"src", "alt", "width"},
    "ol": {"start"},
    "th": {"colspan", "rowspan"},
    "td": {"colspan", "rowspan"},
}
_OTHER_TAG = re.compile(rf"<(?!/?(?:{'|'.join(sorted(_TAGS))})[\s/>])", re.IGNORECASE)


class TooIntricate(Exception):
    """Laying it out would keep the console from others."""


def _other_tags_as_text(_renderer: Any, tokens: Any, place: int, *_: Any) -> str:
    """A prompt's `<answer>` is part of what is marked, so it is shown and not dropped."""
    return _OTHER_TAG.sub("&lt;", tokens[place].content)


_MARKDOWN = MarkdownIt("commonmark", {"highlight": lambda text, language, _: highlighted(text, language)})
_MARKDOWN.enable(["table", "strikethrough"])
_MARKDOWN.add_render_rule("html_inline", _other_tags_as_text)
_MARKDOWN.add_render_rule("html_block", _other_tags_as_text)


def from_markdown(text: str, locate: Locate) -> Markup:
    return from_html(_MARKDOWN.render(legible(text)), locate)


def from_html(html: str, locate: Locate) -> Markup:
    """Its headings go under the page's own."""

    def kept(_tag: str, attribute: str, value: str) -> str | None:
        if attribute not in ("href", "src"):
            return value
        is_picture = attribute == "src"
        stands = ("data:image/",) if is_picture else ("https://", "http://", "mailto:")
        return value if value.startswith(stands) else locate(value, is_picture)

    # The cleaner cannot be interrupted, and its time grows as the square of the depth.
    if len(re.findall("<(?!/)", html)) > SHOWN_TAGS:
        raise TooIntricate
    clean = nh3.clean(
        legible(html),
        tags=_TAGS,
        attributes=_ATTRIBUTES,
        allowed_classes={"span": CLASSES},
        attribute_filter=kept,
        set_tag_attribute_values={"a": {"target": "_blank"}},
        url_schemes={"https", "http", "mailto", "data", "attachment"},
    )
    # Unquoted, so that it could not end an attribute's value if it fell inside one.
    clean = re.sub('<img(?=(?: (?:src|width)="[^"]*")*>)', "<img alt=picture", clean)
    return Markup(re.sub("(</?h)([1-6])", lambda tag: f"{tag[1]}{min(int(tag[2]) + 2, 6)}", legible(clean)))

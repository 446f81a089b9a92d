"""What templates may call, and how values are written."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from flask import Flask, g
from jinja2 import StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from labhour_console.addresses import is_local
from labhour_console.course import current_course
from labhour_console.operations.calls.alerts import instructors_warnings
from labhour_console.operations.work.labs import lab_faults
from labhour_console.pages.page import join_address
from labhour_core.course.rehearsal import is_simulated
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.text import clip, printable
from labhour_core.models.money import cost_text, dollars_text
from labhour_core.results import wording
from labhour_core.results.hints import hint_for

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")


def prepare_templates(app: Flask) -> None:
    templates = app.jinja_env
    templates.undefined = StrictUndefined
    templates.trim_blocks = templates.lstrip_blocks = True
    templates.finalize = _as_text
    templates.globals.update(typed=_typed, lab_faults=lambda: lab_faults(current_course()))
    templates.globals.update(money_warnings=lambda: instructors_warnings(current_course()))
    templates.globals.update(came_from_lms=lambda student: current_course().store.lms.knows(student))
    templates.globals.update(wording=wording, join_address=join_address)
    templates.globals.update(repository=lambda: current_course().settings.repository)
    templates.tests.update(local=is_local, simulated=is_simulated)
    templates.filters.update(
        number="{:,}".format,
        figure=wording.figure,
        percent=wording.score_text,
        extract=lambda name, table: table[name],
        dollars=dollars_text,
        cost=lambda total: cost_text(total.dollars, total.unpriced_tokens, total.upper_bound_dollars > 0),
        when=_when,
        clock=_clock,
        ago=_ago,
        span=span,
        markdown=_markdown,
        hint=hint_for,
        compact=compact,
        clip=clip,
    )


def span(ms: float) -> str:
    return f"{round(ms, 1):g} ms" if ms < 1000 else f"{round(ms / 1000, 1):g} s"


def _as_text(value: Any) -> Any:
    """Escaping stops markup. This stops the characters that would hide or reorder the text around them."""
    if type(value) is not str:
        return "" if value is None else value
    return printable(value.replace("\r\n", "\n")).encode(errors="backslashreplace").decode()


def _typed(action: str) -> Mapping[str, str]:
    """What was just sent in this form, if the page is being shown again."""
    sent: Mapping[str, str] = g.get("typed", {})
    return sent if sent.get("do") == action else {}


def _when(moment: str, form: str = "%a %d %b, %H:%M") -> str:
    return datetime.fromisoformat(moment).strftime(form)


def _ago(seconds: int) -> str:
    for unit, length in (("days", 86400), ("h", 3600)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit} ago"
    return f"{seconds // 60} min ago" if seconds >= 60 else "just now"


def _clock(ms: int) -> str:
    return "{}:{:02}".format(*divmod(max(ms, 0) // 1000, 60))


def _markdown(text: str) -> Markup:
    """HTML in the text stays text. Its headings go one level down, under the page's own."""
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"
        if token.type == "table_open":
            token.attrs["tabindex"] = 0  # it may scroll
        token.attrs.pop("style", None)  # a column's alignment, which the content security policy forbids
    html = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    return Markup(html.replace("<pre>", '<pre tabindex="0">'))

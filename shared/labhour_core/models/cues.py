"""What a scripted model reads of a request."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

# smolagents, and agents in the ReAct style, send a tool's result as the user's text.
_RESULT_AS_TEXT = re.compile(r"(Call id: \S{1,200}\s)?(Observation:\s?|(?=Error:\n))")


class Cue(NamedTuple):
    """All that the script reads of a request."""

    message: str
    """The text of the last user message."""
    tool_result: str | None
    """The last tool result, if one came after that message."""
    offered: Sequence[str]
    """The names of the tools that the model may call."""


def after_user(message: str, text: str) -> tuple[str, str | None]:
    """A cue's message and tool result, once the user has sent this text too."""
    result = _RESULT_AS_TEXT.match(text) if message else None
    return (message, text[result.end() :]) if result else (text, None)


class Demand(NamedTuple):
    """What a request says of the form of its reply."""

    tools: Mapping[str, Any]
    """The schema of each tool that the model may call, by name."""
    required: bool = False
    """Whether some tool must be called."""
    forced: str | None = None
    """The one tool that must be called."""
    schema: Any = None
    """The JSON Schema that a reply in text must fit."""

"""Finding the tool results in a request, however a framework has put them there."""

import ast
import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from labhour_core.models.conversation import Conversation, Message, Request, read_calls

# smolagents sends no tool messages: calls are written out in the assistant's text, and results in the user's.
_WRITTEN_CALLS = "Calling tools:\n"
_OBSERVED = re.compile(r"\A\s*(Call id: \S+\s*)?(Observation:\s?)?")
_PART_KEYS = {"type", "text", "annotations", "meta", "_meta", "id"}


@dataclass
class Exchange:
    """A call and its result. A careless loop sends either without the other."""

    call: Request | None
    result: str | None = None


def exchanges(conversation: Conversation) -> list[Exchange]:
    """Results are matched to calls by id, and else by order."""
    found: list[Exchange] = []
    for asked, replies in _rounds(conversation):
        own = [Exchange(call) for call in asked]
        found += own
        strays = []
        for reply in (reply for reply in replies if reply.role == "tool"):
            waiting = (each for each in [*own, *found] if each.call and each.result is None)
            match = next((each for each in waiting if each.call and each.call.id == reply.call_id), None)
            if match:
                match.result = reply.text
            else:
                strays.append(reply.text)
        unanswered = [each for each in own if each.result is None]
        if unanswered and not any(reply.role == "tool" for reply in replies):
            strays = _in_words([reply.text for reply in replies if reply.role == "user"], len(unanswered))
        for each, text in zip(unanswered, strays, strict=False):
            each.result = text
        found += [Exchange(None, text) for text in strays[len(unanswered) :]]
    return found


def read(text: str) -> Any:
    """As JSON, else as a Python literal, else as text. MCP's wrapping of it is taken off."""
    value = _literal(text)
    part = value[0] if isinstance(value, list) and len(value) == 1 else value
    wrapped = isinstance(part, dict) and part.keys() <= _PART_KEYS and part.get("type") == "text"
    return _literal(part["text"]) if wrapped and isinstance(part.get("text"), str) else value


def _literal(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(text.strip())
    return text


def _rounds(conversation: Conversation) -> list[tuple[tuple[Request, ...], list[Message]]]:
    """The calls of each run of assistant messages, with the messages that follow it."""
    rounds: list[tuple[tuple[Request, ...], list[Message]]] = [((), [])]
    for message in conversation.messages:
        if message.role != "assistant":
            rounds[-1][1].append(message)
            continue
        earlier = () if rounds[-1][1] else rounds.pop()[0]
        rounds.append(((*earlier, *(message.calls or _written_calls(message.text))), []))
    return rounds


def _written_calls(text: str) -> tuple[Request, ...]:
    _, marker, written = text.rpartition(_WRITTEN_CALLS)
    with suppress(TypeError, ValueError):
        if marker:
            return read_calls(_literal(written))
    return ()


def _in_words(said: list[str], wanted: int) -> list[str]:
    """Results that came as the user's text: one in each message, or all in one, a line each."""
    texts = [_OBSERVED.sub("", text) for text in said[:wanted]]
    if len(texts) == 1 and wanted > 1:
        lines = texts[0].strip().split("\n")
        return lines if len(lines) == wanted else _json_values(texts[0])[:wanted] or texts
    return texts


def _json_values(text: str) -> list[str]:
    values, rest = [], text.strip()
    with suppress(ValueError, RecursionError):
        while rest:
            _, end = json.JSONDecoder().raw_decode(rest)
            values.append(rest[:end])
            rest = rest[end:].lstrip()
    return values

"""A recorded reply, whole or streamed, in any of the three APIs. What is not understood is left out."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import secret_spans, without_secrets
from labhour_core.models.conversation import Message, Request, read_reply

Json = dict[str, Any]

_CUT = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_DECLINED = {"refusal", "content_filter"}
_ENDINGS = ("finish_reason", "stop_reason", "reason", "type")
# The fields in which a stream brings text a piece at a time.
_PIECES = (
    "content",
    "text",
    "delta",
    "arguments",
    "partial_json",
    "refusal",
    "thinking",
    "reasoning",
    "reasoning_content",
)


class Reply(NamedTuple):
    message: Message
    cut: bool = False
    declined: bool = False
    error: str = ""


def loaded(text: str) -> Any:
    """The value, or the text itself where that is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def plain_json(value: Any) -> str:
    """For people, so with its accents as they are."""
    return json.dumps(value, ensure_ascii=False)


def is_stream(reply: str) -> bool:
    return reply.startswith(("data:", "event:"))


def read_recorded_reply(reply: str) -> Reply:
    events = _events(reply) if is_stream(reply) else [one for one in [loaded(reply)] if isinstance(one, dict)]
    # The parts of an event that can say how the reply ended. A tool's arguments are none of them.
    tops = [
        *events,
        *_inside(
            events, "choices", "response", "output", "content", "message", "delta", "incomplete_details"
        ),
    ]
    endings = {one[key] for one in tops for key in _ENDINGS if isinstance(one.get(key), str)}
    errors = [one.get("error") or one for one in tops if one.get("error") or one.get("type") == "error"]
    return Reply(
        _joined(events) if is_stream(reply) else read_reply(next(iter(events), None)),
        cut=bool(endings & _CUT),
        declined=bool(endings & _DECLINED) or any(one.get("refusal") for one in tops),
        error=next((str(one.get("message", one) if isinstance(one, dict) else one) for one in errors), ""),
    )


def reply_without_secrets(reply: str, said: str) -> str:
    """`said` is the reply's text in one piece, since a stream can split a key between its events."""
    if not (is_stream(reply) and secret_spans(said)):
        return without_secrets(reply)
    blocks = [(block.partition("data: ")[0], loaded(_data(block))) for block in reply.split("\n\n") if block]
    holders = list(_objects_in([data for _, data in blocks]))
    for field in _PIECES:
        _blank([one for one in holders if isinstance(one.get(field), str)], field)
    lines = (f"{head}data: {data if isinstance(data, str) else compact(data)}\n\n" for head, data in blocks)
    return without_secrets("".join(lines))


def _blank(holders: list[Json], field: str) -> None:
    letters = list(whole := "".join(one[field] for one in holders))
    for start, end in secret_spans(whole):
        letters[start:end] = ["[key]", *[""] * (end - start - 1)]
    start = 0
    for one in holders:
        end = start + len(one[field])
        one[field], start = "".join(letters[start:end]), end


def _objects_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _objects_in(inner)


def _inside(objects: list[Json], *fields: str) -> Iterator[Json]:
    for value in (one[field] for one in objects for field in fields if field in one):
        inner = [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]
        yield from inner
        yield from _inside(inner, *fields)


def _data(block: str) -> str:
    return "\n".join(re.findall(r"^data: ?(.*)$", block, re.MULTILINE))


def _events(stream: str) -> list[Json]:
    return [one for block in stream.split("\n\n") if isinstance(one := loaded(_data(block)), dict)]


def _joined(events: list[Json]) -> Message:
    """Responses ends with the whole reply, unless it broke off. The others must be added up."""
    for event in events[-1:]:
        if isinstance(event.get("response"), dict) and event["response"].get("output"):
            return read_reply(event["response"])
    text: list[str] = []
    calls: list[list[str]] = []
    places: dict[Any, list[str]] = {}
    for event in events:
        with suppress(AttributeError, LookupError, TypeError):
            for place, call_id, name, piece in _pieces(event):
                if place is None:
                    text.append("" + piece)
                    continue
                # Some servers give every call the same index, and then a new id begins the next.
                if place not in places or (call_id and places[place][0] not in ("", call_id)):
                    places[place] = ["", "", ""]
                    calls.append(places[place])
                call = places[place]
                call[:] = "" + (call[0] or call_id), call[1] + name, call[2] + piece
    asked = tuple(Request(call_id, name, arguments or "{}") for call_id, name, arguments in calls)
    return Message("assistant", "".join(text), asked)


def _pieces(event: Json) -> Iterator[tuple[Any, str, str, str]]:
    """Which call a piece is of, or None for text, then that call's id and name, and the piece."""
    for choice in (event.get("choices") or ())[:1]:
        delta = choice.get("delta") or {}
        yield None, "", "", delta.get("content") or delta.get("refusal") or ""
        for call in delta.get("tool_calls") or ():
            called = call.get("function") or call.get("custom") or {}
            piece = called.get("arguments") or called.get("input") or ""
            piece = piece if isinstance(piece, str) else compact(piece)
            yield call.get("index") or 0, call.get("id") or "", called.get("name") or "", piece
    match event:
        case {"content_block": {"type": "tool_use", "id": call_id, "name": name}, "index": place}:
            yield place, call_id, name, ""
        case {"type": "response.output_item.added", "item": {"call_id": call_id, "name": name}}:
            yield event["output_index"], call_id, name, ""
        case {"delta": {"partial_json": piece}, "index": place} | {
            "type": "response.function_call_arguments.delta",
            "delta": piece,
            "output_index": place,
        }:
            yield place, "", "", piece
        case (
            {"delta": {"text": piece}}
            | {"content_block": {"text": piece}}
            | {"type": "response.output_text.delta", "delta": piece}
        ):
            yield None, "", "", piece

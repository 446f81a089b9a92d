"""A recorded reply, whole or streamed. What is not understood is left out."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import secret_spans, without_secrets
from labhour_core.models.conversation import Api, Json, Message
from labhour_core.models.conversation.replies import UNREADABLE, Reply, error_in
from labhour_core.models.conversation.sse import Frame, read_frames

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


class RecordedReply(NamedTuple):
    message: Message
    cut: bool = False
    declined: bool = False
    error: str = ""
    reasoning: str = ""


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


def read_recorded_reply(text: str, api: Api) -> RecordedReply:
    reply, error, streamed = Reply(), None, is_stream(text)
    reader, sent = api.reply_reader(reply, {}), text.encode(errors="replace")
    with suppress(*UNREADABLE):
        for frame in read_frames([sent]) if streamed else [Frame.parse(sent)]:
            if error := error_in(frame):
                break
            reader.event(frame) if streamed else reader.whole(frame.data)
    said = error.get("message", error) if isinstance(error, dict) else error
    return RecordedReply(reply.message, reply.stop == "cap", reply.declined, str(said or ""), reply.thought)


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


def _data(block: str) -> str:
    return "\n".join(re.findall(r"^data: ?(.*)$", block, re.MULTILINE))

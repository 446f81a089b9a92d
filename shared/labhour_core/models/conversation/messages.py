"""Anthropic's Messages."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.jsonio import compact, parse
from labhour_core.models.conversation import fields
from labhour_core.models.conversation.api import Api, openai_error
from labhour_core.models.conversation.parts import Attachment, Request
from labhour_core.models.conversation.replies import (
    PieceKind,
    Reply,
    ReplyReader,
    ReplyWriter,
    Stop,
    count_of,
)
from labhour_core.models.conversation.requests import SEAL, Content, RequestReader, as_text, unsealed
from labhour_core.models.conversation.sse import Frame, Json, typed
from labhour_core.models.offer import Usage

_BUILT_IN_TOOLS = ("bash_", "text_editor_", "memory_")
"""The agent runs these, but only Anthropic's models know their schemas."""
_PROMPT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_STOPS: dict[str, Stop] = {"max_tokens": "cap", "model_context_window_exceeded": "cap", "refusal": "declined"}
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_EFFORTS = ((8192, "high"), (2048, "medium"), (0, "low"))
"""For a budget of thinking that is above so many tokens."""


class MessagesRequestReader(RequestReader):
    a_call = "message with its tool_use blocks"
    a_result = "tool_result with the tool_use_id"

    def _read(self) -> None:
        body = self.body
        fields.refuse_any(body, ("container", "thread"))
        if body.get("max_tokens") is None:
            self._wrong("max_tokens is required.", "max_tokens")
        if any(system := self._content(fields.parts(body, "system"))):
            self._add("system", system)
        messages = fields.objects(body, "messages", required=True)
        for message in messages:
            self._read_message(message, is_last=message is messages[-1])
        if messages[-1].get("role") == "assistant":
            self.uncarried.append("a last message from the assistant")
        for tool in fields.objects(body, "tools"):
            self._read_tool(tool)
        fields.optional(body, "tool_choice", dict)
        self.thinking: Json = fields.optional(body, "thinking", dict)
        self.thinking_budget = fields.positive(self.thinking, "budget_tokens")
        if body.get("top_k") is not None:
            self.uncarried.append("top_k")

    def _read_message(self, message: Json, is_last: bool) -> None:
        role, blocks = message.get("role"), fields.parts(message, "content")
        if role not in ("user", "assistant", "system"):
            self._wrong_role(
                role, "user or assistant, with a tool's result as a tool_result block of the user's"
            )
        if not (message.get("content") or (is_last and role == "assistant")):
            self._wrong("A message has no content.")
        rest: list[Json] = []
        calls: list[Request] = []
        thought, had_results = None, False
        for block in blocks:
            kind = block.get("type")
            self._note_cache(block)
            if kind == "tool_result":
                if rest or role != "user":
                    self._wrong("tool_result blocks must come first in a message of the user's.")
                content, had_results = self._content(fields.parts(block, "content")), True
                self._add(
                    "tool", content, fields.text_at(block, "tool_use_id"), block.get("is_error") is True
                )
            elif kind == "tool_use":
                call_id, name = fields.text_at(block, "id"), fields.text_at(block, "name")
                if not (call_id and name and isinstance(block.get("input"), dict) and role == "assistant"):
                    self._wrong(
                        "A tool_use block is the assistant's, and has an id, a name and an object as input."
                    )
                calls.append(Request(call_id, name, as_text(block.get("input", {}))))
            elif kind in ("thinking", "redacted_thinking"):
                self._note_sealed(block)
                thought = thought or unsealed(block.get("signature"), fields.text_at(block, "thinking"))
            else:
                rest.append(block)
        content = self._content(rest)
        if role == "assistant":
            self._add_to_turn(content, calls, thought)
        elif any(content) or not had_results:
            self._beside_results |= {len(self._messages)} if had_results else set()
            self._add("system" if role == "system" else "user", content)

    def _content(self, blocks: list[Json]) -> Content:
        content: Content = []
        for block in blocks:
            kind = block.get("type")
            self._note_cache(block)
            if kind == "text":
                content.append(fields.optional(block, "text", str))
            elif kind in ("image", "document"):
                content += self._attached(block, kind)
            elif kind in ("search_result", "tool_reference"):
                self.uncarried.append(f"content of type {kind}")
            else:
                raise fields.unsupported(f"content of type {kind}", fields.TEXT_OR_IMAGE)
        return content

    def _attached(self, block: Json, kind: str) -> Content:
        source = fields.optional(block, "source", dict)
        if source.get("type") not in ("base64", "text", "content"):
            raise fields.unsupported(f"{kind} by URL or id", fields.INLINE_ONLY)
        inner, data = self._content(fields.parts(source, "content")), fields.optional(source, "data", str)
        url = f"data:{fields.text_at(source, 'media_type')};base64,{data}"
        if kind == "image":
            return [self._image(url, None, source, "data")]
        if fields.dig(block, "citations", "enabled"):
            self.uncarried.append("citations")
        title, context = fields.text_at(block, "title"), fields.text_at(block, "context")
        if source["type"] == "base64":
            return [context, Attachment("file", url, title or "document.pdf")]
        return [title, context, data, *inner]

    def _read_tool(self, tool: Json) -> None:
        kind = fields.optional(tool, "type", str)
        if kind.startswith(_BUILT_IN_TOOLS):
            self.uncarried.append(f"tools of type {kind}")
        elif kind not in ("", "custom"):
            raise fields.unsupported(f"tools of type {kind}", fields.OWN_TOOLS_ONLY)
        elif not isinstance(tool.get("input_schema"), dict):
            self._wrong("A tool needs a name and an input_schema.", "tools")
        if tool.get("input_examples"):
            self.uncarried.append("input_examples")
        self._note_cache(tool)
        self._add_tool(tool, "input_schema")

    def options(self) -> Json:
        body = self.body
        choice, form = body.get("tool_choice"), fields.dig(body, "output_config", "format")
        forced = fields.text_at(choice, "name")
        effort = fields.dig(body, "output_config", "effort")
        if budget := self.thinking_budget:
            effort = effort or next(effort for least, effort in _EFFORTS if budget > least)
        schema = {"name": "output", "schema": fields.dig(form, "schema")}
        return fields.given(
            tool_choice={"type": "function", "function": {"name": forced}}
            if forced
            else _CHOICES.get(fields.text_at(choice, "type")),
            parallel_tool_calls=False if fields.dig(choice, "disable_parallel_tool_use") else None,
            response_format={"type": "json_schema", "json_schema": schema} if form else None,
            reasoning_effort=effort,
            stop=body.get("stop_sequences") or None,
            temperature=body.get("temperature"),
            top_p=body.get("top_p"),
        )


class MessagesReplyReader(ReplyReader):
    def __init__(self, reply: Reply, request: Json) -> None:
        super().__init__(reply, request)
        self._prompt_counts: Json = {}
        self._open_block: int | None = None
        self._begun_with_input: set[int] = set()
        """Calls whose deltas, if any come, replace the input that they began with."""

    def whole(self, body: Json) -> None:
        self._read_blocks(body["content"])
        self._read_stop(body)
        self._read_usage(body.get("usage") or {})

    def event(self, frame: Frame) -> bool:
        event = frame.data
        if frame.name == "content_block_delta":
            self._read_block(event["index"], event["delta"], None)
            if event["delta"].get("partial_json"):
                if event["index"] in self._begun_with_input:
                    self._begun_with_input.remove(event["index"])
                    self.reply.forget_arguments(event["index"])
                self.reply.add_call(event["index"], None, None, event["delta"]["partial_json"])
        elif frame.name == "content_block_start":
            self._open_block = event["index"]
            block = event["content_block"]
            if block.get("input"):
                self._begun_with_input.add(event["index"])
            self._read_block(event["index"], block, block.get("input") or None)
        elif frame.name == "content_block_stop":
            self._open_block = None
        elif frame.name == "message_start":
            # Its output count is only that of the first token.
            self._read_usage((event["message"].get("usage") or {}) | {"output_tokens": 0})
            self._read_blocks(event["message"].get("content") or [])
        elif frame.name == "message_delta":
            self._read_usage(event.get("usage") or {})
            if event["delta"].get("stop_reason"):
                self._read_stop(event["delta"])
        return True

    @staticmethod
    def is_last(frame: Frame) -> bool:
        return frame.name == "message_stop"

    def cut(self, usage: Usage) -> list[Frame]:
        stop = [] if self._open_block is None else [typed("content_block_stop", index=self._open_block)]
        return stop + _ending("max_tokens", None, {"output_tokens": usage.output_tokens})

    def _read_blocks(self, blocks: list[Json]) -> None:
        for position, block in enumerate(blocks):
            self._read_block(position, block, block.get("input"))

    def _read_block(self, position: int, block: Json, arguments: Any) -> None:
        if block.get("type") == "tool_use":
            self.reply.add_call(position, block.get("id"), block.get("name"), arguments)
        self.reply.add("text", block.get("text"))
        self.reply.add("thought", block.get("thinking"))

    def _read_stop(self, holder: Json) -> None:
        self.reply.stop = _STOPS.get(fields.text_at(holder, "stop_reason"), "end")

    def _read_usage(self, usage: Json) -> None:
        # A stream's later usage may repeat some of these counts and leave out others.
        counts = self._prompt_counts
        counts |= {
            name: usage[name] for name in (*_PROMPT_COUNTS, "cache_creation") if usage.get(name) is not None
        }
        split = counts.get("cache_creation")
        self.reply.count(
            Usage(
                count_of(counts, *_PROMPT_COUNTS),
                count_of(usage, "output_tokens"),
                count_of(counts, "cache_read_input_tokens"),
                count_of(counts, "cache_creation_input_tokens"),
                count_of(split, "ephemeral_1h_input_tokens") if split else None,
            )
        )


class MessagesReplyWriter(ReplyWriter):
    call_prefix = "toolu"

    def _begin(self, prompt_tokens: int) -> None:
        self._head = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant"}
        self._head["model"] = self._model
        self._blocks: list[Json] = []
        self._open: tuple[str, list[str], str] | None = None
        """The type of the block that is being said, its pieces, and its signature."""
        begun: Json = {"content": [], "stop_reason": None, "stop_sequence": None}
        self._write("message_start", message=self._head | begun | {"usage": self.usage(Usage(prompt_tokens))})

    def _write(self, kind: str, **content: Any) -> None:
        if self._streams:
            self._frames.append(typed(kind, **content))

    def _add_delta(self, kind: str, **content: Any) -> None:
        self._write("content_block_delta", index=len(self._blocks), delta={"type": kind, **content})

    def _say(self, kind: PieceKind, piece: str, thought_field: str) -> None:
        block = "thinking" if kind == "thought" else "text"
        if block == "thinking" and fields.dig(self._request, "thinking", "type") == "disabled":
            return
        if self._open is None or self._open[0] != block:
            self._close()
            self._open = (block, [], SEAL + thought_field)
            empty = {"type": block, block: ""} | ({"signature": ""} if block == "thinking" else {})
            self._write("content_block_start", index=len(self._blocks), content_block=empty)
        self._open[1].append(piece)
        self._add_delta(f"{block}_delta", **{block: piece})

    def _close(self) -> None:
        if self._open:
            (kind, pieces, signature), self._open = self._open, None
            block = {"type": kind, kind: "".join(pieces)}
            if kind == "thinking":
                block["signature"] = signature
                self._add_delta("signature_delta", signature=signature)
            self._stop_block(block)

    def _stop_block(self, block: Json) -> None:
        self._write("content_block_stop", index=len(self._blocks))
        self._blocks.append(block)

    def _end(self, reply: Reply, calls: Sequence[Request], usage: Usage) -> Json:
        self._close()
        for call in calls:
            block: Json = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            self._write("content_block_start", index=len(self._blocks), content_block=block)
            arguments = _as_input(call.arguments)
            for piece in self._split(compact(arguments)) if self._streams else ():
                self._add_delta("input_json_delta", partial_json=piece)
            self._stop_block(block | {"input": arguments})
        reason, sequence = _stop_reason(reply, calls), None
        if reason == "end_turn" and reply.stop_sequence:
            reason, sequence = "stop_sequence", reply.stop_sequence
        if self._streams:
            self._frames += _ending(reason, sequence, self.usage(usage))
        stop = {"stop_reason": reason, "stop_sequence": sequence}
        return {**self._head, "content": self._blocks, **stop, "usage": self.usage(usage)}

    @staticmethod
    def usage(usage: Usage) -> Json:
        return {
            "input_tokens": usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "cache_read_input_tokens": usage.cached_tokens,
            "output_tokens": usage.output_tokens,
        }


def _as_input(arguments: str) -> Json:
    """This API has no place for arguments that are no object, so they are wrapped for the agent to see."""
    with suppress(Unchecked):
        if isinstance(value := parse(arguments, "arguments"), dict):
            return value
    return {"INVALID_JSON": arguments}


def _stop_reason(reply: Reply, calls: Sequence[Request]) -> str:
    if reply.stop == "cap":
        return "max_tokens"
    return "refusal" if reply.declined else "tool_use" if calls else "end_turn"


def _ending(reason: str, sequence: str | None, usage: Json) -> list[Frame]:
    delta = {"stop_reason": reason, "stop_sequence": sequence}
    return [typed("message_delta", delta=delta, usage=usage), typed("message_stop")]


def _error_body(refusal: Refusal) -> Json:
    return {"type": "error", **openai_error(refusal)}


def _error_event(refusal: Refusal, _: int) -> Frame:
    return Frame.of(_error_body(refusal), "error")


MESSAGES = Api(
    "messages",
    "Messages",
    "/messages",
    MessagesRequestReader,
    MessagesReplyReader,
    MessagesReplyWriter,
    _error_body,
    _error_event,
)

"""Anthropic's Messages."""

import json
import secrets
from collections.abc import Iterator
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.models.demands import Demand
from labhour_core.models.scripted import Answer, Cue, after_user
from labhour_proxy.wire import fields
from labhour_proxy.wire.base import Dialect, Wire, call_ids, deltas
from labhour_proxy.wire.sse import Frame, Json, typed
from labhour_proxy.wire.tally import count_of

_LEAST_THINKING = 1024
_OWN_TOOLS = ("custom", "bash_", "text_editor_", "memory_")
_PLAIN_BLOCKS = ("text", "tool_use", "search_result", "tool_reference")
_PROMPT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Messages(Wire):
    title = "Messages"
    path = "/messages"
    cap_fields = ("max_tokens",)
    last_events = ("message_stop",)
    forwarded = frozenset(
        {"messages", "system", "tools", "tool_choice", "stop_sequences", "output_config", "cache_control"}
        | {"temperature", "top_p", "top_k"}
    )

    def __init__(self, body: Any) -> None:
        super().__init__(body)
        self._thinking: Json = fields.optional(body, "thinking", dict)
        self._thinking_budget = fields.positive(self._thinking, "budget_tokens")
        self._prompt_counts: Json = {}
        self._open_block: int | None = None
        self._begun_with_input: set[int] = set()
        """Calls whose deltas, if any come, replace the input that they began with."""

    def _read_request(self, body: Json) -> Cue:
        fields.refuse_any(body, ("container", "thread"))
        self._checked(fields.parts(body, "system"))
        said, result = "", None
        for message in fields.objects(body, "messages", required=True):
            content = self._checked(fields.parts(message, "content"))
            results = [block for block in content if block["type"] == "tool_result"]
            if results:
                result = fields.text_of(fields.parts(results[-1], "content"))
            elif message.get("role") == "user":
                said, result = after_user(said, fields.text_of(content))
        offered = [self._tool_name(tool) for tool in fields.objects(body, "tools")]
        forbidden = fields.optional(body, "tool_choice", dict).get("type") == "none"
        return Cue(said, result, [] if forbidden else offered)

    def _read_demand(self, body: Json) -> Demand:
        choice, form = body.get("tool_choice"), fields.dig(body, "output_config", "format")
        tools = fields.schemas(fields.objects(body, "tools"), "input_schema")
        schema = fields.output_schema(form, fields.dig(form, "schema"))
        return Demand(tools, fields.dig(choice, "type") == "any", fields.name_of(choice), schema)

    def _checked(self, content: list[Json]) -> list[Json]:
        for block in content:
            kind = block.get("type")
            if kind in ("image", "document"):
                source = fields.optional(block, "source", dict)
                if source.get("type") not in ("base64", "text", "content"):
                    raise fields.unsupported(f"{kind} by URL or id", fields.INLINE_ONLY)
                self._checked(fields.parts(source, "content"))
                if kind == "image":
                    fields.optional(source, "data", str)
                    self._note_image(source, "data")
            elif kind == "tool_result":
                self._checked(fields.parts(block, "content"))
            elif kind in ("thinking", "redacted_thinking"):
                self._note_sealed(block)
            elif kind not in _PLAIN_BLOCKS:
                raise fields.unsupported(f"content of type {kind}", "Send text or an inline image.")
        return content

    @staticmethod
    def _tool_name(tool: Json) -> str:
        kind = fields.optional(tool, "type", str)
        if kind and not kind.startswith(_OWN_TOOLS):
            raise fields.unsupported(f"tools of type {kind}", fields.OWN_TOOLS_ONLY)
        name: str = fields.optional(tool, "name", str)
        return name

    def _added(self, cap: int, dialect: Dialect) -> Json:
        """A thinking budget must be below the cap. Where none fits, the model answers without."""
        thinking = self._thinking
        if self._thinking_budget:
            budget = min(max(self._thinking_budget, _LEAST_THINKING), cap - 1)
            thinking = thinking | {"budget_tokens": budget} if budget >= _LEAST_THINKING else {}
        return {"max_tokens": cap} | ({"thinking": thinking} if thinking else {})

    def _read_output(self, reply: Json) -> None:
        for position, block in enumerate(reply["content"]):
            self._read_block(position, block, block.get("input"))

    def _read_block(self, position: int, block: Json, arguments: Any) -> None:
        if block.get("type") == "tool_use":
            self.tally.add_call(position, block.get("name"), arguments)
        self.tally.add_text(block.get("text"))
        self.tally.spend(block.get("thinking"))

    def _read_usage(self, usage: Json) -> None:
        # A stream's later usage may repeat some of these counts and leave out others.
        counts = self._prompt_counts
        counts |= {field: usage[field] for field in _PROMPT_COUNTS if usage.get(field) is not None}
        self.tally.report(
            count_of(counts, *_PROMPT_COUNTS),
            count_of(usage, "output_tokens"),
            cached=count_of(counts, "cache_read_input_tokens"),
            written=count_of(counts, "cache_creation_input_tokens"),
        )

    def _usage(self, output_tokens: int) -> Json:
        return {"input_tokens": self.tally.prompt_tokens, "output_tokens": output_tokens}

    def read_event(self, frame: Frame) -> bool:
        event = frame.data
        if frame.name == "content_block_delta":
            self._read_block(event["index"], event["delta"], None)
            if event["delta"].get("partial_json"):
                if event["index"] in self._begun_with_input:
                    self._begun_with_input.remove(event["index"])
                    self.tally.forget_arguments(event["index"])
                self.tally.add_call(event["index"], None, event["delta"]["partial_json"])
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
            self._read_output({"content": event["message"].get("content") or ()})
        elif frame.name == "message_delta":
            self._read_usage(event.get("usage") or {})
            self.finished |= bool(event["delta"].get("stop_reason"))
        return True

    @classmethod
    def error_body(cls, refusal: Refusal) -> Json:
        return {"type": "error", **super().error_body(refusal)}

    def error_event(self, refusal: Refusal) -> Frame:
        return Frame.of(self.error_body(refusal), "error")

    def cut_events(self) -> list[Frame]:
        stop = [] if self._open_block is None else [typed("content_block_stop", index=self._open_block)]
        return stop + _ending("max_tokens", {"output_tokens": self.tally.output_tokens})

    def scripted_reply(self, answer: Answer, tokens: int, capped: bool) -> Json:
        content: list[Json] = [{"type": "text", "text": answer.text}] if answer.text else []
        for call_id, (name, arguments) in zip(call_ids("toolu", answer), answer.calls, strict=True):
            content.append({"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)})
        return {
            "id": f"msg_{secrets.token_hex(8)}",
            "type": "message",
            "role": "assistant",
            "model": "fixture",
            "content": content,
            "stop_reason": "max_tokens" if capped else "tool_use" if answer.calls else "end_turn",
            "stop_sequence": None,
            "usage": self._usage(tokens),
        }

    def scripted_events(self, reply: Json) -> Iterator[Frame]:
        begun: Json = reply | {"content": [], "stop_reason": None, "usage": self._usage(0)}
        yield typed("message_start", message=begun)
        for index, block in enumerate(reply["content"]):
            if block["type"] == "text":
                empty, kind, field, whole = block | {"text": ""}, "text_delta", "text", block["text"]
            else:
                empty, kind, field = block | {"input": {}}, "input_json_delta", "partial_json"
                whole = compact(block["input"])
            yield typed("content_block_start", index=index, content_block=empty)
            for piece in deltas(whole):
                yield typed("content_block_delta", index=index, delta={"type": kind, field: piece})
            yield typed("content_block_stop", index=index)
        yield from _ending(reply["stop_reason"], reply["usage"])


def _ending(reason: str, usage: Json) -> list[Frame]:
    delta = {"stop_reason": reason, "stop_sequence": None}
    return [typed("message_delta", delta=delta, usage=usage), typed("message_stop")]

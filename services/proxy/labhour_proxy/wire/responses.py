"""OpenAI's Responses, without the state that it can keep upstream."""

import secrets
import time
from collections.abc import Iterator
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.models.demands import Demand
from labhour_core.models.scripted import Answer, Cue, after_user
from labhour_proxy.wire import fields
from labhour_proxy.wire.base import Dialect, Wire, call_ids, deltas
from labhour_proxy.wire.sse import Frame, Json, typed
from labhour_proxy.wire.tally import count_of

_SEND_HISTORY = "Send the whole conversation as input on each call."
_CALLS = ("function_call", "custom_tool_call")
_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_CALL_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")
_AT_CAP = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


class Responses(Wire):
    title = "Responses"
    path = "/responses"
    cap_fields = ("max_output_tokens",)
    least_cap = 16  # OpenAI refuses less.
    last_events = ("response.completed", "response.incomplete")
    forwarded = frozenset(
        {"input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "text", "reasoning"}
        | {"include", "temperature", "top_p", "top_logprobs", "truncation"}
    )

    def __init__(self, body: Any) -> None:
        super().__init__(body)
        self._response: Json = {}
        self._items: dict[Any, Json] = {}
        self._events = 0

    def _read_request(self, body: Json) -> Cue:
        fields.refuse_any(body, ("previous_response_id", "conversation", "prompt"), _SEND_HISTORY)
        fields.refuse_any(body, ("background",))
        if isinstance(body.get("input"), str):
            items = [{"role": "user", "content": body["input"]}]
        else:
            items = fields.objects(body, "input", required=True)
        said, result = "", None
        for item in items:
            kind = fields.optional(item, "type", str) or ("message" if "role" in item else "item_reference")
            if kind in ("message", "reasoning"):
                content = self._checked(fields.parts(item, "content"))
                if item.get("role") == "user":
                    said, result = after_user(said, fields.text_of(content))
                elif kind == "reasoning":
                    self._note_sealed(item)
            elif kind in ("function_call_output", "custom_tool_call_output"):
                result = fields.text_of(self._checked(fields.parts(item, "output")))
            elif kind not in _CALLS:
                raise fields.unsupported(f"input of type {kind}", _SEND_HISTORY)
        offered = [self._tool_name(tool) for tool in fields.objects(body, "tools")]
        return Cue(said, result, [] if body.get("tool_choice") == "none" else offered)

    def _read_demand(self, body: Json) -> Demand:
        choice, form = body.get("tool_choice"), fields.dig(body, "text", "format")
        tools = fields.schemas(fields.objects(body, "tools"), "parameters")
        schema = fields.output_schema(form, fields.dig(form, "schema"))
        return Demand(tools, choice == "required", fields.name_of(choice), schema)

    def _checked(self, content: list[Json]) -> list[Json]:
        for part in content:
            kind = part.get("type")
            if kind == "input_image":
                fields.inline(part.get("file_id") or part.get("image_url"), kind)
                self._note_image(part, "image_url")
            elif kind == "input_file":
                fields.inline(part.get("file_id") or part.get("file_url") or part.get("file_data"), kind)
            elif kind not in ("text", "input_text", "output_text", "reasoning_text", "refusal"):
                raise fields.unsupported(f"content of type {kind}", "Send text or an inline image.")
        return content

    @staticmethod
    def _tool_name(tool: Json) -> str:
        if tool.get("type") not in ("function", "custom"):
            raise fields.unsupported(f"tools of type {tool.get('type')}", fields.OWN_TOOLS_ONLY)
        name: str = fields.optional(tool, "name", str)
        return name

    def _added(self, cap: int, dialect: Dialect) -> Json:
        """Without `store`, students' prompts would stay in the instructor's account."""
        return {"max_output_tokens": cap, "store": False}

    def _read_output(self, reply: Json) -> None:
        for position, item in enumerate(reply["output"]):
            if item.get("type") in _CALLS:
                self.tally.add_call(position, item.get("name"), item.get("arguments", item.get("input")))
            for part in item.get("content") or ():
                add = self.tally.add_text if item.get("type") == "message" else self.tally.spend
                add(part.get("text") or part.get("refusal"))

    def _read_usage(self, usage: Json) -> None:
        details = usage.get("input_tokens_details")
        self.tally.report(
            count_of(usage, "input_tokens"),
            count_of(usage, "output_tokens"),
            cached=count_of(details, "cached_tokens"),
            written=count_of(details, "cache_write_tokens"),
        )

    def _usage(self, output_tokens: int) -> Json:
        return {
            "input_tokens": self.tally.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": self.tally.prompt_tokens + output_tokens,
        }

    def read_event(self, frame: Frame) -> bool:
        event = frame.data
        self._events += 1
        if frame.name in _TEXT_DELTAS:
            self.tally.add_text(event["delta"])
        elif frame.name in _CALL_DELTAS:
            self.tally.add_call(event.get("output_index"), None, event["delta"])
        elif frame.name.endswith(".delta"):
            self.tally.spend(event.get("delta"))
        elif frame.name == "response.output_item.added" and event["item"].get("type") in _CALLS:
            self.tally.add_call(event.get("output_index"), event["item"].get("name"), None)
        elif frame.name == "response.output_item.done":
            self._items[event.get("output_index", len(self._items))] = event["item"]
        elif frame.name == "response.created":
            self._response = event["response"]
        elif self.is_last(frame):
            output = event["response"].get("output") or self._done_items()
            if output:
                self.tally.forget_reply()
                self._read_output({"output": output})
            self._read_usage(event["response"].get("usage") or {})
        return True

    def _done_items(self) -> list[Json]:
        return [self._items[index] for index in sorted(self._items)]

    def error_event(self, refusal: Refusal) -> Frame:
        """The API's own event is flat, and the SDK raises only on a nested error: send both."""
        flat = {"code": refusal.code, "message": refusal.message, "param": None}
        return typed("error", sequence_number=self._events, **flat, **self.error_body(refusal))

    def cut_events(self) -> list[Frame]:
        output = self._done_items()
        if self.tally.text:
            output = [item for item in output if item.get("type") != "message"]
            output.append(_message(self.tally.text) | {"status": "incomplete"})
        usage = self._usage(self.tally.output_tokens)
        response = self._response | _AT_CAP | {"output": output, "usage": usage}
        return [typed("response.incomplete", sequence_number=self._events, response=response)]

    def scripted_reply(self, answer: Answer, tokens: int, capped: bool) -> Json:
        output = [_message(answer.text)] if answer.text or not answer.calls else []
        for call_id, call in zip(call_ids("call", answer), answer.calls, strict=True):
            ids = {"id": f"fc_{secrets.token_hex(6)}", "call_id": call_id}
            output.append({"type": "function_call", "status": "completed", **ids, **call._asdict()})
        return {
            "id": f"resp_{secrets.token_hex(8)}",
            "object": "response",
            "created_at": int(time.time()),
            "model": "fixture",
            "error": None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": self._usage(tokens),
            **(_AT_CAP if capped else {"status": "completed", "incomplete_details": None}),
        }

    def scripted_events(self, reply: Json) -> Iterator[Frame]:
        begun: Json = reply | {
            "status": "in_progress",
            "incomplete_details": None,
            "output": [],
            "usage": None,
        }
        events: list[tuple[str, Json]] = [("created", {"response": begun})]
        for index, item in enumerate(reply["output"]):
            events += [(kind, {"output_index": index, **rest}) for kind, rest in _item_events(item)]
        events.append((reply["status"], {"response": reply}))
        for number, (kind, rest) in enumerate(events):
            yield typed(f"response.{kind}", sequence_number=number, **rest)


def _message(text: str) -> Json:
    return {
        "type": "message",
        "id": f"msg_{secrets.token_hex(6)}",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    }


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    at: Json = {"item_id": item["id"]}
    if item["type"] == "message":
        part = item["content"][0]
        at["content_index"] = 0
        yield "output_item.added", {"item": item | {"status": "in_progress", "content": []}}
        yield "content_part.added", at | {"part": part | {"text": ""}}
        for piece in deltas(part["text"]):
            yield "output_text.delta", at | {"delta": piece, "logprobs": []}
        yield "output_text.done", at | {"text": part["text"], "logprobs": []}
        yield "content_part.done", at | {"part": part}
    else:
        yield "output_item.added", {"item": item | {"status": "in_progress", "arguments": ""}}
        for piece in deltas(item["arguments"]):
            yield "function_call_arguments.delta", at | {"delta": piece}
        yield "function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}
    yield "output_item.done", {"item": item}

"""OpenAI's Responses, without the state that it can keep upstream."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.models.conversation import fields
from labhour_core.models.conversation.api import Api, openai_error
from labhour_core.models.conversation.parts import Attachment, Request, Role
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

_SEND_HISTORY = "Send the whole conversation as input on each call."
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_TEXT_DELTAS: dict[str, PieceKind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "refusal",
}
_CALL_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")
_STOPS: dict[str, Stop] = {"max_output_tokens": "cap", "content_filter": "declined"}
_PARTS = {
    "text": ("output_text", "text"),
    "refusal": ("refusal", "refusal"),
    "thought": ("reasoning_text", "text"),
}
"""For each kind of piece, the type of its part and the field that holds it."""


class ResponsesRequestReader(RequestReader):
    history = "input"
    a_call = "function_call item"
    a_result = "function_call_output with the call_id"

    def _read(self) -> None:
        body = self.body
        fields.refuse_any(body, ("previous_response_id", "conversation", "prompt"), _SEND_HISTORY)
        fields.refuse_any(body, ("background",))
        if instructions := fields.text_at(body, "instructions"):
            self._add("system", [instructions])
        elif body.get("instructions"):
            self.uncarried.append("instructions that are not text")
        if isinstance(body.get("input"), str):
            self._add("user", [body["input"]])
        else:
            for item in fields.objects(body, "input", required=True):
                self._read_item(item)
        for tool in fields.objects(body, "tools"):
            if tool.get("type") not in ("function", "custom"):
                raise fields.unsupported(f"tools of type {tool.get('type')}", fields.OWN_TOOLS_ONLY)
            if tool["type"] == "custom":
                self.uncarried.append("tools of type custom")
            if not tool.get("name"):
                self._wrong('A tool must be {"type": "function", "name": ..., "parameters": ...}.', "tools")
            self._add_tool(tool, "parameters")
        self._note_uncarried_options()

    def _read_item(self, item: Json) -> None:
        kind = fields.optional(item, "type", str) or ("message" if "role" in item else "item_reference")
        call_id = fields.text_at(item, "call_id")
        if kind.startswith("custom_"):
            self.uncarried.append(f"input of type {kind}")
        if kind == "message":
            self._read_message(item)
        elif kind in _CALLS:
            name, arguments = fields.text_at(item, "name"), item.get("arguments", item.get("input"))
            if not (call_id and name and isinstance(arguments, str)):
                self._wrong(
                    f"A {kind} needs its call_id, name and arguments, all strings. Send it back as it came."
                )
            self._add_to_turn([], [Request(call_id, name, as_text(arguments or ""))], None)
        elif kind in _RESULTS:
            if item.get("output") is None:
                self._wrong(f"A {kind} has no output.")
            self._add("tool", self._content(fields.parts(item, "output")), call_id)
        elif kind == "reasoning":
            text = "".join(
                part for part in self._content(fields.parts(item, "content")) if isinstance(part, str)
            )
            self._note_sealed(item)
            if thought := unsealed(item.get("encrypted_content"), text):
                self._add_to_turn([], [], thought)
        else:
            raise fields.unsupported(f"input of type {kind}", _SEND_HISTORY)

    def _read_message(self, item: Json) -> None:
        role, content = _ROLES.get(fields.text_at(item, "role")), self._content(fields.parts(item, "content"))
        if role is None:
            self._wrong_role(
                item.get("role"), "system, developer, user or assistant, with a result as an item of its own"
            )
        if item.get("tool_calls"):
            self._wrong(
                "A message has no tool_calls in this API. Send the model's output items back as they came."
            )
            self.uncarried.append("tool_calls")
        if item.get("content") is None:
            self._wrong("A message has no content.")
        if role == "assistant":
            self._add_to_turn(content, [], None)
        else:
            self._add(role or "user", content)

    def _content(self, parts: list[Json]) -> Content:
        content: Content = []
        for part in parts:
            kind = part.get("type")
            if kind in ("text", "input_text", "output_text", "reasoning_text", "refusal"):
                content.append(fields.optional(part, "refusal" if kind == "refusal" else "text", str))
            elif kind == "input_image":
                url = fields.inline(part.get("file_id") or part.get("image_url"), kind)
                content.append(self._image(url, part.get("detail"), part, "image_url"))
            elif kind == "input_file":
                url = fields.inline(
                    part.get("file_id") or part.get("file_url") or part.get("file_data"), kind
                )
                content.append(Attachment("file", url, fields.text_at(part, "filename")))
            else:
                raise fields.unsupported(f"content of type {kind}", fields.TEXT_OR_IMAGE)
        return content

    def _note_uncarried_options(self) -> None:
        body = self.body
        choice, included = body.get("tool_choice"), body.get("include")
        asked = {
            "top_logprobs": body.get("top_logprobs"),
            "message.output_text.logprobs": isinstance(included, list)
            and "message.output_text.logprobs" in included,
            "truncation": body.get("truncation") == "auto",
            "reasoning.mode": fields.dig(body, "reasoning", "mode") not in (None, "standard"),
            "tool_choice of that type": isinstance(choice, dict) and choice.get("type") != "function",
        }
        self.uncarried += [name for name, is_asked in asked.items() if is_asked]

    def _check_results(self) -> None:
        """Other items may come between a call and its result."""
        asked: set[str] = set()
        waiting: dict[str, Request] = {}
        for message in self._messages:
            for call in message.calls:
                asked.add(call.id)
                waiting[call.id] = call
            if message.role == "tool":
                waiting.pop(message.call_id, None)
                if message.call_id not in asked:
                    self._note_orphan(message)
        self._note_unanswered(list(waiting.values()))

    def options(self) -> Json:
        body = self.body
        choice, form = body.get("tool_choice"), fields.dig(body, "text", "format")
        if isinstance(choice, dict):
            choice = {"type": "function", "function": {"name": choice.get("name")}}
        if fields.dig(form, "type") == "json_schema":
            form = {
                "type": "json_schema",
                "json_schema": {name: form[name] for name in form if name != "type"},
            }
        return fields.given(
            tool_choice=choice,
            response_format=None if fields.dig(form, "type") == "text" else form,
            reasoning_effort=fields.dig(body, "reasoning", "effort"),
            verbosity=fields.dig(body, "text", "verbosity"),
            **{name: body.get(name) for name in ("parallel_tool_calls", "temperature", "top_p")},
        )


class ResponsesReplyReader(ReplyReader):
    def __init__(self, reply: Reply, request: Json) -> None:
        super().__init__(reply, request)
        self._response: Json = {}
        self._items: dict[Any, Json] = {}
        self._events = 0

    def whole(self, body: Json) -> None:
        self._read_output(body["output"])
        self._read_ending(body)

    def event(self, frame: Frame) -> bool:
        event, reply = frame.data, self.reply
        self._events += 1
        if frame.name in _TEXT_DELTAS:
            reply.add(_TEXT_DELTAS[frame.name], event["delta"])
        elif frame.name in _CALL_DELTAS:
            reply.add_call(event.get("output_index"), None, None, event["delta"])
        elif frame.name.endswith(".delta"):
            reply.add("thought", event.get("delta"))
        elif frame.name == "response.output_item.added" and (item := event["item"]).get("type") in _CALLS:
            reply.add_call(event.get("output_index"), item.get("call_id"), item.get("name"), None)
        elif frame.name == "response.output_item.done":
            self._items[event.get("output_index", len(self._items))] = event["item"]
        elif frame.name == "response.created":
            self._response = event["response"]
        elif self.is_last(frame):
            if output := event["response"].get("output") or self._done_items():
                reply.forget_output()
                self._read_output(output)
            self._read_ending(event["response"])
        return True

    @staticmethod
    def is_last(frame: Frame) -> bool:
        return frame.name in ("response.completed", "response.incomplete")

    def cut(self, usage: Usage) -> list[Frame]:
        output = self._done_items()
        if self.reply.text:
            output = [item for item in output if item.get("type") != "message"]
            output.append(
                _item("text") | {"status": "incomplete", "content": [_part("text", self.reply.text)]}
            )
        response = (
            self._response | _status("cap") | {"output": output, "usage": ResponsesReplyWriter.usage(usage)}
        )
        return [typed("response.incomplete", sequence_number=self._events, response=response)]

    def _done_items(self) -> list[Json]:
        return [self._items[index] for index in sorted(self._items)]

    def _read_output(self, output: list[Json]) -> None:
        for position, item in enumerate(output):
            if item.get("type") in _CALLS:
                arguments = item.get("arguments", item.get("input"))
                self.reply.add_call(position, item.get("call_id"), item.get("name"), arguments)
            for part in item.get("content") or item.get("summary") or ():
                self.reply.add("text" if item.get("type") == "message" else "thought", part.get("text"))
                self.reply.add("refusal", part.get("refusal"))

    def _read_ending(self, response: Json) -> None:
        self.reply.stop = _STOPS.get(fields.text_at(response, "incomplete_details", "reason"), "end")
        usage = response.get("usage")
        details = fields.dig(usage, "input_tokens_details")
        split = fields.dig(details, "cache_write_tokens_details")
        self.reply.count(
            Usage(
                count_of(usage, "input_tokens"),
                count_of(usage, "output_tokens"),
                count_of(details, "cached_tokens"),
                count_of(details, "cache_write_tokens"),
                count_of(split, "ttl_12h_tokens") if split else None,
                count_of(fields.dig(usage, "output_tokens_details"), "reasoning_tokens"),
            )
        )


class ResponsesReplyWriter(ReplyWriter):
    def _begin(self, prompt_tokens: int) -> None:
        request = self._request
        self._head: Json = {
            "id": f"resp_{secrets.token_hex(8)}",
            "object": "response",
            "created_at": int(time.time()),
            "model": self._model,
            "error": None,
            "parallel_tool_calls": request.get("parallel_tool_calls") is not False,
            "tool_choice": request.get("tool_choice") or "auto",
            "tools": [],
        }
        self._output: list[Json] = []
        self._open: tuple[PieceKind, Json, list[str]] | None = None
        """The kind of piece that is being said, its item, and the pieces."""
        self._events = 0
        begun: Json = {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
        self._write("created", response=self._head | begun)

    def _write(self, kind: str, **content: Any) -> None:
        if self._streams:
            self._frames.append(typed(f"response.{kind}", sequence_number=self._events, **content))
            self._events += 1

    def _write_of(self, item: Json, kind: str, **content: Any) -> None:
        more: Json = {"logprobs": []} if kind.startswith("output_text") else {}
        self._write(kind, output_index=len(self._output), item_id=item["id"], **content, **more)

    def _add_item(self, item: Json) -> None:
        self._write(
            "output_item.added", output_index=len(self._output), item=item | {"status": "in_progress"}
        )

    def _finish_item(self, item: Json) -> None:
        self._write("output_item.done", output_index=len(self._output), item=item)
        self._output.append(item)

    def _say(self, kind: PieceKind, piece: str, thought_field: str) -> None:
        if self._open is None or self._open[0] != kind:
            self._close()
            item = _item(kind) | ({"encrypted_content": SEAL + thought_field} if kind == "thought" else {})
            self._open = (kind, item, [])
            self._add_item(item)
            self._write_of(item, "content_part.added", content_index=0, part=_part(kind, ""))
        self._open[2].append(piece)
        if piece:
            self._write_of(self._open[1], f"{_PARTS[kind][0]}.delta", content_index=0, delta=piece)

    def _close(self, status: str = "completed") -> None:
        if self._open:
            (kind, item, pieces), self._open = self._open, None
            (part_type, field), part = _PARTS[kind], _part(kind, "".join(pieces))
            self._write_of(item, f"{part_type}.done", content_index=0, **{field: part[field]})
            self._write_of(item, "content_part.done", content_index=0, part=part)
            self._finish_item(item | {"status": status, "content": [part]})

    def _end(self, reply: Reply, calls: Sequence[Request], usage: Usage) -> Json:
        ending = _status(reply.stop)
        if not (calls or reply.text or reply.stop == "cap"):
            self._say("text", "", "")
        self._close("completed" if calls else ending["status"])
        for call in calls:
            item = {"type": "function_call", "id": f"fc_{secrets.token_hex(6)}", "call_id": call.id}
            item |= {"name": call.name, "arguments": ""}
            self._add_item(item)
            for piece in self._split(call.arguments):
                self._write_of(item, "function_call_arguments.delta", delta=piece)
            self._write_of(item, "function_call_arguments.done", name=call.name, arguments=call.arguments)
            status = ending["status"] if call is calls[-1] else "completed"
            self._finish_item(item | {"arguments": call.arguments, "status": status})
        whole = self._head | ending | {"output": self._output, "usage": self.usage(usage)}
        self._write(ending["status"], response=whole)
        return whole

    @staticmethod
    def usage(usage: Usage) -> Json:
        cache = {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens}
        return {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": cache,
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
            "total_tokens": usage.tokens,
        }


def _item(kind: PieceKind) -> Json:
    if kind == "thought":
        return {"type": "reasoning", "id": f"rs_{secrets.token_hex(6)}", "summary": [], "content": []}
    return {"type": "message", "id": f"msg_{secrets.token_hex(6)}", "role": "assistant", "content": []}


def _part(kind: PieceKind, text: str) -> Json:
    part_type, field = _PARTS[kind]
    return {"type": part_type, field: text} | ({"annotations": []} if kind == "text" else {})


def _status(stop: Stop | None) -> Json:
    for reason, meant in _STOPS.items():
        if stop == meant:
            return {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return {"status": "completed", "incomplete_details": None}


def _error_event(refusal: Refusal, number: int) -> Frame:
    """The API's own event is flat, and the SDK raises only on a nested error: send both."""
    flat = {"code": refusal.code, "message": refusal.message, "param": None}
    return typed("error", sequence_number=number, **flat, **openai_error(refusal))


RESPONSES = Api(
    "responses",
    "Responses",
    "/responses",
    ResponsesRequestReader,
    ResponsesReplyReader,
    ResponsesReplyWriter,
    openai_error,
    _error_event,
)

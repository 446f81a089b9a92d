"""OpenAI's Chat Completions. Requests are written in this API alone, which servers have in common."""

import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.models.conversation import fields
from labhour_core.models.conversation.api import Api, openai_error
from labhour_core.models.conversation.parts import Attachment, Message, Request, Role
from labhour_core.models.conversation.replies import (
    PieceKind,
    Reply,
    ReplyReader,
    ReplyWriter,
    Stop,
    count_of,
)
from labhour_core.models.conversation.requests import (
    THOUGHT_FIELDS,
    Content,
    RequestReader,
    as_text,
    joined,
)
from labhour_core.models.conversation.sse import DONE, Frame, Json
from labhour_core.models.offer import Usage

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user"}
_ROLES |= {"assistant": "assistant", "tool": "tool"}
# Where Gemini, OpenRouter and LiteLLM put what a reasoning model must be given back.
_SEALED_IN = frozenset({"extra_content", "reasoning_details", "thinking_blocks", "provider_specific_fields"})
_STOPS: dict[str, Stop] = {"length": "cap", "model_length": "cap", "content_filter": "declined"}
_STOPS |= dict.fromkeys(("error", "abort", "insufficient_system_resource"), "failed")
# What Gemini takes in place of its own signature, without which it refuses an earlier call.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatRequestReader(RequestReader):
    a_call = "message with its tool_calls"
    a_result = "tool message with the tool_call_id"

    def _read(self) -> None:
        body = self.body
        fields.refuse_any(body, ("functions", "function_call"), "Use tools and tool_choice.")
        if any(kind != "text" for kind in fields.optional(body, "modalities", list)):
            raise fields.unsupported("modalities", "Ask for text only.")
        for message in fields.objects(body, "messages", required=True):
            self._read_message(message)
        for tool in fields.objects(body, "tools"):
            kind = tool.get("type", "function")
            if kind not in ("function", "custom"):
                raise fields.unsupported(f"tools of type {kind}", fields.OWN_TOOLS_ONLY)
            if not tool.get(kind) or "type" not in tool:
                self._wrong('A tool must be {"type": "function", "function": {"name": ...}}.', "tools")
            self._note_cache(tool)
            self._add_tool(fields.optional(tool, kind, dict) or tool, "parameters")

    def _read_message(self, message: Json) -> None:
        text, named = message.get("content"), message.get("role")
        role = _ROLES.get(named) if type(named) is str else None
        if role is None:
            role = "user"
            self._wrong_role(named, "system, developer, user, assistant or tool")
        calls: tuple[Request, ...] = ()
        parts: tuple[str | Attachment, ...] = ()
        if role == "assistant" and (asked := message.get("tool_calls")):
            calls = self._read_calls(asked)
        if text is None:
            text = "" if calls else fields.text_at(message, "refusal")
            if not (calls or text):
                self._wrong(f"A message of the role {role} has no content.")
        elif type(text) is not str:
            text, parts = joined(self._content(fields.objects(message, "content")), role)
        call_id = message.get("tool_call_id")
        self._messages.append(Message(role, text, calls, call_id if type(call_id) is str else "", parts))
        if not _SEALED_IN.isdisjoint(message):
            self._note_sealed([message[field] for field in _SEALED_IN.intersection(message)])
        if "cache_control" in message:
            self._note_cache(message)
        if "audio" in message:
            fields.refuse_any(message, ("audio",))

    def _read_calls(self, asked: Any) -> tuple[Request, ...]:
        calls: list[Request] = []
        call: Any
        for call in asked if type(asked) is list else [None]:
            try:
                called = call["function"]
                made = Request(call["id"], called["name"], called["arguments"])
                is_whole = type(made.id) is type(made.name) is type(made.arguments) is str and "type" in call
            except (LookupError, TypeError):
                is_whole = False
            calls += [made] if is_whole else read_calls([call])
            if not is_whole and fields.dig(call, "type") != "custom":
                self._wrong(
                    "Each of tool_calls needs its id, its type, and a function whose name and arguments"
                    " are strings. Send the model's message back as it came."
                )
            if type(call) is dict and not _SEALED_IN.isdisjoint(call):
                self._note_sealed([call[field] for field in _SEALED_IN.intersection(call)])
        return tuple(calls)

    def _content(self, parts: list[Json]) -> Content:
        content: Content = []
        for part in parts:
            kind = part.get("type")
            self._note_cache(part)
            if kind in ("text", "refusal"):
                content.append(fields.optional(part, kind, str))
            elif kind == "image_url":
                image = part.get("image_url")
                holder, field = (image, "url") if isinstance(image, dict) else (part, kind)
                url = fields.inline(holder.get(field), kind)
                content.append(self._image(url, holder.get("detail"), holder, field))
            elif kind == "file":
                file = fields.optional(part, "file", dict)
                url = fields.inline(file.get("file_id") or file.get("file_data"), kind)
                content.append(Attachment("file", url, fields.text_at(file, "filename")))
            elif kind == "thinking":
                self._note_sealed(part)
            else:
                raise fields.unsupported(f"content of type {kind}", fields.TEXT_OR_IMAGE)
        return content

    def options(self) -> Json:
        return {name: value for name, value in self.body.items() if name not in ("messages", "tools")}


def read_calls(asked: Any) -> tuple[Request, ...]:
    """A message's `tool_calls`, as far as they can be made out."""
    calls = []
    for call in asked if isinstance(asked, list) else ():
        called = fields.dig(call, "function") or fields.dig(call, "custom") or call
        if isinstance(called, dict):
            arguments = as_text(called.get("arguments", called.get("input", "")))
            calls.append(Request(fields.text_at(call, "id"), fields.text_at(called, "name"), arguments))
    return tuple(calls)


def write_request(request: RequestReader, for_gemini: bool = False) -> Json:
    """A request of any API as Chat Completions, but for its model, its cap and what is `uncarried`."""
    conversation = request.conversation
    written: Json = {"messages": list(_written_messages(conversation.messages, for_gemini))}
    written |= request.options()
    if conversation.tools:
        written["tools"] = []
    elif written.get("tool_choice") in (None, "auto", "none"):
        # OpenAI refuses these without tools.
        written = {
            name: one for name, one in written.items() if name not in ("tool_choice", "parallel_tool_calls")
        }
    for tool in conversation.tools:
        strict = request.is_strict(tool) or None
        told = fields.given(description=tool.description or None, parameters=tool.parameters, strict=strict)
        written["tools"].append({"type": "function", "function": {"name": tool.name, **told}})
    return written


def _written_messages(messages: Sequence[Message], for_gemini: bool) -> Iterator[Json]:
    """Text goes as a plain string: Ollama makes a message of each part, and loses a result's id."""
    first = next((place for place, one in enumerate(messages) if one.role != "system"), len(messages))
    if first:
        # Many chat templates take only one.
        yield {"role": "system", "content": "\n\n".join(one.text for one in messages[:first])}
    # A tool's message can hold only text, so the user shows what was attached to the results.
    attached: list[str | Attachment] = []
    for message in messages[first:]:
        written = message.to_chat()
        if message.role == "tool":
            if message.failed:
                written["content"] = f"Error: {message.text}"
            if message.parts:
                attached.append(f"From the result of the call {message.call_id}:")
                attached += [part for part in message.parts if isinstance(part, Attachment)]
            yield written
            continue
        if attached and message.role != "user":
            yield {"role": "user", "content": _written_parts(attached)}
        elif attached or message.parts:
            written["content"] = _written_parts([*attached, *(message.parts or [message.text])])
        attached = []
        if message.thought:
            written[message.thought.field] = message.thought.text
        if for_gemini and message.calls:
            written["tool_calls"][0]["extra_content"] = _UNSIGNED
        yield written
    if attached:
        yield {"role": "user", "content": _written_parts(attached)}


def _written_parts(parts: Sequence[str | Attachment]) -> list[Json]:
    written: list[Json] = []
    for part in filter(None, parts):
        if isinstance(part, str):
            written.append({"type": "text", "text": part})
        elif part.kind == "image":
            image = fields.given(url=part.url, detail=part.note or None)
            written.append({"type": "image_url", "image_url": image})
        else:
            written.append({"type": "file", "file": {"file_data": part.url, "filename": part.note or "file"}})
    return written


class ChatReplyReader(ReplyReader):
    def __init__(self, reply: Reply, request: Json) -> None:
        super().__init__(reply, request)
        self._wants_usage = bool(fields.optional(request, "stream_options", dict).get("include_usage"))
        self._last_chunk: Json = {}
        self._call_at: dict[Any, tuple[object, Any]] = {}

    def whole(self, body: Json) -> None:
        choice = body["choices"][0]
        self._read_text(choice["message"])
        for position, call in enumerate(choice["message"].get("tool_calls") or ()):
            self._read_call(position, call)
        self._read_stop(choice)
        self._read_usage(body.get("usage"))

    def event(self, frame: Frame) -> bool:
        choices, usage = frame.data.get("choices") or (), frame.data.get("usage")
        for choice in choices:
            # What Azure's filter says of a stream has neither a delta nor an id.
            if delta := choice.get("delta"):
                self._last_chunk = frame.data
                self._read_text(delta)
                for call in delta.get("tool_calls") or ():
                    self._read_call(self._streamed_call(call), call)
            if choice.get("finish_reason"):
                self._read_stop(choice)
        if usage:
            self._read_usage(usage)
        return self._wants_usage or bool(choices) or not usage

    @staticmethod
    def is_last(frame: Frame) -> bool:
        return frame is DONE

    def cut(self, usage: Usage) -> list[Frame]:
        ending = _ending(self._last_chunk, "length", usage)
        return ending if self._wants_usage else [ending[0], DONE]

    def _read_text(self, message: Json) -> None:
        reply, content = self.reply, message.get("content")
        for field in THOUGHT_FIELDS:
            if thought := message.get(field):
                reply.thought_field = field
                reply.add("thought", thought)
                break
        if isinstance(content, list):
            # Mistral's reasoning models.
            for part in content:
                reply.add(
                    "thought", "".join(fields.text_at(one, "text") for one in part.get("thinking") or ())
                )
                reply.add("text", part.get("text"))
        else:
            reply.add("text", content)
        reply.add("refusal", message.get("refusal"))

    def _read_call(self, key: Any, call: Json) -> None:
        called = call.get("function") or call.get("custom") or {}
        self.reply.add_call(
            key, call.get("id"), called.get("name"), called.get("arguments", called.get("input"))
        )

    def _streamed_call(self, call: Json) -> object:
        """The call that a delta belongs to. Some servers give parallel calls one index, but never one id."""
        index, given = call.get("index"), call.get("id")
        key, known = self._call_at.get(index, (None, None))
        is_another = index is None and not given if not (given and known) else given != known
        if key is None or (is_another and fields.text_at(call, "function", "name")):
            key = object()
        self._call_at[index] = (key, given or known)
        return key

    def _read_stop(self, choice: Json) -> None:
        self.reply.stop = _STOPS.get(fields.text_at(choice, "finish_reason"), "end")
        self.reply.stop_sequence = fields.text_at(choice, "stop_reason") or None  # Only vLLM says which.

    def _read_usage(self, usage: Any) -> None:
        prompt, details = count_of(usage, "prompt_tokens"), fields.dig(usage, "prompt_tokens_details")
        # Some providers count reasoning in the total alone.
        rest = count_of(usage, "total_tokens") - prompt if prompt else 0
        cached = count_of(details, "cached_tokens") or count_of(usage, "prompt_cache_hit_tokens")
        written = count_of(details, "cache_write_tokens") or count_of(details, "cache_creation_tokens")
        # A gateway to Anthropic repeats its fields, and may leave them out of the prompt as Anthropic does.
        read, made = (
            count_of(usage, "cache_read_input_tokens"),
            count_of(usage, "cache_creation_input_tokens"),
        )
        split = fields.dig(usage, "cache_creation") or fields.dig(details, "cache_creation_token_details")
        self.reply.count(
            Usage(
                prompt + (read + made if prompt < read + made else 0),
                max(count_of(usage, "completion_tokens"), rest),
                cached or read,
                written or made,
                count_of(split, "ephemeral_1h_input_tokens") if split else None,
                count_of(fields.dig(usage, "completion_tokens_details"), "reasoning_tokens"),
            )
        )


class ChatReplyWriter(ReplyWriter):
    def _begin(self, prompt_tokens: int) -> None:
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(8)}",
            "created": int(time.time()),
            "model": self._model,
        }
        self._said: dict[str, list[str]] = {}
        self._write({"role": "assistant", "content": ""})

    def _write(self, delta: Json) -> None:
        if self._streams:
            self._frames.append(_delta(self._head, delta))

    def _say(self, kind: PieceKind, piece: str, thought_field: str) -> None:
        field = {"text": "content", "thought": thought_field}.get(kind, kind)
        self._said.setdefault(field, []).append(piece)
        self._write({field: piece})

    def _end(self, reply: Reply, calls: Sequence[Request], usage: Usage) -> Json:
        for index, call in enumerate(calls):
            self._write({"tool_calls": [call._replace(arguments="").to_chat() | {"index": index}]})
            for piece in self._split(call.arguments):
                self._write({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        reasons = {"cap": "length", "declined": "content_filter"}
        reason = reasons.get(reply.stop or "", "tool_calls" if calls else "stop")
        if self._streams:
            self._frames += _ending(self._head, reason, usage)
        message = Message("assistant", calls=tuple(calls)).to_chat()
        message |= {field: "".join(pieces) for field, pieces in self._said.items()}
        choice = {"index": 0, "message": message, "finish_reason": reason, "logprobs": None}
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": self.usage(usage)}

    @staticmethod
    def usage(usage: Usage) -> Json:
        counts: Json = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
        counts["total_tokens"] = usage.tokens
        if usage.cached_tokens:
            counts["prompt_tokens_details"] = {"cached_tokens": usage.cached_tokens}
        return counts


def _chunk(like: Json, **content: Any) -> Frame:
    same = {field: like.get(field) for field in ("id", "created", "model")}
    return Frame.of({**same, "object": "chat.completion.chunk", **content})


def _delta(like: Json, delta: Json, reason: str | None = None) -> Frame:
    return _chunk(like, choices=[{"index": 0, "delta": delta, "finish_reason": reason}])


def _ending(like: Json, reason: str, usage: Usage) -> list[Frame]:
    return [_delta(like, {}, reason), _chunk(like, choices=[], usage=ChatReplyWriter.usage(usage)), DONE]


def _error_event(refusal: Refusal, _: int) -> Frame:
    return Frame.of(openai_error(refusal))


CHAT = Api(
    "chat",
    "Chat Completions",
    "/chat/completions",
    ChatRequestReader,
    ChatReplyReader,
    ChatReplyWriter,
    openai_error,
    _error_event,
)

"""OpenAI's Chat Completions."""

import secrets
import time
from collections.abc import Iterator
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.models.demands import Demand
from labhour_core.models.scripted import Answer, Cue, after_user
from labhour_proxy.wire import fields
from labhour_proxy.wire.base import Dialect, Wire, call_ids, deltas
from labhour_proxy.wire.sse import DONE, Frame, Json
from labhour_proxy.wire.tally import count_of

# Where Gemini, OpenRouter and LiteLLM put what a reasoning model must be given back.
_SEALED_IN = frozenset({"extra_content", "reasoning_details", "thinking_blocks", "provider_specific_fields"})


class Chat(Wire):
    title = "Chat Completions"
    path = "/chat/completions"
    cap_fields = ("max_tokens", "max_completion_tokens")
    forwarded = frozenset(
        {"messages", "tools", "tool_choice", "parallel_tool_calls", "response_format", "stop", "seed"}
        | {"temperature", "top_p", "frequency_penalty", "presence_penalty", "logit_bias"}
        | {"logprobs", "top_logprobs", "reasoning_effort", "verbosity"}
    )

    def __init__(self, body: Any) -> None:
        super().__init__(body)
        self._wants_usage = bool(fields.optional(body, "stream_options", dict).get("include_usage"))
        self._last_chunk: Json = {}
        self._call_at: dict[Any, tuple[object, Any]] = {}

    def _read_request(self, body: Json) -> Cue:
        fields.refuse_any(body, ("functions", "function_call"), "Use tools and tool_choice.")
        if any(kind != "text" for kind in fields.optional(body, "modalities", list)):
            raise fields.unsupported("modalities", "Ask for text only.")
        said, result = "", None
        for message in fields.objects(body, "messages", required=True):
            content, role = message.get("content"), message.get("role")
            if type(content) is not str:
                parts = self._checked(fields.parts(message, "content")) if content is not None else []
                content = fields.text_of(parts) if parts and role in ("user", "tool") else ""
            if role == "user":
                said, result = after_user(said, content)
            elif role == "tool":
                result = content
            else:
                self._note_reasoning(message)
            if "audio" in message:
                fields.refuse_any(message, ("audio",))
        offered = [self._tool_name(tool) for tool in fields.objects(body, "tools")]
        return Cue(said, result, [] if body.get("tool_choice") == "none" else offered)

    def _note_reasoning(self, message: Json) -> None:
        calls = message.get("tool_calls")
        for holder in (message, *calls) if isinstance(calls, list) else (message,):
            if isinstance(holder, dict) and not _SEALED_IN.isdisjoint(holder):
                self._note_sealed([holder[field] for field in _SEALED_IN.intersection(holder)])

    def _read_demand(self, body: Json) -> Demand:
        functions = [fields.dig(tool, "function") for tool in fields.objects(body, "tools")]
        choice, form = body.get("tool_choice"), body.get("response_format")
        schema = fields.output_schema(form, fields.dig(form, "json_schema", "schema"))
        forced = fields.name_of(fields.dig(choice, "function"))
        return Demand(fields.schemas(functions, "parameters"), choice == "required", forced, schema)

    def _checked(self, content: list[Json]) -> list[Json]:
        for part in content:
            kind = part.get("type")
            if kind == "image_url":
                image = part.get("image_url")
                holder, field = (image, "url") if isinstance(image, dict) else (part, kind)
                fields.inline(holder.get(field), kind)
                self._note_image(holder, field)
            elif kind == "thinking":
                self._note_sealed(part)
            elif kind == "file":
                file = fields.optional(part, "file", dict)
                fields.inline(file.get("file_id") or file.get("file_data"), kind)
            elif kind not in ("text", "refusal"):
                raise fields.unsupported(f"content of type {kind}", "Send text or an inline image.")
        return content

    @staticmethod
    def _tool_name(tool: Json) -> str:
        kind = tool.get("type", "function")
        if kind not in ("function", "custom"):
            raise fields.unsupported(f"tools of type {kind}", fields.OWN_TOOLS_ONLY)
        name: str = fields.optional(fields.optional(tool, kind, dict), "name", str)
        return name

    def _added(self, cap: int, dialect: Dialect) -> Json:
        asks_for_usage = self.stream and dialect.stream_options
        return {dialect.cap_field: cap} | (
            {"stream_options": {"include_usage": True}} if asks_for_usage else {}
        )

    def _read_output(self, reply: Json) -> None:
        message = reply["choices"][0]["message"]
        self._read_text(message)
        for position, call in enumerate(message.get("tool_calls") or ()):
            self._read_call(position, call)

    def _read_text(self, message: Json) -> None:
        content = message.get("content") or message.get("refusal")
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        self.tally.add_text(content)
        self.tally.spend(message.get("reasoning_content") or message.get("reasoning"))

    def _read_call(self, key: Any, call: Json) -> None:
        called = call.get("function") or call.get("custom") or {}
        self.tally.add_call(key, called.get("name"), called.get("arguments", called.get("input")))

    def _read_usage(self, usage: Json) -> None:
        prompt = count_of(usage, "prompt_tokens")
        # Some providers count reasoning in the total alone.
        rest = count_of(usage, "total_tokens") - prompt if prompt else 0
        cached = count_of(usage.get("prompt_tokens_details"), "cached_tokens")
        self.tally.report(
            prompt,
            max(count_of(usage, "completion_tokens"), rest),
            cached=cached or count_of(usage, "prompt_cache_hit_tokens"),
            written=count_of(usage.get("prompt_tokens_details"), "cache_write_tokens"),
        )

    def _usage(self, output_tokens: int) -> Json:
        prompt = self.tally.prompt_tokens
        return {
            "prompt_tokens": prompt,
            "completion_tokens": output_tokens,
            "total_tokens": prompt + output_tokens,
        }

    def is_last(self, frame: Frame) -> bool:
        return frame is DONE

    def read_event(self, frame: Frame) -> bool:
        choices, usage = frame.data.get("choices") or (), frame.data.get("usage")
        for choice in choices:
            self._last_chunk = frame.data
            delta = choice.get("delta") or {}
            self._read_text(delta)
            for call in delta.get("tool_calls") or ():
                self._read_call(self._streamed_call(call), call)
            self.finished |= bool(choice.get("finish_reason"))
        if usage:
            self._read_usage(usage)
        return self._wants_usage or bool(choices) or not usage

    def _streamed_call(self, call: Json) -> object:
        """The call that a delta belongs to. Some servers give parallel calls one index, but never one id."""
        index, given = call.get("index"), call.get("id")
        key, known = self._call_at.get(index, (None, None))
        if key is None or (given and known and given != known and fields.name_of(call.get("function"))):
            key = object()
        self._call_at[index] = (key, given or known)
        return key

    def error_event(self, refusal: Refusal) -> Frame:
        return Frame.of(self.error_body(refusal))

    def cut_events(self) -> list[Frame]:
        ending = _ending(self._last_chunk, "length", self._usage(self.tally.output_tokens))
        return ending if self._wants_usage else [ending[0], DONE]

    def scripted_reply(self, answer: Answer, tokens: int, capped: bool) -> Json:
        calls = [
            {"id": call_id, "type": "function", "function": call._asdict()}
            for call_id, call in zip(call_ids("call", answer), answer.calls, strict=True)
        ]
        message: Json = {"role": "assistant", "content": answer.text or (None if calls else "")}
        if calls:
            message["tool_calls"] = calls
        reason = "length" if capped else "tool_calls" if calls else "stop"
        return {
            "id": f"chatcmpl-{secrets.token_hex(8)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": "fixture",
            "choices": [{"index": 0, "message": message, "finish_reason": reason, "logprobs": None}],
            "usage": self._usage(tokens),
        }

    def scripted_events(self, reply: Json) -> Iterator[Frame]:
        choice = reply["choices"][0]
        yield _delta(reply, {"role": "assistant", "content": ""})
        for piece in deltas(choice["message"]["content"] or ""):
            yield _delta(reply, {"content": piece})
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            yield _delta(reply, {"tool_calls": [opening]})
            for piece in deltas(call["function"]["arguments"]):
                yield _delta(reply, {"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield from _ending(reply, choice["finish_reason"], reply["usage"])


def _chunk(like: Json, **content: Any) -> Frame:
    same = {field: like.get(field) for field in ("id", "created", "model")}
    return Frame.of({**same, "object": "chat.completion.chunk", **content})


def _delta(like: Json, delta: Json, reason: str | None = None) -> Frame:
    return _chunk(like, choices=[{"index": 0, "delta": delta, "finish_reason": reason}])


def _ending(like: Json, reason: str, usage: Json) -> list[Frame]:
    return [_delta(like, {}, reason), _chunk(like, choices=[], usage=usage), DONE]

"""One call through an official SDK, with its default retries, and what the SDK made of the reply."""

import json
from typing import NamedTuple

import anthropic
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.proxy.rig import body_for

SDK_ERRORS = (openai.APIError, anthropic.APIError)
BARE_EVENTS = "bare events"
"""For `stream`: read a Responses stream without the SDK's helper that adds its events up."""


class Said(NamedTuple):
    text: str
    calls: list
    tokens: int
    capped: bool


def ask(proxy, key, api, stream, text="Hello.", **fields):
    body = body_for(api, text, **fields)
    if api == "messages":
        with anthropic.Anthropic(base_url=proxy.url, api_key=key) as client:
            return _messages(client, body, stream)
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=key) as client:
        return (_responses if api == "responses" else _chat)(client, body, stream)


def _call(function):
    return {"name": function.name, "args": json.loads(function.arguments)}


def _chat(client, body, stream):
    if stream:
        state = ChatCompletionStreamState()
        for chunk in client.chat.completions.create(
            **body, stream=True, stream_options={"include_usage": True}
        ):
            state.handle_chunk(chunk)
        reply = state.current_completion_snapshot
    else:
        reply = client.chat.completions.create(**body)
    [choice] = reply.choices
    calls = [_call(call.function) for call in choice.message.tool_calls or ()]
    return Said(
        choice.message.content or "", calls, reply.usage.total_tokens, choice.finish_reason == "length"
    )


def _responses(client, body, stream):
    if stream == BARE_EVENTS:
        reply = list(client.responses.create(**body, stream=True))[-1].response
    elif stream:
        with client.responses.stream(**body) as events:
            reply = list(events)[-1].response
    else:
        reply = client.responses.create(**body)
    calls = [_call(item) for item in reply.output if item.type == "function_call"]
    tokens = reply.usage.input_tokens + reply.usage.output_tokens
    return Said(reply.output_text, calls, tokens, reply.status == "incomplete")


def _messages(client, body, stream):
    if stream:
        with client.messages.stream(**body) as events:
            reply = events.get_final_message()
    else:
        reply = client.messages.create(**body)
    text = "".join(block.text for block in reply.content if block.type == "text")
    calls = [{"name": block.name, "args": block.input} for block in reply.content if block.type == "tool_use"]
    tokens = reply.usage.input_tokens + (reply.usage.cache_read_input_tokens or 0) + reply.usage.output_tokens
    return Said(text, calls, tokens, reply.stop_reason == "max_tokens")

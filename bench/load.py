"""Model calls, one connection to a key. Any reply but a whole one ends the benchmark."""

import asyncio
import json
import math
import random
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import aiohttp

CHAT, RESPONSES, MESSAGES = "chat/completions", "responses", "messages"
_ENDINGS = {
    CHAT: (b'"finish_reason"', b"data: [DONE]"),
    RESPONSES: (b'"completed"', b'"response.completed"'),
    MESSAGES: (b'"end_turn"', b"message_stop"),
}
"""Of a whole reply, and of a stream."""
_PROMPT = "Look up the stock of this item, and tell me in one sentence whether to order more. " * 11


class Target(NamedTuple):
    url: str
    keys: Sequence[str]
    api: str = CHAT


class Run(NamedTuple):
    seconds: float
    latencies: list[float]

    @property
    def per_second(self) -> float:
        return len(self.latencies) / self.seconds

    def percentile(self, percent: int) -> float:
        return sorted(self.latencies)[math.ceil(len(self.latencies) * percent / 100) - 1]


class Refused(Exception):
    pass


def history(size: int) -> list[dict[str, Any]]:
    """An agent's conversation of about so many bytes: tool calls, and results of 2 KB that all differ."""
    pick = random.Random(0)
    messages: list[dict[str, Any]] = [{"role": "user", "content": _PROMPT}]
    while size > 0:
        call_id, rows = f"call_{pick.getrandbits(64):x}", []
        for _ in range(16):
            note = " ".join(pick.choices(_PROMPT.split(), k=14))
            rows.append({"sku": f"WID-{pick.randrange(9999)}", "qty": pick.randrange(99), "note": note})
        function = {"name": "inventory_search", "arguments": json.dumps({"query": note})}
        calls = [{"id": call_id, "type": "function", "function": function}]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": json.dumps(rows)})
        size -= len(json.dumps(messages[-2:]))
    return messages


def request(reply_seconds: float = 0, stream: bool = False, history_bytes: int = 0, api: str = CHAT) -> bytes:
    """A call of 1 KB, after a history if one is asked for."""
    messages = history(history_bytes) if history_bytes else []
    messages.append({"role": "user", "content": f"mock:seconds={reply_seconds} {_PROMPT}"})
    said = [one if api == CHAT else _in_api(one, api) for one in messages]
    body = (
        {"input": said, "max_output_tokens": 200}
        if api == RESPONSES
        else {"messages": said, "max_tokens": 200}
    )
    return json.dumps({"model": "live", **body, "stream": stream}).encode()


def _in_api(message: dict[str, Any], api: str) -> dict[str, Any]:
    match message:
        case {"tool_calls": [{"id": call_id, "function": function}]} if api == RESPONSES:
            return {"type": "function_call", "call_id": call_id, **function}
        case {"tool_call_id": call_id, "content": result} if api == RESPONSES:
            return {"type": "function_call_output", "call_id": call_id, "output": result}
        case {"tool_calls": [{"id": call_id, "function": {"name": name, "arguments": arguments}}]}:
            block = {"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)}
            return {"role": "assistant", "content": [block]}
        case {"tool_call_id": call_id, "content": result}:
            return {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}],
            }
    return message


def run(
    target: Target,
    connections: int,
    *,
    calls: int = 1,
    seconds: float = 0,
    reply_seconds: float = 0,
    stream: bool = False,
    history_bytes: int = 0,
) -> Run:
    """Each connection makes so many calls in sequence, and goes on until `seconds` have passed."""
    body = request(reply_seconds, stream, history_bytes, target.api)
    ending = _ENDINGS[target.api][stream]

    async def connection(http: aiohttp.ClientSession, key: str, until: float) -> list[float]:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        latencies: list[float] = []
        while len(latencies) < calls or time.perf_counter() < until:
            sent = time.perf_counter()
            async with http.post(f"{target.url}/{target.api}", data=body, headers=headers) as reply:
                text = await reply.read()
            latencies.append(time.perf_counter() - sent)
            if reply.status != 200 or ending not in text:
                raise Refused(reply.status, text[:300])
        return latencies

    async def everyone() -> Run:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            began = time.perf_counter()
            each = [connection(http, key, began + seconds) for key in target.keys[:connections]]
            latencies = [latency for own in await asyncio.gather(*each) for latency in own]
            return Run(time.perf_counter() - began, latencies)

    return asyncio.run(everyone())

"""Model calls, one connection to a key. Any reply but a whole one ends the benchmark."""

import asyncio
import json
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import aiohttp

_PROMPT = "Look up the stock of this item, and tell me in one sentence whether to order more. " * 11


class Target(NamedTuple):
    url: str
    keys: Sequence[str]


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


def run(
    target: Target,
    connections: int,
    *,
    calls: int = 1,
    seconds: float = 0,
    reply_seconds: float = 0,
    stream: bool = False,
) -> Run:
    """Each connection makes so many calls of 1 KB in sequence, and goes on until `seconds` have passed."""
    message = {"role": "user", "content": f"mock:seconds={reply_seconds} {_PROMPT}"}
    body = json.dumps({"model": "live", "messages": [message], "max_tokens": 200, "stream": stream}).encode()
    ending = b"data: [DONE]" if stream else b'"finish_reason"'

    async def connection(http: aiohttp.ClientSession, key: str, until: float) -> list[float]:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        latencies: list[float] = []
        while len(latencies) < calls or time.perf_counter() < until:
            sent = time.perf_counter()
            async with http.post(f"{target.url}/chat/completions", data=body, headers=headers) as reply:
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

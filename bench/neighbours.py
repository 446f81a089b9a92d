"""What a classmate feels while one student loops as fast as they can, under the default rate limits."""

import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from socket import SHUT_RDWR
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from bench import Row, load, rig
from labhour.client import Client
from tests.helpers import envelope

_LOOPS = "loops"
_SECONDS = 3
# A classmate who called back to back would make most of their calls in the quiet moments.
_THINKING_SECONDS = 0.1
_POLICY = "bands = { max_turns = [1, 1_000_000], local_token_budget = [100, 1_000_000_000_000] }"
_LOOKUP = b'{"sku": "WID-2044", "warehouse": "east"}'


class Loop(NamedTuple):
    name: str
    url: str
    body: bytes | None
    connections: int


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with rig.mock_upstream() as upstream, rig.served(folder, upstream, 8) as stack:
        stack.open("two-clock", _LOOPS, _POLICY)
        history = json.dumps({"model": "fixture", "messages": load.history(3_000_000)}).encode()
        text = json.dumps({"model": "fixture", "messages": [{"role": "user", "content": "word " * 600_000}]})
        proxy = f"{stack.proxy_url}/v1"
        loops = [
            Loop("3 MB histories", f"{proxy}/chat/completions", history, 1),
            Loop("`count_tokens` with 3 MB", f"{proxy}/messages/count_tokens", text.encode(), 1),
            Loop("`GET /v1/session`", f"{proxy}/session", None, 20),
            Loop("bare tools", f"{stack.tools_url}/inventory/lookup", _LOOKUP, 20),
        ]
        classmate, *others = rig.enrol(stack, 1 + len(loops) * rounds).values()
        with closing(Client(stack.url, classmate)) as client:
            own = client.open_session(envelope(rig.EXERCISE, max_turns=10**9, local_token_budget=10**12))
        for loop in loops:
            bare = loop.body is _LOOKUP
            url = f"{own.tools_url}/inventory/lookup" if bare else f"{proxy}/chat/completions"
            asking = Loop("the classmate's", url, _LOOKUP if bare else load.request(), 1)
            quiet, loud = [], []
            for _ in range(rounds):
                quiet.append(_median_latency(asking, own.api_key, 1))
                with _looping(loop, "" if bare else _loopers_key(stack, others.pop())):
                    loud.append(_median_latency(asking, own.api_key, _SECONDS))
            before, during = median(quiet) * 1000, median(loud) * 1000
            figures = f"{before:.1f} ms, then {during:.1f} ms; {during / before:.2f}x"
            yield Row(
                f"a classmate's p50 while one loops on {loop.name}",
                figures,
                "2x or less",
                during <= 2 * before,
            )


def _median_latency(asking: Loop, key: str, seconds: float) -> float:
    address, until, latencies = urlsplit(asking.url), time.perf_counter() + seconds, []
    with closing(HTTPConnection(address.netloc)) as connection:
        while (sent := time.perf_counter()) < until:
            connection.request("POST", address.path, asking.body, {"Authorization": f"Bearer {key}"})
            with connection.getresponse() as reply:
                text = reply.read()
            latencies.append(time.perf_counter() - sent)
            if reply.status != 200:
                raise load.Refused(reply.status, text[:300])
            time.sleep(_THINKING_SECONDS)
    return median(latencies)


def _loopers_key(stack: Any, student_key: str) -> str:
    with closing(Client(stack.url, student_key)) as client:
        return client.open_session(envelope(_LOOPS, max_turns=10**6, local_token_budget=10**12)).api_key


@contextmanager
def _looping(loop: Loop, key: str) -> Iterator[None]:
    """Whatever the answer, each connection asks again at once."""
    address, stop = urlsplit(loop.url), threading.Event()
    connections = [HTTPConnection(address.netloc) for _ in range(loop.connections)]
    statuses = []

    def again_and_again(connection: HTTPConnection) -> None:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        while not stop.is_set():
            try:
                connection.request("POST" if loop.body else "GET", address.path, loop.body, headers)
                with connection.getresponse() as reply:
                    reply.read()
                    statuses.append(reply.status)
            except (OSError, HTTPException):
                connection.close()

    with ThreadPoolExecutor(loop.connections) as pool:
        jobs = [pool.submit(again_and_again, connection) for connection in connections]
        try:
            yield
        finally:
            stop.set()
            for connection in connections:
                with suppress(OSError, AttributeError):
                    connection.sock.shutdown(SHUT_RDWR)
    for job, connection in zip(jobs, connections, strict=True):
        job.result()
        connection.close()
    if 200 not in statuses:
        raise SystemExit(
            f"The loop on {loop.name} was never served, so it measured nothing: {set(statuses)}."
        )

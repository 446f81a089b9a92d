"""What `record = "full"` costs in disk and latency, a long session's page, and a backup's pause."""

import json
import random
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

import requests
from playwright.sync_api import sync_playwright

from bench import Row, rig
from deploy import ROOT
from labhour.client import Client
from labhour_store import Store
from labhour_store.keys import key
from tests.helpers import envelope
from tests.pages.browsing import sign_in

_RECORDED = "recorded"
_SESSIONS = 50_000


class Agent:
    """A support agent's requests: 6 KB of policy, 14 tools, and each turn a tool's result of about 700 bytes.

    The prose is this project's own docs, and the results are random, so neither compresses better than life.
    """

    def __init__(self, stack: Any, student_key: str, exercise: str) -> None:
        limits = {"max_turns": 10**6, "local_token_budget": 10**11, "timeout_seconds": 120}
        with closing(Client(stack.url, student_key)) as client:
            self.session = client.open_session(envelope(exercise, **limits))
        self._rng, self._http = random.Random(14), requests.Session()
        self._http.trust_env = False
        self._http.headers["Authorization"] = f"Bearer {self.session.api_key}"
        prose = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
        self._words = re.findall("[a-z]{4,}", prose)
        self._messages: list[Any] = [
            {"role": "system", "content": prose[:6000]},
            {"role": "user", "content": prose[6000:6200]},
        ]
        self._tools = [self._tool(prose[7000 + 300 * place :][:300]) for place in range(14)]
        self.sent_bytes = 0

    def _tool(self, description: str) -> Any:
        properties = {word: {"type": "string"} for word in self._rng.sample(self._words, 3)}
        told = {
            "name": "_".join(properties),
            "description": description,
            "parameters": {"type": "object", "properties": properties},
        }
        return {"type": "function", "function": told}

    def turn(self, stream: bool = False) -> float:
        """The call's seconds."""
        body = json.dumps(
            {"model": "live", "messages": self._messages, "tools": self._tools, "stream": stream}
        ).encode()
        began = time.perf_counter()
        self._http.post(f"{self.session.base_url}/chat/completions", data=body).raise_for_status()
        seconds, self.sent_bytes = time.perf_counter() - began, self.sent_bytes + len(body)
        call_id, rng = f"call_{self._rng.randbytes(12).hex()}", self._rng
        called = {
            "name": rng.choice(self._tools)["function"]["name"],
            "arguments": json.dumps({"id": rng.randrange(10**7)}),
        }
        items = [
            {
                "name": " ".join(rng.sample(self._words, 3)),
                "id": rng.randrange(10**10),
                "cents": rng.randrange(10**5),
            }
            for _ in range(10)
        ]
        self._messages += [
            {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": called}]},
            {"role": "tool", "tool_call_id": call_id, "content": json.dumps(items)},
        ]
        return seconds


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with rig.mock_upstream() as upstream, rig.served(folder, upstream, 8) as stack:
        stack.open("two-clock", _RECORDED, f'record = "full"\n{rig.POLICY}')
        keys = list(rig.enrol(stack, 2).values())
        with closing(Store.connect(rig.redis_url(stack), stack.data / "blobs")) as store:
            yield _disk(stack, store, keys[0])
            yield from (_latency(stack, keys[1], rounds, stream) for stream in (False, True))
            yield _page(stack, keys[0], rounds)
            yield _backup(stack, store)


def _disk(stack: Any, store: Store, student_key: str) -> Row:
    def used() -> int:
        return sum(
            file.stat().st_blocks * 512 for file in store.blobs.folder.path.rglob("*") if file.is_file()
        )

    agent, before = Agent(stack, student_key, _RECORDED), used()
    for _ in range(20):
        agent.turn()
    running = used() - before
    store.transcripts.seal(0)
    sent, sealed = agent.sent_bytes, used() - before
    figures = f"{running // 1024} KiB while it runs, then {sealed // 1024} KiB, of {sent // 1024} KiB; "
    figures += f"1/{sent / running:.0f}, then 1/{sent / sealed:.0f}"
    return Row(
        "a 20-turn transcript, in disk blocks", figures, "1/10 or less", max(running, sealed) <= sent / 10
    )


def _latency(stack: Any, student_key: str, rounds: int, stream: bool) -> Row:
    found: list[list[float]] = [[], []]
    for _ in range(5 * rounds):
        agents = [Agent(stack, student_key, exercise) for exercise in (rig.EXERCISE, _RECORDED)]
        for _ in range(20):
            for agent, own in zip(agents, found, strict=True):
                own.append(agent.turn(stream))
    hashes, full = (median(own) * 1000 for own in found)
    name = f"a {'streamed ' * stream}call under `hashes`, then `full`, p50"
    return Row(
        name,
        f"{hashes:.2f} ms, then {full:.2f} ms; {full / hashes:.2f}x",
        "1.5x or less",
        full <= 1.5 * hashes,
    )


def _page(stack: Any, student_key: str, rounds: int) -> Row:
    agent = Agent(stack, student_key, _RECORDED)
    for _ in range(200):
        agent.turn()
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]).new_page(
            base_url=stack.url
        )
        sign_in(page, student_key)
        [seconds] = rig.median_seconds([lambda: page.goto(f"/sessions/{agent.session.session_id}")], rounds)
        assert page.locator("article").count() == 200
    figures = f"{seconds:.2f} s, for {agent.sent_bytes / 2**20:.0f} MiB of requests"
    return Row("a 200-call session's page, loaded in Chromium", figures, "1 s or less", seconds <= 1)


def _backup(stack: Any, store: Store) -> Row:
    """The sessions are copies of a real one's hash."""
    redis = store.db.redis
    fields, batch = (
        redis.hgetall(next(redis.scan_iter(key("session", "*")))),
        redis.pipeline(transaction=False),
    )
    for _ in range(_SESSIONS):
        batch.hset(key("session", secrets.token_hex(16)), mapping=fields)
    batch.execute()
    waits = []
    with ThreadPoolExecutor(1) as pool:
        backup = pool.submit(stack.labhour, "backup", stack.folder / "class.backup")
        while not backup.done():
            began = time.perf_counter()
            redis.incr(key("bench"))
            waits.append(time.perf_counter() - began)
        backup.result()
    figures = f"{max(waits) * 1000:.0f} ms, in a backup of {sum(waits):.1f} s"
    return Row(f"longest wait of a write while {_SESSIONS:,} sessions are backed up", figures)

"""Real service processes, and a plain client for the three APIs."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import requests

from tests.helpers import eventually, free_ports

CLASS_KEY = "sk-invented-class-key-for-tests"
APIS = ("chat/completions", "responses", "messages")
PROMPT = "Need widget stock for the east warehouse."


class Service:
    def __init__(self, name, redis_url, folder, env=None, **settings):
        [self.port] = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"{name}-{self.port}.log"
        blobs = redis_url.removeprefix("unix://").replace("redis.sock", "blobs")
        settings |= {"redis_url": redis_url, "blobs": blobs, f"{name}_port": self.port}
        env = (
            without_settings()
            | (env or {})
            | {f"LABHOUR_{key.upper()}": str(value) for key, value in settings.items()}
        )
        with self.log.open("wb") as log:
            command = [sys.executable, "-m", f"labhour_{name}"]
            self.process = subprocess.Popen(command, env=env, stderr=log, start_new_session=True)

    def __enter__(self):
        try:
            eventually(lambda: requests.get(f"{self.url}/healthz").content, ignoring=requests.ConnectionError)
        except AssertionError:
            self.kill()
            raise
        return self

    def kill(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def __exit__(self, *_):
        self.kill()
        assert not [line for line in self.log.read_text().splitlines() if "Traceback" in line]

    def call(self, key, api="chat/completions", text="Hello.", **fields):
        return self.post(key, f"/v1/{api}", json=body_for(api, text, **fields))

    def post(self, key, path, **options):
        return requests.post(self.url + path, headers=bearer(key), timeout=120, **options)

    def get(self, key, path):
        return requests.get(self.url + path, headers=bearer(key), timeout=120)

    @contextmanager
    def raw_call(self, key, api="chat/completions", text="Hello.", **fields):
        """A call whose socket the test holds. Leaving the block hangs up."""
        body = json.dumps(body_for(api, text, **fields))
        head = f"POST /v1/{api} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n"
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as client:
            client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            yield client


def without_settings():
    ours = ("LABHOUR_", "OPENAI_", "ANTHROPIC_")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def body_for(api, text, cap=None, **fields):
    body = {
        "model": "live",
        "input" if api == "responses" else "messages": [{"role": "user", "content": text}],
    }
    if cap or api == "messages":
        body["max_output_tokens" if api == "responses" else "max_tokens"] = cap or 200
    return body | fields


def tool_for(api, name):
    schema = {"type": "object"}
    return {
        "chat/completions": {"type": "function", "function": {"name": name, "parameters": schema}},
        "responses": {"type": "function", "name": name, "parameters": schema},
        "messages": {"name": name, "input_schema": schema},
    }[api]


def events_of(reply):
    lines = [line[6:] for line in reply.content.split(b"\n") if line.startswith(b"data: ")]
    return [json.loads(line) for line in lines if line != b"[DONE]"]


def code_of(reply):
    """The error's code, from a body or from a stream's last event."""
    streamed = reply.headers["Content-Type"].startswith("text/event-stream")
    return (events_of(reply)[-1] if streamed else reply.json()).get("error", {}).get("code")


class Hold:
    """An upstream script that answers each call only when the test lets one more through."""

    def __init__(self):
        self._passes = threading.Semaphore(0)

    async def __call__(self, exchange):
        while not self._passes.acquire(blocking=False):
            await asyncio.sleep(0.005)
        await exchange.answer()

    def release(self, calls=1000):
        self._passes.release(calls)

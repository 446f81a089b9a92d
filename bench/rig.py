"""A class and a mock upstream to measure, and their processes' cores and memory."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from deploy import ROOT, STATE
from deploy.shell import uv
from labhour.client import Client
from tests.deploy.classes import Served
from tests.helpers import envelope

EXERCISE = "bench"
# Every limit is checked on every call. They are only too high to be reached.
POLICY = """
live = "all"
calls_per_minute = 1_000_000
class_tokens = 1_000_000_000_000
allowance = { turns = 1_000_000_000, tokens = 1_000_000_000_000 }
bands = { max_turns = [1, 1_000_000_000], local_token_budget = [100, 1_000_000_000_000] }
"""


@cache
def installed() -> Path:
    """The command as users have it. Beside the tests' packages, redis-py imports megabytes more."""
    venv = STATE / "bench-venv"
    options = ["--frozen", "--no-dev", "--no-editable", "--compile-bytecode", "--reinstall-package=labhour"]
    env = os.environ | {"UV_PROJECT_ENVIRONMENT": str(venv)}
    uv("install labhour", "sync", "--python", sys.executable, *options, env=env)
    return venv / "bin/labhour"


@contextmanager
def running(command: list[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def mock_upstream(*options: str) -> Iterator[str]:
    """Its base URL. A stream has 20 pieces of text."""
    command = [sys.executable, str(ROOT / "tests/mock_upstream.py"), "--words", "20", *options]
    with running(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield process.stdout.readline().strip()


@contextmanager
def served(folder: Path, upstream: str, slots: int) -> Iterator[Any]:
    """`labhour serve` as it ships, with a durable ledger, and EXERCISE open."""
    folder.mkdir(exist_ok=True)
    settings = {
        "LABHOUR_UPSTREAM_URL": upstream,
        "LABHOUR_UPSTREAM_MODEL": "mock-model",
        "LABHOUR_UPSTREAM_SLOTS": str(slots),
    }
    with Served(folder, command=[str(installed())], **settings) as stack:
        stack.open("two-clock", EXERCISE, POLICY)
        yield stack


def enrol(stack: Any, count: int) -> dict[str, str]:
    return dict(stack.enrol(*(f"student-{number}" for number in range(count))))


def session_key(stack: Any, student_key: str) -> str:
    limits = {"max_turns": 10**9, "local_token_budget": 10**12, "timeout_seconds": 120}
    with closing(Client(stack.url, student_key)) as client:
        return client.open_session(envelope(EXERCISE, **limits)).api_key


def redis_url(stack: Any) -> str:
    return f"unix://{stack.data}/redis.sock"


def family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def service(stack: Any, name: str) -> list[psutil.Process]:
    """gunicorn's master and its worker."""
    return [one for one in family(stack.process.pid) if f"labhour_{name}" in " ".join(one.cmdline())]


def pin(processes: list[psutil.Process], cores: list[int]) -> None:
    for thread in (thread for process in processes for thread in process.threads()):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)


@contextmanager
def one_core_spared() -> Iterator[int]:
    """This process, and all that it starts meanwhile, keep off the core that is yielded."""
    spared, other = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [other])
    try:
        yield spared
    finally:
        os.sched_setaffinity(0, [spared, other])


def resident_mb(processes: list[psutil.Process]) -> float:
    return sum(process.memory_info().rss for process in processes) / 2**20


@contextmanager
def stopped(graders: list[psutil.Process]) -> Iterator[None]:
    """While a benchmark fills the store in their place."""
    for grader in graders:
        grader.suspend()
    try:
        yield
    finally:
        for grader in graders:
            grader.resume()


def median_seconds(actions: Sequence[Callable[[], object]], times: int) -> list[float]:
    """In alternation, so that a busy moment of the machine's falls on all of them."""
    found: list[list[float]] = [[] for _ in actions]
    for _ in range(times):
        for action, own in zip(actions, found, strict=True):
            began = time.perf_counter()
            action()
            own.append(time.perf_counter() - began)
    return [median(own) for own in found]

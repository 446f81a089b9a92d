"""A world with a 3 MB state: one tool call, and a whole class handing in at once."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

import psutil

from bench import Row, rig
from deploy import config
from labhour.client import Client
from tests.deploy.classes import Served
from tests.helpers import envelope

_STUDENTS, _TASKS, _CALLS = 60, 10, 100
_LOOKUP = {"sku": "WID-2044", "warehouse": "east"}
_UNPACED = "calls_per_minute = 1_000_000"

# As tau-bench's airline does, it loads one large database, and each task changes a little of it.
_WORLD = f"""
import json
from labhour import World

world = World()
BOOKINGS = json.load(open("bookings.json"))

@world.tool
def get_booking(db, booking: str):
    return db["bookings"][booking]

@world.tool
def add_bags(db, booking: str, bags: int):
    db["bookings"][booking]["bags"] += bags
    return db["bookings"][booking]

def luggage(t):
    booking, bags = f"B{{t.rng.randrange(len(BOOKINGS))}}", t.rng.randrange(5, 500)
    t.db = {{"bookings": BOOKINGS}}
    t.prompt = f"Bring booking {{booking}} up to {{bags}} bags, and tell me its fare."

    @t.solution
    def solve():
        found = yield "get_booking", {{"booking": booking}}
        yield "add_bags", {{"booking": booking, "bags": bags - found["bags"]}}
        found = yield "get_booking", {{"booking": booking}}
        return str(found["fare"])

    t.check("bags", lambda e: e.db["bookings"][booking]["bags"] == bags)
    t.check("fare", lambda e: e.answer == str(e.start["bookings"][booking]["fare"]))

for number in range({_TASKS}):
    world.task(name=f"luggage_{{number}}")(luggage)
"""
_AGENT = """
import json, os, urllib.request

def ask(url, body=None):
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(url, body and body.encode(), headers)
    return urllib.request.urlopen(request).read().decode()

tools_url, model_url = os.environ["LABHOUR_TOOLS_URL"], os.environ["OPENAI_BASE_URL"]
tools = [{"type": "function", "function": tool} for tool in json.loads(ask(tools_url))["tools"]]
messages = [{"role": "user", "content": os.environ["LABHOUR_PROMPT"]}]
while True:
    reply = ask(model_url + "/chat/completions", json.dumps({"messages": messages, "tools": tools}))
    messages.append(said := json.loads(reply)["choices"][0]["message"])
    if not said.get("tool_calls"):
        break
    for call in said["tool_calls"]:
        result = ask(f"{tools_url}/{call['function']['name']}", call["function"]["arguments"])
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
print(said["content"])
"""


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    state_mb = _write_lab(folder / "labs/airline") / 10**6
    (folder / "agent.py").write_text(_AGENT)
    with Served(folder, command=[str(rig.installed())], LABHOUR_LABS=str(folder / "labs")) as stack:
        keys = list(rig.enrol(stack, _STUDENTS).values())
        stack.open("airline", "unpaced", _UNPACED)
        stack.open("two-clock", "frozen", _UNPACED)
        stack.open("airline", rig.EXERCISE)
        yield from _one_call(stack, keys[: rounds * 3], state_mb)
        yield from _whole_class(stack, keys, state_mb)
        stack.labhour("audit")


def _write_lab(lab: Path) -> int:
    """Returns the size of its state, as JSON."""
    bookings = {
        f"B{number}": {
            "bags": number % 4,
            "fare": 5000 + number * 7,
            "passengers": [
                {"name": f"Passenger {number}-{seat}", "seat": f"{seat + 1}C"} for seat in range(2)
            ],
            "flights": [
                {"number": f"LH{number + leg}", "date": "2027-05-15", "from": "LIS"} for leg in range(2)
            ],
        }
        for number in range(12_500)
    }
    (lab / "private").mkdir(parents=True)
    (lab / "lab.toml").write_text('title = "Airline"\n')
    (lab / "private/world.py").write_text(_WORLD)
    return (lab / "private/bookings.json").write_text(json.dumps(bookings, separators=(",", ":")))


def _caller(tools_url: str, route: str, args: Any) -> Callable[[], float]:
    """Makes the call on a connection that it keeps, and gives its milliseconds."""
    url, body = urlsplit(tools_url), json.dumps(args)
    connection = HTTPConnection(url.netloc)
    connection.connect()

    def call() -> float:
        began = time.perf_counter()
        connection.request("POST", url.path + route, body.encode())
        reply = connection.getresponse()
        text = reply.read()
        assert reply.status == 200, text
        return (time.perf_counter() - began) * 1000

    return call


def _one_call(stack: Any, keys: list[str], state_mb: float) -> Iterator[Row]:
    """A call that writes, in alternation with a frozen tool's. Each student makes one episode of them."""
    episodes, frozen = [], []
    for key in keys:
        with closing(Client(stack.url, key)) as client, client.episode("unpaced", "luggage_0") as episode:
            write = _caller(episode.tools_url, "/add_bags", {"booking": "B1", "bags": 1})
            read = _caller(client.open_session(envelope("frozen")).tools_url, "/inventory/lookup", _LOOKUP)
            pairs = [(write(), read()) for _ in range(_CALLS)]
        episodes.append([ms for ms, _ in pairs])
        frozen += [ms for _, ms in pairs]
    ours, theirs = median(ms for calls in episodes for ms in calls), median(frozen)
    figures = f"{ours:.2f} ms; a frozen tool {theirs:.2f} ms; {ours / theirs:.2f}x"
    yield Row(
        f"a world's tool call with a {state_mb:.1f} MB state, p50", figures, "2x or less", ours <= 2 * theirs
    )
    first, tenth, last = (median(calls[index] for calls in episodes) for index in (0, 9, -1))
    figures = f"{last:.2f} ms; the 10th {tenth:.2f} ms; the first, which copies the state, {first:.1f} ms"
    yield Row(f"an episode's {_CALLS}th call", figures, "no slower than the first", last <= first)


def _whole_class(stack: Any, keys: list[str], state_mb: float) -> Iterator[Row]:
    """The students' commands and agents run on the same two cores as the class."""
    command = [
        *stack.command,
        "eval",
        rig.EXERCISE,
        "--hand-in",
        "--json",
        "--",
        sys.executable,
        "-S",
        "agent.py",
    ]

    def hand_in(key: str) -> None:
        env = config.environment(
            {"LABHOUR_URL": stack.url, "LABHOUR_KEY": key, "HOME": os.fspath(stack.folder)}
        )
        ran = subprocess.run(command, cwd=stack.folder, env=env, capture_output=True, text=True)
        assert ran.returncode == 0 and len(json.loads(ran.stdout)["episodes"]) == _TASKS, (
            ran.stdout + ran.stderr
        )

    peak, done, master = [0.0], threading.Event(), rig.service(stack, "tools")[0].pid

    def watch() -> None:
        while not done.wait(0.5):
            with suppress(psutil.NoSuchProcess):
                peak[0] = max(peak[0], rig.resident_mb(rig.family(master)))

    began = time.perf_counter()
    with ThreadPoolExecutor(len(keys) + 1) as pool:
        pool.submit(watch)
        try:
            list(pool.map(hand_in, keys))
        finally:
            done.set()
    seconds = time.perf_counter() - began
    measure = f"{_STUDENTS} students hand in {_TASKS} tasks each at once, with {state_mb:.1f} MB states"
    yield Row(measure, f"all graded in {seconds:.0f} s", "180 s or less", seconds <= 180)
    yield Row(
        "the tool server and its workers meanwhile", f"{peak[0]:.0f} MB at most", "under 1 GB", peak[0] < 1000
    )

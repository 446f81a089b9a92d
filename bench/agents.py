"""What the sandbox runs for a whole class at once, on the real containers: agents, and patches that hang."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

from bench import Row, rig
from deploy import docker_mode
from labhour.client import Client
from labhour_core.labs.packets import pack
from tests.agents.kit import LAB
from tests.containers import running_containers
from tests.faults.crowd import reference_packet, submit
from tests.helpers import eventually
from tests.sandbox.patches import diff_to, right_after
from tests.stand_in_model import SLOW_PROMPT
from tests.worlds.kit import SHOP, write_world

_STUDENTS, _TASKS, _HANGING = 60, 10, 10
_HANGS = ("while True: pass", "import time; time.sleep(3600)")
_MORE_TASKS = f"for number in range({_TASKS - 1}):\n    world.task(name=f'more_{{number}}')(damaged)\n"
# Most of an episode's cost is the import of the SDK, so the agent has to use one.
_AGENT = b"""
import json, os, openai, requests

url, client = os.environ["LABHOUR_TOOLS_URL"], openai.OpenAI()
tools = [{"type": "function", "function": tool} for tool in requests.get(url).json()["tools"]]
messages = [{"role": "user", "content": os.environ["LABHOUR_PROMPT"]}]
while True:
    said = client.chat.completions.create(model="fixture", messages=messages, tools=tools).choices[0].message
    if not said.tool_calls:
        break
    messages.append(said)
    for call in said.tool_calls:
        result = requests.post(f"{url}/{call.function.name}", json=json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result.text})
print(said.content)
"""
_WAITING_AGENT = f"""
import os, requests

asked = {{"model": "live", "messages": [{{"role": "user", "content": {SLOW_PROMPT!r}}}]}}
requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=asked)
""".encode()


def measure_class(folder: Path, rounds: int) -> Iterator[Row]:
    """One round, since it takes minutes."""
    measure = f"{_STUDENTS} agents on the openai SDK, {_TASKS} tasks each, run by the server"
    if problem := docker_mode.engine_problem():
        yield Row(measure, f"not measured, since {problem[0]}")
        return
    with running_containers(folder) as stack:
        keys = _prepare(stack, _MORE_TASKS)
        verdicts = _at_once(stack, keys, "desk", [pack({"agent.py": _AGENT})] * _STUDENTS)
        assert all((one["score"], len(one["episodes"])) == (1, _TASKS) for _, one in verdicts), verdicts
        seconds = max(wait for wait, _ in verdicts)
        yield Row(measure, f"all graded in {seconds:.0f} s", "600 s or less", seconds <= 600)


def measure_waits(folder: Path, rounds: int) -> Iterator[Row]:
    measure = f"honest students' median wait, with {_HANGING} hanging patches among {_STUDENTS}"
    if problem := docker_mode.engine_problem():
        yield Row(measure, f"not measured, since {problem[0]}")
        return
    with running_containers(folder) as stack:
        keys = _prepare(stack)
        stack.open("tryout-plate", "patches")
        calm = median(_patch_wait(stack, keys, 0) for _ in range(rounds))
        hung = _patch_wait(stack, keys, _HANGING)
        figures = f"{hung:.1f} s; with none {calm:.1f} s; {hung / calm:.2f}x"
        yield Row(measure, figures, "2x or less", hung <= 2 * calm)

        waiting = [submit(stack, key, "desk", pack({"agent.py": _WAITING_AGENT})) for key in keys]
        # The stand-in prints a line for each prompt. Eight is as many as the sandbox runs at once.
        eventually(lambda: stack.compose("logs", "model").stdout.count(b"\n") >= 8)
        beside = _patch_wait(stack, keys, 0)
        with closing(Client(stack.url, stack.key)) as staff:
            assert any(staff.submission(one)["pending"] for one in waiting)
        measure = f"the same, while these students' {_STUDENTS} agents wait on a slow model"
        figures = f"{beside:.1f} s; with none {calm:.1f} s; {beside / calm:.2f}x"
        yield Row(measure, figures, "not held up: 1.5x or less", beside <= 1.5 * calm)


def _prepare(stack: Any, *more: str) -> list[str]:
    write_world(stack.labs, SHOP, *more, toml=LAB)
    for path in stack.labs.rglob("*"):
        path.chmod(0o755)
    stack.open("desk", "desk", 'live = "all"')
    return list(rig.enrol(stack, _STUDENTS).values())


def _patch_wait(stack: Any, keys: Sequence[str], hanging: int) -> float:
    """The hanging patches are sent first, which is the worst for the others."""
    hangs = [diff_to(right_after(_HANGS[number % len(_HANGS)])).encode() for number in range(hanging)]
    packets = [reference_packet("tryout-plate", **{"run/diff.patch": diff}) for diff in hangs]
    packets += [reference_packet("tryout-plate")] * (len(keys) - hanging)
    verdicts = _at_once(stack, keys, "patches", packets)
    assert [one["verdict"] for _, one in verdicts] == ["fail"] * hanging + ["pass"] * (len(keys) - hanging)
    assert all("at the limit" in one["findings"][0]["message"] for _, one in verdicts[:hanging])
    return median(wait for wait, _ in verdicts[hanging:])


def _at_once(stack: Any, keys: Sequence[str], exercise: str, packets: list[bytes]) -> list[tuple[float, Any]]:
    """For each student, the seconds from their upload to their verdict, and the verdict."""

    def hand_in(key: str, packet: bytes) -> tuple[float, Any]:
        began = time.perf_counter()
        with closing(Client(stack.url, key)) as client:
            verdict = client.wait_for(client.submit(exercise, packet), 3600)
        return time.perf_counter() - began, verdict

    with ThreadPoolExecutor(len(keys)) as pool:
        return list(pool.map(hand_in, keys, packets))

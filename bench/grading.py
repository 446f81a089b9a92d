"""Everyone submits as the bell rings, on the real containers."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

from bench import Row, rig
from deploy import docker_mode
from labhour.client import Client
from labhour_core.labs.catalog import Catalog
from tests.containers import running_containers
from tests.faults.crowd import reference_packet, submit

_PACKETS, _PATCH_LAB = 300, "tryout-plate"
_MEASURE = "300 packets at once, 60 of them patches"


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    if problem := docker_mode.engine_problem():
        yield Row(_MEASURE, f"not measured, since {problem[0]}")
        return
    with running_containers(folder) as stack:
        labs = [name for name in Catalog().names() if not Catalog().get(name).is_world]
        assert labs.count(_PATCH_LAB) * _PACKETS / len(labs) == 60
        for lab in labs:
            stack.open(lab, _exercise(lab))
        keys = list(rig.enrol(stack, _PACKETS).values())
        for graders in (1, 2):
            stack.compose("up", "--wait", "--no-recreate", "--scale", f"grader={graders}").check_returncode()
            seconds = median(_rush(stack, keys, labs) for _ in range(rounds))
            figures = f"all graded in {seconds:.1f} s"
            yield Row(f"{_MEASURE}, `--scale grader={graders}`", figures, "30 s or less", seconds <= 30)


def _exercise(lab: str) -> str:
    """The id that the lab's reference packet carries, if it carries one."""
    carried = Catalog().get(lab).spec.offline_exercise_id
    return lab if carried == "offline" else carried


def _rush(stack: Any, keys: list[str], labs: list[str]) -> float:
    """From the first upload to the last verdict. Each student waits as `labhour submit` does."""
    packets = [(_exercise(lab), reference_packet(lab)) for lab in labs]

    def hand_in(number: int) -> str:
        submission = submit(stack, keys[number], *packets[number % len(labs)])
        with closing(Client(stack.url, keys[number])) as client:
            verdict = client.wait_for(submission)
        assert verdict["verdict"] == "pass", verdict
        return str(submission)

    began = time.time()
    with ThreadPoolExecutor(len(keys)) as pool:
        ids = set(pool.map(hand_in, range(len(keys))))
    verdicts = [one for one in stack.ledger() if one["kind"] == "verdict" and one["submission"] in ids]
    assert len(verdicts) == len(keys)
    return datetime.fromisoformat(verdicts[-1]["at"]).timestamp() - began

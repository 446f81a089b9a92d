"""A job's own program: a fresh interpreter that takes its order on stdin, limits itself and loads the code.

It shares a process with the patched code, so nothing that it says after its first line is trusted.
It starts once for every job, so it does without pathlib.
"""

import binascii
import json
import os
import resource
import signal
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

STARTED = "started"


def confine(limits: dict[str, int], seconds: int) -> None:
    for name, value in limits.items():
        kind = getattr(resource, name)
        hard = resource.getrlimit(kind)[1]
        lowest = value if hard == resource.RLIM_INFINITY else min(value, hard)
        resource.setrlimit(kind, (lowest, lowest))
    if sys.platform == "linux":
        # When the container runs out of memory, the kernel is to pick a job and not the supervisor.
        write("/proc/self/oom_score_adj", b"1000")
    # Ends a job whose supervisor was killed.
    signal.alarm(seconds + 2)
    # The interpreter sets LC_CTYPE for itself.
    os.environ.clear()


def write(path: str, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)


def unpack(folder: str, files: dict[str, str]) -> None:
    os.mkdir(folder)
    os.chdir(folder)
    for name, data in files.items():
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        write(name, binascii.a2b_base64(data))


def run_tests(modules: list[str]) -> Iterator[str]:
    import unittest

    class Tally(unittest.TestResult):
        passed = 0

        def addSuccess(self, test: unittest.TestCase) -> None:
            self.passed += 1

    sys.path.insert(0, os.getcwd())
    tally, unloadable = Tally(), 0
    for module in modules:
        try:
            unittest.defaultTestLoader.loadTestsFromModule(import_module(module)).run(tally)
        except unittest.SkipTest:
            continue
        except Exception:
            unloadable += 1
    failed = unloadable + len(tally.failures) + len(tally.errors) + len(tally.unexpectedSuccesses)
    yield json.dumps({"passed": tally.passed, "failed": failed})


def class_names(error: BaseException) -> list[str]:
    return [
        f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.") for kind in type(error).__mro__
    ]


def call(module: str, function: str, args: list[object]) -> dict[str, object]:
    # Outside the `try`: an exception at import is not the function's answer.
    target = getattr(import_module(module), function)
    try:
        return {"returns": target(*args)}
    except BaseException as error:
        return {"raises": class_names(error)}


def run_calls(calls: list[dict[str, Any]]) -> Iterator[str]:
    sys.path.insert(0, os.getcwd())
    for each in calls:
        try:
            yield json.dumps(call(**each), allow_nan=False)
        except Exception:
            yield "{}"


def main() -> None:
    order = json.loads(sys.stdin.buffer.read())
    confine(order["limits"], order["seconds"])
    unpack(order["folder"], order["files"])
    task = order["task"]
    with os.fdopen(order["answer_fd"], "w", buffering=1) as answers:
        print(STARTED, file=answers)
        for answer in run_tests(task["tests"]) if "tests" in task else run_calls(task["calls"]):
            print(answer, file=answers)
    # Waits for no thread and runs no exit handler that the code left behind.
    os._exit(0)


if __name__ == "__main__":
    main()

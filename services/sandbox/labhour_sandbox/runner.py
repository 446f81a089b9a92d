"""A job's own program: a fresh interpreter that takes its order on stdin, limits itself and loads the code.

It shares a process or a uid with the student's code, so nothing that it says after its first line is trusted.
It starts once for every job, so it does without pathlib.
"""

import json
import os
import resource
import signal
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

STARTED = "started"
_ORPHAN_SECONDS = 3600
_VARIABLE_BYTES = 127 * 1024  # Linux refuses more
_ANSWER_BYTES = 128 * 1024


def confine(limits: dict[str, int], nice: int) -> None:
    for name, value in limits.items():
        kind = getattr(resource, name)
        hard = resource.getrlimit(kind)[1]
        lowest = value if hard == resource.RLIM_INFINITY else min(value, hard)
        resource.setrlimit(kind, (lowest, lowest))
    if sys.platform == "linux":
        # When the container runs out of memory, the kernel is to pick a job and not the supervisor.
        write("/proc/self/oom_score_adj", b"1000")
    os.nice(nice)
    # Ends a sleeping job whose supervisor was killed.
    signal.alarm(_ORPHAN_SECONDS)
    # The interpreter sets LC_CTYPE for itself.
    os.environ.clear()


def write(path: str, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)


def unpack(folder: str, sizes: dict[str, int]) -> None:
    """The files' bytes follow the order on stdin."""
    os.mkdir(folder)
    os.chdir(folder)
    for name, size in sizes.items():
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        write(name, sys.stdin.buffer.read(size))


def run_tests(modules: list[str]) -> Iterator[str]:
    import unittest

    class Tally(unittest.TestResult):
        passed = 0

        def addSuccess(self, test: unittest.TestCase) -> None:
            self.passed += 1

    yield STARTED
    sys.path.insert(0, os.getcwd())
    tally, unloadable, missing = Tally(), 0, None
    for module in modules:
        try:
            unittest.defaultTestLoader.loadTestsFromModule(import_module(module)).run(tally)
        except unittest.SkipTest:
            continue
        except Exception as error:
            unloadable += 1
            sys.excepthook(type(error), error, error.__traceback__)
            missing = error.name if isinstance(error, ModuleNotFoundError) else missing
    for _, trace in (tally.errors + tally.failures)[:1]:
        print(trace, file=sys.stderr)
    failed = unloadable + len(tally.failures) + len(tally.errors) + len(tally.unexpectedSuccesses)
    yield json.dumps({"passed": tally.passed, "failed": failed, "missing": missing})


def run_pytest(paths: list[str]) -> Iterator[str]:
    import pytest

    counts: dict[str, Any] = {"passed": 0, "failed": 0, "missing": None}

    class Tally:
        def pytest_collectreport(self, report: pytest.CollectReport) -> None:
            self.count_failure(report)
            if "No module named '" in report.longreprtext:
                counts["missing"] = report.longreprtext.rpartition("No module named '")[2].partition("'")[0]

        def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
            counts["passed"] += report.passed and report.when == "call"
            self.count_failure(report)

        def count_failure(self, report: pytest.CollectReport | pytest.TestReport) -> None:
            if report.failed and not counts["failed"]:
                os.write(2, report.longreprtext.encode(errors="replace"))
            counts["failed"] += report.failed

        def pytest_configure(self) -> None:
            os.environ.clear()

    yield STARTED
    sys.path.insert(0, os.getcwd())
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["-c", os.devnull, "--rootdir=.", "--confcutdir=.", "--basetemp=.pytest", "--capture=sys"]
    options += [
        "--assert=plain",
        "--tb=native",
        "--no-summary",
        "--continue-on-collection-errors",
        "-p",
        "no:cacheprovider",
    ]
    pytest.main([*options, "--", *paths], [Tally()])
    yield json.dumps(counts)


def run_agent(command: list[str], env: dict[str, str]) -> Iterator[str]:
    """Its exit status, and its answer file's bytes in hex, or null if it wrote none."""
    import shutil
    import subprocess

    home = os.getcwd()
    answer_file = f"{home}/.labhour-answer"
    path = os.pathsep.join([os.path.dirname(sys.executable), "/usr/local/bin", os.defpath])
    program = sys.executable if command[0] in ("python", "python3") else shutil.which(command[0], path=path)
    if program is None or any(
        "\0" in value or len(value.encode()) > _VARIABLE_BYTES for value in env.values()
    ):
        return
    env |= {"LABHOUR_ANSWER_FILE": answer_file, "HOME": home, "TMPDIR": home, "PATH": path, "USER": "student"}
    env |= {"LANG": "C.UTF-8", "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"}
    yield STARTED
    status = subprocess.call([program, *command[1:]], env=env, stdin=subprocess.DEVNULL)
    answer = None
    if os.path.isfile(answer_file):
        with open(answer_file, "rb") as file:
            answer = file.read(_ANSWER_BYTES).hex()
    yield json.dumps({"status": status, "answer": answer})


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
    yield STARTED
    sys.path.insert(0, os.getcwd())
    for each in calls:
        try:
            yield json.dumps(call(**each), allow_nan=False)
        except Exception as error:
            print(f"{each['module']}.{each['function']}: {type(error).__name__}: {error}", file=sys.stderr)
            yield "{}"


def answers_to(task: dict[str, Any]) -> Iterator[str]:
    """The first is STARTED, when only the student's code is left to run."""
    if "command" in task:
        return run_agent(**task)
    [(kind, given)] = task.items()
    return run_calls(given) if kind == "calls" else run_tests(given) if kind == "tests" else run_pytest(given)


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    confine(order["limits"], order["nice"])
    unpack(order["folder"], order["files"])
    with os.fdopen(order["answer_fd"], "w", buffering=1) as answers:
        for answer in answers_to(order["task"]):
            print(answer, file=answers)
    # Waits for no thread and runs no exit handler that the code left behind.
    os._exit(0)


if __name__ == "__main__":
    main()

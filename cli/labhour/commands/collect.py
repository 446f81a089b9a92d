"""`labhour collect`: any coding agent's working tree as the folder that `gate plate` reads."""

import json
import os
import shlex
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from fnmatch import fnmatchcase
from pathlib import Path

from labhour.commands import runs
from labhour.offline.gating import lab_for
from labhour.offline.worktree import changes, read_tree
from labhour.printing import output
from labhour.runs.running import find_program
from labhour_core.errors import Refusal
from labhour_core.inputs.files import missing
from labhour_core.labs.catalog import Lab

_TEST_SECONDS = 120
_TIMED_OUT = 124
_WRITTEN = ("report.json", "diff.patch")


def define_collect(parser: ArgumentParser) -> None:
    parser.add_argument(
        "tree", metavar="TREE", type=Path, help="the copy of the starter in which the agent worked"
    )
    parser.add_argument("--stop-reason", metavar="TEXT", required=True, help="why the agent stopped")
    parser.add_argument("--out", metavar="DIR", type=Path, default=Path("run"), help="default: run")
    parser.add_argument("--force", action="store_true", help="replace a report and a diff that are there")
    parser.add_argument("--tests", metavar="COMMAND", help="run this in TREE, in place of the lab's tests")
    parser.add_argument("--ignore", metavar="GLOB", action="append", default=[], help="leave these files out")
    parser.add_argument("--lab", help="default: today's, or the built-in")
    runs(parser, collect)


def collect(args: Namespace) -> int:
    if not args.tree.is_dir():
        raise missing(str(args.tree))
    if not args.force and any((args.out / name).exists() for name in _WRITTEN):
        raise Refusal(
            "file_exists", f"{args.out} has a run already. Name another with --out, or add --force."
        )
    lab = lab_for("plate", args.tree, args.lab)
    changed = _changed(lab, args.tree, args.out, args.ignore)
    command = shlex.split(args.tests, posix=os.name != "nt") if args.tests else _labs_tests(lab)
    status = _run_tests(command, args.tree) if command else None
    report = {
        "tests_ran": status is not None,
        "tests_exit": status,
        "stop_reason": args.stop_reason,
        "files_touched": list(changed),
    }
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "report.json").write_bytes(f"{json.dumps(report, indent=2)}\n".encode())
    (args.out / "diff.patch").write_bytes("".join(changed.values()).encode())
    tested = (
        "No tests were run; name them with --tests" if status is None else f"The tests exited with {status}"
    )
    text = f"Changed: {', '.join(changed) or 'nothing'}. {tested}.\nNext: labhour gate plate {args.out}"
    return output.done(args.json, report, text)


def _changed(lab: Lab, tree: Path, out: Path, ignored: list[str]) -> dict[str, str]:
    """A tree may lack any of the starter's files but those that the task is about."""
    starter, needed = lab.starter_files(), lab.spec.sandbox.files if lab.spec.sandbox else ()
    ours = {"exercise.json", "envelope.json", "handout.md", "labkit.py"}
    written = {(out / name).resolve() for name in _WRITTEN}

    def skip(path: str) -> bool:
        own = path in ours or lab.spec.packet.wants(path) or (tree / path).resolve() in written
        return own or any(
            fnmatchcase(path, glob) or path.startswith(f"{glob.rstrip('/')}/") for glob in ignored
        )

    after = read_tree(tree, skip)
    if not after.keys() & starter.keys():
        message = (
            f"{tree} has none of the starter's files. Make a copy with `labhour start {lab.name} {tree}`."
        )
        raise Refusal("file_missing", message)
    before = {
        name: data for name, data in starter.items() if (name in after or name in needed) and not skip(name)
    }
    return changes(before, after)


def _labs_tests(lab: Lab) -> list[str]:
    tests, starter = lab.spec.sandbox.tests if lab.spec.sandbox else (), lab.files("starter")
    runner = "unittest" if all(b"unittest" in starter.get(name, b"") for name in tests) else "pytest"
    return ["python", "-m", runner, *tests] if tests else []


def _run_tests(command: list[str], tree: Path) -> int:
    output.warn(f"labhour: running {shlex.join(command)} in {tree}")
    words, env = [find_program(command[0]), *command[1:]], os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    try:
        ran = subprocess.run(
            words, cwd=tree, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=_TEST_SECONDS
        )
    except subprocess.TimeoutExpired:
        output.warn(f"labhour: the tests were stopped after {_TEST_SECONDS} s.")
        return _TIMED_OUT
    return ran.returncode

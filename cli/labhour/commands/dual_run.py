"""`labhour dual-run`."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

from labhour.client import Client, Json
from labhour.commands import runs
from labhour.offline.gating import stable_in, stable_places
from labhour.printing import output
from labhour.runs.running import add_run_arguments, read_envelope, run_in_session
from labhour.runs.sessions import events_of, lab_of
from labhour_core.errors import Unchecked
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.formats import traces
from labhour_grader.formats.runs import fingerprint, first_difference, read_run
from labhour_grader.gates.stable import CLASSES, HINTS, RUNS


def define_dual_run(parser: ArgumentParser) -> None:
    runs(parser, dual_run)
    add_run_arguments(parser)


def dual_run(args: Namespace) -> int:
    envelope = read_envelope(args.envelope)
    with closing(Client.signed_in()) as client:
        try:
            made = [_one_run(client, envelope, args.command, name) for name in RUNS]
        except Unchecked as cause:
            return _report(Verdict.unchecked(cause, ["Incomplete dual-run"]), args.json)
    paths = [_place(f"{name}.json") or Path("traces", f"{name}.json") for name in RUNS]
    for path, (_, run) in zip(paths, made, strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(f"{json.dumps(run, indent=2)}\n".encode())
    verdict = stable_in(".", None) if _place("task.json") else _compare([run for _, run in made], paths)
    extra = {"sessions": [session for session, _ in made], "files": [path.as_posix() for path in paths]}
    output.warn(f"labhour: wrote {paths[0]} and {paths[1]}")
    return _report(verdict._replace(extra={**verdict.extra, **extra}), args.json)


def _one_run(client: Client, envelope: Any, command: list[str], name: str) -> tuple[str, Json]:
    session, status = run_in_session(client, envelope, command, stdout_to_stderr=True)
    if status:
        raise Unchecked("run_missing", f"The command exited with {status}, so no file was written.", name)
    events = events_of(client, session.session_id)
    return session.session_id, traces.run(events, lab_of(client, events))


def _place(name: str) -> Path | None:
    return next(iter(stable_places(".", name)), None)


def _compare(made: list[Json], paths: list[Path]) -> Verdict:
    """With no task to hold them to, two runs need only call a tool and agree."""
    try:
        one, other = (read_run(run, str(path)).calls for run, path in zip(made, paths, strict=True))
    except Unchecked as cause:
        return Verdict.unchecked(cause)
    marks = [fingerprint(one), fingerprint(other)]
    if difference := first_difference(one, other):
        finding = Finding("fingerprint_differs", str(paths[1]), f"The runs first differ at {difference}.")
        return Verdict.of([finding], [CLASSES[finding.code]], fingerprints=marks)
    if not one:
        return Verdict.of([Finding("no_tool_calls", "", "Neither run calls a tool.")], fingerprints=marks)
    return Verdict.of([], ["Stable"], fingerprints=marks)


def _report(verdict: Verdict, as_json: bool) -> int:
    shown = verdict.hinted(HINTS).to_json()
    head = "stable" if verdict.verdict == "pass" else ", ".join(verdict.classes) or verdict.verdict
    output.done(as_json, shown, "\n".join([head, *output.findings_text(shown["findings"])]))
    return output.EXIT_CODES[verdict.verdict]

"""Gates and whole packets on this laptop, under the rules of the right lab and today's policy."""

import os
from pathlib import Path
from typing import Any

from labhour.offline.today import Today, read_today
from labhour_core.course.policy import Policy
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.files import read_file
from labhour_core.labs.catalog import Catalog, Lab
from labhour_core.labs.defaults import teaching_lab
from labhour_core.labs.packets import read_packet
from labhour_core.results.grades import Grade
from labhour_core.results.verdict import Verdict
from labhour_grader.checking.alone import rules_in, run_alone
from labhour_grader.checking.checks import Given
from labhour_grader.checking.grading import grade

AnyPath = str | os.PathLike[str]

_STABLE_FILES = {
    "task": "task.json",
    "schema": "tool_args.schema.json",
    "allowed": "assumptions.allowed.txt",
    "run_a": "run_a.json",
    "run_b": "run_b.json",
}
_STABLE_FOLDERS = ("", "fixtures", "schemas", "traces")


def on_disk(path: AnyPath) -> tuple[str, bytes | None]:
    return os.fspath(path), read_file(path) if Path(path).exists() else None


def run_gate(name: str, given: Given, near: AnyPath, lab_name: str | None, **options: Any) -> Verdict:
    """`options` take the place of the lab's."""
    return run_alone(lab_for(name, Path(near), lab_name), name, given, **options)


def lab_for(gate: str, near: Path, lab_name: str | None) -> Lab:
    """The lab that was named; else today's, if it uses this gate; else the built-in lab that teaches it."""
    today = read_today(near)
    name = lab_name or (today.lab if today else None)
    lab = _find(name, Path(today.folder) if today else near) if name else None
    if lab and (lab_name or rules_in(lab, gate) is not None):
        return lab
    return Catalog().get(teaching_lab(gate))


def _find(name: str, near: Path) -> Lab:
    from labhour.offline.labs import find_lab

    return find_lab(name, near)


def stable_places(folder: AnyPath, file: str) -> list[Path]:
    """Where `gate stable` finds a file of this name. The first counts."""
    return [path for sub in _STABLE_FOLDERS if (path := Path(folder, sub, file)).exists()]


def stable_in(folder: AnyPath, lab_name: str | None) -> Verdict:
    """The folder's own schema is the only one: the lab's is added when the packet is checked."""
    given, ignored = {}, []
    for name, file in _STABLE_FILES.items():
        present = [on_disk(path) for path in stable_places(folder, file)]
        given[name] = present[0] if present else (str(Path(folder, file)), None)
        ignored += [f"file_ignored:{where}" for where, data in present if data != given[name][1]]
    verdict = run_gate("stable", given, folder, lab_name, tool_schemas=False)
    return verdict._replace(warnings=(*verdict.warnings, *ignored))


def plate_in(folder: AnyPath, lab_name: str | None) -> Verdict:
    given = {"report": on_disk(Path(folder, "report.json")), "patch": on_disk(Path(folder, "diff.patch"))}
    return run_gate("plate", given, folder, lab_name)


def receipts_of(fixture: str, live: str, out: str | None, lab_name: str | None) -> Verdict:
    """In `out`, a side's receipt is written afresh, or removed if this run gave it none."""
    given = {"fixture": on_disk(fixture), "live": on_disk(live)}
    verdict = run_gate("receipt", given, live, lab_name)
    for side in given if out else ():
        path = Path(out or "", f"prompt_a.{side}.json")
        if receipt := verdict.extra.get("receipts", {}).get(side):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(receipt.encode())
        elif path.resolve() not in (Path(fixture).resolve(), Path(live).resolve()):
            path.unlink(missing_ok=True)
    return verdict


def check_packet(lab_name: str, path: Path, exercise_id: str | None = None) -> tuple[Lab, Grade]:
    lab = _find(lab_name, path)
    today = read_today(path)
    policy = lab.spec.policy
    if today is not None and today.lab in (None, lab.name):
        exercise_id, policy = exercise_id or today.exercise_id, _policy(lab, today)
    return lab, grade(lab, read_packet(lab, path), exercise_id, policy, laptop=True)


def _policy(lab: Lab, today: Today) -> Policy:
    where = str(Path(today.folder, "exercise.json"))
    try:
        return lab.spec.policy.overridden(today.policy, where)
    except Refusal as mistake:
        raise Unchecked("invalid_exercise_file", mistake.message, where) from None

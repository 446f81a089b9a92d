"""What `labhour lab test` finds of a packet lab."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from labhour.printing import output
from labhour_core.inputs.schemas import Schema, schema_faults
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import PRIVATE, Check
from labhour_core.labs.packets import Files
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.wording import score_text
from labhour_grader.checking.grading import grade, lab_mistakes
from labhour_grader.code import check_patch
from labhour_grader.sandbox import Sandbox
from labhour_grader.witness import why_never_witnessed
from labhour_ops.rehearsal.scenario import scenarios_of

_START_SECONDS = 30


class Proof(NamedTuple):
    mistakes: list[str]
    warnings: list[str]
    grades: dict[str, Grade]
    """Of the reference and of the starter, if the lab is sound enough to grade them."""


def prove(lab: Lab) -> Proof:
    """Raises `invalid_lab` for a rehearsal that cannot be loaded."""
    if mistakes := lab_mistakes(lab) or list(_reply_mistakes(lab)):
        return Proof(mistakes, [], {})
    scenarios_of(lab)
    files = lab.files("starter")
    reference, starter = _graded(lab, files | lab.files("private/reference")), _graded(lab, files)
    warnings = [*_loose_patterns(lab), *_given_away(lab, starter)]
    return Proof(
        list(_mistakes(lab, reference, starter)), warnings, {"reference": reference, "starter": starter}
    )


def _mistakes(lab: Lab, reference: Grade, starter: Grade) -> Iterator[str]:
    if not (lab.folder / "handout.md").is_file():
        yield f"{lab.name}/handout.md: the lab has no handout."
    if not lab.spec.checks:
        return
    if reference.score != 1:
        how = "does not pass" if reference.verdict != "pass" else f"scores only {score_text(reference.score)}"
        findings = output.findings_text([finding.to_json() for finding in reference.findings])
        yield "\n".join([f"{lab.name}/private/reference: laid over the starter, it {how}:", *findings])
    if starter.verdict == "pass":
        yield f"{lab.name}/starter: it passes untouched, so the checks ask nothing of a student."
    if lab.spec.policy.require_witness and (why := why_never_witnessed(lab, lab.spec.policy)):
        yield f"{lab.name}/lab.toml: policy.require_witness: nobody could pass, since {why}."


def _given_away(lab: Lab, starter: Grade) -> Iterator[str]:
    if starter.score and starter.verdict != "pass":
        yield f"{lab.name}/starter: it scores {score_text(starter.score)} untouched."
    for index, check in enumerate(lab.spec.checks):
        if check.gate == "answers" and (check.options or not (check.options_file or _has_private_key(check))):
            yield f"{lab.name}/lab.toml: checks[{index}]: students can read its key. Keep it in private/."


def _has_private_key(check: Check) -> bool:
    return check.lab_files.get("key", "").startswith(PRIVATE)


def _graded(lab: Lab, files: Files) -> Grade:
    """As the server would, except that a patch runs here with no isolation: it is the author's own."""
    packet = {path: data for path, data in files.items() if lab.spec.packet.wants(path)}
    static = grade(lab, packet, None, lab.spec.policy, for_author=True)
    if not (static.score and lab.spec.sandbox):
        return static
    with _own_sandbox() as sandbox:
        ran = check_patch(lab, packet, sandbox, for_author=True)
    if ran.verdict == "error":
        return Grade.erred(ran.findings[0])
    return static.with_check(
        ScoredCheck.worth("sandbox", lab.spec.worth(lab.spec.sandbox), ran.findings),
        lab.spec.policy.pass_mark,
    )


@contextmanager
def _own_sandbox() -> Iterator[Sandbox]:
    with TemporaryDirectory() as folder:
        socket = Path(folder, "s")
        command = [sys.executable, "-P", "-m", "labhour_sandbox", "--socket", str(socket), "--trusted"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sandbox:
            try:
                deadline = time.monotonic() + _START_SECONDS
                while sandbox.poll() is None and time.monotonic() < deadline and not Sandbox(socket).is_up():
                    time.sleep(0.02)
                yield Sandbox(socket)
            finally:
                sandbox.terminate()


def _reply_mistakes(lab: Lab) -> Iterator[str]:
    """A reply that only arguments which the tool refuses could reach."""
    for index, tool in enumerate(lab.spec.tools):
        for position, reply in enumerate(tool.replies):
            for fault in schema_faults(tool.parameters, reply.when):
                if fault.kind != "required" and fault.key:
                    key = f"tools[{index}].replies[{position}].when"
                    yield f"{lab.name}/lab.toml: {key}: no valid call matches it: {fault.message}"


def _loose_patterns(lab: Lab) -> Iterator[str]:
    schemas = {f"tools[{index}].parameters": tool.parameters for index, tool in enumerate(lab.spec.tools)}
    for index, check in enumerate(lab.spec.checks):
        if check.gate == "schema" and isinstance(schema := check.options.get("schema"), dict):
            schemas[f"checks[{index}].options.schema"] = schema
    for key, schema in schemas.items():
        for pattern in Schema(schema, "lab.toml").loose_patterns():
            yield (
                f"{lab.name}/lab.toml: {key}: the pattern {pattern} accepts any string that holds a match. "
                f"To match the whole string, write ^({pattern.removeprefix('^').removesuffix('$')})$."
            )

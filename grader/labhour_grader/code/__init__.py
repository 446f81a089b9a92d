"""What only the server can check: a packet's patch, applied to the starter and run in the sandbox."""

import base64
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from labhour_core.catalog import Lab
from labhour_core.errors import Refusal, Unchecked
from labhour_core.limits import SANDBOX_WAIT_SECONDS
from labhour_core.packets import Files
from labhour_core.text import decode
from labhour_core.verdict import Finding, Verdict
from labhour_grader.code import judge
from labhour_grader.code.apply import DoesNotApply, apply_patch
from labhour_grader.code.material import Material, module_name
from labhour_sandbox import protocol

__all__ = ["check_patch", "has_patch", "sandbox_is_up", "sandbox_mistakes"]


def has_patch(lab: Lab) -> bool:
    return lab.spec.sandbox is not None


def sandbox_is_up(socket: Path | None) -> bool:
    return socket is not None and protocol.is_up(socket)


def sandbox_mistakes(lab: Lab) -> list[str]:
    """What is wrong with the lab's `[sandbox]` table and the files that it names. Runs nothing."""
    try:
        if has_patch(lab):
            Material.of(lab)
    except Refusal as mistake:
        return [mistake.message]
    return []


def check_patch(lab: Lab, files: Files, socket: Path | None) -> Verdict:
    """For a packet that has passed the static gates, so that its report says the tests were green."""
    try:
        material = Material.of(lab)
    except Refusal:
        # The mistake's own words could quote a hidden case.
        why = "The lab's sandbox files have a mistake, which `labhour lab test` shows to the instructor."
        return Verdict.unchecked(Unchecked("lab_unavailable", why, lab.name))
    where = material.spec.patch
    try:
        patched = apply_patch(material.starter, decode(files.get(where, b""), where))
    except (DoesNotApply, Unchecked) as error:
        return Verdict.of([Finding("patch_does_not_apply", where, str(error))])
    try:
        return Verdict.of(filter(None, _run_checks(material, patched, socket)))
    except protocol.Unavailable as cause:
        why = f"The sandbox has not run the patch: {cause}."
        return Verdict.unchecked(Unchecked("sandbox_unavailable", why, where))


def _run_checks(material: Material, patched: Files, socket: Path | None) -> Iterator[Finding | None]:
    if socket is None:
        raise protocol.Unavailable("this server has none, and was not started with --trust-patches")
    spec = material.spec
    # Whatever the patch did to the tests, the lab's own are run.
    copy = patched | {name: material.starter[name] for name in spec.tests}
    encoded = {name: base64.b64encode(data).decode() for name, data in copy.items()}
    deadline = time.monotonic() + SANDBOX_WAIT_SECONDS
    if spec.tests:
        job = protocol.Job(encoded, {"tests": [*map(module_name, spec.tests)]}, spec.seconds)
        finding, ending = _run_fairly(socket, job, deadline, partial(judge.visible_tests, spec))
        yield finding
        if ending == "out_of_time":
            return
    job = protocol.Job(encoded, {"calls": [case.question() for case in material.cases]}, spec.seconds)
    yield _run_fairly(socket, job, deadline, partial(judge.hidden_cases, spec, material.cases))[0]


def _run_fairly(
    socket: Path, job: protocol.Job, deadline: float, judged: Callable[[protocol.Result], Finding | None]
) -> tuple[Finding | None, protocol.Ending]:
    """Another job may have taken the memory, the disk or the processor, so only a run alone can fail."""
    result = protocol.run(socket, job, deadline)
    if result.had_company and judged(result):
        result = protocol.run(socket, job._replace(alone=True), deadline)
    if result.ending == "never_started":
        raise protocol.Unavailable("it could not start the job")
    return judged(result), result.ending

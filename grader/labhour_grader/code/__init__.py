"""What only the server can check: a packet's patch, applied to the starter and run in the sandbox."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.text import decode
from labhour_core.labs.catalog import Lab
from labhour_core.labs.packets import Files
from labhour_core.limits import MIB, STARTER_BYTES
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.code import judge
from labhour_grader.code.apply import DoesNotApply, apply_patch
from labhour_grader.code.material import Material, task_for
from labhour_grader.sandbox import Sandbox
from labhour_sandbox import protocol

__all__ = ["TakesLong", "check_patch", "has_patch", "sandbox_mistakes"]

_QUICK_SECONDS = 0.4

Judge = Callable[[protocol.Result], Finding | None]


class TakesLong(Exception):
    """This patch needs its full time, and is to be checked where it holds up no other."""


def has_patch(lab: Lab) -> bool:
    return lab.spec.sandbox is not None


def sandbox_mistakes(lab: Lab) -> list[str]:
    """What is wrong with the files that the lab would send to the sandbox. Runs nothing."""
    if lab.spec.agent and sum(map(len, lab.starter_files().values())) > STARTER_BYTES:
        return [f"{lab.name}/starter: with [agent] it is at most {STARTER_BYTES // MIB} MiB."]
    try:
        if has_patch(lab):
            Material.of(lab)
    except Refusal as mistake:
        return [f"{lab.name}: {mistake.message}"]
    return []


def check_patch(
    lab: Lab, files: Files, sandbox: Sandbox, *, quick: bool = False, for_author: bool = False
) -> Verdict:
    """For a packet that has passed the static gates, so that its report says the tests were green.

    If `quick`, each run gets only a moment, and one that needs more raises TakesLong. Only `for_author`
    do findings have the code's own errors, which could quote a hidden case.
    """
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
        sandbox.require_packages(lab)
        return Verdict.of(filter(None, _run_checks(material, patched, sandbox, quick, for_author)))
    except Refusal as missing:
        return Verdict.unchecked(Unchecked("lab_unavailable", missing.message, lab.name))
    except protocol.Unavailable as cause:
        why = f"The sandbox has not run the patch: {cause}."
        return Verdict.unchecked(Unchecked("sandbox_unavailable", why, where))


def _run_checks(
    material: Material, patched: Files, sandbox: Sandbox, quick: bool, for_author: bool
) -> Iterator[Finding | None]:
    spec = material.spec
    # Whatever the patch did to the tests, or to what pytest loads before them, the lab's own are run.
    tests = {name: material.starter[name] for name in spec.tests}
    copy = {name: data for name, data in patched.items() if not _is_conftest(name)} | tests
    copy |= {name: data for name, data in material.starter.items() if _is_conftest(name)}

    def run(files: Files, task: dict[str, Any], judged: Judge) -> tuple[Finding | None, protocol.Result]:
        seconds = _QUICK_SECONDS * (2 if "pytest" in task else 1) if quick else spec.seconds
        job = partial(sandbox.run, files, task, seconds, "quick" if quick else "slow")
        result = _run_fairly(job, seconds, quick, judged)
        finding = judged(result)
        if finding and for_author and result.stderr:
            finding = finding._replace(message=f"{finding.message}\n{result.stderr.rstrip()[-2000:]}")
        return finding, result

    if tests:
        finding, result = run(copy, task_for(tests), partial(judge.visible_tests, spec))
        yield finding
        if finding and (module := judge.missing_module(result)):
            yield sandbox.import_finding(module, spec.patch)
        if result.ending == "out_of_time":
            return
    if material.cases:
        task = {"calls": [case.question() for case in material.cases]}
        finding, result = run(copy, task, partial(judge.hidden_cases, spec, material.cases))
        yield finding
        if result.ending == "out_of_time":
            return
    if hidden := material.hidden_tests:
        yield run(copy | hidden, task_for(hidden), partial(judge.hidden_tests, spec))[0]


def _is_conftest(name: str) -> bool:
    return name.rpartition("/")[2] == "conftest.py"


def _run_fairly(
    job: Callable[..., protocol.Result], seconds: float, quick: bool, judged: Judge
) -> protocol.Result:
    """A failure counts only if neither another job nor a stall of the machine can have caused it."""

    def run(alone: bool = False) -> protocol.Result:
        if quick and alone:
            raise TakesLong
        result = job(alone=alone)
        if quick and result.ending == "out_of_time":
            raise TakesLong
        return result

    result = run()
    if result.ending == "out_of_time":
        doubtful = result.cpu_seconds < seconds / 2
    else:
        doubtful = (
            result.ending == "finished" and (result.had_company or result.stalled) and bool(judged(result))
        )
    if doubtful and not result.crowded:
        result = run()
    return run(alone=True) if result.crowded and judged(result) else result

"""A submission's grade: what `labhour check` says, and what only the server can add."""

from contextlib import suppress
from pathlib import Path

from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs.catalog import Lab
from labhour_core.labs.packets import Files, read_zip
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.verdict import Finding
from labhour_grader.checking.grading import grade
from labhour_grader.code import check_patch, has_patch
from labhour_grader.copies import digests
from labhour_grader.episodes import grade_attempt
from labhour_grader.witness import Evidence, witness
from labhour_store import Store, StoreError
from labhour_store.work.labs import Labs
from labhour_store.work.submissions import Submission

_SEEN = {
    "laptop": "The server executed every call that was scored. The agent ran on the student's own machine.",
    "server": "The server ran the agent, and executed every call that was scored.",
}


def grade_submission(
    store: Store, catalog: Labs, sandbox: Path | None, submission: Submission, *, quick: bool = False
) -> Grade:
    """If `quick`, it may raise TakesLong."""
    exercise = store.exercises.get(submission.exercise)
    try:
        lab = catalog.get(exercise.lab)
        files = {}
        if submission.packet_sha256 and lab.spec.packet.files:
            files = read_zip(lab, store.submissions.packet(submission.packet_sha256))
            with suppress(StoreError):  # a full Redis must not hold up the verdict
                store.copies.keep(submission, store.submissions.team(submission), digests(lab, files))
        if submission.ran_on:
            seen = Evidence(True, _SEEN[submission.ran_on])
            return _stamped(grade_attempt(store, catalog, submission), submission, seen, lab.sha256())
    except (Refusal, Unchecked) as cause:
        return ungraded(submission, "lab_unavailable", f"The lab cannot be used: {cause.message}")
    graded = grade(lab, files, exercise.id, exercise.policy)
    if has_patch(lab):
        graded, evidence = _with_sandbox(graded, lab, files, sandbox, quick)
    else:
        evidence = witness(lab, files, store.submissions.evidence(submission))
        if exercise.policy.require_witness:
            findings = [] if evidence.witnessed else [Finding("not_witnessed", "", evidence.note)]
            graded = _joined(graded, ScoredCheck.required("witness", findings))
    return _stamped(graded, submission, evidence, lab.sha256())


def ungraded(submission: Submission, code: str, message: str) -> Grade:
    return _stamped(Grade.unchecked(Unchecked(code, message)), submission, Evidence(False, ""), None)


def _with_sandbox(
    static: Grade, lab: Lab, files: Files, sandbox: Path | None, quick: bool
) -> tuple[Grade, Evidence]:
    not_run = Evidence(False, "The sandbox has not run this patch.")
    if lab.spec.sandbox is None or static.errors or any(check.vetoes for check in static.checks):
        return static, not_run
    run = check_patch(lab, files, sandbox, quick=quick)
    if run.verdict == "error":
        return static._replace(error=run.findings[0]), not_run
    ran = "patch_does_not_apply" not in run.reasons
    graded = _joined(static, ScoredCheck.worth("sandbox", lab.spec.worth(lab.spec.sandbox), run.findings))
    return graded, Evidence(True, "The sandbox ran this patch.") if ran else not_run


def _joined(graded: Grade, check: ScoredCheck) -> Grade:
    failed = [*graded.extra.get("failed_gates", ()), *([check.name] if check.missed else [])]
    return graded.with_checks(check).with_extra(failed_gates=failed)


def _stamped(graded: Grade, submission: Submission, evidence: Evidence, lab_sha256: str | None) -> Grade:
    return graded.with_extra(
        failed_gates=graded.extra.get("failed_gates", []),
        evidence="witnessed" if evidence.witnessed else "self_reported",
        evidence_note=evidence.note,
        submission=submission.id,
        packet_sha256=submission.packet_sha256,
        lab_sha256=lab_sha256,
    )

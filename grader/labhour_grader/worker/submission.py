"""A submission's grade: what `labhour check` says, and what only the server can add."""

from contextlib import suppress

from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs.catalog import Lab
from labhour_core.labs.packets import Files, asked_for
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.verdict import Finding
from labhour_grader.checking.grading import grade
from labhour_grader.code import check_patch, has_patch
from labhour_grader.copies import digests
from labhour_grader.episodes.grading import grade_attempt
from labhour_grader.sandbox import Sandbox
from labhour_grader.witness import Evidence, witness
from labhour_store import Store, StoreError
from labhour_store.work.labs import Labs
from labhour_store.work.submissions import Submission

_SEEN = {
    "laptop": "The server executed every call that was scored. The agent ran on the student's own machine.",
    "server": "The server ran the agent, and executed every call that was scored.",
}


def grade_submission(
    store: Store, catalog: Labs, sandbox: Sandbox, submission: Submission, *, quick: bool = False
) -> Grade:
    """If `quick`, it may raise TakesLong."""
    exercise = store.exercises.get(submission.exercise)
    try:
        lab = catalog.get(exercise.lab)
        if submission.ran_on:
            with suppress(Refusal):  # Its files are needed only to look for copies.
                if submission.purpose in ("grade", "final"):
                    _files(store, lab, submission)
            graded = grade_attempt(store, catalog, submission.id)
            return _stamped(graded, submission, submission.ran_on, _SEEN[submission.ran_on])
        files = _files(store, lab, submission)
    except (Refusal, Unchecked) as cause:
        return ungraded(submission, "lab_unavailable", f"The lab cannot be used: {cause.message}")
    graded, pass_mark = grade(lab, files, exercise.id, exercise.policy), exercise.policy.pass_mark
    if has_patch(lab):
        graded, evidence = _with_sandbox(graded, lab, files, sandbox, quick, pass_mark)
    else:
        evidence = _witness(store, lab, files, submission)
        if exercise.policy.require_witness:
            findings = [] if evidence.witnessed else [Finding("not_witnessed", "", evidence.note)]
            graded = _joined(graded, ScoredCheck.required("witness", findings), pass_mark)
    seen = "witnessed" if evidence.witnessed else "self_reported"
    return _stamped(graded._replace(lab_sha256=lab.sha256()), submission, seen, evidence.note)


def ungraded(submission: Submission, code: str, message: str) -> Grade:
    return _stamped(
        Grade.erred(Finding(code, "", message)), submission, submission.ran_on or "self_reported", ""
    )


def _files(store: Store, lab: Lab, submission: Submission) -> Files:
    if not (submission.packet_sha256 and lab.spec.packet.files):
        return {}
    files = asked_for(lab, store.submissions.files(submission))
    with suppress(StoreError):  # a full Redis must not hold up the verdict
        store.copies.keep(submission, store.submissions.team(submission), digests(lab, files))
    return files


def _witness(store: Store, lab: Lab, files: Files, submission: Submission) -> Evidence:
    """What the ledger once confirmed stands, if a partner's part of it has since been erased."""
    evidence = witness(lab, files, store.submissions.evidence(submission))
    was_witnessed = submission.grade is not None and submission.grade.evidence == "witnessed"
    if was_witnessed and not evidence.witnessed and store.submissions.lost_a_partner(submission):
        return Evidence(True, "The ledger confirmed its claims before a partner's data was erased.")
    return evidence


def _with_sandbox(
    static: Grade, lab: Lab, files: Files, sandbox: Sandbox, quick: bool, pass_mark: float
) -> tuple[Grade, Evidence]:
    not_run = Evidence(False, "The sandbox has not run this patch.")
    if lab.spec.sandbox is None or static.error or any(check.vetoes for check in static.checks):
        return static, not_run
    run = check_patch(lab, files, sandbox, quick=quick)
    if run.verdict == "error":
        return Grade.erred(run.findings[0])._replace(changed_lines=static.changed_lines), not_run
    check = ScoredCheck.worth("sandbox", lab.spec.worth(lab.spec.sandbox), run.findings)
    ran = "patch_does_not_apply" not in run.reasons
    return _joined(static, check, pass_mark), Evidence(
        True, "The sandbox ran this patch."
    ) if ran else not_run


def _joined(graded: Grade, check: ScoredCheck, pass_mark: float) -> Grade:
    failed = (*(graded.failed_gates or ()), *([check.name] if check.missed else []))
    return graded.with_check(check, pass_mark)._replace(failed_gates=failed)


def _stamped(graded: Grade, submission: Submission, evidence: str, note: str) -> Grade:
    return graded._replace(
        ran_on=submission.ran_on,
        failed_gates=graded.failed_gates or (),
        evidence=evidence,
        evidence_note=note,
        submission=submission.id,
        packet_sha256=submission.packet_sha256,
    )

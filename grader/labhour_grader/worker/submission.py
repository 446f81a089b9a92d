"""A submission's verdict: what `labhour check` says, and what only the server can add."""

from pathlib import Path

from labhour_core.catalog import Catalog, Lab
from labhour_core.errors import Refusal, Unchecked
from labhour_core.packets import Files, read_zip
from labhour_core.verdict import Finding, Verdict
from labhour_grader.checking.grading import grade
from labhour_grader.code import check_patch, has_patch
from labhour_grader.witness import Evidence, witness
from labhour_store import Store
from labhour_store.submissions import Submission


def grade_submission(store: Store, catalog: Catalog, sandbox: Path | None, submission: Submission) -> Verdict:
    exercise = store.exercises.get(submission.exercise)
    try:
        lab = catalog.get(exercise.lab)
        files = read_zip(lab, store.submissions.packet(submission.packet_sha256))
    except (Refusal, Unchecked) as cause:
        return ungraded(submission, "lab_unavailable", f"The lab cannot be used: {cause.message}")
    verdict = grade(lab, files, exercise.id, exercise.policy)
    if has_patch(lab):
        verdict, evidence = _with_sandbox(verdict, lab, files, sandbox)
    else:
        # Only what came before the submission, so that a regrade sees what the first grading saw.
        events = store.ledger.of_team(exercise.id, store.exercises.team(exercise.id, submission.student))
        evidence = witness(lab, files, [event for event in events if event.at_ms <= submission.submitted_at])
        if exercise.policy.require_witness and not evidence.witnessed:
            verdict = _joined(verdict, Verdict.of([Finding("not_witnessed", "", evidence.note)]), "witness")
    return _stamped(verdict, submission, evidence, lab.sha256())


def ungraded(submission: Submission, code: str, message: str) -> Verdict:
    return _stamped(Verdict.unchecked(Unchecked(code, message)), submission, Evidence(False, ""), None)


def _with_sandbox(static: Verdict, lab: Lab, files: Files, sandbox: Path | None) -> tuple[Verdict, Evidence]:
    not_run = Evidence(False, "The sandbox has not run this patch.")
    if static.verdict != "pass":
        return static, not_run
    run = check_patch(lab, files, sandbox)
    ran = run.verdict != "error" and "patch_does_not_apply" not in run.reasons
    return _joined(static, run, "sandbox"), Evidence(True, "The sandbox ran this patch.") if ran else not_run


def _joined(first: Verdict, second: Verdict, gate: str) -> Verdict:
    failed = [*first.extra.get("failed_gates", ()), *([gate] if second.verdict == "fail" else [])]
    return first._replace(
        verdict=second.verdict if first.verdict == "pass" else first.verdict,
        findings=first.findings + second.findings,
        warnings=first.warnings + second.warnings,
        extra={**first.extra, **second.extra, "failed_gates": failed},
    )


def _stamped(verdict: Verdict, submission: Submission, evidence: Evidence, lab_sha256: str | None) -> Verdict:
    stamps = {
        "evidence": "witnessed" if evidence.witnessed else "self_reported",
        "evidence_note": evidence.note,
        "submission": submission.id,
        "packet_sha256": submission.packet_sha256,
        "lab_sha256": lab_sha256,
    }
    return verdict._replace(extra={"failed_gates": [], **verdict.extra, **stamps})

"""The RQ job: grade one student's next submission. RQ forks a process for it, which it may ruin."""

import logging
import resource
import sys
import threading
import time
from contextlib import suppress
from functools import cache

from rq.timeouts import JobTimeoutException

from labhour_core.grades import Grade
from labhour_core.limits import GRADING_ATTEMPTS, GRADING_BYTES, GRADING_SECONDS
from labhour_core.settings import Settings
from labhour_grader.checking.grading import lab_mistakes
from labhour_grader.worker.submission import grade_submission, ungraded
from labhour_store import Store, StoreError
from labhour_store.grading import Claim
from labhour_store.labs import Labs
from labhour_store.submissions import Submission

log = logging.getLogger("labhour.grader")

# A sandbox that is only restarting should not cost a student an `error`.
_SANDBOX_PATIENCE_MS = 15_000


@cache
def surroundings() -> tuple[Settings, Store, Labs]:
    """Made once, before RQ forks."""
    settings = Settings.from_env()
    store = Store.open(settings)
    return settings, store, Labs(store, settings.labs, lab_mistakes)


def grade_next(student: str) -> None:
    settings, store, _ = surroundings()
    claim = store.grading.claim(student)
    if claim is None:
        return
    _limit_this_process()
    threading.Thread(target=_hold, args=(store, claim), daemon=True).start()
    submission = store.submissions.get(claim.submission)
    verdict = _attempt(claim, submission).to_verdict()
    no_sandbox = "sandbox_unavailable" in verdict.reasons
    if (
        no_sandbox
        and settings.sandbox_socket
        and store.db.now() < submission.submitted_at + _SANDBOX_PATIENCE_MS
    ):
        store.grading.put_off(claim, 1000)
        return
    store.grading.finish(claim, verdict.to_json(), awaits_sandbox=no_sandbox)
    fields = {"submission": submission.id, "exercise": submission.exercise, "verdict": verdict.verdict}
    log.info("graded", extra={"fields": fields | {"attempt": claim.attempt}})


def _attempt(claim: Claim, submission: Submission) -> Grade:
    settings, store, catalog = surroundings()
    if claim.attempt > GRADING_ATTEMPTS:
        return ungraded(
            submission, "grading_failed", f"The grader died on this packet {GRADING_ATTEMPTS} times."
        )
    try:
        return grade_submission(store, catalog, settings.sandbox_socket, submission)
    except StoreError:
        raise
    except JobTimeoutException:
        return ungraded(submission, "grading_failed", f"Grading took over {GRADING_SECONDS} seconds.")
    except Exception as error:
        log.exception("grading failed", extra={"fields": {"submission": submission.id}})
        return ungraded(submission, "grading_failed", f"The grader stopped with {type(error).__name__}.")


def _limit_this_process() -> None:
    """RQ's own timeout is a Python exception, which cannot interrupt a loop inside a C function."""
    resource.setrlimit(resource.RLIMIT_CPU, (GRADING_SECONDS, GRADING_SECONDS))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (GRADING_BYTES, GRADING_BYTES))


def _hold(store: Store, claim: Claim) -> None:
    """While this process lives. If it dies, the claim lapses and the sweep starts another attempt."""
    for _ in range(GRADING_SECONDS // 2):
        time.sleep(2)
        with suppress(StoreError):
            store.grading.hold(claim)

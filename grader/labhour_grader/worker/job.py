"""The RQ job: grade one student's next submission. RQ forks a process for it, which it may ruin."""

import logging
import resource
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NoReturn

from rq.timeouts import JobTimeoutException

from labhour_core.limits import GRADING_ATTEMPTS, GRADING_BYTES, GRADING_SECONDS
from labhour_core.results.grades import Grade
from labhour_core.settings import Settings
from labhour_grader.checking.grading import lab_mistakes
from labhour_grader.code import TakesLong
from labhour_grader.sandbox import Sandbox
from labhour_grader.worker.submission import grade_submission, ungraded
from labhour_store import Store, StoreError
from labhour_store.work.grading import Hold, Lane
from labhour_store.work.labs import Labs
from labhour_store.work.submissions import Submission

log = logging.getLogger("labhour.grader")

# A sandbox that is only restarting should not cost a student an `error`.
SANDBOX_PATIENCE_MS = 15_000
_RENEW_SECONDS = 2


class OutOfProcessorTime(BaseException):
    """Not an Exception, so that nothing which it interrupts takes it for a fault of its own."""


@cache
def surroundings() -> tuple[Settings, Store, Labs]:
    """Made once, before RQ forks."""
    settings = Settings.from_env()
    store = Store.open(settings)
    return settings, store, Labs(store, settings.labs, lab_mistakes)


def grade_next(student: str, lane: Lane = "quick") -> None:
    _limit_this_process()
    store = surroundings()[1]
    if hold := store.grading.claim(student, lane):
        with holding(store, hold):
            grade_held(hold)


def grade_held(hold: Hold) -> None:
    settings, store, _ = surroundings()
    submission = store.submissions.get(hold.submission)
    try:
        grade = _graded(hold, submission)
    except TakesLong:
        store.grading.pass_on(hold, "slow")
        return
    no_sandbox = "sandbox_unavailable" in grade.reasons and not (submission.ran_on or submission.previewing)
    if (
        no_sandbox
        and settings.sandbox_socket
        and store.db.now() < submission.submitted_at + SANDBOX_PATIENCE_MS
    ):
        store.grading.put_off(hold, 1000)
        return
    store.attempts.finish(hold, grade, awaits_sandbox=no_sandbox)
    fields = {"submission": submission.id, "exercise": submission.exercise, "verdict": grade.verdict}
    log.info("graded", extra={"fields": fields | {"try": hold.tries}})


def _graded(hold: Hold, submission: Submission) -> Grade:
    settings, store, catalog = surroundings()
    if hold.tries > GRADING_ATTEMPTS:
        return ungraded(
            submission, "grading_failed", f"The grader died on this packet {GRADING_ATTEMPTS} times."
        )
    try:
        return grade_submission(
            store, catalog, Sandbox(settings.sandbox_socket), submission, quick=hold.lane == "quick"
        )
    except (StoreError, TakesLong, JobTimeoutException):
        raise
    except OutOfProcessorTime:
        why = f"Grading took over {GRADING_SECONDS} seconds of processor time."
        return ungraded(submission, "grading_failed", why)
    except Exception as error:
        log.exception("grading failed", extra={"fields": {"submission": submission.id}})
        return ungraded(submission, "grading_failed", f"The grader stopped with {type(error).__name__}.")


def _limit_this_process() -> None:
    """By processor time, which a stall does not use. The hard limit ends a loop inside a C function."""

    def out_of_time(*_: object) -> NoReturn:
        signal.signal(signal.SIGXCPU, signal.SIG_IGN)
        raise OutOfProcessorTime

    signal.signal(signal.SIGXCPU, out_of_time)
    resource.setrlimit(resource.RLIMIT_CPU, (GRADING_SECONDS, GRADING_SECONDS + 5))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (GRADING_BYTES, GRADING_BYTES))


@contextmanager
def holding(store: Store, hold: Hold) -> Iterator[None]:
    """Renews the hold meanwhile. If this process dies, it lapses and the sweep starts another try."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(_RENEW_SECONDS):
            with suppress(StoreError):
                store.grading.renew(hold)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()

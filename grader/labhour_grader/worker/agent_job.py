"""The RQ job that runs one episode of a student's agent, and then goes to the back of the line.

So every waiting student gets an episode before anyone gets two. The student's code runs only in the sandbox,
so these jobs need no process of their own, and a worker keeps its worlds loaded from one to the next.
"""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from labhour_core.errors import Refusal
from labhour_core.labs.packets import Files, asked_for, laid_over
from labhour_core.limits import GRADING_ATTEMPTS
from labhour_core.results.verdict import Finding
from labhour_core.settings import Settings
from labhour_episodes.attempt import Ended, Run
from labhour_episodes.episode import Episode
from labhour_episodes.host.pool import Worlds
from labhour_episodes.runner import Order, Ran
from labhour_episodes.scoring import blame_for
from labhour_episodes.steps import Fault
from labhour_grader.agents.relay import Address, AgentRelay, Target
from labhour_grader.agents.running import CROWDED, SandboxRunner, relayed_variables
from labhour_grader.episodes.referee import Begun, Referee, why_wait
from labhour_grader.sandbox import Sandbox
from labhour_grader.worker.job import holding, surroundings
from labhour_sandbox.protocol import Unavailable
from labhour_store import Store, StoreError
from labhour_store.work.exercises import Exercise
from labhour_store.work.grading import Hold
from labhour_store.work.pulse import Service

log = logging.getLogger("labhour.grader")

_LOOK_AGAIN_MS = 2000
# After an error, for each try so far: an outage of a minute should not use up every try.
_BACK_OFF_MS = 3000


@cache
def _worlds() -> Worlds:
    return Worlds()


def run_next(student: str, lane: str = "agent") -> None:
    settings, store, labs = surroundings()
    hold = store.grading.claim(student, "agent")
    if hold is None:
        return
    with holding(store, hold), _unless_removed(store, hold):
        referee = Referee(store, labs, _worlds(), _services(settings))
        try:
            wait = _go_on(referee, hold)
        except Refusal as cause:
            log.warning(cause.message, extra={"fields": {"submission": hold.submission, "code": cause.code}})
            wait = _LOOK_AGAIN_MS if cause.code == "store_unavailable" else 0
            if not wait:
                store.attempts.advance(hold.submission, Ended())  # What was never run makes it an `error`.
        store.grading.put_off(hold, wait) if wait else store.grading.pass_on(hold, "agent")


@contextmanager
def _unless_removed(store: Store, hold: Hold) -> Iterator[None]:
    """A purge may take the attempt away at any step, which is no failure to report."""
    try:
        yield
    except Exception:
        if store.submissions.some([hold.submission]):
            raise


def _services(settings: Settings) -> dict[Service, Address]:
    return {
        "proxy": (settings.proxy_host, settings.proxy_port),
        "tools": (settings.tools_host, settings.tools_port),
    }


def _go_on(referee: Referee, hold: Hold) -> int:
    """Run the attempt's next episode. Returns how many ms to wait."""
    settings, store, labs = surroundings()
    attempt = store.attempts.get(hold.submission)
    if (
        why_wait(store, attempt.exercise, attempt.graded_on)
        or store.grading.sandbox() == "down"
        or not _services_listen(settings)
    ):
        return _LOOK_AGAIN_MS
    referee.settle(attempt, ours=True)  # what a job that died left
    exercise = store.exercises.get(attempt.exercise)
    if not attempt.runs:
        lab = labs.version(exercise.lab, attempt.lab_sha256)
        store.attempts.advance(attempt.id, referee.draw(exercise, lab, attempt.purpose, "server"))
    due = store.attempts.get(attempt.id).next_due()
    files = store.submissions.files(attempt)
    if hold.tries > GRADING_ATTEMPTS or due is None or (begun := referee.next_episode(attempt.id)) is None:
        store.attempts.advance(attempt.id, Ended())
        return 0
    ran = _run(
        referee.episode(store.episodes.get(begun.session_id)), begun, exercise, files, _was_crowded(due)
    )
    grade = referee.end_episode(begun.session_id, ran.ending(), ran.printed)
    fields = {"submission": attempt.id, "session": begun.session_id, "verdict": grade.verdict}
    log.info("ran an episode", extra={"fields": fields})
    return _BACK_OFF_MS * (due.tries + 1) if blame_for(grade) == "stack" else 0


def _services_listen(settings: Settings) -> bool:
    try:
        for address in _services(settings).values():
            socket.create_connection(address, timeout=5).close()
    except OSError:
        return False
    return True


def _run(episode: Episode, begun: Begun, exercise: Exercise, packet: Files, alone: bool) -> Ran:
    settings, lab, untold = surroundings()[0], episode.seeded.lab, []
    sandbox = Sandbox(settings.sandbox_socket)

    def record(fault: Fault) -> None:
        try:
            episode.ledger.add_fault(fault)
        except StoreError:
            untold.append(fault)

    try:
        if lab.spec.agent is None:
            raise Refusal("invalid_lab", "The lab no longer has an [agent] table.")
        with suppress(Unavailable):  # which the run will find too
            sandbox.require_packages(lab)
        # The student's files over the starter. What describes the exercise is the class's own.
        files = laid_over(lab.starter_files(), asked_for(lab, packet))
        files = laid_over(files, lab.exercise_files(exercise.id, exercise.policy))
    except Refusal as cause:
        return Ran(None, stopped=Finding("lab_unavailable", "", cause.message), blame="lab")
    relay = AgentRelay(Target(begun.session_id, begun.api_key, **_services(settings)), record)
    variables = relayed_variables(begun.session_id, begun.prompt)
    order = Order(lab.spec.agent.command, variables, files, lab.spec.agent.seconds)
    ran = SandboxRunner(sandbox, relay, record, alone=alone).run(order)
    for fault in untold:
        episode.ledger.add_fault(fault)
    return ran


def _was_crowded(run: Run) -> bool:
    earlier = surroundings()[1].episodes.find(run.session)
    return earlier is not None and earlier.ending is not None and earlier.ending.cause == CROWDED

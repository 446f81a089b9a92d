"""The RQ job that runs one episode of a student's agent, and then goes to the back of the line.

So every waiting student gets an episode before anyone gets two. The student's code runs only in the sandbox,
so these jobs need no process of their own, and a worker keeps its worlds loaded from one to the next.
"""

import logging
import socket
from contextlib import suppress
from functools import cache, partial

from labhour_core.errors import Refusal
from labhour_core.labs.packets import read_zip
from labhour_core.limits import GRADING_ATTEMPTS
from labhour_core.results.events import CallEvent
from labhour_core.settings import Settings
from labhour_episodes.host.pool import Worlds
from labhour_grader.agents.relay import Address, AgentRelay, Target
from labhour_grader.agents.running import CROWDED, folder_for, run_agent
from labhour_grader.episodes import Referee
from labhour_grader.episodes.presence import note_outages_of
from labhour_grader.worker.job import holding, surroundings
from labhour_store import Store, StoreError
from labhour_store.work.attempts import Attempt, Slot
from labhour_store.work.grading import Hold

log = logging.getLogger("labhour.grader")

_LOOK_AGAIN_MS = 2000
# After an error, for each try so far: an outage of a minute should not use up every try.
_BACK_OFF_MS = 3000


@cache
def _worlds() -> Worlds:
    return Worlds()


def run_next(student: str, lane: str = "agent") -> None:
    settings, store, _ = surroundings()
    hold = store.grading.claim(student, "agent")
    if hold is None:
        return
    with holding(store, hold):
        if not _can_run(settings, store):
            store.grading.put_off(hold, _LOOK_AGAIN_MS)
        elif wait := _go_on(hold):
            store.grading.put_off(hold, wait)
        else:
            store.grading.pass_on(hold, "agent")


def _can_run(settings: Settings, store: Store) -> bool:
    """An episode that is sure to end in `error` is not begun, and so uses up no try."""
    if store.room.switches().paused or store.grading.sandbox() == "down":
        return False
    try:
        for address in _services(settings):
            socket.create_connection(address, timeout=5).close()
    except OSError:
        return False
    return True


def _services(settings: Settings) -> tuple[Address, Address]:
    return (settings.proxy_host, settings.proxy_port), (settings.tools_host, settings.tools_port)


def _go_on(hold: Hold) -> int:
    """Run the attempt's next episode, and end it if that was its last. Returns how many ms to wait."""
    _, store, labs = surroundings()
    referee, wait = Referee(store, labs, _worlds()), 0
    try:
        if hold.tries <= GRADING_ATTEMPTS and _has_due(store, referee, hold.submission):
            wait = _run_episode(referee, store.attempts.get(hold.submission))
            if _has_due(store, referee, hold.submission):
                return wait
    except Refusal as cause:
        log.warning(cause.message, extra={"fields": {"submission": hold.submission, "code": cause.code}})
        if cause.code == "store_unavailable":
            return _LOOK_AGAIN_MS
    # Episodes that were never run make its verdict an `error`.
    store.attempts.end(hold.submission)
    return 0


def _has_due(store: Store, referee: Referee, attempt_id: str) -> bool:
    """Episodes that erred, or whose job died, come up again once the others have run."""
    attempt = store.attempts.get(attempt_id)
    return attempt.is_open and (any(slot.due for slot in attempt.slots) or referee.resume(attempt_id) > 0)


def _run_episode(referee: Referee, attempt: Attempt) -> int:
    settings, store, labs = surroundings()
    exercise = store.exercises.get(attempt.exercise)
    lab = labs.get(exercise.lab)
    uploaded = read_zip(lab, store.submissions.packet(store.submissions.get(attempt.id).packet_sha256))
    slot = next((slot for slot in attempt.slots if slot.due), None)
    if slot is None or (begun := referee.next_episode(attempt.id)) is None:
        return 0
    target = Target(begun.session_id, begun.api_key, *_services(settings))
    relay = AgentRelay(target, partial(_queued_seconds, store, begun.session_id))
    files = folder_for(lab, exercise.id, exercise.policy, uploaded)
    ending = run_agent(
        lab, files, begun.prompt, relay, settings.sandbox_socket, alone=_was_crowded(store, slot)
    )
    note_outages_of(store, *_services(settings))
    graded = referee.end_episode(begun.session_id, *ending)
    fields = {"submission": attempt.id, "session": begun.session_id, "verdict": graded.grade.verdict}
    log.info("ran an episode", extra={"fields": fields})
    return _BACK_OFF_MS * (slot.tries + 1) if graded.grade.error else 0


def _was_crowded(store: Store, slot: Slot) -> bool:
    ending = store.episodes.get(slot.session).ending if slot.session else None
    return ending is not None and ending.ours == CROWDED


def _queued_seconds(store: Store, session_id: str) -> float:
    with suppress(StoreError):
        events = store.episodes.events(store.episodes.get(session_id))
        return sum(event.t_queue_ms for event in events if isinstance(event, CallEvent)) / 1000
    return 0

"""The routes behind `labhour eval`, which take a student's key, and the one that the proxy asks."""

from collections.abc import Sequence
from typing import Any

from flask import Blueprint, Response, request
from pydantic import JsonValue

from labhour_core.course.rehearsal import together
from labhour_core.errors import Refusal
from labhour_core.inputs.tables import Table, validated
from labhour_core.limits import ENVELOPE_BYTES, EPISODE_ANSWER_BYTES, KIB, MIB, MODEL_REQUEST_BYTES
from labhour_core.models.conversation import read_request
from labhour_core.models.conversation.chat import CHAT
from labhour_core.settings import Settings
from labhour_episodes.attempt import Attempt, Ended, KeptWaiting
from labhour_episodes.runner import crash
from labhour_episodes.steps import Ending
from labhour_grader.episodes.referee import Begun, Referee, why_wait
from labhour_store import Store
from labhour_store.people.students import Holder
from labhour_store.refusals import refusal
from labhour_store.work.attempts import unknown_attempt
from labhour_store.work.episodes import unknown_episode
from labhour_store.work.exercises import Exercise
from labhour_store.work.pulse import Pulse
from labhour_tools.worlds import RunningWorlds, StudentLocks
from labhour_web.app import bearer_key, note, read_utf8_json

Json = dict[str, Any]

_ESCAPED = 6  # the bytes that one can become in JSON


class _Beginning(Table):
    envelope: JsonValue = None
    task: str = ""
    again: str = ""
    """An earlier practice episode, in place of a task."""
    replayed: Sequence[int] = ()


class _Totalling(Table):
    sessions: list[str]


class _Ending(Table):
    answer: str = ""
    printed: str | None = None
    """The end of its output, if it wrote no answer."""
    status: int = 0


def _beginning() -> _Beginning:
    return validated(_Beginning, read_utf8_json(ENVELOPE_BYTES + KIB), "invalid_request", "The request")


class _Routes:
    def __init__(
        self, store: Store, settings: Settings, referee: Referee, locks: StudentLocks, pulse: Pulse
    ) -> None:
        self._pulse = pulse
        self._store = store
        self._settings = settings
        self._referee = referee
        self._locks = locks

    def tasks(self, exercise_id: str) -> Json:
        holder = self._holder()
        exercise = self._exercise(holder, exercise_id)
        with self._locks.of(holder.student):
            outline = self._referee.outline(exercise, self._referee.world_of(exercise))
        pass_mark = exercise.policy.pass_mark
        return {"tasks": outline.tasks, "pass_mark": pass_mark, "has_overall": outline.has_overall}

    def practise(self, exercise_id: str) -> Json:
        holder, referee = self._holder(), self._referee
        exercise, given = self._exercise(holder, exercise_id), _beginning()
        with self._locks.of(holder.student):
            if not given.again:
                return self._shown(referee.practise(holder, exercise, given.task, given.envelope))
            earlier = referee.own_practice(holder, exercise, given.again)
            begun = referee.practise_again(holder, exercise, earlier, given.envelope, given.replayed)
        edited = self._store.episodes.get(begun.session_id).lab_sha256 != earlier.lab_sha256
        return self._shown(begun) | {"lab_edited": edited}

    def total(self, exercise_id: str) -> Json:
        holder = self._holder()
        exercise = self._exercise(holder, exercise_id)
        given = validated(_Totalling, read_utf8_json(4 * MIB), "invalid_request", "The request")
        with self._locks.of(holder.student):
            return {"score": self._referee.practice_total(holder, exercise, given.sessions)}

    def end_episode(self, session_id: str) -> Json:
        holder, episode = self._holder(), self._store.episodes.find(session_id)
        if episode is None or (episode.student, episode.ran_on) != (holder.student, "laptop"):
            raise unknown_episode()
        body = read_utf8_json(2 * EPISODE_ANSWER_BYTES * _ESCAPED + KIB)
        told = validated(_Ending, body, "invalid_request", "The request")
        with self._locks.of(holder.student):
            self._pulse.beat()
            ending = Ending(told.answer, crash(told.status))
            return self._referee.end_episode(session_id, ending, told.printed).to_json()

    def hand_in(self, exercise_id: str) -> Json:
        """An attempt of the student's that may go on, and only then a new one."""
        holder, store, referee = self._holder(), self._store, self._referee
        exercise, given = self._exercise(holder, exercise_id), _beginning()
        with self._locks.of(holder.student):
            # Whatever can be refused is refused now, before it costs an attempt.
            lab, graded_on = referee.world_of(exercise), referee.graded_on(exercise)
            referee.opening(holder, exercise, lab, given.envelope, graded=True)
            attempt = earlier = self._taken_up(exercise, holder.student)
            if attempt is None:
                if not exercise.attempts_held:  # One that must wait for a cap starts, so that it is not late.
                    self._refuse_to_wait(why_wait(store, exercise.id, graded_on))
                drawn = referee.draw(exercise, lab)
                started = store.attempts.start(
                    exercise.id, holder.student, "laptop", lab.sha256(), graded_on, drawn=drawn
                )
                attempt = store.attempts.get(started)
        return {
            "id": attempt.id,
            "resumed": earlier is not None,
            "due": sum(run.state == "due" for run in attempt.runs),
            "graded_on": attempt.graded_on or graded_on,
            "seconds_left": ((attempt.finish_by or 0) - store.db.now()) // 1000,
            "attempts_left": store.accounts.attempts_left(exercise, holder.student),
        }

    def _taken_up(self, exercise: Exercise, student: str) -> Attempt | None:
        store, waits = self._store, False
        own = [one for one in store.submissions.of(exercise.id, [student]) if one.ran_on == "laptop"]
        for attempt in (store.attempts.get(one.id) for one in reversed(own)):
            if attempt.phase == "grading" and attempt.regrading:
                continue
            if attempt.phase == "grading" or (attempt.work and not attempt.is_in_time(store.db.now())):
                raise refusal("attempt_running")
            if attempt.is_in_time(store.db.now()):
                self._referee.settle(attempt, ours=False)
                if (attempt := self._referee.resume(store.attempts.get(attempt.id))).work:
                    return attempt
            waits |= attempt.grade is not None and attempt.grade.score is None
        if waits and store.accounts.attempts_left(exercise, student) == 0:
            raise refusal("attempt_with_staff")
        return None

    def _refuse_to_wait(self, why: str | None) -> None:
        if why:
            code = "class_paused" if self._store.room.switches().paused else "attempt_waiting"
            raise Refusal(code, f"The attempt must wait, since {why}. That costs you nothing.", 503)

    def next_episode(self, attempt_id: str) -> Json:
        holder = self._holder()
        attempt, given = self._attempt(holder, attempt_id), _beginning()
        if attempt.next_due() and (why := why_wait(self._store, attempt.exercise, attempt.graded_on)):
            self._store.attempts.advance(attempt.id, KeptWaiting())
            self._refuse_to_wait(why)
        with self._locks.of(holder.student):
            begun = self._referee.next_episode(attempt.id, holder, given.envelope)
        return self._shown(begun) if begun else {}

    def end_attempt(self, attempt_id: str) -> Json:
        attempt = self._attempt(self._holder(), attempt_id)
        if attempt.is_in_time(self._store.db.now()):  # Or else the grader ends it, and says why.
            self._store.attempts.advance(attempt.id, Ended())
        return {}

    def _holder(self) -> Holder:
        holder = self._store.students.holder(bearer_key())
        note(student=holder.student)
        return holder

    def _exercise(self, holder: Holder, exercise_id: str) -> Exercise:
        exercise = self._store.exercises.find(exercise_id)
        if exercise is None or not together(exercise, holder.student):
            raise Refusal("unknown_exercise", "No exercise has that id. `labhour status` lists them.", 404)
        self._store.windows.refuse_early(exercise, holder.student)
        return exercise

    def _attempt(self, holder: Holder, attempt_id: str) -> Attempt:
        attempt = self._store.attempts.get(attempt_id)
        if (attempt.student, attempt.ran_on) != (holder.student, "laptop"):
            raise unknown_attempt()
        return attempt

    def _shown(self, begun: Begun) -> Json:
        return begun._asdict() | self._settings.session_urls(begun.session_id, request.host)


def episode_routes(
    store: Store,
    settings: Settings,
    referee: Referee,
    locks: StudentLocks,
    running: RunningWorlds,
    pulse: Pulse,
) -> Blueprint:
    routes, views = (
        Blueprint("episodes", __name__, url_prefix="/v1"),
        _Routes(store, settings, referee, locks, pulse),
    )
    routes.get("/exercises/<exercise_id>/tasks")(views.tasks)
    routes.post("/exercises/<exercise_id>/episodes")(views.practise)
    routes.post("/exercises/<exercise_id>/total")(views.total)
    routes.post("/exercises/<exercise_id>/attempts")(views.hand_in)
    routes.post("/attempts/<attempt_id>/episodes")(views.next_episode)
    routes.post("/attempts/<attempt_id>/end")(views.end_attempt)
    routes.post("/episodes/<session_id>/end")(views.end_episode)

    @routes.post("/episodes/<session_id>/script")
    def scripted_answer(session_id: str) -> Json:
        ask = running.script_for(session_id, bearer_key())
        answer, tools = ask(read_request(read_utf8_json(MODEL_REQUEST_BYTES * _ESCAPED), CHAT))
        return {"text": answer.text, "calls": answer.calls, "tools": tools}

    @routes.after_request
    def holds_keys(reply: Response) -> Response:
        reply.headers["Cache-Control"] = "no-store"
        return reply

    return routes

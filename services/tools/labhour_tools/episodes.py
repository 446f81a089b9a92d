"""The routes behind `labhour eval`, which take a student's key, and the one that the proxy asks."""

from typing import Any

from flask import Blueprint, Response, request
from pydantic import JsonValue

from labhour_core.course.rehearsal import together
from labhour_core.errors import Refusal
from labhour_core.inputs.tables import Table, validated
from labhour_core.limits import ENVELOPE_BYTES, EPISODE_ANSWER_BYTES, KIB, MODEL_REQUEST_BYTES
from labhour_core.models.conversation import read_request
from labhour_core.settings import Settings
from labhour_grader.episodes import Begun, Referee
from labhour_grader.episodes.presence import note_outages_of
from labhour_store import Store
from labhour_store.people.students import Holder
from labhour_store.work.attempts import Attempt, unknown_attempt
from labhour_store.work.episodes import unknown_episode
from labhour_store.work.exercises import Exercise
from labhour_tools.worlds import RunningWorlds, StudentLocks
from labhour_web.app import bearer_key, note, read_utf8_json

Json = dict[str, Any]

_ESCAPED = 6  # the bytes that one can become in JSON


class _Beginning(Table):
    envelope: JsonValue = None
    task: str = ""


class _Ending(Table):
    answer: str


def _beginning() -> _Beginning:
    return validated(_Beginning, read_utf8_json(ENVELOPE_BYTES + KIB), "invalid_request", "The request")


class _Routes:
    def __init__(self, store: Store, settings: Settings, referee: Referee, locks: StudentLocks) -> None:
        self._store = store
        self._settings = settings
        self._referee = referee
        self._locks = locks

    def tasks(self, exercise_id: str) -> Json:
        holder = self._holder()
        exercise = self._exercise(holder, exercise_id)
        with self._locks.of(holder.student):
            return {"tasks": self._referee.tasks(exercise), "pass_mark": exercise.policy.pass_mark}

    def practise(self, exercise_id: str) -> Json:
        holder = self._holder()
        exercise, given = self._exercise(holder, exercise_id), _beginning()
        with self._locks.of(holder.student):
            return self._shown(self._referee.practise(holder, exercise, given.task, given.envelope))

    def end_episode(self, session_id: str) -> Json:
        holder, episode = self._holder(), self._store.episodes.find(session_id)
        if episode is None or (episode.student, episode.ran_on) != (holder.student, "laptop"):
            raise unknown_episode()
        body = read_utf8_json(EPISODE_ANSWER_BYTES * _ESCAPED + KIB)
        answer = validated(_Ending, body, "invalid_request", "The request").answer
        if episode.ending is None:
            note_outages_of(self._store, (self._settings.proxy_host, self._settings.proxy_port))
        with self._locks.of(holder.student):
            return self._referee.end_episode(session_id, answer).to_json()

    def hand_in(self, exercise_id: str) -> Json:
        """The student's last attempt, while that has anything to run, and only then a new one."""
        holder, attempts = self._holder(), self._store.attempts
        exercise, given = self._exercise(holder, exercise_id), _beginning()
        with self._locks.of(holder.student):
            # Whatever can be refused is refused now, before it costs an attempt.
            tasks = self._referee.tasks(exercise)
            envelope = self._referee.envelope(exercise, given.envelope)
            self._store.sessions.check(holder.student, envelope, even_closed=True)
            last = attempts.last_on_laptop(exercise.id, holder.student)
            resumed = last is not None and (last.is_open or self._referee.is_owed_a_run(last))
            attempt_id = (
                last.id if last and resumed else attempts.start(exercise.id, holder.student, "laptop")
            )
            attempts.draw(attempt_id, tasks, exercise.policy.repeats)
            due = self._referee.resume(attempt_id)
        left = self._store.accounts.get(exercise.id, holder.student).attempts_left(exercise.policy)
        return {"id": attempt_id, "resumed": resumed, "due": due, "attempts_left": left}

    def next_episode(self, attempt_id: str) -> Json:
        holder = self._holder()
        attempt, given = self._attempt(holder, attempt_id), _beginning()
        with self._locks.of(holder.student):
            begun = self._referee.next_episode(attempt.id, holder, given.envelope)
        return self._shown(begun) if begun else {}

    def end_attempt(self, attempt_id: str) -> Json:
        self._store.attempts.end(self._attempt(self._holder(), attempt_id).id)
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
    store: Store, settings: Settings, referee: Referee, locks: StudentLocks, running: RunningWorlds
) -> Blueprint:
    routes, views = (
        Blueprint("episodes", __name__, url_prefix="/v1"),
        _Routes(store, settings, referee, locks),
    )
    routes.get("/exercises/<exercise_id>/tasks")(views.tasks)
    routes.post("/exercises/<exercise_id>/episodes")(views.practise)
    routes.post("/exercises/<exercise_id>/attempts")(views.hand_in)
    routes.post("/attempts/<attempt_id>/episodes")(views.next_episode)
    routes.post("/attempts/<attempt_id>/end")(views.end_attempt)
    routes.post("/episodes/<session_id>/end")(views.end_episode)

    @routes.post("/episodes/<session_id>/script")
    def scripted_answer(session_id: str) -> Json:
        ask = running.script_for(session_id, bearer_key())
        answer, tools = ask(read_request(read_utf8_json(MODEL_REQUEST_BYTES * _ESCAPED)))
        return {"text": answer.text, "calls": answer.calls, "tools": tools}

    @routes.after_request
    def holds_keys(reply: Response) -> Response:
        reply.headers["Cache-Control"] = "no-store"
        return reply

    return routes

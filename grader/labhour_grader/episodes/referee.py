"""Begins and ends episodes: for laptops, in the tool server, and for the server's own runs, in the grader."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip
from labhour_core.labs.catalog import Lab
from labhour_core.results.grades import Grade, GradedOn, RanOn
from labhour_core.transcripts.recording import ServedTool
from labhour_episodes.attempt import Attempt, Drawn, Purpose, Resumed, Run, Scored, Unpaid
from labhour_episodes.drawing import drawn, tasks_for
from labhour_episodes.episode import Episode, refusal_for
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Outline, Seeded, WorldFault
from labhour_episodes.scoring import BEFORE_THE_FAULT, UNFINISHED, Marked, blame_for
from labhour_episodes.steps import Ending, interrupted
from labhour_store import Store
from labhour_store.blobs.transcripts import OPENING, Whose
from labhour_store.keys import Opened
from labhour_store.people.students import Holder
from labhour_store.work.episodes import LabFailure, Opening, StoredEpisode
from labhour_store.work.exercises import Exercise
from labhour_store.work.labs import Labs
from labhour_store.work.pulse import Service, note_absence
from labhour_store.work.steps import Replayed
from labhour_web.health import answers

_ANSWER_SECONDS = 30
_HELD = {
    "class_budget_exhausted": "the class's budget for this exercise is spent, and staff have been told",
    "course_budget_exhausted": "the course's budget is spent, and staff have been told",
    "removal": "its exercise is being removed",
}


class Begun(NamedTuple):
    session_id: str
    api_key: str
    prompt: str


def why_wait(store: Store, exercise_id: str, graded_on: GradedOn | None) -> str | None:
    """An episode that is sure to end in `error` is not begun, and so uses no try."""
    switches = store.room.switches()
    if switches.paused:
        return "the room is paused"
    if graded_on == "live" and (switches.fixture_only or not store.room.has_live()):
        return "it is graded on a live model, and none is switched on"
    exercise = store.exercises.find(exercise_id)
    if exercise and exercise.attempts_held:
        return _HELD[exercise.attempts_held]
    return None


def outline_for(exercise: Exercise, lab: Lab, labs: Labs, worlds: Worlds) -> Outline:
    outline = worlds.outline(lab)
    if not (exercise.tasks_of and labs.is_built_in(exercise.lab)):
        return outline
    earlier = worlds.outline(labs.version(exercise.lab, exercise.tasks_of)).tasks
    return outline._replace(tasks=tuple(task for task in outline.tasks if task in earlier), hidden=())


class Referee:
    def __init__(
        self, store: Store, labs: Labs, worlds: Worlds, services: Mapping[Service, tuple[str, int]] = {}
    ) -> None:
        """The other `services` that an agent uses are asked for their faults before its episode ends."""
        self._store = store
        self._labs = labs
        self._worlds = worlds
        self._services = services

    def world_of(self, exercise: Exercise) -> Lab:
        lab = self._labs.get(exercise.lab)
        if not lab.is_world:
            message = f"{exercise.id} has no tasks: it grades files. Use `labhour run` and `labhour submit`."
            raise Refusal("not_a_world", message)
        return lab

    def outline(self, exercise: Exercise, lab: Lab) -> Outline:
        """With the tasks that this exercise has."""
        try:
            return outline_for(exercise, lab, self._labs, self._worlds)
        except WorldFault as fault:
            self._store.episodes.note_failure(exercise.id, LabFailure("", "", fault.detail))
            raise refusal_for(fault.cause) from None

    def tasks(self, exercise: Exercise, lab: Lab) -> tuple[str, ...]:
        """The public ones."""
        return self.outline(exercise, lab).tasks

    def draw(
        self, exercise: Exercise, lab: Lab, purpose: Purpose = "grade", ran_on: RanOn = "laptop"
    ) -> Drawn:
        """New work is what makes an exercise follow a lab that has gained or lost its hidden tasks."""
        outline = self.outline(exercise, lab)
        differs = purpose == "grade" and bool(outline.hidden) != exercise.has_hidden
        if differs and lab.sha256() == self._labs.get(lab.name).sha256():
            self._store.exercises.note_hidden(exercise.id, bool(outline.hidden))
        secret = self._store.exercises.final_secret(exercise.id) if purpose == "final" else None
        return drawn(tasks_for(purpose, ran_on, outline, exercise.policy), outline, secret)

    def overall(self, exercise: Exercise, lab: Lab, episodes: Sequence[Grade]) -> float | None:
        """By the lab's `@world.score`, if it has one. If that fails, by the lab's latest version."""
        try:
            if not self._worlds.outline(lab).has_overall:
                return None
            return self._worlds.overall(lab, [self._with_whole_answer(each) for each in episodes])
        except WorldFault as fault:
            self._store.episodes.note_failure(exercise.id, LabFailure("", "", fault.detail))
            if (latest := self._labs.get(exercise.lab)).sha256() == lab.sha256():
                raise
            return self.overall(exercise, latest, episodes)

    def _with_whole_answer(self, episode: Grade) -> Grade:
        stored = self._store.episodes.find(episode.session or "")
        return episode._replace(answer=stored.ending.answer) if stored and stored.ending else episode

    def opening(
        self, holder: Holder, exercise: Exercise, lab: Lab, own: Any = None, *, graded: bool
    ) -> Opening:
        """With the student's `own` envelope, for this exercise whichever it names, or else the lab's."""
        usual = lab.spec.envelope.under(exercise.id, exercise.policy)
        envelope = (
            usual if own is None else own | {"exercise_id": exercise.id} if isinstance(own, dict) else own
        )
        self._store.sessions.check(holder.student, envelope, even_closed=graded)
        return Opening(holder, envelope)

    def practise(self, holder: Holder, exercise: Exercise, task: str, envelope: Any = None) -> Begun:
        """An episode on a fresh seed, which changes no grade."""
        lab = self.world_of(exercise)
        self._require_public(exercise, lab, task)
        opening = self.opening(holder, exercise, lab, envelope, graded=False)
        return self._begin(self._store.episodes.practise(opening, task, secrets.randbits(128), lab.sha256()))

    def practise_again(
        self, holder: Holder, exercise: Exercise, earlier: StoredEpisode, envelope: Any, places: Sequence[int]
    ) -> Begun:
        """On the seed of what `own_practice` gave. Its model calls at those `places` count as made."""
        lab, episodes = self.world_of(exercise), self._store.episodes
        self._require_public(exercise, lab, earlier.task)
        opening = self.opening(holder, exercise, lab, envelope, graded=False)
        replayed = Replayed(earlier.id, places) if places else None
        if replayed:
            replies = episodes.ledger(earlier.id).replies_of(replayed)
            used = {
                "max_turns": sum(reply.turn for reply in replies),
                "local_token_budget": sum(reply.tokens for reply in replies),
            }
            left = {limit: max(opening.envelope[limit] - used[limit], 0) for limit in used}
            opening = opening._replace(envelope=opening.envelope | left)
        return self._begin(episodes.practise(opening, earlier.task, earlier.seed, lab.sha256(), replayed))

    def own_practice(self, holder: Holder, exercise: Exercise, session_id: str) -> StoredEpisode:
        """One refusal serves for all else, so that it tells nothing of what else there is."""
        found = self._store.episodes.find(session_id)
        if not found or found.attempt or (found.student, found.exercise) != (holder.student, exercise.id):
            message = (
                f"That is no practice episode of your own in {exercise.id}. "
                "The values of an attempt, or of a partner, cannot be practised on."
            )
            raise Refusal("unknown_episode", message, 404)
        return found

    def practice_total(self, holder: Holder, exercise: Exercise, sessions: Sequence[str]) -> float | None:
        """What the lab's `@world.score` makes of these episodes, if it has one."""
        lab = self.world_of(exercise)
        found = (self.own_practice(holder, exercise, one).grade for one in dict.fromkeys(sessions))
        grades = [grade for grade in found if grade and not grade.error]
        if not grades or len(grades) < len(sessions):
            raise Refusal("invalid_request", "Name one or more episodes that have a score, each once.")
        try:
            return self.overall(exercise, lab, grades)
        except WorldFault as fault:
            raise refusal_for(fault.cause) from None

    def next_episode(
        self, attempt_id: str, holder: Holder | None = None, envelope: Any = None
    ) -> Begun | None:
        """One of those that are due. The server's own runs have no holder, and the lab's envelope."""
        store = self._store
        while run := (attempt := store.attempts.get(attempt_id)).next_due():
            if not attempt.is_in_time(store.db.now()):
                break
            exercise = store.exercises.get(attempt.exercise)
            lab = self._labs.version(exercise.lab, run.lab_sha256)
            opening = self.opening(
                holder or Holder(attempt.student, ""), exercise, lab, envelope, graded=True
            )
            graded_on = attempt.graded_on or self.graded_on(exercise)
            if opened := store.episodes.begin_run(opening, attempt, run, graded_on):
                with suppress(_NotMade):
                    return self._begin(opened)
        return None

    def graded_on(self, exercise: Exercise) -> GradedOn:
        return exercise.grades_on(self._store.room.has_live())

    def episode(self, stored: StoredEpisode, lab: Lab | None = None) -> Episode:
        """It keeps the version of its lab that it began on, unless it is to be scored under another."""
        lab = lab or self._labs.version(self._store.exercises.get(stored.exercise).lab, stored.lab_sha256)
        return Episode(
            self._worlds, Seeded(lab, stored.task, stored.seed), self._store.episodes.ledger(stored.id)
        )

    def end_episode(self, session_id: str, ending: Ending, printed: str | None = None) -> Grade:
        """Close the episode and score it. To do so again gives the first result."""
        episodes = self._store.episodes
        stored = episodes.get(session_id)
        if stored.ending is None:
            # A service puts its faults on record before it answers.
            for service, address in self._services.items():
                if not answers(*address, _ANSWER_SECONDS):
                    note_absence(self._store.db, service, session_id)
            self.episode(stored).end(ending, printed)
            stored = episodes.get(session_id)
        if stored.grade is None:
            episodes.grade(stored, *self.marked(stored))
        grade = episodes.get(session_id).grade
        assert grade is not None
        if stored.attempt:
            if blame_for(grade) == "stack" and self._store.spending.was_unpaid(session_id):
                self._store.attempts.advance(stored.attempt, Unpaid(session_id))
            crashed = grade.crashed and not grade.spent  # Most agents raise when a limit is reached.
            self._store.attempts.advance(stored.attempt, Scored(session_id, blame_for(grade), crashed))
        return grade

    def marked(self, stored: StoredEpisode, lab: Lab | None = None) -> Marked:
        """Nothing is stored."""
        earlier, policy = stored.grade, self._store.exercises.get(stored.exercise).policy
        unharmed = earlier is not None and not earlier.error and BEFORE_THE_FAULT not in earlier.warnings
        marked = self.episode(stored, lab).score(policy.pass_mark, unharmed=unharmed)
        return marked._replace(grade=marked.grade._replace(session=stored.id, hidden=stored.hidden or None))

    def settle(self, attempt: Attempt, *, ours: bool) -> None:
        """End and score the episodes that were left running, by a fault of `ours` or by their student."""
        left = Ending(cause=UNFINISHED)
        if ours:
            left = Ending(cause=interrupted("The class's server was away or busy").cause, blame="stack")
        for run in attempt.runs:
            if run.state == "running":
                self.end_episode(run.session, left)

    def resume(self, attempt: Attempt) -> Attempt:
        """What the lab spoiled is scored under its new version if it can be, and else is due again."""
        lab = self._labs.get(self._store.exercises.get(attempt.exercise).lab)
        for run in attempt.runs:
            if (run.state, run.blame) == ("erred", "lab") and run.lab_sha256 != lab.sha256():
                self._mend(attempt, run, lab)
        return self._store.attempts.advance(attempt.id, Resumed(lab.sha256()))

    def _require_public(self, exercise: Exercise, lab: Lab, task: str) -> None:
        if task not in (tasks := self.tasks(exercise, lab)):
            known = clip(", ".join(tasks), 500)
            raise Refusal("unknown_task", f"This lab has no such task. It has: {known}.", 404)

    def _mend(self, attempt: Attempt, run: Run, lab: Lab) -> None:
        stored = self._store.episodes.get(run.session)
        if not (marked := self.marked(stored, lab)).grade.error:
            self._store.episodes.grade(stored, *marked, regrade=True)
            self._store.attempts.advance(attempt.id, Scored(run.session, None))

    def _begin(self, opened: Opened) -> Begun:
        stored = self._store.episodes.get(opened.session_id)
        episode = self.episode(stored)
        try:
            prompt = episode.begin()
            if self._store.exercises.get(stored.exercise).policy.record == "full":
                # What the agent is given besides the model's replies, which a replay must give it too.
                given = {
                    "prompt": prompt,
                    "tools": [tool.model_dump() for tool in ServedTool.of(episode.tools())],
                }
                whose = Whose(stored.exercise, stored.student, stored.id, stored.attempt is not None)
                self._store.transcripts.record(whose, given, entry_id=OPENING)
        except Refusal as refusal:
            self.end_episode(stored.id, Ending())
            raise _NotMade(refusal.code, refusal.message, refusal.status) from None
        return Begun(*opened, prompt)


class _NotMade(Refusal):
    """The task could not be set up, so its episode has ended in an `error`."""

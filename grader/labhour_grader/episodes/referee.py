"""Begins and ends episodes: for laptops, in the tool server, and for the server's own runs, in the grader."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Lab
from labhour_core.limits import EPISODE_ANSWER_BYTES
from labhour_core.results.grades import GradedEpisode
from labhour_core.results.verdict import Finding
from labhour_core.transcripts.recording import ServedTool
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Seeded, WorldFault
from labhour_grader.episodes.scoring import UNFINISHED, WORLD_FAILED, score
from labhour_store import Store
from labhour_store.blobs.transcripts import OPENING, Whose
from labhour_store.people.students import Holder
from labhour_store.work.attempts import Attempt, Slot
from labhour_store.work.episodes import Draw, Episode, EpisodeEnding, Fault, Place
from labhour_store.work.exercises import Exercise
from labhour_store.work.labs import Labs

_LOST = Finding("episode_interrupted", "", "The server stopped while it ran this episode.")


class Begun(NamedTuple):
    session_id: str
    api_key: str
    prompt: str


class Referee:
    """A world's fault is kept for staff. It comes out as an `error` grade, or else as `world_failed`."""

    def __init__(self, store: Store, labs: Labs, worlds: Worlds) -> None:
        self._store = store
        self._labs = labs
        self._worlds = worlds

    def tasks(self, exercise: Exercise) -> tuple[str, ...]:
        lab = self._labs.get(exercise.lab)
        if not lab.spec.is_world:
            message = f"{exercise.id} has no tasks: it grades files. Use `labhour run` and `labhour submit`."
            raise Refusal("not_a_world", message)
        try:
            return self._worlds.outline(lab).tasks
        except WorldFault as fault:
            raise self.blame_world(exercise.id, Fault("", "", fault.detail)) from None

    def envelope(self, exercise: Exercise, own: Any = None) -> Any:
        """The student's own, for this exercise whichever it names, or else the lab's."""
        if own is None:
            return self._labs.get(exercise.lab).spec.envelope.under(exercise.id, exercise.policy)
        return own | {"exercise_id": exercise.id} if isinstance(own, dict) else own

    def practise(self, holder: Holder, exercise: Exercise, task: str, envelope: Any = None) -> Begun:
        """An episode on a fresh seed, which changes no grade."""
        if task not in (tasks := self.tasks(exercise)):
            raise Refusal("unknown_task", f"This lab has no such task. It has: {', '.join(tasks)}.", 404)
        envelope = self.envelope(exercise, envelope)
        self._store.sessions.check(holder.student, envelope)
        lab, draw = self._labs.get(exercise.lab), Draw.fresh(task)
        try:
            prompt = self._worlds.prompt(Seeded(lab, *draw))
        except WorldFault as fault:
            raise self.blame_world(exercise.id, Fault(task, "", fault.detail)) from None
        opened = self._store.episodes.begin(holder, envelope, draw, lab.sha256())
        assert opened is not None
        self._record_opening(exercise, lab, Whose(exercise.id, holder.student, opened.session_id), prompt)
        return Begun(*opened, prompt)

    def resume(self, attempt_id: str) -> int:
        """Take an attempt up, at its start or later. Returns how many of its episodes are now due.

        Episodes that were left running are ended. Those that erred are due again, while they have tries left.
        """
        attempt = self._store.attempts.get(attempt_id)
        if not attempt.slots:
            exercise = self._store.exercises.get(attempt.exercise)
            self._store.attempts.draw(attempt_id, self.tasks(exercise), exercise.policy.repeats)
            attempt = self._store.attempts.get(attempt_id)
        if not attempt.is_open and not self.is_owed_a_run(attempt):
            return 0
        self._store.attempts.reopen(attempt_id, self._to_run_again(attempt))
        return sum(slot.due for slot in self._store.attempts.get(attempt_id).slots)

    def is_owed_a_run(self, attempt: Attempt) -> bool:
        """Whether an attempt that has ended has episodes that a fault of ours kept from a score."""
        never_run = not attempt.slots or any(slot.session is None for slot in attempt.slots)
        return (attempt.owes_every_run and never_run) or bool(self._to_run_again(attempt))

    def next_episode(
        self, attempt_id: str, holder: Holder | None = None, envelope: Any = None
    ) -> Begun | None:
        """One of those that are due. The server's own runs have no holder, and the lab's envelope."""
        attempt = self._store.attempts.get(attempt_id)
        exercise = self._store.exercises.get(attempt.exercise)
        envelope = self.envelope(exercise, envelope)
        self._store.sessions.check(attempt.student, envelope, even_closed=True)
        holder = holder or Holder(attempt.student, "")
        for slot in attempt.slots if attempt.is_open else ():
            if slot.due and (begun := self._begin(holder, envelope, exercise, attempt, slot)):
                return begun
        return None

    def end_episode(
        self,
        session_id: str,
        answer: str,
        ours: Finding | None = None,
        theirs: Finding | None = None,
        extra: Mapping[str, Any] | None = None,
    ) -> GradedEpisode:
        """Close the episode and score it. To do so again gives the first result."""
        kept = answer.encode(errors="replace")[:EPISODE_ANSWER_BYTES].decode(errors="ignore")
        episode = self._store.episodes.end(session_id, EpisodeEnding(kept, ours, theirs, extra or {}))
        exercise = self._store.exercises.get(episode.exercise)
        if episode.stored_grade is None:
            lab = self._labs.version(exercise.lab, episode.lab_sha256)
            self._store.episodes.grade(
                episode, *score(self._store, self._worlds, lab, episode, exercise.policy)
            )
        graded = self._store.episodes.get(session_id).graded(exercise.policy.pass_mark)
        assert graded is not None
        return graded

    def settled(self, attempt: Attempt, session_id: str) -> GradedEpisode:
        """The grade of an attempt's episode, which is ended if it was left running."""
        if attempt.ran_on == "server":
            return self.end_episode(session_id, "", ours=_LOST)
        return self.end_episode(session_id, "", theirs=UNFINISHED)

    def seeded(self, lab_name: str, episode: Episode) -> Seeded:
        """An episode keeps the version of its lab that it began on."""
        return Seeded(self._labs.version(lab_name, episode.lab_sha256), *episode.draw)

    def blame_world(self, exercise_id: str, fault: Fault) -> Refusal:
        """Keep the fault for staff, spoil the episode that it names, and give what a student is told."""
        self._store.episodes.note_fault(exercise_id, fault, spoils=bool(fault.session))
        return world_failed()

    def _to_run_again(self, attempt: Attempt) -> list[Slot]:
        graded = [(slot, self.settled(attempt, slot.session)) for slot in attempt.slots if slot.session]
        return [slot for slot, episode in graded if episode.grade.error and slot.tries < attempt.most_tries]

    def _begin(
        self, holder: Holder, envelope: Any, exercise: Exercise, attempt: Attempt, slot: Slot
    ) -> Begun | None:
        """None if another has taken the slot, or if its task cannot be made, which is a try that erred."""
        lab: Lab = self._labs.get(exercise.lab)
        prompt, failure = "", None
        try:
            prompt = self._worlds.prompt(Seeded(lab, *slot.draw))
        except WorldFault as fault:
            failure = fault.detail
        place = Place(attempt.id, slot.number)
        opened = self._store.episodes.begin(holder, envelope, slot.draw, lab.sha256(), place)
        if opened and failure:
            self.blame_world(exercise.id, Fault(slot.draw.task, opened.session_id, failure))
            self.end_episode(opened.session_id, "")
        elif opened:
            self._record_opening(
                exercise, lab, Whose(exercise.id, holder.student, opened.session_id, True), prompt
            )
        return Begun(*opened, prompt) if opened and not failure else None

    def _record_opening(self, exercise: Exercise, lab: Lab, whose: Whose, prompt: str) -> None:
        """What the agent is given besides the model's replies, which a replay must give it too."""
        if exercise.policy.record == "full":
            with suppress(WorldFault):
                tools = [tool.model_dump() for tool in ServedTool.of(self._worlds.outline(lab).tools)]
                self._store.transcripts.record(whose, {"prompt": prompt, "tools": tools}, entry_id=OPENING)


def world_failed() -> Refusal:
    return Refusal(WORLD_FAILED.code, f"{WORLD_FAILED.message} Tell the instructor.", 500, retry=False)

"""An attempt's grade: from its episodes as they were scored, or from scoring them again."""

from labhour_core.labs.catalog import Lab
from labhour_core.results.grades import Grade
from labhour_core.results.verdict import Finding
from labhour_episodes.attempt import Attempt
from labhour_episodes.gathering import gathered
from labhour_episodes.host.pool import Worlds
from labhour_grader.episodes.referee import Referee
from labhour_store import Store
from labhour_store.work.labs import Labs


def grade_attempt(store: Store, labs: Labs, attempt_id: str) -> Grade:
    """It runs no agent and no model."""
    attempt = store.attempts.get(attempt_id)
    exercise, version = store.exercises.get(attempt.exercise), attempt.lab_sha256
    with Worlds() as worlds:
        referee = Referee(store, labs, worlds)
        cut_off = attempt.hindered and not attempt.is_in_time(store.db.now())
        referee.settle(attempt, ours=attempt.ran_on == "server" or cut_off)
        attempt = store.attempts.get(attempt_id)
        grade = _gathered(store, attempt, exercise.policy.pass_mark)
        if attempt.regrading:
            lab = labs.get(exercise.lab)
            # A rerun that erred has other runs than the grade that stands.
            [(_, standing)] = store.submissions.gradings(attempt.id, -1)
            grade = grade if standing.error else standing
            tasks = referee.tasks(exercise, lab)
            grade, version = (
                _rescored(store, referee, lab, tasks, grade, exercise.policy.pass_mark),
                lab.sha256(),
            )
    return grade._replace(graded_on=attempt.graded_on, lab_sha256=version)


def _gathered(store: Store, attempt: Attempt, pass_mark: float) -> Grade:
    stored = (store.episodes.get(run.session) for run in attempt.runs if run.session)
    return gathered(attempt, {one.id: one.grade for one in stored if one.grade}, pass_mark, store.db.now())


def _rescored(
    store: Store, referee: Referee, lab: Lab, tasks: tuple[str, ...], before: Grade, pass_mark: float
) -> Grade:
    """All or none: an `error`, if an episode that had a score cannot be given one now."""
    episodes, mended = [], []
    for earlier in before.episodes:
        if earlier.task not in tasks:
            message = f"The lab no longer has the task {earlier.task}, which is in this attempt."
            return Grade.erred(Finding("task_missing", earlier.task or "", message))
        stored = store.episodes.find(earlier.session or "")
        marked = referee.marked(stored, lab) if stored else None
        if marked and marked.grade.error and not earlier.error:
            return Grade.erred(_in_a_regrade(marked.grade))
        if stored and marked and not marked.grade.error:
            mended.append((stored, marked))
        episodes.append(marked.grade if marked and not marked.grade.error else earlier)
    for stored, marked in mended:
        store.episodes.grade(stored, *marked, regrade=True)
    grade = Grade.of(episodes=episodes, pass_mark=pass_mark)
    return before._replace(episodes=grade.episodes) if grade.error or not episodes else grade


def _in_a_regrade(episode: Grade) -> Finding:
    """Worded for staff, who asked for it, and safe for the student, who reads it too."""
    assert episode.error
    cause = (
        "the lab's code fails" if episode.error.code == "world_failed" else episode.error.message.rstrip(".")
    )
    message = f"In the task {episode.task}, under the lab as it is now: {cause}."
    return Finding(episode.error.code, episode.task or "", message)

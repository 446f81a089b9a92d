"""An attempt's grade: from its episodes as they were scored, or from scoring them again."""

from functools import partial

from labhour_core.labs.catalog import Lab
from labhour_core.results.grades import Grade
from labhour_core.results.verdict import Finding
from labhour_episodes.gathering import gathered, total
from labhour_episodes.host.pool import Worlds
from labhour_grader.episodes.referee import Referee
from labhour_store import Store
from labhour_store.work.exercises import Exercise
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
        lab = labs.version(exercise.lab, version) if attempt.runs else labs.get(exercise.lab)
        stored = (store.episodes.get(run.session) for run in attempt.runs if run.session)
        scored = {one.id: one.grade for one in stored if one.grade}
        overall = partial(referee.overall, exercise, lab)
        grade = gathered(attempt, scored, exercise.policy.pass_mark, store.db.now(), overall)
        if attempt.regrading and not attempt.is_returned:
            lab = labs.get(exercise.lab)
            # After a rerun that erred or was undone, the runs are not those of the grade that stands.
            [(_, standing)] = store.submissions.gradings(attempt.id, -1)
            before = grade if standing.error else standing
            grade = _rescored(store, referee, exercise, lab, before, keep=not attempt.previewing)
            version = lab.sha256()
    return grade._replace(graded_on=attempt.graded_on, lab_sha256=version)


def _rescored(
    store: Store, referee: Referee, exercise: Exercise, lab: Lab, before: Grade, *, keep: bool
) -> Grade:
    """All or none: an `error`, if an episode that had a score cannot be given one now."""
    outline, episodes, mended = referee.outline(exercise, lab), [], []
    tasks = {*outline.tasks, *outline.hidden}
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
    if not episodes:
        return before
    grade = total(episodes, exercise.policy.pass_mark, partial(referee.overall, exercise, lab))
    if grade.error and not before.error:
        return grade
    for stored, marked in mended if keep else ():
        store.episodes.grade(stored, *marked, regrade=True)
    return before._replace(episodes=grade.episodes) if grade.error else grade


def _in_a_regrade(episode: Grade) -> Finding:
    """Worded for staff, who asked for it. A student reads it too, unless a task is hidden."""
    assert episode.error
    cause = (
        "the lab's code fails" if episode.error.code == "world_failed" else episode.error.message.rstrip(".")
    )
    message = f"In the task {episode.task}, under the lab as it is now: {cause}."
    return Finding(episode.error.code, episode.task or "", message)

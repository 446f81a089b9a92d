"""An attempt's grade: the mean of its episodes', as they were scored or scored again."""

from labhour_core.course.policy import Policy
from labhour_core.labs.catalog import Lab
from labhour_core.results.grades import Grade, GradedEpisode
from labhour_core.results.verdict import Finding
from labhour_episodes.host.pool import Worlds
from labhour_grader.episodes.referee import Referee
from labhour_grader.episodes.scoring import UNFINISHED, score, unmet
from labhour_store import Store
from labhour_store.work.attempts import Attempt, Slot
from labhour_store.work.labs import Labs
from labhour_store.work.submissions import Submission

_NEVER_RUN = Finding("episode_interrupted", "", "The class's server was away before this episode could run.")


def grade_attempt(store: Store, labs: Labs, submission: Submission) -> Grade:
    """A regrade replays the recorded calls under the lab as it is now. It runs no agent and no model."""
    attempt, exercise = store.attempts.get(submission.id), store.exercises.get(submission.exercise)
    policy = exercise.policy
    with Worlds() as worlds:
        referee = Referee(store, labs, worlds)
        episodes = [_as_scored(referee, attempt, slot, policy) for slot in attempt.slots]
        error = None if attempt.slots else _NEVER_RUN
        if len(store.submissions.gradings(submission.id)) > attempt.gradings_before:
            error = error or _rescore(store, worlds, labs.get(exercise.lab), episodes, policy)
            episodes = [_as_scored(referee, attempt, slot, policy) for slot in attempt.slots]
    erred = [slot for slot, episode in zip(attempt.slots, episodes, strict=True) if episode.grade.error]
    if not error and erred and all(slot.tries >= attempt.most_tries for slot in erred):
        message = (
            f"An episode has ended in an error {attempt.most_tries} times, so staff decide on this attempt."
        )
        error = Finding("tries_exhausted", erred[0].draw.task, message)
    extra = {"ran_on": attempt.ran_on}
    return Grade(episodes=tuple(episodes), error=error, pass_mark=policy.pass_mark, extra=extra)


def _as_scored(referee: Referee, attempt: Attempt, slot: Slot, policy: Policy) -> GradedEpisode:
    if slot.session:
        return referee.settled(attempt, slot.session)
    skipped = Grade((unmet(UNFINISHED),), pass_mark=policy.pass_mark)
    return GradedEpisode(slot.draw.task, "", Grade(error=_NEVER_RUN) if attempt.owes_every_run else skipped)


def _rescore(
    store: Store, worlds: Worlds, lab: Lab, episodes: list[GradedEpisode], policy: Policy
) -> Finding | None:
    """All or none. Returns why not, if an episode that had a score cannot be given one now."""
    rescored = []
    for before in episodes:
        if before.session:
            episode = store.episodes.get(before.session)
            marked = score(store, worlds, lab, episode, policy)
            if marked.grade.error and not before.grade.error:
                return marked.grade.error
            rescored += [] if marked.grade.error else [(episode, marked)]
    for episode, marked in rescored:
        store.episodes.grade(episode, *marked, regrade=True)
    return None

"""An attempt's grade: the mean of its episodes', or why there is none yet."""

from collections.abc import Mapping

from labhour_core.results.grades import Grade
from labhour_core.results.verdict import Finding
from labhour_episodes.attempt import Attempt, Run
from labhour_episodes.scoring import UNFINISHED, unmet

_NEVER_RUN = Finding("episode_interrupted", "", "The class's server was away or busy before this could run.")
_TIME_IS_UP = Finding("time_is_up", "", "This attempt's time to finish has passed, so staff decide on it.")


def gathered(attempt: Attempt, episodes: Mapping[str, Grade], pass_mark: float, now: int) -> Grade:
    """`episodes` are by session."""
    parts = [episodes.get(run.session) or _never_run(attempt, run) for run in attempt.runs]
    grade = Grade.of(episodes=parts, pass_mark=pass_mark) if parts else Grade.erred(_NEVER_RUN)
    if grade.error and (why := _left_to_staff(attempt, now)):
        return Grade.erred(why, *grade.findings)._replace(episodes=grade.episodes)
    return grade


def _never_run(attempt: Attempt, run: Run) -> Grade:
    grade = (
        Grade.erred(_NEVER_RUN) if attempt.owes_every_run or run.session else Grade.of([unmet(UNFINISHED)])
    )
    return grade._replace(task=run.task)


def _left_to_staff(attempt: Attempt, now: int) -> Finding | None:
    if not attempt.is_in_time(now):
        return _TIME_IS_UP
    erred = [run for run in attempt.runs if run.state == "erred"]
    if erred and all(run.blame == "stack" and run.tries >= attempt.most_tries for run in erred):
        message = f"An episode has erred {erred[0].tries} times, so staff decide on this attempt."
        return Finding("tries_exhausted", erred[0].task, message)
    return None

"""An attempt's grade: the total of its episodes', or why there is none yet."""

from collections.abc import Callable, Mapping, Sequence

from labhour_core.results.grades import Figures, Grade, HiddenCounts
from labhour_core.results.verdict import Finding
from labhour_episodes.attempt import Attempt, Run
from labhour_episodes.host.values import WorldFault
from labhour_episodes.scoring import UNFINISHED, unmet

_NEVER_RUN = Finding("episode_interrupted", "", "The class's server was away or busy before this could run.")
_TIME_IS_UP = Finding("time_is_up", "", "This attempt's time to finish has passed, so staff decide on it.")


Overall = Callable[[Sequence[Grade]], float | None]
"""The lab's own score of episodes, or None for their mean. It may raise WorldFault."""


def gathered(
    attempt: Attempt,
    episodes: Mapping[str, Grade],
    pass_mark: float,
    now: int,
    overall: Overall = lambda _: None,
) -> Grade:
    """`episodes` are by session."""
    if attempt.is_returned:
        return Grade.of(episodes=[episodes[attempt.runs[0].session]])._replace(warnings=("no_attempt_used",))
    parts = [episodes.get(run.session) or _never_run(attempt, run) for run in attempt.runs if not run.probe]
    grade = total(parts, pass_mark, overall) if parts else Grade.erred(_NEVER_RUN)
    if grade.error and (why := _left_to_staff(attempt, now)):
        return Grade.erred(why, *grade.findings)._replace(
            episodes=grade.episodes, hidden_tasks=grade.hidden_tasks
        )
    return grade


def total(episodes: Sequence[Grade], pass_mark: float, overall: Overall) -> Grade:
    """Where some are hidden, those alone make the score."""

    def scored(group: Sequence[Grade]) -> Grade:
        mean, own = Grade.of(episodes=group, pass_mark=pass_mark), overall(group)
        return mean if own is None else mean.with_score(own, pass_mark)

    whole = counted = Grade.of(episodes=episodes, pass_mark=pass_mark)
    if not whole.error:
        try:
            groups = ([each for each in episodes if bool(each.hidden) == hidden] for hidden in (False, True))
            totals = [scored(group) for group in groups if group]
            counted = totals[-1]._replace(
                reasons=whole.reasons, findings=whole.findings, figures=Figures.of(totals[0])
            )
        except WorldFault as fault:
            counted = Grade.erred(fault.cause)
    return counted._replace(episodes=whole.episodes, hidden_tasks=HiddenCounts.of(episodes))


def _never_run(attempt: Attempt, run: Run) -> Grade:
    grade = (
        Grade.erred(_NEVER_RUN) if attempt.owes_every_run or run.session else Grade.of([unmet(UNFINISHED)])
    )
    return grade._replace(task=run.task, hidden=run.hidden or None)


def _left_to_staff(attempt: Attempt, now: int) -> Finding | None:
    if not attempt.is_in_time(now):
        return _TIME_IS_UP
    erred = [run for run in attempt.runs if run.state == "erred"]
    if erred and all(run.blame == "stack" and run.tries >= attempt.most_tries for run in erred):
        message = f"An episode has erred {erred[0].tries} times, so staff decide on this attempt."
        return Finding("tries_exhausted", erred[0].task, message)
    return None

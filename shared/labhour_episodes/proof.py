"""Trying a world before a class does: can each task be solved, and can it be passed without solving it?"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from statistics import fmean
from typing import NamedTuple

from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.text import clip
from labhour_core.inputs.values import shown
from labhour_core.labs.catalog import Lab
from labhour_core.results.grades import Grade
from labhour_core.results.wording import score_text
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Outline, Seeded, TaskGroup, WorldFault
from labhour_episodes.playing import REPEAT_ADVICE, Played, Player
from labhour_episodes.steps import Asked

SEEDS = 50
_FEW_TASKS = 12
_ANOTHER_DAY_SECONDS = ((400 * 24 + 5) * 60 + 37) * 60 + 11
_SHOWN_CALLS = 10
_PROVED_ROWS = 6
_LOOPED_ROWS = 20
_SWEEP_SECONDS = 2
_LONG_SWEEP_SECONDS = 20
_BY_CHANCE = 0.7


class TaskTrial(NamedTuple):
    """Scores are means over the seeds. None is one that could not be tried."""

    task: str
    solution: float | None = None
    scripted_model: float | None = None
    """Of a plain loop that does whatever the scripted model says."""
    idle: float | None = None
    only_answers: float | None = None
    other_seed: float | None = None
    mistakes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    hidden: bool = False
    rows: int | None = None
    """Of a question set. `task` is then its file, and each seed was tried on another row."""


_Tried = tuple[TaskTrial, list[Played]]


def try_world(lab: Lab, seeds: int = SEEDS) -> Iterator[TaskTrial]:
    """For `lab test`. Raises `WorldFault` for a mistake that is not one task's."""
    return _trials(lab, lambda *_: seeds, _try_group, _LONG_SWEEP_SECONDS)


def world_mistakes(lab: Lab) -> list[str]:
    """The same proof on few seeds, before a version of a world is served. It ends at the first mistake."""

    def seeds_for(group: TaskGroup, groups: int) -> int:
        return _PROVED_ROWS if group.is_set else 2 if groups <= _FEW_TASKS else 1

    try:
        trials = _trials(lab, seeds_for, _proved, _SWEEP_SECONDS)
        return next((list(trial.mistakes) for trial in trials if trial.mistakes), [])
    except WorldFault as fault:
        return [fault.detail]


def plain_loop_score(lab: Lab) -> float | None:
    """Of a loop that does whatever the scripted model says. None if no task gives it anything to play."""
    with Worlds() as worlds:
        groups = worlds.outline(lab).groups
        samples = [_sample(lab, group, min(len(group.tasks), _LOOPED_ROWS)) for group in groups]
        played = [[Player(worlds, each).follow("model") for each in sample] for sample in samples]
    means = [fmean(_score(each) if each else 0 for each in sample) for sample in played]
    return round(fmean(means, [len(group.tasks) for group in groups]), 6) if any(map(any, played)) else None


def _sample(lab: Lab, group: TaskGroup, count: int) -> list[Seeded]:
    """Each on a seed of its own. A set's rows are taken evenly from all through it."""
    size = len(group.tasks)
    places = (seed * size // count if count < size else seed % size for seed in range(count))
    return [Seeded(lab, group.tasks[place], seed) for seed, place in enumerate(places)]


def _trials(
    lab: Lab,
    seeds_for: Callable[[TaskGroup, int], int],
    trial: Callable[[Worlds, Worlds, TaskGroup, list[Seeded]], _Tried],
    sweep_seconds: float,
) -> Iterator[TaskTrial]:
    with Worlds() as worlds, Worlds(clock_ahead=_ANOTHER_DAY_SECONDS) as later:
        outline = worlds.outline(lab)
        _require_a_way_to_run(lab, outline)
        worlds.sweep(lab, sweep_seconds)
        solutions: dict[str | None, Grade] = {}
        for group in outline.groups:
            seeds = _sample(lab, group, seeds_for(group, len(outline.groups)))
            try:
                tried, solved = trial(worlds, later, group, seeds)
            except WorldFault as fault:
                tried, solved = TaskTrial(group.name, mistakes=(fault.detail,)), []
            solutions |= {each.grade.task: each.grade._replace(answer=each.answer) for each in solved}
            yield tried._replace(hidden=group.hidden, rows=len(group.tasks) if group.is_set else None)
        for tasks in filter(None, (outline.tasks, outline.hidden)):
            _try_overall(worlds, lab, tasks, solutions)


def _require_a_way_to_run(lab: Lab, outline: Outline) -> None:
    where = Seeded(lab, "", "").where
    if not outline.tasks:
        raise WorldFault(f"{where}: every task is hidden. Students need a public one to practise on.")
    if outline.hidden and lab.spec.agent is None:
        raise WorldFault(f"{where}: only the server runs hidden tasks, so lab.toml needs an [agent] table.")


def _try_overall(
    worlds: Worlds, lab: Lab, tasks: Sequence[str], solutions: Mapping[str | None, Grade]
) -> None:
    idle = [Grade("fail", 0.0, task=task, answer="") for task in tasks]
    for who, episodes in [
        ("scores 0 and gives no answer", idle),
        ('scores 0 and answers "Done."', [each._replace(answer="Done.") for each in idle]),
        (
            "follows the solutions",
            [solutions.get(task, each) for task, each in zip(tasks, idle, strict=True)],
        ),
    ]:
        try:
            worlds.overall(lab, episodes)
        except WorldFault as fault:
            why = f"That was for an agent that {who}. @world.score must score any agent."
            raise WorldFault(f"{fault.detail}\n{why}") from None


def _proved(worlds: Worlds, later: Worlds, group: TaskGroup, seeds: list[Seeded]) -> _Tried:
    """All that could be a mistake, and the solution's episodes, where there is one."""
    solutions = [Player(worlds, each).follow("solution") for each in seeds]
    solved = [played for played in solutions if played]
    idle = [_lazy(worlds, each, "") for each in seeds]
    first = [played or lazy for played, lazy in zip(solutions, idle, strict=True)]
    # Backwards, so that whatever one episode leaves for the next shows too.
    again = [Player(later, each).follow("solution") or _lazy(later, each, "") for each in reversed(seeds)]
    mistakes = [_unsolved(solved), _unrepeatable(first, again[::-1])]
    only_answers = _mean([_lazy(worlds, each, "Done.") for each in seeds])
    plain = _mean([played for each in seeds if (played := Player(worlds, each).follow("model"))])
    told = tuple(
        f"{seeds[0]._replace(task=played.grade.task or '').where}: {why}"
        for played, why in filter(None, mistakes)
    )
    return TaskTrial(group.name, _mean(solved), plain, _mean(idle), only_answers, None, told), solved


def _try_group(worlds: Worlds, later: Worlds, group: TaskGroup, seeds: list[Seeded]) -> _Tried:
    trial, solved = _proved(worlds, later, group, seeds)
    idle, only_answers = trial.idle or 0, trial.only_answers or 0
    copied, stumble = _copied(worlds, seeds, solved) if solved else (None, "")
    # Rows may well share an answer, as where each is a choice of two.
    by_chance = group.is_set and (len(group.tasks) == 1 or (copied or 0) <= _BY_CHANCE)
    other = "row" if group.is_set else "seed"
    warnings = [
        f"{who} scores {score_text(score)}, where it should score 0%."
        for who, score in [
            ("an idle agent", idle),
            ('an agent that only says "Done."', only_answers if only_answers > idle else 0),
            (f"an agent that repeats another {other}'s calls and answer", 0 if by_chance else copied),
        ]
        if score
    ]
    where = seeds[0]._replace(task=group.name).where
    told = tuple(f"{where}: {each}" for each in [*warnings, stumble] if each)
    return trial._replace(other_seed=copied, warnings=told), solved


def _lazy(worlds: Worlds, seeded: Seeded, answer: str) -> Played:
    try:
        return Player(worlds, seeded).repeat((), answer)
    except WorldFault as fault:
        why = (
            f"That was for an agent that makes no call and answers {answer!r}. A check must score any agent."
        )
        raise WorldFault(f"{fault.detail}\n{why}") from None


def _copied(worlds: Worlds, seeds: list[Seeded], solved: list[Played]) -> tuple[float | None, str]:
    """The score of a neighbour's calls, and a warning if the world raises on them."""
    played = []
    for seeded, neighbour in zip(seeds, islice(cycle(solved), 1, None), strict=False):
        calls = [Asked(call.name, call.args) for call in neighbour.calls]
        try:
            played.append(Player(worlds, seeded).repeat(calls, neighbour.answer))
        except WorldFault as fault:
            told = fault.detail.partition("\n")[2]
            return None, f"another seed's calls give `error`, where a tool should raise ToolError:\n{told}"
    return _mean(played), ""


def _score(played: Played) -> float:
    return played.grade.score or 0


def _mean(played: list[Played]) -> float | None:
    return round(fmean(map(_score, played)), 6) if played else None


def _unsolved(solved: list[Played]) -> tuple[Played, str] | None:
    failed = [played for played in solved if _score(played) < 1]
    if not failed:
        return None
    first = failed[0]
    calls = [
        f"  call:   {call.name} {clip(compact(call.args), 100)} -> {call.status} {shown(call.result)}"
        for call in first.calls[:_SHOWN_CALLS]
    ]
    missed = ", ".join(check.name for check in first.grade.checks if check.missed)
    return first, "\n".join(
        [
            f"the solution scores under 100% on {len(failed)} of {len(solved)} seeds. "
            f"On one it lost: {missed}",
            f"  prompt: {clip(first.prompt, 200)}",
            *calls,
            f"  answer: {clip(first.answer, 200)}",
        ]
    )


def _unrepeatable(solved: list[Played], again: list[Played]) -> tuple[Played, str] | None:
    names = {"calls": "tool results", "grade": "score"}
    for one, other in zip(solved, again, strict=True):
        for field in Played._fields:
            if getattr(one, field) != getattr(other, field):
                return one, (
                    "in a fresh process on another day, the same seed does not give the same "
                    f"{names.get(field, field)}. {REPEAT_ADVICE}"
                )
    return None

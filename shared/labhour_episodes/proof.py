"""Trying a world before a class does: can each task be solved, and can it be passed without solving it?"""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.text import clip
from labhour_core.inputs.values import shown
from labhour_core.labs.catalog import Lab
from labhour_core.results.grades import Grade
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import WORLD_FILE, Asked, Played, Seeded, WorldFault

SEEDS = 50
_SHOWN_CALLS = 10


class TaskTrial(NamedTuple):
    """Scores are means over the seeds. They are None where a mistake cut the trial short."""

    task: str
    solution: float | None = None
    scripted_model: float | None = None
    """Of a plain loop that does whatever the scripted model says."""
    idle: float | None = None
    only_answers: float | None = None
    other_seed: float | None = None
    mistakes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def try_world(lab: Lab, seeds: int = SEEDS) -> Iterator[TaskTrial]:
    """Raises `WorldFault` if the world cannot be loaded."""
    with Worlds() as worlds, Worlds() as fresh:
        for task in worlds.outline(lab).tasks:
            try:
                yield _try_task(worlds, fresh, [Seeded(lab, task, seed) for seed in range(seeds)])
            except WorldFault as fault:
                yield TaskTrial(task, mistakes=(fault.detail,))


def _try_task(worlds: Worlds, fresh: Worlds, seeds: list[Seeded]) -> TaskTrial:
    lab, task, _ = seeds[0]
    where = f"{lab.name}/{WORLD_FILE}, task {task}"
    solved = [worlds.play(each, "solution") for each in seeds]
    # Backwards, so that whatever one episode leaves for the next shows too.
    again = [fresh.play(each, "solution") for each in reversed(seeds)][::-1]
    mistakes = [_unsolved(solved), _unrepeatable(solved, again)]
    idle = _mean([_lazy(worlds, each, "") for each in seeds])
    only_answers = _mean([_lazy(worlds, each, "Done.") for each in seeds])
    plain = _mean([worlds.play(each, "model") for each in seeds])
    copied, stumble = _copied(worlds, seeds, solved)
    warnings = [
        f"{who} scores {score:.2f}, where it should score 0."
        for who, score in [
            ("an idle agent", idle),
            ('an agent that only says "Done."', only_answers if only_answers > idle else 0),
            ("an agent that repeats another seed's calls and answer", copied),
        ]
        if score
    ]
    return TaskTrial(
        task,
        _mean(solved),
        plain,
        idle,
        only_answers,
        copied,
        tuple(f"{where}: {each}" for each in mistakes if each),
        tuple(f"{where}: {each}" for each in [*warnings, stumble] if each),
    )


def _lazy(worlds: Worlds, seeded: Seeded, answer: str) -> Played:
    try:
        return worlds.play(seeded, answer=answer)
    except WorldFault as fault:
        why = (
            f"That was for an agent that makes no call and answers {answer!r}. A check must score any agent."
        )
        raise WorldFault(f"{fault.detail}\n{why}") from None


def _copied(worlds: Worlds, seeds: list[Seeded], solved: list[Played]) -> tuple[float | None, str]:
    """The score of a neighbour's calls, and a warning if the world raises on them."""
    played = []
    for seeded, neighbour in zip(seeds, [*solved[1:], solved[0]], strict=True):
        calls = [Asked(call.name, call.args) for call in neighbour.calls]
        try:
            played.append(worlds.play(seeded, None, calls, neighbour.answer))
        except WorldFault as fault:
            told = fault.detail.partition("\n")[2]
            return None, f"another seed's calls give `error`, where a tool should raise ToolError:\n{told}"
    return _mean(played), ""


def _score(played: Played) -> float:
    return Grade(played.checks).score or 0


def _mean(played: list[Played]) -> float:
    return round(fmean(map(_score, played)), 6)


def _unsolved(solved: list[Played]) -> str:
    failed = [played for played in solved if _score(played) < 1]
    if not failed:
        return ""
    first = failed[0]
    calls = [
        f"  call:   {call.name} {clip(compact(call.args), 100)} -> {call.status} {shown(call.result)}"
        for call in first.calls[:_SHOWN_CALLS]
    ]
    missed = ", ".join(check.name for check in first.checks if check.missed)
    return "\n".join(
        [
            f"the solution scores under 1 on {len(failed)} of {len(solved)} seeds. On one it lost: {missed}",
            f"  prompt: {clip(first.prompt, 200)}",
            *calls,
            f"  answer: {clip(first.answer, 200)}",
        ]
    )


def _unrepeatable(solved: list[Played], again: list[Played]) -> str:
    names = {"calls": "tool results", "checks": "score", "state": "final state"}
    for one, other in zip(solved, again, strict=True):
        for field in Played._fields:
            if getattr(one, field) != getattr(other, field):
                return (
                    f"in a fresh process, the same seed does not give the same {names.get(field, field)}. "
                    "Draw from t.rng, and don't read the clock or uuid4."
                )
    return ""

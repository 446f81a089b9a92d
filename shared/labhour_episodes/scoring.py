"""An episode's grade, from its lab's version, its seed and its steps alone.

A fault of the stack's makes a score below 1 an `error`, whatever the agent did next, and one of the lab's
makes any score that. But a `never` stands if it is false of the untouched episode, and true of the steps
before the first fault.
"""

from collections.abc import Sequence
from contextlib import suppress
from math import fsum
from typing import NamedTuple

from labhour_core.inputs.text import clip
from labhour_core.labs.demands import is_finishing
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.verdict import Finding
from labhour_episodes.authoring.replies import reply_text
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import WORLD_FAILED, Change, Deeds, Seeded, WorldFault
from labhour_episodes.steps import Culprit, Ending, Executed, Fault, Ledger, Reply, Spent, Step

UNFINISHED = Finding("episode_unfinished", "", "This episode was not finished, so it counts as 0.")
BEFORE_THE_FAULT = "scored_before_fault"
"""The warning on a 0 that stands although the episode was spoiled later."""
_ANSWER_SHOWN = 300
_ALLOWANCE = "allowance_exhausted"


class Marked(NamedTuple):
    grade: Grade
    changes: Sequence[Change] = ()


def score(
    worlds: Worlds, seeded: Seeded, ledger: Ledger, pass_mark: float, *, unharmed: bool = False
) -> Marked:
    """An `unharmed` episode was given a score in spite of its faults, so they no longer count."""
    steps = ledger.steps()
    ending = steps[-1] if steps and isinstance(steps[-1], Ending) else Ending()
    faults = [] if unharmed else [(at, fault) for at, step in enumerate(steps) if (fault := _fault_in(step))]
    cut_short = ending.blame != "agent" or any(fault.blame == "lab" for _, fault in faults)
    marked = Marked(Grade.erred())
    if not cut_short:
        marked = _as_it_stands(worlds, seeded, ledger, steps, ending, pass_mark)
    if marked.grade.error:
        faults.append((len(steps), Fault("lab", marked.grade.error)))
    if faults and marked.grade.score != 1:
        at, first = faults[0]
        broken = _broken_within(worlds, seeded, steps[:at])
        stands = Grade.of(broken)._replace(warnings=(BEFORE_THE_FAULT,))
        marked = marked._replace(grade=stands if broken else Grade.erred(first.cause))
    replies = [step for step in steps if isinstance(step, Reply)]
    costs = [reply.dollars for reply in replies if reply.dollars is not None]
    grade = marked.grade._replace(
        task=seeded.task,
        turns=sum(reply.turn for reply in replies),
        tokens=sum(reply.tokens for reply in replies),
        dollars=round(fsum(costs), 9) if len(costs) == len(replies) else None,
        answer=clip(ending.answer, _ANSWER_SHOWN) if marked.grade.checks else None,
        spent=next((step.code for step in steps if isinstance(step, Spent)), None),
        stderr=ending.stderr or None,
    )
    return marked._replace(grade=grade)


def blame_for(grade: Grade) -> Culprit | None:
    """Whose fault an episode's `error` is."""
    if grade.error is None:
        return None
    return "lab" if grade.error.code in (WORLD_FAILED.code, "replay_differs", "lab_unavailable") else "stack"


def unmet(finding: Finding) -> ScoredCheck:
    """The check that makes an episode score 0 when its agent crashed, hung or never ran."""
    return ScoredCheck.required("finished", [finding])


def _fault_in(step: Step) -> Fault | None:
    if isinstance(step, Ending) and step.cause and step.blame != "agent":
        return Fault(step.blame, step.cause)
    return step if isinstance(step, Fault) else None


def _as_it_stands(
    worlds: Worlds, seeded: Seeded, ledger: Ledger, steps: Sequence[Step], ending: Ending, pass_mark: float
) -> Marked:
    try:
        scored = worlds.score(seeded, _deeds(worlds, seeded, steps), ledger.position().head)
    except WorldFault as fault:
        ledger.tell_staff(fault.detail)
        return Marked(Grade.erred(fault.cause))
    if scored.differs:
        message = f"When it is made again, {scored.differs} gives another result than was recorded."
        return Marked(Grade.erred(Finding("replay_differs", seeded.task, message)))
    spent = [step.code for step in steps if isinstance(step, Spent)]
    # Most agents raise when a call is refused, and an allowance is spent over many episodes.
    stopped = ending.cause and ending.cause.code == "agent_crashed" and _ALLOWANCE in spent
    unfinished = [unmet(ending.cause)] if ending.cause and not stopped else []
    return Marked(Grade.of([*scored.checks, *unfinished], pass_mark=pass_mark), scored.changes)


def _broken_within(worlds: Worlds, seeded: Seeded, steps: Sequence[Step]) -> list[ScoredCheck]:
    with suppress(WorldFault):
        scored = worlds.score(seeded, _deeds(worlds, seeded, steps), only_nevers=True)
        if scored.checks and not scored.differs:
            anyway = {check.name for check in worlds.score(seeded, Deeds(), only_nevers=True).checks}
            return [check for check in scored.checks if check.name not in anyway]
    return []


def _deeds(worlds: Worlds, seeded: Seeded, steps: Sequence[Step]) -> Deeds:
    own_tools = {tool.wire_name for tool in worlds.outline(seeded.lab).tools}
    replies = [step for step in steps if isinstance(step, Reply)]
    asked = (wish for reply in replies for wish in reply.asked)
    return Deeds(
        calls=[step for step in steps if isinstance(step, Executed)],
        asked=[wish for wish in asked if wish.name in own_tools or not is_finishing(wish.name)],
        replies=[reply_text(reply.text, reply.asked, own_tools) for reply in replies if reply.turn],
        answer=next((step.answer for step in steps if isinstance(step, Ending)), ""),
        turns=sum(reply.turn for reply in replies),
        tokens=sum(reply.tokens for reply in replies),
    )

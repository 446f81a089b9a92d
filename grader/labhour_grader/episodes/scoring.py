"""An episode's grade, from its seed and the ledger alone."""

from collections.abc import Sequence
from typing import NamedTuple

from labhour_core.course.policy import Policy
from labhour_core.labs.catalog import Lab
from labhour_core.models.demands import is_finishing
from labhour_core.results.events import CallEvent, Event
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.verdict import Finding
from labhour_episodes.authoring.replies import reply_text
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Asked, Change, Executed, Seeded, WorldFault
from labhour_grader.episodes.outages import outage
from labhour_store import Store
from labhour_store.work.episodes import Episode, EpisodeEnding, Fault

WORLD_FAILED = Finding("world_failed", "", WorldFault("").message)
UNFINISHED = Finding("episode_unfinished", "", "This episode was not finished, so it counts as 0.")


class Marked(NamedTuple):
    grade: Grade
    changes: Sequence[Change] = ()


def score(store: Store, worlds: Worlds, lab: Lab, episode: Episode, policy: Policy) -> Marked:
    """Of an episode that has ended, under any version of its lab."""
    ending, events = episode.ending or EpisodeEnding(), store.episodes.events(episode)
    model_calls = [event for event in events if isinstance(event, CallEvent)]
    turns = sum(call.session_turn for call in model_calls)
    tokens = sum(call.tokens for call in model_calls)
    blank = Grade(pass_mark=policy.pass_mark, extra={"turns": turns, "tokens": tokens, **ending.extra})
    if ending.ours or episode.fault:
        return Marked(blank._replace(error=ending.ours or WORLD_FAILED))
    try:
        own_tools = {tool.wire_name for tool in worlds.outline(lab).tools}
        asked = [
            Asked(wish.name, wish.args)
            for call in model_calls
            for wish in call.tool_calls
            if wish.name in own_tools or not is_finishing(wish.name)
        ]
        replies = [
            reply_text(call.reply, [Asked(wish.name, wish.args) for wish in call.tool_calls], own_tools)
            for call in model_calls
            if not call.embeddings
        ]
        seeded = Seeded(lab, *episode.draw)
        scored = worlds.score(seeded, executed(store, events), asked, ending.answer, turns, tokens, replies)
    except WorldFault as fault:
        store.episodes.note_fault(episode.exercise, Fault(episode.draw.task, episode.id, fault.detail))
        return Marked(blank._replace(error=WORLD_FAILED))
    if scored.differs:
        message = f"Under the lab as it is now, {scored.differs} gives another result than was recorded."
        return Marked(blank._replace(error=Finding("replay_differs", episode.draw.task, message)))
    grade = blank.with_checks(*scored.checks, *([unmet(ending.theirs)] if ending.theirs else []))
    earlier = episode.graded()
    erred = earlier.grade.error if earlier else None
    # An outage excuses an episode when it is first scored. It does not undo a score that was given, and no
    # later change to the lab or the policy makes it the student's fault.
    if grade.score != 1 and (earlier is None or erred):
        lab_timeout = lab.spec.envelope.under(episode.exercise, policy)["timeout_seconds"]
        excused = erred if erred and erred.code == "episode_interrupted" else None
        grade = grade._replace(error=excused or outage(episode, events, policy, lab_timeout))
    return Marked(grade, scored.changes)


def executed(store: Store, events: Sequence[Event]) -> list[Executed]:
    return [Executed(*call) for call in store.episodes.calls(events)]


def unmet(finding: Finding) -> ScoredCheck:
    """The check that makes an episode score 0 when its agent crashed, hung or never ran."""
    return ScoredCheck.required("finished", [finding])

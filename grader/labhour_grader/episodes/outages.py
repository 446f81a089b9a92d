"""Whether the stack, and not the agent, is why an episode went wrong."""

from collections.abc import Sequence

from labhour_core.course.policy import Policy
from labhour_core.results.events import CallEvent, Event, RefusalEvent, SessionEvent, ToolEvent
from labhour_core.results.verdict import Finding
from labhour_store.work.episodes import Episode

_REFUSALS = {
    "class_paused": "The instructor paused the room",
    "class_budget_exhausted": "The class's budget was spent",
    "course_budget_exhausted": "The course's budget was spent",
    "model_unpriced": "The model had no price",
    "allowance_exhausted": "Your allowance of the live model was spent",
    "queue_timeout": "A call waited too long for its turn",
}
_OUTCOMES = {
    "upstream_error": "The model's server failed",
    "truncated": "The model's server broke off a reply",
    "timed_out": "The model did not answer in time",
    "abandoned": "The proxy lost a call",
}
_SPENT = {"turns_exhausted", "token_budget_exhausted"}
_CAUSED_BY_THE_REQUEST = (400, 413, 422)


def outage(episode: Episode, events: Sequence[Event], policy: Policy, lab_timeout: int) -> Finding | None:
    """`lab_timeout` is that of the lab's envelope. An agent that allows less has only itself to blame."""
    cause = _refused(events, policy) or _failed_call(events, lab_timeout) or _restart(episode, events)
    return Finding("episode_interrupted", "", f"{cause} during this episode.") if cause else None


def _refused(events: Sequence[Event], policy: Policy) -> str | None:
    ours = _REFUSALS | ({} if policy.scripted else {"live_not_allowed": "No live model was open to you"})
    codes = [code for event in events if isinstance(event, RefusalEvent) for code in event.codes]
    return next((ours[code] for code in codes if code in ours), None)


def _failed_call(events: Sequence[Event], lab_timeout: int) -> str | None:
    """One that a later call made up for does not count, unless the envelope then ran out."""
    hasty, latest, standing = False, None, None
    for event in events:
        match event:
            case SessionEvent():
                hasty = event.envelope["timeout_seconds"] < lab_timeout
            case CallEvent(outcome="ok"):
                standing = None
            case CallEvent() if event.outcome in _OUTCOMES:
                asked_for_it = event.upstream_status in _CAUSED_BY_THE_REQUEST and not event.upstream_lasting
                if not (asked_for_it or (hasty and event.outcome == "timed_out")):
                    latest = standing = _OUTCOMES[event.outcome]
            case RefusalEvent() if _SPENT.intersection(event.codes):
                standing = latest
    return standing


def _restart(episode: Episode, events: Sequence[Event]) -> str | None:
    """An agent that went on once the stack was back is scored on what it did."""
    if episode.outage_at is None:
        return None
    went_on = any(isinstance(one, CallEvent | ToolEvent) and one.at_ms >= episode.outage_at for one in events)
    return None if went_on else "The class's server was away"

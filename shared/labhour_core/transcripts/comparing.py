"""Where two sessions part."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from labhour_core.inputs.text import clip
from labhour_core.inputs.values import ABSENT, differences
from labhour_core.labs.lab import wire_name
from labhour_core.transcripts.recording import shared_start
from labhour_core.transcripts.replies import loaded, plain_json
from labhour_core.transcripts.story import Story, Turn

_AROUND = 40
_SHOWN = 160

_TOOL_CALLS = ("the tool call that the model asked for", "the tool call that was executed")


class Moment(NamedTuple):
    call: int
    what: str
    value: Any


class Parting(NamedTuple):
    step: int
    """Counted from 1, among the steps that were compared."""
    call: int
    what: str
    path: str
    """Within that step, if the two are of one kind."""
    one: str
    other: str


def first_parting(one: Story, other: Story, *, calls_only: bool = False) -> Parting | None:
    """Ids, times and token counts are left out, and so is whatever only one of the two recorded."""
    whole = not any(step.gap for story in (one, other) for step in story.recording.steps)
    sides = [
        [
            moment
            for turn in story.turns
            for moment in _moments(turn, whole)
            if not calls_only or moment.what in _TOOL_CALLS
        ]
        for story in (one, other)
    ]
    for step, (left, right) in enumerate(zip_longest(*sides), 1):
        if left is None or right is None or left.what != right.what or _other_tool(left, right):
            told = (
                f"{each.what}: {clip(plain_json(each.value), _SHOWN)}" if each else "nothing more"
                for each in (left, right)
            )
            return Parting(step, (left or right).call, "what happens next", "", *told)
        for found in differences(left.value, right.value)[:1]:
            return Parting(step, left.call, left.what, found.path, *excerpts(found.one, found.other))
    return None


def _other_tool(left: Moment, right: Moment) -> bool:
    return left.what in _TOOL_CALLS and left.value.keys() != right.value.keys()


def excerpts(one: Any, other: Any) -> tuple[str, str]:
    """Two values, each from a little before where they first differ."""
    texts = ["absent" if value is ABSENT else plain_json(value) for value in (one, other)]
    start = max(0, shared_start(*texts) - _AROUND)
    left, right = ("…" * bool(start) + clip(text[start:], _SHOWN) for text in texts)
    return left, right


def _moments(turn: Turn, whole: bool) -> Iterator[Moment]:
    def moment(what: str, value: Any) -> Moment:
        return Moment(turn.number, what, value)

    if whole:
        if turn.tools is not None:
            yield moment("the tools offered", {tool.name: tool._asdict() for tool in turn.tools})
        yield from (moment(f"the {said.role} message", said.text) for said in turn.said)
        if turn.left_out:
            yield moment("how many earlier messages were left out", turn.left_out)
    elif turn.step:
        yield moment("the hash of the last user message", turn.step.prompt_sha256)
    if turn.step and turn.step.outcome != "ok":
        yield moment("how the call ended", turn.step.outcome)
    if turn.text:
        yield moment("the model's reply", turn.text if whole or not turn.step else turn.step.text)
    for use in turn.uses:
        if use.asked:
            yield moment(_TOOL_CALLS[0], {wire_name(use.name): use.args})
    # In the order asked for, since calls that run side by side end in any order.
    for use in turn.uses:
        for run in use.runs:
            yield moment(_TOOL_CALLS[1], {wire_name(run.name): run.args})
            yield moment(
                "the tool's result", {"status": run.status} | ({"body": run.result} if whole else {})
            )
    for use in turn.uses if whole else ():
        if use.returned is not None:
            yield moment("the result given to the model", loaded(use.returned))
    yield from (moment("a refusal", refusal.code) for refusal in turn.refusals)

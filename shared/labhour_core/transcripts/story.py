"""A recording as people read it: the conversation once, each call with its result, and what went wrong."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import Any, Literal, NamedTuple

from labhour_core.inputs.jsonio import canonical, compact
from labhour_core.labs.lab import wire_name
from labhour_core.models.conversation import API_AT, Message, OfferedTool, Request
from labhour_core.transcripts.context import Context
from labhour_core.transcripts.recording import CallStep, Recording, RefusalStep, ToolStep
from labhour_core.transcripts.replies import RecordedReply, loaded, read_recorded_reply

Code = Literal["result_dropped", "not_executed", "not_asked", "repeated", "cut", "refused", "failed"]

_TELLING_VALUES = 20
# How far back a tool's execution or result is looked for, which keeps a long session's reading linear.
_RECENT_USES = 256


class Mark(NamedTuple):
    code: Code
    message: str


@dataclass
class ToolUse:
    """A tool call: asked for by the model, executed by the tool server, or both."""

    name: str
    args: Any
    id: str = ""
    asked: bool = True
    runs: list[ToolStep] = field(default_factory=list)
    returned: str | None = None
    """What the agent then gave the model as this call's result."""
    arrived: bool = False
    """Something of the result was in a later request."""
    marks: list[Mark] = field(default_factory=list)
    place: int = 0
    """Of its first run among all of the session's, from 1."""

    @property
    def was_reworded(self) -> bool:
        """The model was given something other than just what the tool answered."""
        answered = [run.result for run in self.runs[-1:] if not run.gap]
        return (
            self.returned is not None
            and loaded(self.returned) not in answered
            and self.returned not in answered
        )


@dataclass
class Turn:
    """A call: what was new in its request, the reply, and the tool calls that followed."""

    number: int
    step: CallStep | None
    """None for what came before the first call."""
    said: list[Message] = field(default_factory=list)
    """Without the results that stand beside their calls."""
    tools: tuple[OfferedTool, ...] | None = None
    left_out: int = 0
    text: str = ""
    reasoning: str = ""
    uses: list[ToolUse] = field(default_factory=list)
    """The model's as it listed them, and then the agent's own."""
    refusals: list[RefusalStep] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    @property
    def in_order(self) -> list[ToolUse]:
        """As they were executed. One that was not stands before the model's next that was."""
        places, following = [], math.inf
        for use in self.uses[::-1]:
            following = use.place if use.asked and use.runs else following
            places.append(use.place or following - 0.5)
        return [use for _, use in sorted(zip(places[::-1], self.uses, strict=True), key=itemgetter(0))]

    @property
    def all_marks(self) -> list[Mark]:
        refused = (Mark("refused", f"labhour refused a request: {one.code}.") for one in self.refusals)
        return [*self.marks, *(mark for use in self.uses for mark in use.marks), *refused]


class Story(NamedTuple):
    recording: Recording
    turns: list[Turn]
    messages: list[Message]
    """The whole conversation, each message once."""


def tell(recording: Recording) -> Story:
    teller = _Teller()
    for step, request in recording.with_requests():
        if isinstance(step, CallStep):
            teller.call(step, request)
        elif isinstance(step, ToolStep):
            teller.execution(step)
        else:
            teller.turns[-1].refusals.append(step)
    if not _has_full_marks(recording):
        _mark_uses(recording, teller.turns)
    turns = [turn for turn in teller.turns if turn.step or turn.uses or turn.refusals]
    return Story(recording, turns, teller.messages)


def _has_full_marks(recording: Recording) -> bool:
    """Then whatever its agent did with the tools was right."""
    return bool(recording.episode and recording.episode.grade and recording.episode.grade["score"] == 1)


class _Teller:
    def __init__(self) -> None:
        self.turns = [Turn(0, None)]
        self.messages: list[Message] = []
        self._uses: list[ToolUse] = []
        self._context = Context()
        self._executed = 0

    def call(self, step: CallStep, request: str) -> None:
        turn = Turn(len(self.turns), step)
        self.turns.append(turn)
        if step.path == "/embeddings":
            return
        if step.gap or step.path not in API_AT:
            calls = tuple(Request("", one.name, compact(one.args)) for one in step.asked)
            reply = RecordedReply(Message("assistant", step.text, calls))
        else:
            api = API_AT[step.path]
            news, reply = self._context.read(request, api), read_recorded_reply(step.reply, api)
            turn.tools, turn.left_out = news.tools, news.left_out
            turn.said = [message for message in news.messages if not self._is_a_result(message)]
            self._find_results_in(turn.said)
            self.messages += news.messages
        turn.text, turn.marks = reply.message.text, list(_reply_marks(step, reply))
        turn.reasoning = reply.reasoning
        turn.uses = [ToolUse(one.name, loaded(one.arguments or "{}"), one.id) for one in reply.message.calls]
        self._uses += turn.uses
        if turn.text or turn.uses or step.outcome == "ok":
            self.messages.append(reply.message)
            self._context.replied(reply.message)

    def execution(self, step: ToolStep) -> None:
        """Of the call that it fits best. One that is executed twice was tried again."""
        name, args, latest = wire_name(step.name), canonical(step.args), self.turns[-1].uses

        def fits(use: ToolUse) -> bool:
            return wire_name(use.name) == name and canonical(use.args) == args

        self._executed += 1
        for use in [use for use in latest if use.runs and fits(use) and canonical(use.runs[0].args) != args]:
            # What was taken for this call, with other arguments, was the agent's own look beforehand.
            self._add_own(use.runs, use.place)
            use.runs, use.place = [], 0
        for use in chain(
            (use for use in latest if not use.runs and fits(use)),
            (use for use in self._uses[-_RECENT_USES:][::-1] if not use.runs and fits(use)),
            (use for use in latest if use.asked and fits(use)),
            (use for use in latest if not use.runs and wire_name(use.name) == name),
        ):
            use.runs.append(step)
            use.place = use.place or self._executed
            return
        self._add_own([step], self._executed)

    def _add_own(self, runs: list[ToolStep], place: int) -> None:
        self._uses.append(ToolUse(runs[0].name, runs[0].args, asked=False, runs=runs, place=place))
        self.turns[-1].uses.append(self._uses[-1])

    def _is_a_result(self, message: Message) -> bool:
        waiting = (use for use in self._uses[-_RECENT_USES:][::-1] if use.asked and use.returned is None)
        use = (
            next((use for use in waiting if use.id == message.call_id), None)
            if message.role == "tool"
            else None
        )
        if use:
            use.returned = message.text
            use.arrived = use.arrived or _tells_of(message.text, use, any)
        return use is not None

    def _find_results_in(self, said: list[Message]) -> None:
        """Some frameworks give a result back inside a user's message."""
        for use in self._uses[-_RECENT_USES:] if said else ():
            if use.runs and not use.arrived:
                use.arrived = any(_tells_of(message.text, use, all) for message in said)


def _tells_of(text: str, use: ToolUse, enough: Any) -> bool:
    """An agent may reword or shorten a result, so this looks for its values and not its spelling."""
    values = list(islice(_values(use.runs[-1].result), _TELLING_VALUES)) if use.runs else []
    spellings = ((value, json.dumps(value)[1:-1], repr(value)[1:-1]) for value in values)
    return not values or bool(enough(any(one in text for one in each) for each in spellings))


def _values(result: Any) -> Iterator[str]:
    if isinstance(result, dict | list):
        for inner in result.values() if isinstance(result, dict) else result:
            yield from _values(inner)
    elif result is not None and not isinstance(result, bool):
        yield str(result)[:40]


def _reply_marks(step: CallStep, reply: RecordedReply) -> Iterator[Mark]:
    if reply.error or step.outcome not in ("ok", "truncated"):
        yield Mark("failed", f"The call ended as {step.outcome}. {reply.error}".strip())
    elif reply.cut or step.outcome == "truncated":
        yield Mark("cut", "The reply was cut at its cap on output tokens.")
    if reply.declined:
        yield Mark("refused", "The model refused to answer.")


def _mark_uses(recording: Recording, turns: list[Turn]) -> None:
    """Only what is certain: a session that still runs may yet execute a call, and a gap may hide a result.

    A guard makes calls of its own, and holds one of the model's back and tells it so. Neither is a slip.
    """
    served = None if recording.tools is None else {wire_name(tool.name) for tool in recording.tools}
    last_gap = max((turn.number for turn in turns if turn.step and turn.step.gap), default=-1)
    executes = any(use.asked and use.runs for turn in turns for use in turn.uses)
    first_made: dict[tuple[str, str], int] = {}
    for turn in turns:
        settled = recording.over or turn is not turns[-1]
        for use in filter(attrgetter("asked"), turn.uses):
            name, run = wire_name(use.name), use.runs[-1] if use.runs else None
            made = (name, canonical(use.args))
            if made in first_made:
                use.marks.append(
                    Mark("repeated", f"{use.name} was called just so in call {first_made[made]}.")
                )
            elif len(use.runs) > 1:
                use.marks.append(Mark("repeated", f"{use.name} was executed {len(use.runs)} times."))
            first_made.setdefault(made, turn.number)
            if run and canonical(run.args) != made[1]:
                use.marks.append(
                    Mark("not_asked", f"{use.name} was executed with other arguments than the model gave.")
                )
            if (
                not run
                and settled
                and not (executes and (use.returned is not None or turn.number < last_gap))
                and (served is None or name in served or _was_ignored(use, turn, turns, last_gap))
            ):
                use.marks.append(
                    Mark("not_executed", f"The model asked for {use.name}, but it was not executed.")
                )
            if run and settled and not (use.arrived or run.gap) and turn.number > last_gap:
                instead = " The model was given something else." * (use.returned is not None)
                use.marks.append(
                    Mark("result_dropped", f"The result of {use.name} never went back to the model.{instead}")
                )


def _was_ignored(use: ToolUse, turn: Turn, turns: list[Turn], last_gap: int) -> bool:
    """Of a tool that the agent runs itself, only a later request with no result shows that it did not."""
    return (
        use.returned is None and last_gap < turn.number < turns[-1].number and not turns[turn.number + 1].said
    )

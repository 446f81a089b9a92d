"""Who was in flight and who waited, from a trace or from the ledger."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.text import uncoloured
from labhour_core.results.events import CallEvent, Event, RefusalEvent, read_event

STATES = ("start", "waiting", "retry", "end")
LEGEND = "# in flight   2-9 that many at once   . waiting   r retry   x second start refused"
_COLUMNS = 60


class Moment(NamedTuple):
    t: float
    student: str
    turn: str
    state: str
    """One of STATES, or `refused` for a start that the proxy stopped."""


@dataclass
class Lane:
    """One student's calls."""

    flying: list[str] = field(default_factory=list)
    waiting: set[str] = field(default_factory=set)
    overlaps: list[float] = field(default_factory=list)
    drawn: str = ""

    def take(self, step: Moment) -> str:
        """Apply a step, and return the mark that it leaves."""
        if step.state == "waiting":
            self.waiting.add(step.turn)
        elif step.state == "end":
            if self.flying and step.turn not in self.waiting - set(self.flying):
                self.flying.remove(step.turn if step.turn in self.flying else self.flying[0])
            self.waiting.discard(step.turn)
            return self.mark()
        elif step.state == "refused":
            self.overlaps.append(step.t)
            return "x"
        else:
            self.waiting.discard(step.turn)
            if step.state == "start" and self.flying:
                self.overlaps.append(step.t)
            if step.state == "start" or step.turn not in self.flying:
                self.flying.append(step.turn)
        return "r" if step.state == "retry" else self.mark()

    def mark(self) -> str:
        if len(self.flying) > 1:
            return str(min(len(self.flying), 9))
        return "#" if self.flying else "." if self.waiting else " "


class Overlap(NamedTuple):
    lanes: dict[str, Lane]
    start: float
    end: float
    step: float
    """The time that one column stands for."""


def draw(steps: Iterable[Moment]) -> Overlap:
    # Steps at one instant keep their order, so a call that starts as the last one ends is no overlap.
    ordered = sorted(steps, key=lambda step: step.t)
    start, end = (ordered[0].t, ordered[-1].t) if ordered else (0, 0)
    whole = all(step.t.is_integer() for step in ordered) and end - start < _COLUMNS
    width = 1 if whole or end == start else (end - start) / (_COLUMNS - 1)
    columns: list[dict[str, list[Moment]]] = [{} for _ in range(round((end - start) / width) + 1)]
    for step in ordered:
        columns[round((step.t - start) / width)].setdefault(step.student, []).append(step)
    lanes = {student: Lane() for student in sorted({step.student for step in ordered})}
    for column in columns:
        for student, lane in lanes.items():
            marks = [lane.take(step) for step in column.get(student, ())] or [lane.mark()]
            lane.drawn += max(marks, key=" .#23456789rx".index)
    return Overlap(lanes, start, end, width)


def read_steps(text: str, where: str) -> list[Moment]:
    """From `key=value` lines, or from the JSON Lines of `labhour ledger`."""
    lines = [(number, line.strip()) for number, line in enumerate(re.split(r"\r\n?|\n", uncoloured(text)), 1)]
    filled = [(number, line) for number, line in lines if line and not line.startswith("#")]
    if filled and filled[0][1].startswith("{"):
        return ledger_steps((parse(line, where, number) for number, line in filled), where)
    return [_trace_step(line, f"{where}:{number}") for number, line in filled]


def _trace_step(line: str, where: str) -> Moment:
    said = dict(word.split("=", 1) for word in line.lower().split() if "=" in word)
    student = re.search(r"(?i)\bstudent=(\S+)", line)
    if not (
        student and said.get("state") in STATES and re.fullmatch(r"\d{1,12}(\.\d{1,9})?", said.get("t", ""))
    ):
        message = f"{where} needs t=NUMBER, student=NAME and a state, one of: {', '.join(STATES)}."
        raise Unchecked("malformed_trace", message, where)
    return Moment(float(said["t"]), student[1], said.get("turn", ""), said["state"])


def ledger_steps(events: Iterable[Any], where: str) -> list[Moment]:
    """Times are seconds from the first step."""
    try:
        steps = [
            step for index, event in enumerate(events) for step in _event_steps(read_event(event), str(index))
        ]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise Unchecked("malformed_trace", f"{where} has a line that is not a ledger event.", where) from None
    first = min((step.t for step in steps), default=0)
    return [step._replace(t=round(step.t - first, 3)) for step in steps]


def _event_steps(event: Event, turn: str) -> Iterator[Moment]:
    at, student = event.at_ms / 1000, str(event.student)
    if isinstance(event, RefusalEvent) and "in_flight_exceeded" in event.codes:
        yield Moment(at, student, turn, "refused")
    if not isinstance(event, CallEvent):
        return
    # A call is recorded when it ends.
    flight, queued = event.t_generate_ms / 1000, event.t_queue_ms / 1000
    if not (0 <= flight < at and 0 <= queued < at):
        raise ValueError("a clock is out of range")
    if queued:
        yield Moment(at - flight - queued, student, turn, "waiting")
    yield Moment(at - flight, student, turn, "start")
    yield Moment(at, student, turn, "end")

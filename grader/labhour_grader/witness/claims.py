"""For each gate whose files tell of a run: what they claim, and whether the ledger has it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from labhour_core.envelope import FIELDS
from labhour_core.events import SessionEvent
from labhour_core.inputs import json_lines
from labhour_core.jsonio import parse
from labhour_core.lab import Tool, wire_name
from labhour_core.values import shown
from labhour_grader.checking.gate import Docs
from labhour_grader.formats.runs import ToolCall, fingerprint, read_run
from labhour_grader.gates import ledger, schema, stable
from labhour_grader.witness.record import Claim, Record, Sighting, Unspent, asked, executed, run_of, same_tool
from labhour_grader.witness.turns import turn_claims


def _ledger(docs: Docs, options: Any, record: Record) -> Iterator[Claim]:
    payloads = Unspent(seen.args for seen in asked(record.events))
    answers = Unspent([done.args, done.status] for done in executed(record.events))
    for number, line in docs["ledger"].value:
        if not isinstance(line, dict) or ledger.is_amendment(line):
            continue
        where, payload, status = f"{docs['ledger'].where}:{number}", line.get("payload"), line.get("status")
        if payload is not None:
            yield payloads.claim(payload, where, f"a model call that gave {shown(payload)}")
        if status is not None:
            status = int(status) if isinstance(status, float) and status.is_integer() else status
            what = f"a tool call with {shown(payload)} and status {shown(status)}"
            yield answers.claim([payload, status], where, what)


def _envelope(docs: Docs, options: Any, record: Record) -> Iterator[Claim]:
    def limits(envelope: Any) -> Any:
        return [envelope.get(field) for field in FIELDS] if isinstance(envelope, dict) else None

    opened = Unspent(limits(event.envelope) for event in record.events if isinstance(event, SessionEvent))
    where, envelope = docs["envelope"]
    yield opened.claim(limits(envelope), where, "a session under this envelope")


def _arguments(values: Iterable[tuple[str, Any]], tool: Tool | None, record: Record) -> Iterator[Claim]:
    def arguments(sightings: Iterable[Sighting]) -> Unspent:
        return Unspent(seen.args for seen in sightings if tool is None or same_tool(seen.name, tool.name))

    # Each claim draws on both, so that a call which was asked for and then executed counts once.
    both = arguments(asked(record.events)), arguments(executed(record.events))
    for where, args in values:
        what = f"a call to {tool.name if tool else 'a tool'} with {shown(args)}"
        yield max((calls.claim(args, where, what) for calls in both), key=lambda claim: claim.recorded)


def _shape(docs: Docs, options: Any, record: Record) -> Iterator[Claim]:
    return _arguments([docs["payload"]], None, record)


def _schema(docs: Docs, options: schema.Options, record: Record) -> Iterator[Claim]:
    if options.tool is None:
        return iter(())
    where, text = docs["document"]
    if not options.lines:
        return _arguments([(where, parse(text, where))], options.tool, record)
    lines = [(f"{where}:{number}", value) for number, value in json_lines(text, where)]
    return _arguments(lines, options.tool, record)


def _stable(docs: Docs, options: Any, record: Record) -> Iterator[Claim]:
    def mark(calls: Iterable[ToolCall | Sighting]) -> str:
        return fingerprint([ToolCall(wire_name(call.name), call.args) for call in calls])

    runs = map(run_of, record.sessions())
    sessions = Unspent(mark(run) for run in runs if all(isinstance(seen.args, dict) for seen in run))
    for where, value in (docs[name] for name in stable.RUNS):
        yield sessions.claim(mark(read_run(value, where).calls), where, "a session with these tool calls")


CLAIMS: dict[str, Callable[[Docs, Any, Record], Iterator[Claim]]] = {
    "envelope": _envelope,
    "ledger": _ledger,
    "receipt": turn_claims,
    "receipt_packet": turn_claims,
    "schema": _schema,
    "shape": _shape,
    "stable": _stable,
}
"""By gate. A gate that is not here reads files that tell of no run."""

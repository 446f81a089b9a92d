"""Two turns make the same canonical tool call."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from labhour_core.inputs.files import Doc
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.tables import Table
from labhour_core.inputs.values import ABSENT, differences, holds, shown
from labhour_core.labs.lab import LabFile, Tool
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.claims import SPENT, Claim, Claimed
from labhour_grader.formats.sessions import SessionTool, same_tool
from labhour_grader.formats.traces import is_a_turn
from labhour_grader.formats.turns import (
    Canonical,
    Miss,
    RawTurn,
    canonicalize,
    parse_turn,
    prompt_hash,
    read_turn,
    same_prompt,
)
from labhour_grader.gate import Docs, Gate, NamedTool, Setting
from labhour_grader.gates import schema

SIDES = ("fixture", "live")


class Options(Table):
    tool: NamedTool


class Comparison(NamedTuple):
    misses: list[Miss]
    noise: list[str]

    @property
    def failing_classes(self) -> list[str]:
        return list(dict.fromkeys(miss.kind for miss in self.misses if miss.kind))

    def verdict(self) -> Verdict:
        return Verdict.of([miss.finding for miss in self.misses], [*self.failing_classes, *self.noise])


def side(doc: Doc, backend: str, options: Options, setting: Setting) -> Canonical:
    turn = read_turn(doc.value, doc.where, backend, prompt_hash(setting.lab.prompt))
    return canonicalize(turn, options.tool, doc.where)


def compare(fixture: Canonical, live: Canonical, where: str, prompt: str) -> Comparison:
    misses = [*fixture.misses, *live.misses]
    if wrong_tool := [miss for miss in misses if miss.finding.code == "wrong_tool"]:
        return Comparison(wrong_tool, [])
    # A key that is absent on one side only is optional in the contract, or else has its own finding.
    for key in sorted((fixture.args.keys() | live.args.keys()) - fixture.broken - live.broken):
        one, other = fixture.args.get(key, ABSENT), live.args.get(key, ABSENT)
        if differences(one, other):
            message = f"{key}:\n- fixture {shown(one)}\n+ live    {shown(other)}"
            misses.append(Miss(Finding(f"value_differs:{key}", where, message), "Value drift"))
    if not same_prompt(fixture.turn.prompt_sha256, live.turn.prompt_sha256, prompt):
        hashes = f"- fixture {shown(fixture.turn.prompt_sha256)}\n+ live    {shown(live.turn.prompt_sha256)}"
        misses.append(Miss(Finding("prompt_hash_differs", where, f"prompt_sha256:\n{hashes}"), ""))
    if fixture.noisy or live.noisy:
        return Comparison(misses, ["Shape noise"])
    reordered = not misses and list(fixture.args) != list(live.args)
    return Comparison(misses, ["Transport noise"] if reordered else [])


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    fixture, live = (side(docs[name], name, options, setting) for name in SIDES)
    verdict = compare(fixture, live, docs["live"].where, setting.lab.prompt).verdict()
    return verdict._replace(extra={"receipts": {"fixture": fixture.receipt(), "live": live.receipt()}})


def claims(docs: Docs, options: Options, record: Claimed) -> Iterator[Claim]:
    lab, uses = record.lab, record.uses()
    labs_hash = prompt_hash(lab.prompt)
    fixture, live = (read_turn(docs[name].value, docs[name].where, "", labs_hash) for name in SIDES)

    def replies(claimed: RawTurn, backends: set[str]) -> set[int]:
        """A call whose message held the lab's prompt was recorded under that prompt's hash."""
        return {
            id(use.call)
            for use in uses
            if use.call
            and is_a_turn(use, lab)
            and backends <= {use.call.backend}
            and any(
                same_prompt(use.call.prompt_sha256, one, lab.prompt)
                for one in (claimed.prompt_sha256, labs_hash)
            )
            and _is_call(claimed, RawTurn(use.name, use.args, "", ""), options.tool)
        }

    frozen = any(_is_call(fixture, turn, options.tool) for turn in _frozen_turns(uses, lab))
    of_fixture = replies(fixture, {"fixture"})
    yield Claim(docs["fixture"].where, "this turn from the fixture", frozen or bool(of_fixture))

    backends = {live.backend, _receipts_backend(docs)} - {""}
    of_live = replies(live, backends)
    source = " and ".join(f"the {shown(name)} backend" for name in sorted(backends)) or "a model"
    what = f"this turn from {source}, for this prompt"
    shared = not frozen and len(of_live) == 1 and of_live == of_fixture
    yield Claim(docs["live"].where, what + (SPENT if shared else ""), bool(of_live) and not shared)


def _is_call(claimed: RawTurn, recorded: RawTurn, tool: Tool) -> bool:
    """The claim may be the raw turn or its canonical form."""
    if not same_tool(claimed.tool, str(recorded.tool)):
        return False
    if not differences(claimed.args, recorded.args):
        return True
    cleaned = canonicalize(recorded, tool, "")
    return not cleaned.misses and not differences(claimed.args, cleaned.args)


def _frozen_turns(uses: Sequence[SessionTool], lab: LabFile) -> Iterator[RawTurn]:
    """The turns that the tool server handed out. The ledger has the request, and the lab has the reply."""
    for use in uses:
        tool = lab.tool(use.name)
        if use.done and tool and tool.route and isinstance(use.args, dict):
            reply = next(one for one in tool.replies if holds(use.args, one.when))
            if reply.status == use.done.status and isinstance(reply.body, dict) and "tool" in reply.body:
                yield read_turn(reply.body, "lab.toml", "fixture", "")


def _receipts_backend(docs: Docs) -> str:
    receipt = docs.get("live_receipt")
    written = parse(receipt.value, receipt.where) if receipt else None
    return str(written.get("backend", "")) if isinstance(written, dict) else ""


HINTS = schema.HINTS | {
    "<key>_enum": "Use one of the allowed values, in its exact case. Don't widen the list to fit a reply.",
    "<key>_empty": "The value must not be blank. Reject the turn; don't fill it in.",
    "<key>_type": "The schema asks for another type. Reject the turn; don't convert the value.",
    "missing_field:<key>": "The schema requires this field. Reject the turn; don't supply a default.",
    "conflicting_keys": "Two spellings of one key disagree. Reject the turn; don't pick one.",
    "value_differs:<key>": "Both values are valid, so the prompt leaves this one open. Record the miss, and "
    "leave the fixture as it is.",
    "wrong_tool": "Check which tools your agent offers.",
    "prompt_hash_differs": "The turns answer different requests. Send the lab's fixed text, unchanged, to "
    "both backends.",
    "malformed_turn": 'Save the raw turn as {"tool": …, "arguments": …}.',
}

GATE = Gate(
    run,
    Options,
    {"fixture": parse_turn, "live": parse_turn},
    hints=HINTS,
    claims=claims,
    rules_from=("receipt_packet",),
)

"""Two turns make the same canonical tool call."""

from typing import NamedTuple

from labhour_core.inputs import Doc
from labhour_core.models import Table
from labhour_core.values import ABSENT, differences, shown
from labhour_core.verdict import Finding, Verdict
from labhour_grader.checking.gate import Docs, Gate, NamedTool, Setting
from labhour_grader.formats.turns import Canonical, Miss, canonicalize, parse_turn, prompt_hash, read_turn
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


def compare(fixture: Canonical, live: Canonical, where: str) -> Comparison:
    misses = [*fixture.misses, *live.misses]
    if wrong_tool := [miss for miss in misses if miss.finding.code == "wrong_tool"]:
        return Comparison(wrong_tool, [])
    # A key that is absent on one side only is optional in the contract, or else has its own finding.
    for key in sorted((fixture.args.keys() | live.args.keys()) - fixture.broken - live.broken):
        one, other = fixture.args.get(key, ABSENT), live.args.get(key, ABSENT)
        if differences(one, other):
            message = f"{key}:\n- fixture {shown(one)}\n+ live    {shown(other)}"
            misses.append(Miss(Finding(f"value_differs:{key}", where, message), "Value drift"))
    if fixture.turn.prompt_sha256 != live.turn.prompt_sha256:
        hashes = f"- fixture {shown(fixture.turn.prompt_sha256)}\n+ live    {shown(live.turn.prompt_sha256)}"
        misses.append(Miss(Finding("prompt_hash_differs", where, f"prompt_sha256:\n{hashes}"), ""))
    if fixture.noisy or live.noisy:
        return Comparison(misses, ["Shape noise"])
    reordered = not misses and list(fixture.args) != list(live.args)
    return Comparison(misses, ["Transport noise"] if reordered else [])


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    fixture, live = (side(docs[name], name, options, setting) for name in SIDES)
    verdict = compare(fixture, live, docs["live"].where).verdict()
    return verdict._replace(extra={"receipts": {"fixture": fixture.receipt(), "live": live.receipt()}})


HINTS = schema.HINTS | {
    "<key>_enum": "Use one of the allowed values, in its exact case. Don't widen the list to fit a reply.",
    "<key>_empty": "A blank value breaks the contract. Reject the turn; don't fill it in.",
    "<key>_type": "The JSON type has drifted. Reject the turn; converting the value would hide the miss.",
    "missing_field:<key>": "The contract requires this field. Reject the turn; don't supply a default.",
    "conflicting_keys": "Two spellings of one key disagree. Reject the turn; don't pick one.",
    "value_differs:<key>": "Both values are valid, so the prompt leaves this one open. Record the miss, and "
    "leave the fixture as it is.",
    "wrong_tool": "Another action was chosen. Check which tools your agent offers.",
    "prompt_hash_differs": "The turns answer different requests. Send the lab's fixed text, unchanged, to "
    "both backends.",
    "malformed_turn": 'Save the raw turn as {"tool": …, "arguments": …}.',
}

GATE = Gate(run, Options, {"fixture": parse_turn, "live": parse_turn}, hints=HINTS)

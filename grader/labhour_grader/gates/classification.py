"""A turn that was broken on purpose fails the receipt gate, and its `class` says how."""

from labhour_core.inputs.values import is_filled, shown, words
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.formats.turns import parse_turn
from labhour_grader.gate import Docs, Gate, Setting
from labhour_grader.gates import receipt


def run(docs: Docs, options: receipt.Options, setting: Setting) -> Verdict:
    where, turn = docs["miss"]
    fixture = receipt.side(docs["fixture"], "fixture", options, setting)
    compared = receipt.compare(
        fixture, receipt.side(docs["miss"], "live", options, setting), where, setting.lab.prompt
    )
    if not compared.misses:
        return Verdict.of([Finding(f"negative_control_passed:{where}", where, "It matches the fixture.")])
    claimed = turn.get("class")
    names = claimed.split(",") if isinstance(claimed, str) else claimed
    if not isinstance(names, list) or not any(map(is_filled, names)):
        return Verdict.of([Finding("miss_unclassified", where, 'It has no "class".')])
    failing = set(map(words, compared.failing_classes))
    said = {words(name) for name in names if is_filled(name)}
    if said & failing and said <= failing | set(map(words, compared.noise)):
        return Verdict.of([])
    message = f"class is {shown(claimed)}, but the turn fails with {', '.join(compared.verdict().reasons)}."
    return Verdict.of([Finding("miss_misclassified", where, message)])


HINTS = receipt.HINTS | {
    "miss_unclassified": 'Add "class" beside "tool" and "arguments", with the class of the miss.',
    "miss_misclassified": "Look again at what differs, and at what each class means.",
}

GATE = Gate(run, receipt.Options, {"fixture": parse_turn, "miss": parse_turn}, hints=HINTS, claims=None)

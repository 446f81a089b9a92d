"""A tool's payload has the shape that the lab's card freezes."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.patterns import compiled, matches
from labhour_core.inputs.tables import Table
from labhour_core.inputs.values import ABSENT, differences, shown
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.claims import Claim, Claimed, argument_claims
from labhour_grader.gate import Docs, Gate, Setting


class Options(Table):
    unexpected: Literal["warn", "fail"] = "warn"


class Shape(NamedTuple):
    where: str
    required: set[str]
    forbidden: set[str]
    patterns: dict[str, str]
    enums: dict[str, list[Any]]


def read_shape(text: str, where: str) -> Shape:
    """A card's `shape_freeze`: required_keys, forbidden_keys, and any <key>_pattern and <key>_enum."""
    card = parse(text, where)
    freeze = card.get("shape_freeze") if isinstance(card, dict) else None
    if not isinstance(freeze, dict):
        raise Unchecked("invalid_lab", f"{where}: shape_freeze must be an object.", where)
    shape = Shape(where, set(), set(), {}, {})
    for rule, value in sorted(freeze.items()):
        key, _, kind = rule.rpartition("_")
        names = isinstance(value, list) and all(isinstance(item, str) for item in value)
        if rule in ("required_keys", "forbidden_keys") and names:
            (shape.required if key == "required" else shape.forbidden).update(value)
        elif kind == "pattern" and isinstance(value, str):
            shape.patterns[key] = compiled(value, where).pattern
        elif kind == "enum" and isinstance(value, list):
            shape.enums[key] = value
        else:
            raise Unchecked(
                "invalid_lab", f"{where}: shape_freeze.{rule} is no rule, or is of the wrong type.", where
            )
    return shape


def check_shape(payload: Any, shape: Shape, options: Options, where: str) -> Verdict:
    if not isinstance(payload, dict):
        return Verdict.of([Finding("not_an_object", where, f"The payload is {shown(payload)}.")])
    problems = []
    if absent := sorted(shape.required - payload.keys()):
        problems.append((f"missing:{absent}", "The payload lacks keys that the card requires."))
    if banned := sorted(shape.forbidden & payload.keys()):
        problems.append((f"forbidden:{banned}", "The payload has keys that the card forbids."))
    checked = {key: payload.get(key, ABSENT) for key in shape.required} | payload
    for key, pattern in shape.patterns.items():
        if key in checked and not (
            isinstance(checked[key], str) and matches(pattern, checked[key], shape.where)
        ):
            problems.append((f"{key}_pattern", f"{key} is {shown(checked[key])}; it must match {pattern}."))
    for key, allowed in shape.enums.items():
        if key in checked and all(differences(checked[key], value) for value in allowed):
            problems.append(
                (f"{key}_enum", f"{key} is {shown(checked[key])}; it must be in {shown(allowed)}.")
            )
    others = sorted(payload.keys() - {*shape.required, *shape.forbidden, *shape.patterns, *shape.enums})
    warnings = [f"unexpected:{others}"] if others else []
    if warnings and options.unexpected == "fail":
        problems.append((warnings.pop(), "The payload has keys that the card does not name."))
    return Verdict.of([Finding(code, where, message) for code, message in problems], warnings=warnings)


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    return check_shape(docs["payload"].value, docs["lab_card"].value, options, docs["payload"].where)


def claims(docs: Docs, options: Options, record: Claimed) -> Iterator[Claim]:
    return argument_claims([docs["payload"]], None, record)


HINTS = {
    "missing:<key>": "Add the field to the file, spelled exactly so. Don't retry the model.",
    "forbidden:<keys>": "The user's words must not reach the tool. Reject this payload before the call.",
    "<key>_pattern": "The value must be a string that the pattern matches from end to end.",
    "<key>_enum": "Use one of the allowed values, in its exact case. Don't widen the list to fit a reply.",
    "unexpected:<keys>": "The card does not name these keys. A warning, unless the lab makes it a failure.",
}

GATE = Gate(
    run,
    Options,
    {"payload": parse, "lab_card": read_shape},
    hints=HINTS,
    claims=claims,
    rules_from=("ledger",),
)

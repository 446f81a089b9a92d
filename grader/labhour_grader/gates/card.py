"""A card is the lab's own, but for its wording and for additions that the ledger file amends."""

from labhour_core.inputs.files import json_lines, json_object
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.tables import Table
from labhour_core.inputs.values import ABSENT, Difference, differences, is_filled, shown
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.gate import Docs, Gate, Setting
from labhour_grader.gates.ledger import is_amendment


class Options(Table):
    free_wording: tuple[str, ...] = ()


def _excused(change: Difference, options: Options, amended: set[str]) -> bool:
    if change.path in options.free_wording:
        return isinstance(change.other, str)
    # One more item in a list changes that list. Only a new key is an added field.
    added = change.one is ABSENT and isinstance(change.steps[-1], str)
    return added and not amended.isdisjoint({change.path, change.steps[0], change.steps[-1]})


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    where, card = docs["card"]
    if not isinstance(card, dict):
        return Verdict.of([Finding("not_an_object", where, "A card is one JSON object.")])
    amended = {
        line["amendment"]
        for _, line in (docs["ledger"].value if "ledger" in docs else ())
        if is_amendment(line) and is_filled(line["amendment"]) and is_filled(line.get("reason"))
    }
    return Verdict.of(
        Finding(
            f"card_changed:{change.steps[0]}",
            where,
            f"{change.path} is {shown(change.other)}; on the lab's card it is {shown(change.one)}.",
        )
        for change in differences(docs["lab_card"].value, card)
        if not _excused(change, options, amended)
    )


HINTS = {
    "card_changed:<field>": "The card is frozen: restore the starter's value. To add a field, put "
    '{"amendment": "<field>", "reason": "…"} on a line of the ledger file.',
}

GATE = Gate(
    run,
    Options,
    {"card": parse, "lab_card": json_object, "ledger": json_lines},
    optional=("ledger",),
    hints=HINTS,
    claims=None,
)

"""The fixture is the frozen turn, each receipt is its turn's, and a live miss is owned up to in a note."""

import re
from collections.abc import Iterator

from labhour_core.inputs.files import Doc, plain_text
from labhour_core.inputs.jsonio import canonical, parse
from labhour_core.inputs.text import uncoloured
from labhour_core.inputs.values import differences, shown, words
from labhour_core.labs.lab import JsonObject
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.formats.turns import Canonical, parse_turn, prompt_hash, same_prompt
from labhour_grader.gate import Docs, Gate, Setting
from labhour_grader.gates import receipt

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    rf"(?<!\d)(?:\d{{4}}[-/.]{_MONTH}[-/.]{_DAY}"
    rf"|(?:{_DAY}[-/.]{_MONTH}|{_MONTH}[-/.]{_DAY})[-/.]\d{{4}}"
    rf"|(?:{_DAY}(?:st|nd|rd|th|\.)? {_NAME}|{_NAME} {_DAY}(?:st|nd|rd|th)?),? \d{{4}})(?!\d)",
    re.IGNORECASE,
)


class Options(receipt.Options):
    frozen: JsonObject


def _fixture_faults(fixture: Canonical, where: str, options: Options, setting: Setting) -> Iterator[Finding]:
    frozen = {key.lower(): value for key, value in options.frozen.items()}
    for change in () if fixture.misses else differences(frozen, fixture.args):
        message = f"{change.path} is {shown(change.other)}; in the frozen turn it is {shown(change.one)}."
        yield Finding(f"fixture_changed:{change.steps[0]}", where, message)
    if not same_prompt(fixture.turn.prompt_sha256, prompt_hash(setting.lab.prompt), setting.lab.prompt):
        yield Finding("prompt_hash_differs", where, "prompt_sha256 is not the hash of the lab's prompt.")


def _receipt_faults(doc: Doc, turn: Canonical) -> Iterator[Finding]:
    written, due = parse(doc.value, doc.where), turn.receipt()
    if due is None:
        yield Finding("receipt_stale", doc.where, "Its turn breaks the contract, and so has no receipt.")
        return
    expected = parse(due, doc.where)
    if isinstance(written, dict) and isinstance(written.get("backend"), str):
        expected["backend"] = written["backend"]
    if changes := differences(expected, written):
        path, one, other = changes[0].path or "The receipt", changes[0].one, changes[0].other
        yield Finding("receipt_stale", doc.where, f"{path} is {shown(other)}; its turn gives {shown(one)}.")
    elif doc.value.strip() != canonical(written):
        yield Finding("receipt_not_canonical", doc.where, "The values are right, but not their encoding.")


def _note_faults(note: Doc, classes: list[str]) -> Iterator[Finding]:
    text = uncoloured(note.value)
    if not _DATE.search(text):
        yield Finding("note_undated", note.where, "The note has no date.")
    if not any(words(name) in words(text) for name in classes):
        yield Finding("note_class_missing", note.where, "The note does not name the class of the live miss.")


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    fixture, live = (receipt.side(docs[name], name, options, setting) for name in receipt.SIDES)
    compared = receipt.compare(fixture, live, docs["live"].where, setting.lab.prompt)
    drift = compared.verdict()
    findings = [*_fixture_faults(fixture, docs["fixture"].where, options, setting)]
    findings += _receipt_faults(docs["fixture_receipt"], fixture)
    if "live_receipt" in docs:
        findings += _receipt_faults(docs["live_receipt"], live)
    elif not compared.misses:
        findings.append(Finding("file_missing", docs["live"].where, "The packet lacks this turn's receipt."))
    if not compared.misses:
        return Verdict.of(findings, drift.classes)

    one_prompt = same_prompt(fixture.turn.prompt_sha256, live.turn.prompt_sha256, setting.lab.prompt)
    if fixture.misses or not (one_prompt and compared.failing_classes):
        return Verdict.of([*drift.findings, *findings], drift.classes)
    if "note" in docs:
        unexcused = list(_note_faults(docs["note"], compared.failing_classes))
    else:
        unexcused = [
            Finding("note_missing", docs["live"].where, "The live turn drifts, and no note says so.")
        ]
    if unexcused:
        return Verdict.of([*drift.findings, *findings, *unexcused], drift.classes)
    return Verdict.of(findings, drift.classes, ["live_miss_noted"])


HINTS = receipt.HINTS | {
    "fixture_changed:<key>": "The fixture is never retuned to suit a model. Capture the frozen turn again.",
    "receipt_stale": "Write the receipts again with `labhour gate receipt FIXTURE LIVE --out receipts`.",
    "receipt_not_canonical": "A receipt has sorted keys, no spaces and escaped non-ASCII. Don't let an "
    "editor reformat it.",
    "note_missing": "A miss completes the lab too: write note.txt, with today's date and the miss's class.",
    "note_undated": "Put the date in the note, as YYYY-MM-DD.",
    "note_class_missing": "Name the class of the miss in the note, spelled as in docs/reference/gates.md.",
    "live_miss_noted": "The live turn drifted, and the note names the class. The packet passes.",
}

GATE = Gate(
    run,
    Options,
    {
        "fixture": parse_turn,
        "live": parse_turn,
        "fixture_receipt": plain_text,
        "live_receipt": plain_text,
        "note": plain_text,
    },
    optional=("live_receipt", "note"),
    hints=HINTS,
    claims=receipt.claims,
)

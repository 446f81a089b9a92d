"""A note of `key: value` lines has each line that the lab asks for."""

from typing import Annotated

from pydantic import Field

from labhour_core.inputs.tables import Table
from labhour_core.inputs.text import uncoloured
from labhour_core.inputs.values import shown
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.gate import Docs, Gate, Setting


class NoteLine(Table):
    """With neither key, any text that is not blank will do."""

    one_of: tuple[str, ...] = ()
    some_of: tuple[str, ...] = ()


class Options(Table):
    lines: Annotated[dict[str, NoteLine], Field(min_length=1)]


def read_note(text: str, where: str) -> dict[str, list[str]]:
    """The values that each key was given. Other lines are passed over."""
    note: dict[str, list[str]] = {}
    for line in uncoloured(text).splitlines():
        key, _, value = line.partition(":")
        if value.strip():
            note.setdefault(key.strip().lower(), []).append(value.strip())
    return note


def _plain(value: str) -> str:
    return value.strip().strip("\"'`“”‘’").casefold()  # noqa: RUF001


def _fault(values: list[str], rule: NoteLine, exercise_id: str) -> str | None:
    if len(set(values)) > 1:
        return "is given twice, with different values"
    choices = [choice.replace("{exercise_id}", exercise_id) for choice in rule.one_of]
    if choices and _plain(values[0]) not in map(_plain, choices):
        return f"is {shown(values[0])}; it must be {' or '.join(choices)}"
    items = [item for item in values[0].split(",") if item.strip()] or values
    known = set(map(_plain, rule.some_of))
    unknown = [item.strip() for item in items if known and _plain(item) not in known]
    return f"has {shown(unknown[0])}, which is not one of: {', '.join(rule.some_of)}" if unknown else None


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    where, note = docs["note"]
    findings = []
    for key, rule in options.lines.items():
        if key.lower() not in note:
            findings.append(Finding(f"note_line_missing:{key}", where, f"No line gives {key} a value."))
        elif fault := _fault(note[key.lower()], rule, setting.exercise_id):
            findings.append(Finding(f"note_line_wrong:{key}", where, f"{key} {fault}."))
    return Verdict.of(findings)


HINTS = {
    "note_line_missing:<key>": "Add a line `key: value`, with the value on the same line.",
    "note_line_wrong:<key>": "Use the values that the handout gives. Separate several with commas.",
}

GATE = Gate(run, Options, {"note": read_note}, hints=HINTS, claims=None)

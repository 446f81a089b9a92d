"""A JSON object gives an accepted answer to each question."""

from typing import Annotated

from pydantic import Field

from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.tables import Table
from labhour_core.inputs.values import is_filled, shown
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.formats.answers import same_words
from labhour_grader.gate import SHARE, Docs, Gate, Setting


class Options(Table):
    answers: Annotated[dict[str, Annotated[tuple[str, ...], Field(min_length=1)]], Field(min_length=1)]


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    where, given = docs["matrix"]
    if not isinstance(given, dict):
        return Verdict.of([Finding("not_an_object", where, "The matrix is one JSON object.")])
    findings = []
    for row, accepted in options.answers.items():
        answer = given.get(row)
        if answer is None or (isinstance(answer, str) and not is_filled(answer)):
            findings.append(Finding(f"matrix_row_missing:{row}", where, f"{row} has no answer."))
        elif not isinstance(answer, str) or not any(same_words(answer, one) for one in accepted):
            findings.append(
                Finding(f"matrix_row_wrong:{row}", where, f"{shown(answer)} is not right for {row}.")
            )
    return Verdict.of(findings)._replace(extra={SHARE: 1 - len(findings) / len(options.answers)})


HINTS = {
    "matrix_row_missing:<row>": "Answer every row, with one of the handout's choices.",
    "matrix_row_wrong:<row>": "Go back to the handout's part on this row, then answer again.",
}

GATE = Gate(run, Options, {"matrix": parse}, hints=HINTS, claims=None, quotes_lab=False)

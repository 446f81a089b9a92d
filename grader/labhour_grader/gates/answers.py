"""A JSON object gives the right answer to each question. Each earns its share of the check's points."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, ValidationError, model_validator

from labhour_core.errors import Unchecked
from labhour_core.inputs.files import json_object
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.tables import Table, explain
from labhour_core.inputs.values import is_number, shown
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.formats.answers import is_right, number_in
from labhour_grader.gate import SHARE, Docs, Gate, Setting


def _is_blank(answer: Any) -> bool:
    return answer is None or (isinstance(answer, str) and not answer.strip())


class Question(Table):
    one_of: Annotated[list[JsonValue], Field(min_length=1)]
    tolerance: Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)] = 0
    weight: Annotated[float, Field(strict=True, gt=0, le=1000)] = 1

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if not all(is_right(answer, answer) and not _is_blank(answer) for answer in self.one_of):
            raise ValueError("an answer is text that is not blank, a number, true, false or a list of those")
        return self


def _in_full(written: Any) -> Any:
    """`14` and `[14, 15]` are short for a table, in which `value = 14` is short for `one_of = [14]`."""
    if not isinstance(written, dict):
        return {"one_of": written if isinstance(written, list) else [written]}
    if "value" in written and "one_of" not in written:
        return {"one_of": [written["value"]]} | {key: item for key, item in written.items() if key != "value"}
    return written


class Options(Table):
    answers: dict[str, Annotated[Question, BeforeValidator(_in_full)]] = Field(default_factory=dict)


def read_key(text: str, where: str) -> Mapping[str, Question]:
    try:
        return Options.model_validate({"answers": json_object(text, where)}).answers
    except ValidationError as error:
        raise Unchecked("invalid_lab", f"{where}: {explain(error)}", where) from None


def _fault(name: str, answer: Any, question: Question) -> tuple[str, str] | None:
    if any(is_right(answer, wanted, question.tolerance) for wanted in question.one_of):
        return None
    if _is_blank(answer):
        return "answer_missing", f"{name} has no answer."
    if all(map(is_number, question.one_of)) and number_in(answer) is None:
        return "answer_not_a_number", f"{name} asks for a number, and {shown(answer)} is not one."
    return "answer_wrong", f"{shown(answer)} is not right for {name}."


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    questions = options.answers | (docs["key"].value if "key" in docs else {})
    if not questions:
        raise Unchecked("invalid_lab", "The answers gate needs options.answers or lab_files.key.", "lab.toml")
    where, given = docs["answers"]
    if not isinstance(given, dict):
        return Verdict.of([Finding("not_an_object", where, "The answers are one JSON object.")])
    faults = {name: _fault(name, given.get(name), question) for name, question in questions.items()}
    findings = [Finding(f"{fault[0]}:{name}", where, fault[1]) for name, fault in faults.items() if fault]
    right = sum(question.weight for name, question in questions.items() if not faults[name])
    return Verdict.of(findings)._replace(extra={SHARE: right / sum(one.weight for one in questions.values())})


HINTS = {
    "answer_missing:<question>": "Answer each question under its name in the handout, spelled exactly so.",
    "answer_not_a_number:<question>": "Write only the number, such as 1250.5: no unit, and no comma.",
    "answer_wrong:<question>": "Work this question out again.",
}

GATE = Gate(
    run,
    Options,
    {"answers": parse, "key": read_key},
    optional=("key",),
    lab_only=("key",),
    hints=HINTS,
    claims=None,
    quotes_lab=False,
)

"""A teacher's file of questions, as the two sets of a new lab: some to practise on, and the rest hidden."""

import csv
import io
import json
from pathlib import Path
from typing import Any, NamedTuple

from labhour_core.errors import Refusal
from labhour_core.inputs.questions import (
    ANSWER_HEADERS,
    QUESTION_HEADERS,
    Question,
    column_named,
    is_json,
    read_questions,
)
from labhour_episodes.authoring.answers import is_answer
from labhour_episodes.authoring.mistake import Mistake

_MOST_PUBLIC = 20
_ONE_PUBLIC_IN = 5


class Split(NamedTuple):
    files: dict[str, bytes]
    """By their names under private/."""
    words: dict[str, str]
    """What stands for each placeholder of the template."""
    summary: str


def split_questions(file: Path) -> Split:
    questions = read_questions(file, file.name)
    columns = list(dict.fromkeys(name for each in questions for name in each.cells))
    asked = _column(file, columns, QUESTION_HEADERS)
    expected = _column(file, columns, ANSWER_HEADERS)
    for each in questions:
        if why := _fault(each, asked, expected):
            raise Refusal("invalid_lab", f"{file.name}, {each.place}: {why}")
    public = _public(file, questions, asked)
    has_id = column_named(columns, "id")
    ending = ".jsonl" if is_json(file.name) else ".xlsx" if file.suffix.lower() == ".xlsx" else ".csv"
    dev: list[dict[str, Any]] = []
    test: list[dict[str, Any]] = []
    for each in questions:
        (dev if each.cells[asked] in public else test).append(
            ({} if has_id else {"id": each.id}) | each.cells
        )
    words = {"dev.csv": f"dev{ending}", "test.csv": f"test{ending}"}
    words |= {'"question"': _literal(asked), '"answer"': _literal(expected)}
    summary = (
        f"Students practise on {len(dev):,} of the {len(questions):,} questions, in private/dev{ending}. "
        f"They are graded on the rest, in private/test{ending}, which they never see."
    )
    if unused := [name for name in columns if name not in (asked, expected, has_id)]:
        summary += f"\nAn agent is not shown these columns: {', '.join(unused)}."
        summary += " To show one, add it to t.prompt in private/world.py."
    write = _WRITERS[ending]
    return Split({f"dev{ending}": write(dev), f"test{ending}": write(test)}, words, summary)


def _literal(header: str) -> str:
    return json.dumps(" ".join(header.split()))


def _column(file: Path, columns: list[str], headers: tuple[str, ...]) -> str:
    found = next(filter(None, (column_named(columns, header) for header in headers)), None)
    if found is None:
        message = f"{file.name} has no column headed {headers[0]}. Rename one. It has: {', '.join(columns)}."
        raise Refusal("invalid_lab", message)
    return found


def _fault(question: Question, asked: str, expected: str) -> str:
    text = question.cells.get(asked)
    if not (isinstance(text, str) and text.strip()):
        return f"It has no text under {asked!r}. Fill that in, or remove it."
    try:
        is_answer("", question.cells.get(expected))
    except Mistake:
        return f"It has no text or number under {expected!r}. Fill that in, or remove it."
    return ""


def _public(file: Path, questions: list[Question], asked: str) -> set[str]:
    """From all through the file, which may be sorted by topic. A repeated question stays on one side."""
    texts = list(dict.fromkeys(each.cells[asked] for each in questions))
    if len(texts) < 2:
        raise Refusal("invalid_lab", f"{file.name} needs two questions: one to practise on, and one to hide.")
    count = max(1, min(_MOST_PUBLIC, len(texts) // _ONE_PUBLIC_IN))
    return {texts[number * len(texts) // count] for number in range(count)}


def _as_lines(rows: list[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def _as_csv(rows: list[dict[str, Any]]) -> bytes:
    written = io.StringIO()
    csv.writer(written).writerows([rows[0], *(row.values() for row in rows)])
    return written.getvalue().encode("utf-8-sig")


def _as_workbook(rows: list[dict[str, Any]]) -> bytes:
    from openpyxl import Workbook  # slow to import

    book, written = Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    for number, texts in enumerate([rows[0], *(row.values() for row in rows)], 1):
        for place, text in enumerate(texts, 1):
            sheet.cell(number, place, text).data_type = "s"  # even if it begins with =
    book.save(written)
    return written.getvalue()


_WRITERS = {".jsonl": _as_lines, ".csv": _as_csv, ".xlsx": _as_workbook}

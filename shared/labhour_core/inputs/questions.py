"""A file of questions, as a spreadsheet or a data set's tools save it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.files import json_lines, read_file
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.sheets import Grid, Line, is_workbook, read_grids
from labhour_core.inputs.text import clip, decode
from labhour_core.limits import MIB, QUESTION_BYTES, QUESTION_ROWS

QUESTION_HEADERS = ("question", "questions", "question text", "prompt", "problem", "query", "input", "task")
ANSWER_HEADERS = (
    *("answer", "answers", "correct answer", "expected answer", "final answer"),
    *("expected", "target", "solution", "output"),
)
_USUAL_HEADERS = {"id", *QUESTION_HEADERS, *ANSWER_HEADERS}
_TITLE_ROWS = 20
_ROWS_LOOKED_AT = 200
_MOSTLY = 0.8
_TOO_MANY = f"It has more than {QUESTION_ROWS:,} questions. Split it."


class Question(NamedTuple):
    id: str
    """From the column `id`. Without one, which question it is, from 1."""
    place: str
    """Where a person finds it in the file, as in `row 7`."""
    cells: dict[str, Any]
    """A spreadsheet's are all text."""


_Found = Iterator[tuple[str, dict[str, Any]]]


class _FaultError(Exception):
    def __init__(self, why: str, place: str = "") -> None:
        self.why, self.place = why, place


def read_questions(file: Path, name: str) -> list[Question]:
    """At least one, each with an id of its own. Raises `invalid_lab`."""
    try:
        if len(data := read_file(file, QUESTION_BYTES)) > QUESTION_BYTES:
            raise _FaultError(f"It is over {QUESTION_BYTES // MIB} MiB. Split it.")
        found = list(_objects(decode(data, name), name) if is_json(name) else _rows(data, name))
        if not found:
            raise _FaultError("It has no questions. It needs a header, and a row for each question.")
        if len(found) > QUESTION_ROWS:
            raise _FaultError(_TOO_MANY)
        return _with_ids(found)
    except _FaultError as fault:
        where = ", ".join(filter(None, [name, fault.place]))
        raise Refusal("invalid_lab", f"{where}: {fault.why}") from None
    except Unchecked as cause:
        raise Refusal("invalid_lab", cause.message) from None


def is_json(name: str) -> bool:
    return Path(name).suffix.lower() in (".json", ".jsonl", ".ndjson")


def column_named(columns: Iterable[str], name: str) -> str | None:
    wanted = _plain(name)
    return next((column for column in columns if _plain(column) == wanted), None)


def _plain(header: str) -> str:
    return " ".join(header.casefold().replace("_", " ").split())


def _with_ids(found: list[tuple[str, dict[str, Any]]]) -> list[Question]:
    columns = {name for _, cells in found for name in cells if _plain(name) == "id"}
    if not columns:
        return [Question(str(number), *each) for number, each in enumerate(found, 1)]
    questions: dict[str, Question] = {}
    for place, cells in found:
        given = next((cell for name, cell in cells.items() if name in columns), None)
        if type(given) not in (str, int) or not (text := str(given).strip()):
            raise _FaultError("It has no id. Give every question one, as text or a whole number.", place)
        if text in questions:
            raise _FaultError(f"It repeats the id {clip(text, 80)!r} of {questions[text].place}.", place)
        questions[text] = Question(text, place, cells)
    return list(questions.values())


def _objects(text: str, name: str) -> _Found:
    """A list of objects, alone or under a key, or one on each line. People use either ending for each."""
    first, _, more = text.strip().replace("\r", "\n").partition("\n")
    if not first or (first.startswith("{") and first.rstrip(", \t").endswith("}") and more):
        items = [(f"line {number}", item) for number, item in json_lines(text, name, QUESTION_ROWS)]
    else:
        items = [(f"item {number}", item) for number, item in enumerate(_listed(parse(text, name)), 1)]
    for place, item in items:
        if not isinstance(item, dict):
            raise _FaultError('A question is an object, such as {"question": "…", "answer": "…"}.', place)
        yield place, item


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict) and not any(column_named(value, name) for name in ("question", "answer")):
        lists = {
            key: each
            for key, each in value.items()
            if isinstance(each, list) and all(isinstance(item, dict) for item in each)
        }
        if len(filled := [key for key in lists if lists[key]]) > 1:
            raise _FaultError(f"It has several lists: {', '.join(filled)}. Give each a file of its own.")
        if lists:
            return [item for each in lists.values() for item in each]
    return value if isinstance(value, list) else [value]


class _Table(NamedTuple):
    header: Line
    lines: list[Line]
    fault: str

    def likeness(self) -> tuple[bool, bool, int, float, int]:
        """To a table of questions. Under a file's true separator, its rows are as long as its header."""
        lines, width, names = self.lines[:_ROWS_LOOKED_AT], len(self.header.cells), _usual_names(self.header)
        even = sum(len(line.cells) == width for line in lines) / (len(lines) or 1)
        return names > 1, width > 1 and even > _MOSTLY, names, even, width


def _rows(data: bytes, name: str) -> _Found:
    grids = read_grids(data, name, QUESTION_ROWS, _TOO_MANY, _tidy)
    tables = [_table(grid) for grid in grids if grid.rows]
    if not tables:
        if grids and grids[0].fault:
            raise _FaultError(grids[0].fault)
        return
    table = _only_sheet(tables) if is_workbook(data) else max(tables, key=_Table.likeness)
    if table.fault:
        raise _FaultError(table.fault)
    headers = [" ".join(cell.split()) for cell in table.header.cells]
    named = [_plain(header) for header in headers if header]
    if twice := next((each for each in named if named.count(each) > 1), None):
        raise _FaultError(f"Two columns are headed {clip(twice, 80)!r}.", f"row {table.header.number}")
    for line in table.lines:
        place = f"row {line.number}"
        if any(line.cells[len(headers) :]) and not is_workbook(data):
            raise _FaultError("It has more cells than the header. Put quotation marks round a text.", place)
        cells = dict(zip(headers, line.cells + [""] * len(headers), strict=False))
        cells.pop("", None)
        if any(cells.values()) and line.cells != table.header.cells:
            yield place, cells


def _only_sheet(tables: list[_Table]) -> _Table:
    """Notes may have sheets of their own. To choose between two of questions would drop some unseen."""
    filled = [each for each in tables if each.lines] or tables[:1]
    named = [each for each in filled if _usual_names(each.header) > 1]
    table, *others = named or [each for each in filled if _reach(each.header) > 1] or filled
    if others:
        raise _FaultError("Several of its sheets could hold the questions. Save each as a file of its own.")
    return table


def _tidy(cell: str) -> str:
    return cell.replace("\r\n", "\n").replace("\r", "\n").strip()


def _usual_names(line: Line) -> int:
    return len(_USUAL_HEADERS.intersection(map(_plain, line.cells)))


def _reach(line: Line) -> int:
    return max(place for place, cell in enumerate(line.cells, 1) if cell)


def _table(grid: Grid) -> _Table:
    """The header is the first row with the usual names, or else the first that is as wide as most."""
    width = median_low([each for each in map(_reach, grid.rows[:_ROWS_LOOKED_AT]) if each > 1] or [1])

    def likeness(line: Line) -> tuple[bool, bool, bool]:
        is_wide = _reach(line) >= width and sum(map(bool, line.cells)) >= min(width, 2)
        return _usual_names(line) > 1, is_wide, _usual_names(line) > 0

    header = max(grid.rows[:_TITLE_ROWS], key=likeness)
    return _Table(header, [line for line in grid.rows if line.number > header.number], grid.fault)

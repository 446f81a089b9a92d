"""Reading marks, overrides and comments from a spreadsheet, with a row for each student and exercise."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from labhour_console.item_columns import ItemColumn, ItemColumns
from labhour_console.rosters.columns import meaning as meaning_in_a_roster
from labhour_console.rosters.columns import plain
from labhour_console.rosters.tables import Grid, Line, one_line, read_tables
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip
from labhour_core.labs import rubric
from labhour_core.limits import COMMENT_CHARS, MIB, REASON_CHARS, ROSTER_BYTES, ROSTER_ROWS
from labhour_store.people.students import Student
from labhour_store.work.exercises import Exercise
from labhour_store.work.marks import Comment, Override


class ItemCells(NamedTuple):
    """What one row says of one item."""

    row: int
    exercise: str
    student: str
    item: str
    has_points: bool = False
    points: float | None = None
    comment: str | None = None
    """None where the file has none."""


Read = Override | Comment | ItemCells

# Of the first four, the first that a file has names the student.
_HEADERS = {
    "id": ("id", "studentid"),
    "student": ("student",),
    "email": ("email", "emailaddress"),
    "login": ("login", "username"),
    "exercise": ("exercise", "exerciseid"),
    "score": ("score", "override"),
    "points": ("points",),
    "comment": ("comment", "comments", "feedback"),
    "reason": ("reason",),
}
_WHO = ("id", "student", "email", "login")
_MEANINGS = {header: meaning for meaning, headers in _HEADERS.items() for header in headers}
_NUMBER = re.compile(r"((?:[0-9]{1,9}(?:[.,][0-9]{0,20})?|[.,][0-9]{1,20})(?:[eE][-+]?[0-9]{1,2})?) ?(%?)")
_THOUSANDS = re.compile(r"[1-9][0-9]?[.,][0-9]{3}")
_MAY_BE_MARKS = re.compile(
    r"grades?|marks?|scores?|points|results?|total|percent(age)?|pts|punkte|nota|voto|cijfer"
)
_LIKE_A_MARK = re.compile(rf"{_NUMBER.pattern}( ?(/|of|out of) ?[0-9.,]+| ?[a-z]{{1,6}})?")
_REMOVE = "none"
_TITLE_ROWS = 10
_FAULTS_SHOWN = 10


class _FaultError(Exception):
    """Of one row."""


def read_marks(
    data: bytes, students: Sequence[Student], exercises: Sequence[Exercise], exercise: str, reason: str
) -> list[Read]:
    """Or `invalid_marks`, naming the rows at fault. `exercise` and `reason` fill cells that are empty."""
    items = ItemColumns(exercises)
    header, rows = _sheet(data, items)
    reader = _Reader(header, items, students, exercises, {"exercise": exercise, "reason": reason})
    marks: list[Read] = []
    faults = []
    for row in rows:
        try:
            marks += reader.marks(row)
        except _FaultError as fault:
            faults.append(f"Row {row.number}: {fault}.")
    refuse_faults(faults)
    if not marks:
        raise _invalid("The file has no score and no comment in it.")
    return marks


def refuse_faults(faults: Sequence[str]) -> None:
    if faults:
        more = [f"And {len(faults) - _FAULTS_SHOWN} more."] * (len(faults) > _FAULTS_SHOWN)
        raise _invalid(" ".join([*faults[:_FAULTS_SHOWN], *more]))


def in_lines(cell: str) -> str:
    return re.sub("\r\n?", "\n", cell).strip()


def _invalid(why: str) -> Refusal:
    return Refusal("invalid_marks", f"{why} Nothing was saved.")


def _meanings(row: Line) -> list[str | None]:
    return [_MEANINGS.get(plain(cell)) for cell in row.cells]


def _sheet(data: bytes, items: ItemColumns) -> tuple[Line, list[Line]]:
    """The row of headers, and the rows under it."""
    if len(data) > ROSTER_BYTES:
        raise _invalid(f"The file is over {ROSTER_BYTES // MIB} MiB.")
    try:
        tables = read_tables(data, "The file", in_lines)
    except Refusal as cause:
        raise _invalid(cause.message) from None
    found: list[tuple[Grid, int]] = []
    unmarked: list[Sequence[Line]] = []
    for table in tables:
        for place, row in enumerate(table.rows[:_TITLE_ROWS]):
            meanings = set(_meanings(row))
            has_marks = meanings & {"score", "points", "comment"} or any(map(items.named, row.cells))
            if meanings & set(_WHO) and has_marks:
                found.append((table, place))
                break
            if meanings & set(_WHO):
                unmarked.append(table.rows[place:])
    if not found:
        for header, *rows in unmarked:
            _refuse_unread_marks(header, rows)
        raise _invalid(
            "The file needs a column named id, and one named score, points or comment, or for an item."
        )
    if found[1:]:
        raise _invalid("Several of the file's sheets have marks. Save each as a file of its own.")
    [(table, place)] = found
    header, *rows = table.rows[place:]
    if len(rows) > ROSTER_ROWS:
        raise _invalid(f"The file has more than {ROSTER_ROWS} rows. Split it.")
    if table.fault:
        raise _invalid(table.fault)
    named = list(filter(None, _meanings(header)))
    if twice := [meaning for meaning in named if named.count(meaning) > 1]:
        raise _invalid(f"Two columns mean {twice[0]}. Keep one.")
    if any(items.named(name) and not _MEANINGS.get(plain(name)) for name in header.cells):
        _refuse_unread_items(header, rows, items)
    else:
        _refuse_unread_marks(header, rows)
    return header, rows


def _columns(header: Line, rows: Sequence[Line]) -> list[tuple[str, str | None, list[str]]]:
    """Each one's name, its meaning, and its cells that are not empty."""
    return [
        (name, meaning, [row.cells[place] for row in rows if any(row.cells[place : place + 1])])
        for place, (name, meaning) in enumerate(zip(header.cells, _meanings(header), strict=True))
    ]


def _refuse_unread_items(header: Line, rows: Sequence[Line], items: ItemColumns) -> None:
    """A misspelt item would otherwise be passed over."""
    seen = set()
    for place, (name, meaning, cells) in enumerate(_columns(header, rows), 1):
        for column in items.named(name):
            if (what := (column.exercise, column.item.name, column.is_comment)) in seen:
                raise _invalid(f"Two columns mean {clip(name, 100)}. Keep one.")
            seen.add(what)
        is_known = meaning or meaning_in_a_roster(name) or items.named(name) or items.is_worked_out(name)
        if cells and not is_known:
            column_name = f"The column {clip(name, 40)!r}" if name else f"Column {place}, which has no name,"
            raise _invalid(
                f"{column_name} is not named for an item. Name it as the rubric does, or remove it."
            )


def _refuse_unread_marks(header: Line, rows: Sequence[Line]) -> None:
    """Where no row has a score or points, the marks may be under another name. 8 could mean 8% or 8 of 10."""
    columns = _columns(header, rows)
    if any(cells for _, meaning, cells in columns if meaning in ("score", "points")):
        return
    suspects = [
        (not _MAY_BE_MARKS.search(plain(name)), place, name)
        for place, (name, meaning, cells) in enumerate(columns, 1)
        if cells and not meaning and not meaning_in_a_roster(name) and _may_be_marks(name, cells)
    ]
    if suspects:
        _, place, name = min(suspects)
        column = f"The column {clip(name, 40)!r}" if name else f"Column {place}, which has no name,"
        raise _invalid(
            f"{column} seems to hold marks. Does it hold the exercise's points, or a score from 0 to 1? "
            "Name it points or score. If it holds neither, name it for an item, or remove it."
        )


def _may_be_marks(name: str, cells: Sequence[str]) -> bool:
    numbers = sum(bool(_LIKE_A_MARK.fullmatch(cell)) for cell in cells)
    return bool(_MAY_BE_MARKS.fullmatch(plain(name))) or 2 * numbers >= len(cells)


class _Reader:
    def __init__(
        self,
        header: Line,
        items: ItemColumns,
        students: Sequence[Student],
        exercises: Sequence[Exercise],
        usual: Mapping[str, str],
    ) -> None:
        self._columns, self._usual = _meanings(header), usual
        self._headers, self._items = header.cells, list(map(items.named, header.cells))
        self._who = next(one for one in _WHO if one in self._columns)
        self._exercises = {one.id: one for one in exercises}
        self._ids = {one.id for one in students}
        self._aliases = defaultdict[str, set[str]](set)
        for one in students:
            for alias in filter(None, (one.id, one.email, one.login)):
                self._aliases[alias.casefold()].add(one.id)
        self._rows: dict[tuple[str, str], int] = {}

    def marks(self, row: Line) -> Iterator[Read]:
        if any(row.cells[len(self._columns) :]):
            raise _FaultError("it has more cells than there are headers. Put a text with a comma in quotes")
        filled = {name: cell for name, cell in zip(self._columns, row.cells, strict=False) if name and cell}
        cells = {
            **self._usual,
            **{name: cell if name == "comment" else one_line(cell) for name, cell in filled.items()},
        }
        yield from self._of_items(row, cells)
        if filled.keys().isdisjoint(("score", "points", "comment")):
            return
        exercise, student = self._exercise(cells["exercise"]), self._student(cells.get(self._who, ""))
        if (first := self._rows.setdefault((exercise.id, student), row.number)) != row.number:
            raise _FaultError(f"row {first} is for {student} in {exercise.id} too")
        if "score" in cells or "points" in cells:
            score = _score(cells, exercise)
            if not 0 < len(cells["reason"]) <= REASON_CHARS:
                raise _FaultError(
                    f"an override needs a reason, of up to {REASON_CHARS} characters. "
                    "Add a column named reason, or give one for the whole file"
                )
            yield Override(exercise.id, student, score, cells["reason"])
        if text := cells.get("comment"):
            yield Comment(exercise.id, student, _comment(text))

    def _of_items(self, row: Line, cells: Mapping[str, str]) -> Iterator[ItemCells]:
        found: dict[tuple[str, str], ItemCells] = {}
        for place, text in enumerate(row.cells[: len(self._items)]):
            if text and (column := self._item_column(place, cells["exercise"])):
                student, item = self._student(cells.get(self._who, "")), column.item
                said = found.get(what := (column.exercise, item.name))
                said = said or ItemCells(row.number, column.exercise, student, item.name)
                if column.is_comment:
                    found[what] = said._replace(comment=_comment(text))
                else:
                    found[what] = said._replace(has_points=True, points=_points(one_line(text), item))
        yield from found.values()

    def _item_column(self, place: int, exercise: str) -> ItemColumn | None:
        columns, name = self._items[place], clip(self._headers[place], 100)
        own = next((one for one in columns if one.names_exercise or one.exercise == exercise), None)
        if own and self._columns[place]:
            raise _FaultError(f"the column {name!r} could be the item. If it is, name it '{exercise} {name}'")
        if columns and not own and not self._columns[place]:
            raise _FaultError(f"{self._exercise(exercise).id} has no item named {name!r}")
        return own

    def _exercise(self, typed: str) -> Exercise:
        if not typed:
            raise _FaultError(
                "it names no exercise. Add a column named exercise, or give one for the whole file"
            )
        if typed not in self._exercises:
            raise _FaultError(f"no exercise has the id {clip(typed, 70)!r}")
        return self._exercises[typed]

    def _student(self, typed: str) -> str:
        matches = {typed} if typed in self._ids and self._who == "id" else self._aliases[typed.casefold()]
        if len(matches) == 1:
            return min(matches)
        if matches:
            raise _FaultError(f"{typed!r} could be any of {', '.join(sorted(matches))}")
        shortened = typed.isdecimal() and any(one.lstrip("0") == typed for one in self._ids)
        advice = ". A spreadsheet may have dropped its leading zeros" * shortened
        raise _FaultError(f"none of your students has the id, email or login {clip(typed, 70)!r}{advice}")


def _score(cells: Mapping[str, str], exercise: Exercise) -> float | None:
    if "score" in cells and "points" in cells:
        raise _FaultError("it has both a score and points. Keep one")
    typed, most = (cells["score"], 1.0) if "score" in cells else (cells["points"], exercise.policy.points)
    if typed.casefold() == _REMOVE:
        return None
    share = _number(typed, most, ". For points, name the column points" * ("score" in cells)) / most
    return round(share, 12)


def _points(typed: str, item: rubric.Item) -> float | None:
    """A level that is named `none` is that level."""
    levels = {rubric.plain(name): points for name, points in item.levels.items()}
    if rubric.plain(typed) in levels and not _NUMBER.fullmatch(typed):
        return levels[rubric.plain(typed)]
    if typed.casefold() == _REMOVE:
        return None
    advice = f", as {item.name} needs" + f". Its levels are: {', '.join(item.levels)}" * bool(levels)
    return round(_number(typed, item.points, advice), 6)


def _comment(text: str) -> str:
    if len(text) > COMMENT_CHARS:
        raise _FaultError(f"a comment is at most {COMMENT_CHARS} characters")
    return "" if text.casefold() == _REMOVE else text


def _number(typed: str, most: float, advice: str) -> float:
    if most >= 1000 and _THOUSANDS.fullmatch(typed):
        raise _FaultError(
            f"the mark in {typed!r} could be for thousands or for decimals. Write it another way"
        )
    found = _NUMBER.fullmatch(typed)
    if found and (number := float(found[1].replace(",", "."))) <= (100 if found[2] else most):
        return number * most / 100 if found[2] else number
    raise _FaultError(
        f"{clip(typed, 20)!r} is not a number from 0 to {most:g}, a percentage, or none{advice}"
    )

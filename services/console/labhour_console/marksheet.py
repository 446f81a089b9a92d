"""Reading overrides and comments from a spreadsheet, with a row for each student and exercise."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from labhour_console.rosters.columns import meaning as meaning_in_a_roster
from labhour_console.rosters.columns import plain
from labhour_console.rosters.tables import Grid, Line, read_tables
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip
from labhour_core.limits import COMMENT_CHARS, MIB, REASON_CHARS, ROSTER_BYTES, ROSTER_ROWS
from labhour_store.people.students import Student
from labhour_store.work.exercises import Exercise
from labhour_store.work.marks import Comment, Override

Mark = Override | Comment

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
) -> list[Mark]:
    """Or `invalid_marks`, naming the rows at fault. `exercise` and `reason` fill cells that are empty."""
    header, rows = _sheet(data)
    reader = _Reader(header, students, exercises, {"exercise": exercise, "reason": reason})
    marks: list[Mark] = []
    faults = []
    for row in rows:
        try:
            marks += reader.marks(row)
        except _FaultError as fault:
            faults.append(f"Row {row.number}: {fault}.")
    if faults:
        more = [f"And {len(faults) - _FAULTS_SHOWN} more."] * (len(faults) > _FAULTS_SHOWN)
        raise _invalid(" ".join([*faults[:_FAULTS_SHOWN], *more]))
    if not marks:
        raise _invalid("The file has no score and no comment in it.")
    return marks


def _invalid(why: str) -> Refusal:
    return Refusal("invalid_marks", f"{why} Nothing was saved.")


def _meanings(row: Line) -> list[str | None]:
    return [_MEANINGS.get(plain(cell)) for cell in row.cells]


def _sheet(data: bytes) -> tuple[Line, list[Line]]:
    """The row of headers, and the rows under it."""
    if len(data) > ROSTER_BYTES:
        raise _invalid(f"The file is over {ROSTER_BYTES // MIB} MiB.")
    try:
        tables = read_tables(data, "The file")
    except Refusal as cause:
        raise _invalid(cause.message) from None
    found: list[tuple[Grid, int]] = []
    unmarked: list[Sequence[Line]] = []
    for table in tables:
        for place, row in enumerate(table.rows[:_TITLE_ROWS]):
            meanings = set(_meanings(row))
            if meanings & set(_WHO) and meanings & {"score", "points", "comment"}:
                found.append((table, place))
                break
            if meanings & set(_WHO):
                unmarked.append(table.rows[place:])
    if not found:
        for header, *rows in unmarked:
            _refuse_unread_marks(header, rows)
        raise _invalid("The file needs a column named id, and one named score, points or comment.")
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
    _refuse_unread_marks(header, rows)
    return header, rows


def _refuse_unread_marks(header: Line, rows: Sequence[Line]) -> None:
    """Where no row has a score or points, the marks may be under another name. 8 could mean 8% or 8 of 10."""
    columns = [
        (name, meaning, [row.cells[place] for row in rows if any(row.cells[place : place + 1])])
        for place, (name, meaning) in enumerate(zip(header.cells, _meanings(header), strict=True))
    ]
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
            "Name it points or score. If it holds neither, remove it."
        )


def _may_be_marks(name: str, cells: Sequence[str]) -> bool:
    numbers = sum(bool(_LIKE_A_MARK.fullmatch(cell)) for cell in cells)
    return bool(_MAY_BE_MARKS.fullmatch(plain(name))) or 2 * numbers >= len(cells)


class _Reader:
    def __init__(
        self,
        header: Line,
        students: Sequence[Student],
        exercises: Sequence[Exercise],
        usual: Mapping[str, str],
    ) -> None:
        self._columns, self._usual = _meanings(header), usual
        self._who = next(one for one in _WHO if one in self._columns)
        self._exercises = {one.id: one for one in exercises}
        self._ids = {one.id for one in students}
        self._aliases = defaultdict[str, set[str]](set)
        for one in students:
            for alias in filter(None, (one.id, one.email, one.login)):
                self._aliases[alias.casefold()].add(one.id)
        self._rows: dict[tuple[str, str], int] = {}

    def marks(self, row: Line) -> Iterator[Mark]:
        if any(row.cells[len(self._columns) :]):
            raise _FaultError("it has more cells than there are headers. Put a text with a comma in quotes")
        filled = {name: cell for name, cell in zip(self._columns, row.cells, strict=False) if name and cell}
        if filled.keys().isdisjoint(("score", "points", "comment")):
            return
        cells = {**self._usual, **filled}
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
            if len(text) > COMMENT_CHARS:
                raise _FaultError(f"a comment is at most {COMMENT_CHARS} characters")
            yield Comment(exercise.id, student, "" if text.casefold() == _REMOVE else text)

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
    if most >= 1000 and _THOUSANDS.fullmatch(typed):
        raise _FaultError(
            f"the mark in {typed!r} could be for thousands or for decimals. Write it another way"
        )
    found = _NUMBER.fullmatch(typed)
    if found and (score := float(found[1].replace(",", ".")) / (100 if found[2] else most)) <= 1:
        return round(score, 12)
    advice = ". For points, name the column points" * ("score" in cells)
    raise _FaultError(
        f"{clip(typed, 20)!r} is not a number from 0 to {most:g}, a percentage, or none{advice}"
    )

"""Finding a roster's rows among the students who are already enrolled."""

from collections.abc import Sequence
from dataclasses import replace

from labhour_console.rosters.columns import canvas_number, merged_identity
from labhour_console.rosters.rows import RosterRow
from labhour_core.course.rehearsal import PREFIX, is_simulated
from labhour_core.errors import Refusal
from labhour_core.limits import ROSTER_ROWS
from labhour_store.people.students import Student


def _marks(who: Student | RosterRow) -> set[tuple[str, str]]:
    named = {"id": who.id, "login": who.login, "email": who.email, "canvas": canvas_number(who.identity)}
    return {(kind, value.casefold()) for kind, value in named.items() if value}


class Merged:
    """A row is an enrolled student if its id, login, email or Canvas number is theirs, in any case."""

    def __init__(self, students: Sequence[Student]) -> None:
        self._by_id = {student.id: student for student in students}
        self._by_mark = {mark: student for student in students for mark in _marks(student)}

    def matching(self, row: RosterRow) -> list[Student]:
        found = {mark[0]: self._by_mark[mark] for mark in _marks(row) if mark in self._by_mark}
        if row.id in self._by_id:  # A class may hold two ids that differ only in case.
            found["id"] = self._by_id[row.id]
        return list({student.id: student for student in found.values()}.values())


def merged(enrolled: Sequence[Student], rows: Sequence[RosterRow]) -> list[Student]:
    """A student for each row. One who is already enrolled keeps their id, and so their key."""
    known = Merged(enrolled)
    students: dict[str, tuple[int, Student]] = {}
    for row in rows:
        matches = known.matching(row)
        if is_simulated(row.id):
            message = f"Row {row.row}: ids that begin with {PREFIX} are a rehearsal's."
            raise Refusal("invalid_roster", message)
        if len(matches) > 1:
            ids = ", ".join(sorted(student.id for student in matches))
            raise Refusal(
                "duplicate_id", f"Row {row.row} matches several enrolled students: {ids}.", row=row.row
            )
        old = matches[0] if matches else Student(row.id, row.name)
        if old.id in students:
            message = f"Rows {students[old.id][0]} and {row.row} both match the enrolled student {old.id}."
            raise Refusal("duplicate_id", message, row=row.row)
        students[old.id] = (row.row, updated(old, row))
    if len(students.keys() | {student.id for student in enrolled}) > ROSTER_ROWS:
        raise Refusal("invalid_roster", f"A class can have at most {ROSTER_ROWS} students.")
    return [student for _, student in students.values()]


def updated(old: Student, row: RosterRow) -> Student:
    """What a row does not say stays as it was."""
    return replace(
        old,
        name=old.name if row.name == row.id else row.name,
        email=row.email or old.email,
        login=row.login or old.login,
        identity=merged_identity(old.identity, row.identity),
        sections=old.sections if row.sections is None else row.sections,
    )


def namesakes(enrolled: Sequence[Student], students: Sequence[Student]) -> list[str]:
    """A warning for each new student who may be an enrolled one under another id."""
    listed, known = {student.id for student in students}, {student.id for student in enrolled}
    absent = {student.name.casefold(): student for student in enrolled if student.id not in listed}
    return [
        f"{new.name} is new as {new.id}, but {old.id} has the same name and is not in this file. "
        "If they are one person, give the file that id or their email."
        for new in students
        if new.id not in known and (old := absent.get(new.name.casefold()))
    ][:10]

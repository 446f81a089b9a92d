"""What importing a roster would do. Nothing is changed."""

from dataclasses import dataclass
from typing import Literal

from labhour_console.course import Course
from labhour_console.operations import operation
from labhour_console.rosters import Choices, Reading, read_file
from labhour_console.rosters.merge import merged, namesakes
from labhour_console.rosters.rows import Skipped
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip

_COLUMNS = 100


@dataclass(frozen=True)
class ReadColumn:
    number: int
    header: str
    meaning: str | None
    example: str


@dataclass(frozen=True)
class ListedRow:
    row: int
    id: str
    name: str
    email: str | None
    sections: tuple[str, ...]
    state: Literal["new", "enrolled", "revoked"]


@dataclass(frozen=True)
class RowProblem:
    code: str
    message: str
    row: int | None


@dataclass(frozen=True)
class Preview:
    header_row: int
    columns: list[ReadColumn]
    students: list[ListedRow]
    skipped: list[Skipped]
    warnings: list[str]
    fault: RowProblem | None
    """Why an import would be refused."""


@operation("instructor")
def preview_roster(course: Course, data: bytes, choices: Choices | None = None) -> Preview:
    reading = read_file(data, choices or Choices())
    enrolled, with_keys = course.store.students.all(), course.store.students.with_keys()
    known = {student.id for student in enrolled}
    try:
        students, refusal = merged(enrolled, reading.students), reading.fault
    except Refusal as clash:
        students, refusal = [], clash
    listed = [
        ListedRow(
            row.row,
            one.id,
            one.name,
            one.email,
            one.sections,
            "new" if one.id not in known else "enrolled" if one.id in with_keys else "revoked",
        )
        for row, one in zip(reading.students, students, strict=False)
    ]
    warnings = [*reading.warnings, *namesakes(enrolled, students)]
    fault = RowProblem(refusal.code, refusal.message, refusal.details.get("row")) if refusal else None
    return Preview(reading.columns.row, _columns(reading), listed, reading.skipped, warnings, fault)


def _columns(reading: Reading) -> list[ReadColumn]:
    meanings = {place: name for name, place in reading.columns.places.items()}
    first = reading.students[0].row if reading.students else 0
    cells = next((line.cells for line in reading.lines if line.number >= first), [])
    return [
        ReadColumn(
            place + 1, clip(header, 60), meanings.get(place), clip("".join(cells[place : place + 1]), 40)
        )
        for place, header in enumerate(reading.columns.headers)
        if place < _COLUMNS or place in meanings
    ]

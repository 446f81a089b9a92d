"""How a class is doing in one exercise: who has handed in, with what grade, and what awaits staff."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

from labhour_console import times
from labhour_console.course import Course
from labhour_console.gradebook import Cell, column
from labhour_console.operations import PAGE, operation
from labhour_core.course.rehearsal import beside
from labhour_store.people.students import Student

Group = Literal["all", "handed_in", "missing", "late", "unmarked", "erred", "later_work"]

_GROUPS: Mapping[Group, Callable[[Cell], object]] = {
    "all": lambda cell: True,
    "handed_in": lambda cell: cell.submissions,
    "missing": lambda cell: not cell.submissions,
    "late": lambda cell: cell.late,
    "unmarked": lambda cell: cell.unmarked and cell.counting and not cell.overridden,
    "erred": lambda cell: cell.unresolved and cell.verdict is not None and not cell.overridden,
    "later_work": lambda cell: cell.later_work,
}


@dataclass(frozen=True)
class ClassRow:
    student: Student
    cell: Cell
    submission: str | None
    """The one that the grade rests on."""
    submitted_at: str | None


@dataclass(frozen=True)
class Overview:
    counts: Mapping[Group, int]
    """Of students."""
    scores: list[float]
    mean: float | None
    median: float | None
    """Both are in points, of those who have a grade."""
    hand_ins: list[ClassRow]
    page: int
    pages: int


@operation("staff")
def overview(
    course: Course, *, exercise: str, section: str = "", show: Group = "all", page: int = 1
) -> Overview:
    """The figures are of everyone. The list is a page of the group to `show`: first who handed in."""
    store, found = course.store, course.store.exercises.get(exercise)
    cells = column(store, found, beside(found, course.narrowed(section).student_ids()))
    groups = {name: [one for one, cell in cells.items() if holds(cell)] for name, holds in _GROUPS.items()}
    pages = max(-(-len(groups[show]) // PAGE), 1)
    page = min(max(page, 1), pages)
    shown = sorted(groups[show], key=lambda one: not cells[one].submissions)[(page - 1) * PAGE : page * PAGE]
    rests_on = {one: cells[one].counting or cells[one].submission for one in shown}
    zone, submissions = course.zone(), store.submissions.some(list(filter(None, rests_on.values())))
    when: dict[str | None, str | None] = {one.id: times.shown(one.submitted_at, zone) for one in submissions}
    points = [cell.points for cell in cells.values() if cell.points is not None]
    return Overview(
        {name: len(students) for name, students in groups.items()},
        sorted(cell.score for cell in cells.values() if cell.score is not None),
        fmean(points) if points else None,
        median(points) if points else None,
        [
            ClassRow(one, cells[one.id], rests_on[one.id], when.get(rests_on[one.id]))
            for one in store.students.some(shown)
        ],
        page,
        pages,
    )

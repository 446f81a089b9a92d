"""One page of the gradebook. Only as much of it is worked out as the search and the order need."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Annotated

from pydantic import Field

from labhour_console.course import Course
from labhour_console.gradebook import Gradebook, column, gradebook, totals
from labhour_console.operations import PAGE, operation
from labhour_console.operations.work.grades import chosen_exercises
from labhour_core.errors import Refusal
from labhour_store.people.students import Student
from labhour_store.work.exercises import Exercise

TOTAL = ":total"
"""No exercise's id has a colon."""


def _plain(text: str) -> str:
    """Without case and accents, so that `jose` finds José and Émile comes before Zoe."""
    return "".join(
        one for one in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(one)
    )


_BY_STUDENT: Mapping[str, Callable[[Student], str]] = {
    "": lambda _: "",
    ":name": lambda student: _plain(student.name),
    ":section": lambda student: _plain(" ".join(student.sections)),
}


@dataclass(frozen=True)
class Summary:
    """Of all the students who match, on every page."""

    means: Mapping[str, float | None]
    """In points, of those who have a grade."""
    failures_per_gate: Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class Leaf:
    book: Gradebook
    summary: Summary | None
    """None where several exercises fill several pages, since it would take every page's work."""
    matching: int
    page: int
    pages: int


@operation("staff")
def browse(
    course: Course,
    *,
    exercise: str = "",
    section: str = "",
    search: Annotated[str, Field(max_length=200)] = "",
    sort: str = "",
    descending: bool = False,
    page: int = 1,
) -> Leaf:
    """`sort` is an exercise's id, `:name`, `:section` or `:total`. Empty is the roster's order."""
    exercises, words = chosen_exercises(course, exercise), _plain(search).split()
    students = [one for one in course.narrowed(section).students() if _matches(one, words)]
    pages = max(-(-len(students) // PAGE), 1)
    page = min(max(page, 1), pages)
    summed_up = pages == 1 or len(exercises) == 1
    whole = gradebook(course.store, students, exercises) if summed_up else None
    if sort in _BY_STUDENT:
        students.sort(key=_BY_STUDENT[sort], reverse=descending)
    else:
        figures = _figures(course, sort, students, exercises, whole)
        # Those with no grade come last either way.
        students.sort(
            key=lambda one: (one.id not in figures, figures.get(one.id, 0) * (-1 if descending else 1))
        )
    shown = students[(page - 1) * PAGE : page * PAGE]
    if whole is None:
        return Leaf(gradebook(course.store, shown, exercises), None, len(students), page, pages)
    rows = {row.student.id: row for row in whole.rows}
    book = replace(whole, rows=[rows[one.id] for one in shown])
    return Leaf(book, _summary(whole), len(students), page, pages)


def _matches(student: Student, words: Sequence[str]) -> bool:
    known = (
        _plain(" ".join(filter(None, [student.name, student.id, student.email, student.login])))
        if words
        else ""
    )
    return all(word in known for word in words)


def _figures(
    course: Course,
    sort: str,
    students: Sequence[Student],
    exercises: Sequence[Exercise],
    whole: Gradebook | None,
) -> dict[str, float]:
    if whole and sort == TOTAL:
        return {row.student.id: row.total for row in whole.rows}
    if sort == TOTAL:
        return totals(course.store, [one.id for one in students], exercises)
    for exercise in exercises:
        if exercise.id == sort:
            cells = column(course.store, exercise, [one.id for one in students])
            return {student: cell.score for student, cell in cells.items() if cell.score is not None}
    raise Refusal("invalid_request", "The gradebook has no such column to sort by.")


def _summary(book: Gradebook) -> Summary:
    graded = {
        name: [points for row in book.rows if (points := row.cells[name].points) is not None]
        for name in book.points
    }
    return Summary(
        {name: fmean(all_) if all_ else None for name, all_ in graded.items()}, book.failures_per_gate
    )

"""Overrides and comments one at a time, and those and marks from a spreadsheet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from labhour_console.counting import Slot, marked
from labhour_console.course import Course
from labhour_console.exports.sheet import inert
from labhour_console.marksheet import ItemCells, in_lines, read_marks, refuse_faults
from labhour_console.operations import Reason, Remark, operation
from labhour_console.operations.work.rubrics import followed
from labhour_console.operations.work.sheets import Text, marks_for
from labhour_core.errors import Refusal
from labhour_store.work.exercises import Exercise
from labhour_store.work.marks import Comment, Mark, Override, Written

Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]


@dataclass(frozen=True)
class Overridden:
    exercise: str
    student: str
    score: float | None


@dataclass(frozen=True)
class Commented:
    exercise: str
    student: str
    comment: str


@dataclass(frozen=True)
class ImportedItem:
    exercise: str
    student: str
    item: str
    points: float | None
    comment: str
    was: float | None
    was_by: str | None


@dataclass(frozen=True)
class ImportedMarks:
    marks: list[ImportedItem]
    """Those that differ from what was there."""
    overrides: list[Overridden]
    comments: list[Commented]
    saved: bool


@operation("staff")
def override(
    course: Course, *, exercise: str, student: str, score: Score | None, reason: Reason
) -> Overridden:
    """For this student alone, not a partner, and with no late penalty. A score of None removes it."""
    who = course.store.exercises.get(exercise).id, course.store.students.get(student).id
    course.store.marks.write([Override(*who, score, reason)])
    return Overridden(exercise, student, score)


@operation("staff")
def comment(course: Course, *, exercise: str, student: str, text: Text) -> Commented:
    """The student sees it beside their grade. It replaces an earlier one, and empty removes it."""
    who = course.store.exercises.get(exercise).id, course.store.students.get(student).id
    course.store.marks.write([Comment(*who, text)])
    return Commented(exercise, student, text)


@operation("staff")
def import_marks(
    course: Course,
    data: bytes,
    *,
    exercise: str = "",
    reason: Remark = "",
    dry_run: bool = False,
    replace: bool = False,
) -> ImportedMarks:
    """All of a file's rows or none. `exercise` and `reason` are for rows that give none of their own.

    The file may be older than another marker's mark, so it changes one only with `replace`.
    """
    store, results = course.store, list[ImportedMarks]()
    default = store.exercises.get(exercise).id if exercise else ""
    watched = [followed(course, one).id for one in store.exercises.all() if one.rubric]

    def written() -> list[Written]:
        exercises, faults = store.exercises.all(), list[str]()
        read = read_marks(data, course.students(), exercises, default, reason)
        cells = [one for one in read if isinstance(one, ItemCells)]
        changes = [
            each for one in exercises for each in _changes(course, one, cells, replace or dry_run, faults)
        ]
        refuse_faults(faults)
        others = [one for one in read if not isinstance(one, ItemCells)]
        overrides = [Overridden(*one[:3]) for one in others if isinstance(one, Override)]
        comments = [Commented(*one) for one in others if isinstance(one, Comment)]
        results.append(ImportedMarks([told for told, _ in changes], overrides, comments, not dry_run))
        return [] if dry_run else [*others, *(mark for _, marks in changes for mark in marks)]

    store.marks.decide(watched, written)
    return results[-1]


def _changes(
    course: Course, exercise: Exercise, cells: Sequence[ItemCells], replace: bool, faults: list[str]
) -> Iterator[tuple[ImportedItem, list[Mark]]]:
    own = [one for one in cells if one.exercise == exercise.id]
    students, first = list({one.student for one in own}), dict[object, ItemCells]()
    teams = {one.record.student: one for one in marked(course.store, exercise, students)}
    partners = course.store.exercises.teams(exercise.id, students)
    for one in own:
        team = teams[one.student]
        slot = next(slot for slot in team.slots if slot.item.name == one.item)
        earlier = first.setdefault((team.upload or min(partners[one.student]), one.item), one)
        if (earlier.has_points, earlier.points, earlier.comment) != (one.has_points, one.points, one.comment):
            faults.append(
                f"Row {one.row}: row {earlier.row} is for the same team, and differs in {one.item}."
            )
        if earlier is not one or _is_there(one, slot):
            continue
        was = slot.mark if slot.mark and slot.mark.points is not None else None
        try:
            if was and not slot.doubt and was.marker != course.principal.id and not replace:
                message = (
                    f"{was.marker} gave {was.points:g} for {one.item}. To change that, choose to replace."
                )
                raise Refusal("mark_changed", message)
            if slot.doubt and not one.has_points:
                raise Refusal("mark_changed", f"{one.item} has only a proposal, so give its points too.")
            points, flagged = (
                one.points if one.has_points else slot.points,
                bool(slot.mark and slot.mark.flagged),
            )
            marks = marks_for(course, exercise, team, slot, points, one.comment, flagged)
        except Refusal as fault:
            faults.append(f"Row {one.row}: {fault.message}")
        else:
            before = (was.points, was.marker) if was else (None, None)
            yield ImportedItem(exercise.id, one.student, one.item, points, marks[0].comment, *before), marks


def _is_there(cells: ItemCells, slot: Slot) -> bool:
    """Already, as it was typed or as an export wrote it."""
    comment = slot.mark.comment if slot.mark else ""
    same_points = not cells.has_points or (not slot.doubt and inert(cells.points) == inert(slot.points))
    return same_points and cells.comment in (None, comment, in_lines(inert(comment)))

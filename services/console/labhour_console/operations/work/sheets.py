"""Marking a team's items: its sheet, writing a mark, and who is still to be marked."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from labhour_console import times
from labhour_console.counting import Doubt, Marked, Slot, marked
from labhour_console.course import Course
from labhour_console.gradebook import Cell, final_grade
from labhour_console.operations import operation
from labhour_console.operations.work.rubrics import with_rubric
from labhour_core.course.rehearsal import beside
from labhour_core.errors import Refusal
from labhour_core.labs.rubric import Item
from labhour_core.limits import COMMENT_CHARS
from labhour_store.work.exercises import Exercise
from labhour_store.work.marks import Mark

Points = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=COMMENT_CHARS),
    AfterValidator(lambda text: text.replace("\r\n", "\n")),
]


@dataclass(frozen=True)
class Given:
    points: float | None
    out_of: float
    comment: str
    marker: str
    at: str | None
    flagged: bool
    upload: str | None


@dataclass(frozen=True)
class SheetItem:
    name: str
    out_of: float
    levels: Mapping[str, float]
    files: Sequence[str]
    points: float | None
    """Those that count."""
    mark: Given | None
    """The last that was written. With a `doubt`, it is only a proposal."""
    doubt: Doubt | None
    version: str
    """It changes with the mark, the item's worth and the upload that counts."""


@dataclass(frozen=True)
class Sheet:
    exercise: str
    student: str
    team: list[str]
    upload: str | None
    """The submission that counts."""
    too_late: bool
    """There are uploads, and none counts. Nothing can be marked."""
    items: list[SheetItem]
    grade: Cell


@dataclass(frozen=True)
class MarkedSheet(Sheet):
    item: str
    replaced: Given | None


@dataclass(frozen=True)
class ToMark:
    students: list[str]
    """Those whom the asker looks after, of all whose grades rest on this upload."""
    upload: str | None
    unmarked: list[str]
    """Names of items, those with only a proposal among them."""
    proposed: list[str]
    flagged: list[str]


def version_of(team: Marked, slot: Slot) -> str:
    return hashlib.sha256(repr((team.upload, slot.item.points, slot.mark)).encode()).hexdigest()[:16]


def _given(course: Course, mark: Mark | None) -> Given | None:
    if mark is None:
        return None
    at = times.shown(mark.at, course.zone())
    return Given(mark.points, mark.out_of, mark.comment, mark.marker, at, mark.flagged, mark.upload or None)


def _sheet_item(course: Course, team: Marked, slot: Slot) -> SheetItem:
    item, mark = slot.item, _given(course, slot.mark)
    version = version_of(team, slot)
    return SheetItem(item.name, item.points, item.levels, item.files, slot.points, mark, slot.doubt, version)


@operation("staff")
def sheet(course: Course, *, exercise: str, student: str) -> Sheet:
    store, (found, _) = course.store, with_rubric(course, exercise)
    [team] = marked(store, found, [store.students.get(student).id])
    return Sheet(
        found.id,
        student,
        store.exercises.team(found.id, student),
        team.upload or None,
        team.is_too_late,
        [_sheet_item(course, team, slot) for slot in team.slots],
        final_grade(store, found, student),
    )


@operation("staff")
def mark(
    course: Course,
    *,
    exercise: str,
    student: str,
    item: str,
    points: Points | None,
    comment: Text | None = None,
    flagged: bool = False,
    version: str | None = None,
) -> MarkedSheet:
    """For the team. No `points` takes the mark away, and no `comment` keeps the one that is there.

    Whoever has seen the sheet gives the item's `version`. Anyone else is to be shown what was `replaced`.
    """
    store, seen = course.store, list[Slot]()
    with_rubric(course, exercise)

    def marks() -> list[Mark]:
        found, rubric = with_rubric(course, exercise)
        [team] = marked(store, found, [store.students.get(student).id])
        seen.append(slot := team.slots[rubric.items.index(rubric.item(item))])
        if version not in (None, version_of(team, slot)):
            raise Refusal("mark_changed", _what_changed(slot), 409)
        return marks_for(course, found, team, slot, points, comment, flagged)

    store.marks.decide([exercise], marks)
    now = sheet(course, exercise=exercise, student=student)
    return MarkedSheet(**vars(now), item=seen[-1].item.name, replaced=_given(course, seen[-1].mark))


def _what_changed(slot: Slot) -> str:
    last, now = slot.mark, "It has no mark."
    if last and last.points is not None:
        now = f"It has {last.points:g} of {last.out_of:g} from {last.marker}."
    return (
        f"Nothing was saved. Since you opened {slot.item.name}, its mark, its worth or the upload "
        f"that counts has changed. {now}"
    )


def marks_for(
    course: Course,
    exercise: Exercise,
    team: Marked,
    slot: Slot,
    points: float | None,
    comment: str | None,
    flagged: bool = False,
) -> list[Mark]:
    """What is to be stored."""
    student, item = team.record.student, slot.item
    _refuse_unmarkable(team, item, points)
    holders = [team.counting.author] if team.counting else course.store.exercises.team(exercise.id, student)
    text = (slot.mark.comment if slot.mark else "") if comment is None else comment
    given = (team.upload, item.name, points, item.points, text, course.principal.id, flagged)
    return [Mark(exercise.id, holder, *given) for holder in holders]


def _refuse_unmarkable(team: Marked, item: Item, points: float | None) -> None:
    if points is not None and points > item.points:
        raise Refusal("invalid_request", f"{item.name} is out of {item.points:g}, and {points:g} is more.")
    if team.is_too_late:
        message = f"All that {team.record.student} handed in is too late to count. Give an extension first."
        raise Refusal("invalid_request", message)


def teams_of(course: Course, exercise: Exercise) -> Iterator[tuple[list[str], Marked]]:
    """Each team once, in the roster's order, with those of it whom the asker looks after."""
    students = beside(exercise, course.student_ids())
    teams, found = course.store.exercises.teams(exercise.id, students), dict[object, list[Marked]]()
    for one in marked(course.store, exercise, students):
        whose = one.upload or tuple(teams[one.record.student])
        found.setdefault((whose, *(slot.points for slot in one.slots)), []).append(one)
    return (([one.record.student for one in team], team[0]) for team in found.values())


def to_mark(students: list[str], team: Marked) -> ToMark:
    return ToMark(
        students,
        team.upload or None,
        [slot.item.name for slot in team.slots if slot.points is None],
        [slot.item.name for slot in team.slots if slot.doubt],
        [slot.item.name for slot in team.slots if slot.mark and slot.mark.flagged],
    )


@operation("staff")
def teams_to_mark(course: Course, *, exercise: str, section: str = "") -> list[ToMark]:
    """Every team, marked or not. Those with no upload are among them."""
    found, _ = with_rubric(course, exercise)
    return [to_mark(*each) for each in teams_of(course.narrowed(section), found)]

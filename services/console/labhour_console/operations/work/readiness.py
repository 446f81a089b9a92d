"""What staff should know of an exercise's grades before they release them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from labhour_console.counting import Slot
from labhour_console.course import Course
from labhour_console.gradebook import column
from labhour_console.operations import operation
from labhour_console.operations.work.appeals import appeals
from labhour_console.operations.work.copies import copies
from labhour_console.operations.work.finals import time_is_up
from labhour_console.operations.work.rubrics import RubricEdits, rubric_edits
from labhour_console.operations.work.sheets import teams_of
from labhour_core.course.rehearsal import beside, real


@dataclass(frozen=True)
class Spread:
    item: str
    out_of: float
    marker: str | None
    """None is all of them."""
    marks: int
    lowest: float
    median: float
    mean: float
    highest: float


@dataclass(frozen=True)
class Readiness:
    """The lists are of students."""

    exercise: str
    held: bool
    graded: int
    unmarked: list[str]
    """They have handed in, and an item has no mark that stands."""
    proposed: list[str]
    """Of those, the ones with a mark that waits to be confirmed."""
    flagged: list[str]
    """A marker has asked for a second look."""
    copied: list[str]
    """The work that counts is in `grades copies`."""
    erred: list[str]
    """Their latest work, or their final run, ended in `error` or is still being graded."""
    awaiting_final: list[str]
    absent: list[str]
    """They have no grade, and nothing that counts."""
    in_time: list[str]
    """They may still hand in."""
    spread: list[Spread]
    """For each item, over teams: all markers, and then each."""
    rubric: RubricEdits


@operation("staff")
def readiness(course: Course, *, exercise: str) -> Readiness:
    edits, store = rubric_edits(course, exercise=exercise), course.store
    found, now = store.exercises.get(exercise), store.db.now()
    cells, teams = column(store, found, beside(found, course.student_ids())), list(teams_of(course, found))
    team_of = {student: team for students, team in teams for student in students}
    earned = {student: cell for student, cell in cells.items() if not cell.overridden and student in team_of}
    begun = {
        student: cell
        for student, cell in earned.items()
        if not team_of[student].is_too_late and (cell.submissions or cell.unmarked < len(cell.items))
    }
    copied = {one.submission for one in copies(course, exercise=exercise).copies}
    return Readiness(
        exercise=found.id,
        held=found.is_held,
        graded=sum(cell.score is not None for cell in cells.values()),
        unmarked=[one for one, cell in begun.items() if cell.unmarked],
        proposed=[one for one in begun if any(slot.doubt for slot in team_of[one].slots)],
        flagged=[one for one, team in team_of.items() if any(s.mark and s.mark.flagged for s in team.slots)],
        copied=[one for one, cell in cells.items() if (cell.counting or cell.submission) in copied],
        erred=[one for one, cell in begun.items() if cell.unresolved],
        awaiting_final=[one for one, cell in begun.items() if cell.awaits_final and not cell.unresolved],
        absent=[one for one, cell in earned.items() if one not in begun and cell.score is None],
        in_time=[one for one, team in team_of.items() if not time_is_up(found, team.record, now)],
        spread=[
            each for slots in zip(*(team.slots for _, team in teams), strict=True) for each in _spreads(slots)
        ],
        rubric=edits,
    )


def _spreads(slots: Sequence[Slot]) -> Iterator[Spread]:
    item = slots[0].item
    given = [(slot.mark.marker, slot.points) for slot in slots if slot.mark and slot.points is not None]
    markers: Iterable[str | None] = [None, *sorted({marker for marker, _ in given})] if given else ()
    for marker in markers:
        points = [each for by, each in given if marker in (None, by)]
        middle = round(median(points), 2), round(fmean(points), 2)
        yield Spread(item.name, item.points, marker, len(points), min(points), *middle, max(points))


def marking_reminders(course: Course) -> Iterator[str]:
    """What waits for staff, and would otherwise go unseen."""
    for exercise in real(course.store.exercises.all()):
        name = exercise.id
        if (exercise.rubric or exercise.open) and (edits := rubric_edits(course, exercise=name)).differs:
            yield (
                f"{name} is still graded by its own rubric, and its lab's differs. "
                f"{' '.join(edits.effects)} See `labhour grades rubric {name}`."
            )
        if exercise.rubric:
            state = readiness(course, exercise=name)
            if state.proposed:
                yield (
                    f"Students in {name} whose marks wait to be confirmed: {len(state.proposed)}. "
                    f"See `labhour grades release {name} --dry-run`."
                )
            if state.held and state.graded and not (state.unmarked or state.in_time or exercise.has_final):
                yield f"Students have no grades in {name} until `labhour grades release {name}`."
    if waiting := sum(one.state == "open" for one in appeals(course)):
        yield f"Appeals that wait for an answer: {waiting}. See `labhour grades appeals`."

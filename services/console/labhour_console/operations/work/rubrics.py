"""An exercise's rubric, and what an edit of its lab's `[marking]` does to the marks.

The exercise has its own copy. That follows the lab until something is marked, and then only when asked to.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from labhour_console.counting import marked
from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip
from labhour_core.labs.rubric import Item, Rubric, plain
from labhour_store.work.exercises import Exercise
from labhour_store.work.marks import Mark

Reweighted = Literal["propose", "keep", "scale"]
"""What becomes of a mark that was given out of another number of points."""


@dataclass(frozen=True)
class ItemEdit:
    item: str
    before: float | None
    after: float | None
    """Its points in the exercise and in the lab. None where it is not there."""
    students: list[str]
    """Those who have a mark for it."""


@dataclass(frozen=True)
class RubricEdits:
    exercise: str
    marking: Rubric | None
    """The exercise's, by which it is graded."""
    differs: bool
    """From its lab's."""
    items: list[ItemEdit]
    effects: list[str]
    """Sentences on what taking the lab's would do."""
    set_aside: Mapping[str, int]
    """How many marks are kept for each item that the exercise no longer has."""


def _labs_rubric(course: Course, exercise: Exercise) -> Rubric | None:
    """An exercise outlives its lab's folder, so a lab that cannot be read is no error here."""
    with suppress(Refusal):
        return course.catalog.get(exercise.lab).spec.marking
    return exercise.rubric


def _under(exercise: Exercise, rubric: Rubric | None) -> Exercise:
    """Policy `points` follows the total if it was that. Grades that are held stay so."""
    policy, old = exercise.policy, exercise.rubric
    if rubric and policy.points == (old.total if old else 1):
        policy = policy.model_copy(update={"points": rubric.total})
    if rubric is None and exercise.is_held:
        policy = policy.model_copy(update={"release": "by_staff"})
    return replace(exercise, rubric=rubric, policy=policy, keeps_rubric=False)


def followed(course: Course, exercise: Exercise) -> Exercise:
    """With its lab's rubric, if nothing rests on its own yet."""
    store = course.store
    if not exercise.rubric or exercise.keeps_rubric or store.marks.has_any(exercise.id):
        return exercise
    if (rubric := _labs_rubric(course, exercise)) in (None, exercise.rubric):
        return exercise
    return store.exercises.update(exercise.id, lambda old: _under(old, rubric), "rubric")


def with_rubric(course: Course, exercise_id: str) -> tuple[Exercise, Rubric]:
    found = followed(course, course.store.exercises.get(exercise_id))
    if found.rubric is None:
        how = (
            f"Its lab has some now, which `labhour grades rubric {found.id} --apply` takes."
            if _labs_rubric(course, found)
            else "They are written in its lab's [marking]."
        )
        raise Refusal("no_items", f"{found.id} has no items to mark. {how}")
    return found, found.rubric


def _by_name(rubric: Rubric | None) -> dict[str, Item]:
    return {plain(item.name): item for item in rubric.items} if rubric else {}


def _stored(course: Course, exercise: Exercise) -> list[Mark]:
    return [mark for marks in course.store.marks.given(exercise.id).values() for mark in marks]


@operation("staff")
def rubric_edits(course: Course, *, exercise: str) -> RubricEdits:
    found = followed(course, course.store.exercises.get(exercise))
    labs, own = _labs_rubric(course, found), _by_name(found.rubric)
    aside = [
        one.item for one in _stored(course, found) if one.points is not None and plain(one.item) not in own
    ]
    if labs == found.rubric:
        return RubricEdits(found.id, found.rubric, False, [], [], Counter(aside))
    edits = list(_item_edits(course, found, own, _by_name(labs)))
    effects = [*map(_told, edits), *_other_effects(course, found, _under(found, labs))]
    effects = effects or ["The items' order or spelling changes, and no mark does."]
    return RubricEdits(found.id, found.rubric, True, edits, effects, Counter(aside))


def _item_edits(
    course: Course, exercise: Exercise, own: Mapping[str, Item], labs: Mapping[str, Item]
) -> Iterator[ItemEdit]:
    teams = list(marked(course.store, exercise, course.student_ids()))
    for place, (name, item) in enumerate(own.items()):
        if (new := labs.get(name)) is None or new.model_copy(update={"name": item.name}) != item:
            students = [one.record.student for one in teams if one.slots[place].points is not None]
            yield ItemEdit(item.name, item.points, new.points if new else None, students)
    yield from (ItemEdit(item.name, None, item.points, []) for name, item in labs.items() if name not in own)


def _told(edit: ItemEdit) -> str:
    count = f"Students with a mark for it: {len(edit.students)}."
    if edit.before is None:
        return f"{edit.item} is new, out of {edit.after:g}. Each grade is blank until it has a mark for it."
    if edit.after is None:
        return f"{edit.item} is gone. {count} Those are kept, and count only if you give its new name."
    if edit.before == edit.after:
        return f"{edit.item} has other levels or files. {count} Their points stay."
    return (
        f"{edit.item} goes from {edit.before:g} to {edit.after:g} points. {count} Those become proposals, "
        "unless you keep or scale them."
    )


def _other_effects(course: Course, old: Exercise, new: Exercise) -> Iterator[str]:
    before, after = (one.rubric.automatic if one.rubric else one.policy.points for one in (old, new))
    if before != after:
        yield f"The automatic score goes from {before:g} to {after:g} points, for everyone."
    if old.rubric and new.rubric and old.rubric.total != new.rubric.total:
        yield f"The total goes from {old.rubric.total:g} to {new.rubric.total:g} points."
    if old.policy.points != new.policy.points and (overrides := course.store.marks.overrides(old.id)):
        yield f"Overrides: {len(overrides)}. Each keeps its share, now of {new.policy.points:g} points."
    if new.is_held != old.is_held:
        yield "Students no longer see their grades until you release them."
    elif not old.is_held:
        yield "Students and the LMS get the new grades at once, blank ones too."


@operation("instructor")
def apply_rubric(
    course: Course,
    *,
    exercise: str,
    renames: dict[str, str] | None = None,
    reweighted: Reweighted = "propose",
    reason: Remark = "",
) -> RubricEdits:
    """Take the lab's rubric. `renames` moves the marks of items that it lacks to items that it has."""

    def edit(old: Exercise) -> tuple[Exercise, list[Mark]]:
        new = _under(old, course.catalog.checked(old.lab).spec.marking)
        stored, items = _stored(course, old), _by_name(new.rubric)
        known = {*_by_name(old.rubric), *(plain(one.item) for one in stored)}
        moves = {plain(name): _renamed(name, to, known, items) for name, to in (renames or {}).items()}
        if len({item.name for item in moves.values()}) < len(moves):
            raise Refusal("invalid_request", "Two items cannot take one name. Nothing was changed.")
        return new, list(_rewritten(stored, items, moves, reweighted))

    course.store.exercises.change_rubric(exercise, edit, reason)
    return rubric_edits(course, exercise=exercise)


def _renamed(name: str, to: str, known: set[str], items: Mapping[str, Item]) -> Item:
    if plain(name) not in known or plain(name) in items:
        raise Refusal("unknown_item", f"{clip(name, 100)!r} is not an item that the lab has lost.", 404)
    if plain(to) not in items:
        raise Refusal("unknown_item", f"The lab has no item named {clip(to, 100)!r}.", 404)
    return items[plain(to)]


def _rewritten(
    stored: list[Mark], items: Mapping[str, Item], moves: Mapping[str, Item], reweighted: Reweighted
) -> Iterator[Mark]:
    """A mark keeps its marker and its time. None is moved onto another."""
    taken = {(one.student, one.upload, plain(one.item)) for one in stored if one.points is not None}
    for mark in stored:
        new, item = mark, items.get(plain(mark.item))
        if (to := moves.get(plain(mark.item))) and (mark.student, mark.upload, plain(to.name)) not in taken:
            new, item = mark._replace(item=to.name), to
            yield mark._replace(points=None, comment="", flagged=False)
        if item and mark.points is not None and mark.out_of != item.points:
            if reweighted == "scale":
                new = new._replace(
                    points=round(mark.points * item.points / mark.out_of, 4), out_of=item.points
                )
            elif reweighted == "keep" and mark.points <= item.points:
                new = new._replace(out_of=item.points)
        if new != mark:
            yield new

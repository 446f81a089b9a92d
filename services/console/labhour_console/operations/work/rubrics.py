"""An exercise's rubric, and what an edit of its lab's `[marking]` does to the marks."""

from labhour_console.course import Course
from labhour_core.errors import Refusal
from labhour_core.labs.rubric import Rubric
from labhour_store.work.exercises import Exercise


def with_rubric(course: Course, exercise_id: str) -> tuple[Exercise, Rubric]:
    found = course.store.exercises.get(exercise_id)
    if found.rubric is None:
        raise Refusal("no_items", f"{found.id} has no items to mark. They are in its lab's [marking].")
    return found, found.rubric

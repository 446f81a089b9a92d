"""What parts/tabs.html needs, for the heading that an exercise's pages share."""

from typing import Any

from labhour_console.course import current_course
from labhour_console.operations.work import exercises, results


def tabs(exercise: str) -> dict[str, Any]:
    course = current_course()
    found = course.store.exercises.get(exercise)
    return {"about": exercises.taught(course, found), "is_world": results.is_world(course, found)}

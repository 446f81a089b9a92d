"""When an exercise opens and closes for each student, by the rule in lua/lib/window.lua."""

from collections.abc import Sequence

from labhour_core.course.lateness import Window
from labhour_core.errors import Refusal
from labhour_store.connection import Connection
from labhour_store.work.exercises import Exercise


class Windows:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def get(self, exercise: Exercise, student: str) -> Window:
        return self.of(exercise, [student])[student]

    def of(self, exercise: Exercise, students: Sequence[str]) -> dict[str, Window]:
        found = self._db.decide("read_windows", {"exercise": exercise.id, "students": students})
        return {student: Window(*times) for student, times in zip(students, found, strict=True)}

    def is_early(self, exercise: Exercise, student: str) -> bool:
        has_opening = exercise.opens_at is not None or bool(exercise.sections)
        return has_opening and self.get(exercise, student).is_early(self._db.now())

    def refuse_early(self, exercise: Exercise, student: str) -> None:
        if self.is_early(exercise, student):
            message = f"{exercise.id} has not opened for you yet. `labhour status` says when it does."
            raise Refusal("exercise_not_open", message)

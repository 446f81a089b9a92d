"""Each student's window in an exercise, by the rule of `labhour_core.lateness`."""

from collections.abc import Sequence

from labhour_core.lateness import Window, widest
from labhour_store.accounts import Accounts
from labhour_store.exercises import Exercise, Exercises


class Windows:
    def __init__(self, exercises: Exercises, accounts: Accounts) -> None:
        self._exercises = exercises
        self._accounts = accounts

    def get(self, exercise: Exercise, student: str) -> Window:
        return self.of(exercise, [student])[student]

    def of(self, exercise: Exercise, students: Sequence[str]) -> dict[str, Window]:
        window = Window(exercise.closes_at)
        if exercise.closes_at is None:
            return dict.fromkeys(students, window)
        teams = self._exercises.teams(exercise.id, students)
        accounts = self._accounts.some(exercise.id, list({one for team in teams.values() for one in team}))
        return {
            student: widest(window.extended(accounts[one].extension_minutes) for one in team)
            for student, team in teams.items()
        }

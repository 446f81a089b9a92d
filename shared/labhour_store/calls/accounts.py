"""What each student has drawn in an exercise, and what the instructor has granted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from labhour_core.course.policy import Policy
from labhour_core.models.money import NANO, nanodollars
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger
from labhour_store.work.exercises import Exercise, Exercises


class Account(NamedTuple):
    turns: int
    tokens: int
    held_turns: int
    extra_turns: int
    extra_tokens: int
    volunteer: int
    extension_minutes: int
    attempts: int
    extra_attempts: int
    nanodollars: int
    extra_nanodollars: int

    def turns_left(self, policy: Policy) -> int:
        return max(policy.allowance.turns + self.extra_turns - self.turns - self.held_turns, 0)

    def tokens_left(self, policy: Policy) -> int:
        return max(policy.allowance.tokens + self.extra_tokens - self.tokens, 0)

    def dollars_left(self, policy: Policy) -> float | None:
        """None where there is no cap."""
        if policy.allowance.dollars == "none":
            return None
        return (
            max(nanodollars(policy.allowance.dollars) + self.extra_nanodollars - self.nanodollars, 0) / NANO
        )

    def may_go_live(self, policy: Policy) -> bool:
        return policy.live == "all" or (policy.live == "volunteers" and bool(self.volunteer))


class Accounts:
    def __init__(self, db: Connection, ledger: Ledger, exercises: Exercises) -> None:
        self._exercises = exercises
        self._redis = db.redis
        self._ledger = ledger

    def some(self, exercise: str, students: Sequence[str]) -> dict[str, Account]:
        batch = self._redis.pipeline(transaction=False)
        for student in students:
            batch.hmget(key("account", exercise, student), Account._fields)
        rows = zip(students, batch.execute(), strict=True)
        return {student: Account(*(int(value or 0) for value in row)) for student, row in rows}

    def get(self, exercise: str, student: str) -> Account:
        return self.some(exercise, [student])[student]

    def attempts_left(self, exercise: Exercise, student: str) -> int | None:
        """The fewest that anyone on the team has, since an attempt counts against all. None is no limit."""
        most, team = exercise.policy.max_attempts, self._exercises.team(exercise.id, student)
        left = min(most + one.extra_attempts - one.attempts for one in self.some(exercise.id, team).values())
        return max(left, 0) if most else None

    def top_up(
        self, exercise: str, student: str, turns: int, tokens: int, reason: str, dollars: float = 0
    ) -> None:
        """Adds to the allowance, and lets the student store as much again."""
        name = key("account", exercise, student)
        change = self._redis.pipeline()
        change.hincrby(name, "extra_turns", turns).hincrby(name, "extra_tokens", tokens)
        change.hincrby(name, "extra_nanodollars", nanodollars(dollars))
        for drawn in (name, key("attempt_account", exercise, student)):
            change.hdel(drawn, "event_bytes", "packet_bytes", "file_bytes", "result_bytes")
        granted: dict[str, Any] = {"turns": turns, "tokens": tokens} | (
            {"dollars": dollars} if dollars else {}
        )
        self._ledger.note(change, "top_up", student=student, exercise=exercise, **granted, reason=reason)
        change.execute()

    def name_volunteer(self, exercise: str, student: str, on: bool, reason: str) -> None:
        change = self._redis.pipeline().hset(key("account", exercise, student), "volunteer", int(on))
        self._ledger.note(change, "volunteer", student=student, exercise=exercise, on=on, reason=reason)
        change.execute()

    def extend(self, exercise: str, student: str, minutes: int, reason: str) -> None:
        change = self._redis.pipeline().hset(key("account", exercise, student), "extension_minutes", minutes)
        self._ledger.note(
            change, "extend", student=student, exercise=exercise, minutes=minutes, reason=reason
        )
        change.execute()

"""What live models have cost, and the cap on the whole course. The rules are in lua/lib/budget.lua."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from labhour_core.models.money import nanodollars
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger

BILLED = (
    "calls",
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "nanodollars",
    "unpriced_tokens",
    "bound_nanodollars",
)
"""What an account counts for each model, as `model:NAME:WHAT`."""


class Bill(NamedTuple):
    """What one student has drawn from one model in one exercise."""

    exercise: str
    student: str
    model: str
    """Empty for calls from before the ledger named the model, of which only the tokens are known."""
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    nanodollars: int = 0
    unpriced_tokens: int = 0
    bound_nanodollars: int = 0
    """The part of the money that is the most that calls with no usage could have cost."""


class CourseSpend(NamedTuple):
    nanodollars: int
    cap_nanodollars: int | None


class ExerciseSpend(NamedTuple):
    tokens: int
    nanodollars: int


class Spending:
    def __init__(self, db: Connection, ledger: Ledger) -> None:
        self._redis = db.redis
        self._ledger = ledger

    def course(self) -> CourseSpend:
        spent, cap = self._redis.hmget(key("course_spend"), CourseSpend._fields)
        return CourseSpend(int(spent or 0), None if cap is None else int(cap))

    def cap_course(self, dollars: float | None, reason: str) -> None:
        change = self._redis.pipeline()
        if dollars is None:
            change.hdel(key("course_spend"), "cap_nanodollars")
        else:
            change.hset(key("course_spend"), "cap_nanodollars", nanodollars(dollars))
        for exercise in self._redis.lrange(key("exercises"), 0, -1):
            change.hdel(key("exercise", exercise), "attempts_held")
        self._ledger.note(change, "course_cap", dollars=dollars, reason=reason)
        change.execute()

    def was_unpaid(self, session_id: str) -> bool:
        """Whether a cap of the class's refused a call of this graded episode."""
        return bool(self._redis.hexists(key("session", session_id), "unpaid"))

    def exercises(self, ids: Sequence[str]) -> dict[str, ExerciseSpend]:
        batch = self._redis.pipeline(transaction=False)
        for exercise in ids:
            batch.hmget(key("spend", exercise), ExerciseSpend._fields)
        rows = zip(ids, batch.execute(), strict=True)
        return {exercise: ExerciseSpend(*(int(value or 0) for value in row)) for exercise, row in rows}

    def bills(self, exercise: str, students: Sequence[str]) -> list[Bill]:
        batch = self._redis.pipeline(transaction=False)
        for student in students:
            batch.hgetall(key("account", exercise, student))
            batch.hget(key("attempt_account", exercise, student), "tokens")
        found = batch.execute()
        return [
            bill
            for student, account, in_attempts in zip(students, found[::2], found[1::2], strict=True)
            for bill in _bills(exercise, student, account, int(in_attempts or 0))
        ]


def _bills(exercise: str, student: str, account: Mapping[str, str], attempts_tokens: int) -> Iterator[Bill]:
    models: dict[str, Counter[str]] = {}
    for field, value in account.items():
        if field.startswith("model:"):
            _, model, what = field.split(":")
            models.setdefault(model, Counter())[what] = int(value)
    for model, counts in sorted(models.items()):
        yield Bill(exercise, student, model, *(counts[what] for what in BILLED))
    billed = sum(counts["input_tokens"] + counts["output_tokens"] for counts in models.values())
    if earlier := int(account.get("tokens", 0)) + attempts_tokens - billed:
        yield Bill(exercise, student, "", unpriced_tokens=earlier)

"""The room as it is now, and the instructor's switches for it."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger


class Switches(NamedTuple):
    paused: bool
    fixture_only: bool
    timezone: str | None


class Board(NamedTuple):
    """Names no one, and takes the same time to read for a class of any size."""

    now: int
    enrolled: int
    connected: int
    slots_busy: int
    queued: int
    passed: int
    class_tokens_used: int
    codes: list[tuple[str, int]]
    """The commonest first."""
    clocks: list[tuple[float, float]]
    """t_generate_ms and t_execute_ms of the latest tool calls."""


class Room:
    def __init__(self, db: Connection, ledger: Ledger) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger

    def switches(self) -> Switches:
        paused, fixture_only, timezone = self._redis.hmget(key("class"), Switches._fields)
        return Switches(paused == "1", fixture_only == "1", timezone)

    def has_live(self) -> bool:
        """Whether the class has a live model for chat. Until the proxy has said, it may."""
        return bool(self._redis.hget(key("alive"), "has_live") != "0")

    def switch(self, name: Literal["paused", "fixture_only"], on: bool, reason: str) -> None:
        change = self._redis.pipeline().hset(key("class"), name, int(on))
        self._ledger.note(change, name, on=on, reason=reason)
        change.execute()

    def set_timezone(self, timezone: str) -> None:
        change = self._redis.pipeline().hset(key("class"), "timezone", timezone)
        self._ledger.note(change, "timezone", timezone=timezone)
        change.execute()

    def free(self, student: str, reason: str) -> int:
        """Abandon the student's running calls and turn away the waiting ones. Returns how many there were."""
        change = self._redis.pipeline()
        self._db.run("free", {"student": student}, on=change)
        self._ledger.note(change, "free", student=student, reason=reason)
        return int(change.execute()[0])

    def board(self, exercise: str) -> Board:
        batch = self._redis.pipeline(transaction=False)
        batch.llen(key("roll")).scard(key("connected"))
        batch.scard(key("passed", exercise)).hget(key("spend", exercise), "tokens")
        batch.hgetall(key("codes", exercise)).lrange(key("clocks", exercise), 0, -1)
        *counts, tally, clocks = batch.execute()
        codes = Counter({code: int(count) for code, count in tally.items()})
        enrolled, connected, passed, spent = (int(count or 0) for count in counts)
        busy, queued = self._db.run("count_slots", {})
        points = [(generate, execute) for generate, execute in json.loads(f"[{','.join(clocks)}]")]
        return Board(
            self._db.now(), enrolled, connected, busy, queued, passed, spent, codes.most_common(), points
        )

    def stuck(self, exercise: str) -> dict[str, list[str]]:
        """The codes of each student's latest refusal since the last success, or else of a failing packet."""
        batch = self._redis.pipeline(transaction=False).hgetall(key("failing", exercise))
        failing, refused, boards = batch.hgetall(key("refused")).hgetall(key("refused_in")).execute()
        here = {one: codes for one, codes in refused.items() if exercise in json.loads(boards.get(one, "[]"))}
        return {student: list(json.loads(codes)) for student, codes in (failing | here).items()}

    def last_active(self, exercise: str, students: Sequence[str]) -> dict[str, int]:
        """Of those who have done anything in the exercise."""
        found = self._db.run("last_active", {"exercise": exercise, "students": students})
        return {student: at for student, at in zip(students, found, strict=True) if at}

    def passed(self, exercise: str) -> set[str]:
        return set(self._redis.smembers(key("passed", exercise)))

    def calls(self) -> dict[str, Counter[str]]:
        """For each student with a call, how many are `running`, `queued` and `behind`."""
        found: dict[str, Counter[str]] = {}
        for lease in map(json.loads, self._redis.hvals(key("leases"))):
            found.setdefault(lease["student"], Counter())[lease["state"]] += 1
        return found

    def memory(self) -> tuple[int, int]:
        """The bytes that Redis uses, and its limit, which is 0 where there is none."""
        info = self._redis.info("memory")
        return info["used_memory"], info["maxmemory"]

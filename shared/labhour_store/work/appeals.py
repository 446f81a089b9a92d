"""A student's request for another look at a grade, and what staff answer."""

import json
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from labhour_core.inputs.redaction import without_keys
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger, event_data

AppealState = Literal["open", "answered", "closed"]
"""Staff are to answer one that is open. A closed one takes no more from its student."""


class Said(NamedTuple):
    text: str
    state: AppealState
    """That in which it left the appeal. Only the student opens it."""
    by: str
    at: int = 0


def _thread(stored: str | None) -> list[Said]:
    return [Said(**one) for one in json.loads(stored or "[]")]


class Appeals:
    """Each student has one thread in each exercise, oldest first."""

    def __init__(self, db: Connection, ledger: Ledger) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger

    def of(self, exercise: str) -> dict[str, list[Said]]:
        return {one: _thread(text) for one, text in self._redis.hgetall(key("appeals", exercise)).items()}

    def thread(self, exercise: str, student: str) -> list[Said]:
        return _thread(self._redis.hget(key("appeals", exercise), student))

    def say(self, exercise: str, student: str, make: Callable[[list[Said]], Said]) -> None:
        """`make` is given the thread so far, and is called again if that changes meanwhile."""
        name, who = key("appeals", exercise), {"student": student, "exercise": exercise}

        def attempt(change: Any) -> None:
            thread = _thread(change.hget(name, student))
            said = make(thread)
            said = said._replace(text=without_keys(said.text), at=self._db.now())
            change.multi()
            change.hset(name, student, json.dumps([one._asdict() for one in (*thread, said)]))
            if said.state == "open":
                self._db.run("record", who | {"kind": "appeal"}, event_data({"text": said.text}), on=change)
            else:
                self._ledger.note(change, "answer", **who, text=said.text, state=said.state)

        self._redis.transaction(attempt, name, key("exercises"), key("roll"))

"""Exercises, and who works with whom in each."""

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NoReturn

from labhour_core.course.lateness import Window
from labhour_core.course.policy import Policy
from labhour_core.course.rehearsal import real
from labhour_core.errors import Refusal
from labhour_core.labs.rubric import Rubric
from labhour_core.results.grades import GradedOn
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger, iso
from labhour_store.work.marks import Mark, Marks

Teams = Sequence[Sequence[str]]
HeldFor = Literal["class_budget_exhausted", "course_budget_exhausted", "removal"]

_policy = lru_cache(maxsize=256)(Policy.model_validate_json)
_rubric = lru_cache(maxsize=256)(Rubric.model_validate_json)


@dataclass(frozen=True)
class Exercise:
    id: str
    lab: str
    policy: Policy
    open: bool
    started_at: int
    """Where the timetable starts."""
    closes_at: int | None = None
    opens_at: int | None = None
    sections: Mapping[str, Window] = field(default_factory=dict)
    """Times that stand in for the two above. One student's are in `store.windows`."""
    unset: frozenset[str] = frozenset()
    """The keys of `FOLLOWING` that nobody has set. `policy` has their present values."""
    attempts_held: HeldFor | None = None
    """Why no graded episode is begun. A change to the exercise or the course's cap lets them try again."""
    has_hidden: bool = False
    """Whether its lab had hidden tasks when it opened or last took work, or has had a final run."""
    released: bool = False
    tasks_of: str = ""
    """The version of a built-in lab whose tasks it keeps, if it was opened before an upgrade."""
    rubric: Rubric | None = None
    """Its own copy of its lab's, so that no edit of the lab moves a grade."""
    keeps_rubric: bool = False
    """The rubric came from a course file and is not the lab's, so it never follows the lab unasked."""
    had_live: bool = False
    """Whether the class had a live model when its policy was set."""

    def grades_on(self, has_live: bool) -> GradedOn:
        """A key that is taken away makes attempts wait. It does not hand them the lab's solutions."""
        return self.policy.grades_on(has_live or self.had_live)

    @property
    def has_final(self) -> bool:
        return self.has_hidden and self.policy.final

    @property
    def counts_one_upload(self) -> bool:
        return self.has_final or self.rubric is not None

    @property
    def is_held(self) -> bool:
        """Whether its grades are kept from students and the LMS."""
        release = self.policy.release or ("by_staff" if self.counts_one_upload else "at_once")
        return release == "by_staff" and not self.released

    def for_section(self, section: str) -> "Exercise":
        """With that section's times in the place of the class's."""
        own = self.sections.get(section, Window())
        return replace(
            self, opens_at=own.opens_at or self.opens_at, closes_at=own.closes_at or self.closes_at
        )

    def has_begun(self, now: int) -> bool:
        """For the class, or for any section."""
        return any((self.for_section(section).opens_at or 0) <= now for section in ("", *self.sections))


def _exercise(exercise_id: str, fields: Mapping[str, str]) -> Exercise:
    times: dict[str, Any] = {name: int(fields[name]) for name in Window._fields if name in fields}
    sections = {name: Window(**own) for name, own in json.loads(fields.get("section_times", "{}")).items()}
    policy, is_open = _policy(fields["policy"]), fields["open"] == "1"
    started_at, unset = int(fields["started_at"]), frozenset(fields.get("unset", "").split())
    more: dict[str, Any] = {
        "sections": sections,
        "unset": unset,
        "attempts_held": fields.get("attempts_held"),
        "has_hidden": fields.get("hidden") == "1",
        "had_live": fields.get("had_live") == "1",
        "released": fields.get("released") == "1",
        "tasks_of": fields.get("tasks_of", ""),
        "rubric": _rubric(fields["rubric"]) if "rubric" in fields else None,
        "keeps_rubric": "keeps_rubric" in fields,
    }
    return Exercise(exercise_id, fields["lab"], policy, is_open, started_at, **times, **more)


def _times(window: Window) -> dict[str, int]:
    return {name: at for name, at in window._asdict().items() if at is not None}


class Exercises:
    def __init__(self, db: Connection, ledger: Ledger) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger

    def all(self) -> list[Exercise]:
        ids = self._redis.lrange(key("exercises"), 0, -1)
        batch = self._redis.pipeline(transaction=False)
        for exercise_id in ids:
            batch.hgetall(key("exercise", exercise_id))
        return [_exercise(one, fields) for one, fields in zip(ids, batch.execute(), strict=True) if fields]

    def find(self, exercise_id: str) -> Exercise | None:
        fields = self._redis.hgetall(key("exercise", exercise_id))
        return _exercise(exercise_id, fields) if fields else None

    def get(self, exercise_id: str) -> Exercise:
        return self.find(exercise_id) or self._refuse_unknown(exercise_id)

    def _refuse_unknown(self, exercise_id: str) -> NoReturn:
        ids = ", ".join(one.id for one in real(self.all()) if one.open) or "none"
        raise Refusal("unknown_exercise", f"No exercise has the id {exercise_id!r}. Open now: {ids}.", 404)

    def open_labs(self) -> list[str]:
        return list(dict.fromkeys(exercise.lab for exercise in self.all() if exercise.open))

    def save(self, exercise: Exercise, action: str, reason: str = "") -> None:
        """In place of whatever is there. To change what you have read, use `update`."""
        self.put(exercise.id, lambda _: exercise, action, reason)

    def update(
        self, exercise_id: str, edit: Callable[[Exercise], Exercise], action: str, reason: str = ""
    ) -> Exercise:
        return self.put(
            exercise_id, lambda old: edit(old or self._refuse_unknown(exercise_id)), action, reason
        )

    def put(
        self, exercise_id: str, make: Callable[[Exercise | None], Exercise], action: str, reason: str = ""
    ) -> Exercise:
        """One transaction: `make` is called again if any exercise changes meanwhile, so it may read them all.

        Closing an exercise ends its sessions for good, even if it is opened again.
        """

        def attempt(change: Any) -> Exercise:
            change.watch(
                *(key("exercise", one) for one in (exercise_id, *change.lrange(key("exercises"), 0, -1)))
            )
            old = self.find(exercise_id)
            new = make(old)
            change.multi()
            if old is None:
                change.rpush(key("exercises"), exercise_id)
            self._write(change, new, action, reason)
            return new

        saved: Exercise = self._redis.transaction(attempt, key("exercises"), value_from_callable=True)
        return saved

    def change_rubric(
        self, exercise_id: str, edit: Callable[[Exercise], tuple[Exercise, Sequence[Mark]]], reason: str
    ) -> None:
        """One transaction with the marks that it rewrites. `edit` is called again if either changes."""

        def attempt(change: Any) -> None:
            new, marks = edit(self.get(exercise_id))
            change.multi()
            self._write(change, new, "rubric", reason)
            Marks(self._db, self._ledger).add_to(change, marks)

        self._redis.transaction(attempt, key("exercise", exercise_id), key("marks", exercise_id))

    def add(self, exercises: Sequence[Exercise], action: str, *, dry_run: bool = False) -> None:
        """All or none. Each must be new."""

        def attempt(change: Any) -> None:
            known = set(change.lrange(key("exercises"), 0, -1))
            if taken := ", ".join(one.id for one in exercises if one.id in known):
                message = f"Nothing was added, since the class already has {taken}."
                raise Refusal("exercise_exists", message, 409)
            change.multi()
            for one in () if dry_run else exercises:
                change.rpush(key("exercises"), one.id)
                self._write(change, one, action, "")

        self._redis.transaction(attempt, key("exercises"))

    def _write(self, change: Any, exercise: Exercise, action: str, reason: str) -> None:
        name = key("exercise", exercise.id)
        fields = {
            "lab": exercise.lab,
            "policy": exercise.policy.model_dump_json(),
            "unset": " ".join(sorted(exercise.unset)),
            "open": int(exercise.open),
            "started_at": exercise.started_at,
            "hidden": int(exercise.has_hidden),
            "had_live": int(exercise.had_live),
            "released": int(exercise.released),
        }
        change.hdel(name, *Window._fields, "section_times", "attempts_held", "rubric", "keeps_rubric")
        change.hset(name, mapping=fields | _times(Window(exercise.opens_at, exercise.closes_at)))
        change.hincrby(name, "epoch", int(not exercise.open))
        more: dict[str, Any] = {} if exercise.opens_at is None else {"opens_at": iso(exercise.opens_at)}
        if sections := {section: _times(window) for section, window in exercise.sections.items()}:
            change.hset(name, "section_times", json.dumps(sections))
            more["sections"] = {
                one: {end: iso(at) for end, at in own.items()} for one, own in sections.items()
            }
        if exercise.rubric:
            change.hset(name, "rubric", exercise.rubric.model_dump_json())
            more["marking"] = exercise.rubric.model_dump()
        if exercise.keeps_rubric:
            change.hset(name, "keeps_rubric", 1)
        self._ledger.note(
            change,
            action,
            exercise=exercise.id,
            lab=exercise.lab,
            policy=exercise.policy.model_dump(),
            closes_at=None if exercise.closes_at is None else iso(exercise.closes_at),
            **more,
            reason=reason,
        )

    def hold_attempts(self, exercise_id: str, why: HeldFor) -> None:
        name = key("exercise", exercise_id)

        def attempt(change: Any) -> None:
            self.get(exercise_id)
            change.multi()
            change.hset(name, "attempts_held", why)

        self._redis.transaction(attempt, name)

    def note_hidden(self, exercise_id: str, has_hidden: bool) -> None:
        name = key("exercise", exercise_id)
        lab, secret = self._redis.hmget(name, "lab", "final_secret")
        if lab and not secret:
            self._redis.hset(name, "hidden", int(has_hidden))

    def final_secret(self, exercise_id: str) -> bytes:
        """From which every team's seeds in the final run come."""
        self._redis.hsetnx(key("exercise", exercise_id), "final_secret", secrets.token_hex(32))
        return bytes.fromhex(self._redis.hget(key("exercise", exercise_id), "final_secret"))

    def teams(self, exercise_id: str, students: Sequence[str]) -> dict[str, list[str]]:
        """For each student, all the members of their team, which may be that student alone."""
        teams = self._redis.hmget(key("teams", exercise_id), students) if students else []
        return {one: json.loads(team) if team else [one] for one, team in zip(students, teams, strict=True)}

    def team(self, exercise_id: str, student: str) -> list[str]:
        return self.teams(exercise_id, [student])[student]

    def form_teams(self, exercise_id: str, teams: Teams, reason: str) -> None:
        """Each member leaves any earlier team, and keeps its work. A team of one works alone."""
        self.regroup(exercise_id, lambda _: teams, reason)

    def regroup(
        self, exercise_id: str, form: Callable[[Mapping[str, Sequence[str]]], Teams], reason: str
    ) -> None:
        """As `form_teams`, with the teams that `form` makes, given the team of each student who has one."""
        name = key("teams", exercise_id)

        def attempt(change: Any) -> None:
            paired = {student: json.loads(team) for student, team in change.hgetall(name).items()}
            teams = form(paired)
            moved = {student for team in teams for student in team}
            left = [[one for one in team if one not in moved] for team in paired.values()]
            parted = [one for one, team in paired.items() if not moved.isdisjoint(team)]
            change.multi()
            self._db.run("keep_credit", {"exercise": exercise_id, "students": parted}, on=change)
            change.delete(name)
            for team in (*left, *teams):
                for student in team if len(team) > 1 else ():
                    change.hset(name, student, json.dumps(list(team)))
            self._ledger.note(change, "pair", exercise=exercise_id, teams=teams, reason=reason)

        self._redis.transaction(attempt, name)

"""Removing an exercise, a rehearsal, or everything. erasure.py removes one student."""

import time

from labhour_core.course.people import BASELINE_ID
from labhour_core.course.rehearsal import PREFIX, is_simulated
from labhour_core.errors import Refusal
from labhour_store import Store
from labhour_store.connection import Connection
from labhour_store.keys import FORMAT, OF_AN_ACCOUNT, OF_AN_EXERCISE, key

_GRADING_SECONDS = 60


def students_with_work(store: Store, exercise: str) -> int:
    """Those who have practised or handed in, or whom staff have marked."""
    students, batch = store.students.ids(), store.db.redis.pipeline(transaction=False)
    batch.hkeys(key("overrides", exercise)).hkeys(key("comments", exercise)).hkeys(key("marks", exercise))
    for student in students:
        batch.exists(key("sessions", exercise, student), key("submissions", exercise, student))
    overridden, commented, marked, *worked = batch.execute()
    workers = (one for one, has in zip(students, worked, strict=True) if has)
    return len({*overridden, *commented, *marked, *workers})


def remove_exercise(store: Store, exercise: str, reason: str) -> None:
    """It must be closed. A grading that is under way is waited for, since it would write."""
    store.exercises.hold_attempts(exercise, "removal")
    deadline = time.monotonic() + _GRADING_SECONDS
    while _remove(store.db, exercise) == "busy":
        if time.monotonic() > deadline:
            message = f"Work in {exercise} is being graded. It is closed now. Remove it again in a minute."
            raise Refusal("still_grading", message, 409)
        time.sleep(0.1)
    change = store.db.redis.pipeline()
    store.ledger.note(change, "remove", removed=exercise, reason=reason)
    change.execute()
    store.transcripts.drop(exercise, [*store.students.ids(), BASELINE_ID])


def _remove(db: Connection, exercise: str) -> str:
    """Its blobs are then nobody's, and are collected."""
    return str(
        db.run("remove_exercise", {"exercise": exercise, "own": OF_AN_EXERCISE, "each": OF_AN_ACCOUNT})
    )


def remove_rehearsal(db: Connection) -> int:
    """Remove the simulated students and exercises, with their events. Returns how many students went."""
    students, exercises = (
        [one for one in db.redis.lrange(key(family), 0, -1) if is_simulated(one)]
        for family in ("roll", "exercises")
    )
    for student in students:
        db.run("forget", {"student": student})
    for exercise in exercises:
        _remove(db, exercise)
    _forget_simulated_keys(db)
    return len(students)


def _forget_simulated_keys(db: Connection) -> None:
    """Their blobs are then nobody's, and are collected."""
    lookalikes = tuple(f":{one}" for one in db.redis.lrange(key("roll"), 0, -1) if f":{PREFIX}" in one)
    for name in db.redis.scan_iter(key("*", f"{PREFIX}*"), count=1000):
        if not name.endswith(lookalikes):
            db.redis.unlink(name, *(db.redis.smembers(name) if name.startswith(key("owned:")) else ()))


def purge(store: Store) -> None:
    """Remove everything, and wait until Redis has rewritten its log, so that the data leaves the disk too."""
    db = store.db
    db.binary.flushdb()
    db.redis.set(key("format"), FORMAT)
    store.transcripts.drop_journals()
    store.blobs.collect(0)
    rewrite_log(db)


def rewrite_log(db: Connection) -> None:
    if _rewritten(db):
        db.redis.bgrewriteaof()
        _rewritten(db)


def _rewritten(db: Connection) -> bool:
    """Wait out any rewrite of the log. False if Redis keeps no log."""
    while (info := db.redis.info("persistence"))["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"]:
        time.sleep(0.05)
    return bool(info["aof_enabled"])

"""Erasing one student, from Redis, its files and the blob folder, while the class runs.

`begin` ends in one script, after which the class knows no such student and audit agrees. The key `erasing:S`
then stands until `finish` has cleared up, so either may be killed and run again.
"""

import json
import secrets
import time

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.results.events import InstructorEvent
from labhour_store import Store
from labhour_store.keys import key
from labhour_store.ledger import event_data
from labhour_store.records.removal import rewrite_log

_GRADING_SECONDS = 60


def is_unfinished(store: Store, student: str) -> bool:
    return bool(store.db.redis.exists(key("erasing", student)))


def require_room(store: Store) -> None:
    """For a second copy of the ledger."""
    used, most = store.room.memory()
    if most and used + (store.db.redis.memory_usage(key("ledger"), samples=50) or 0) > 0.9 * most:
        message = "Erasing needs room for a copy of the ledger. Raise LABHOUR_REDIS_MEMORY, and try again."
        raise Refusal("store_unavailable", message, 503)


def begin(store: Store, student: str) -> None:
    """A grading that is under way is waited for, since it would write. Their key is revoked meanwhile."""
    store.db.redis.delete(key("logins", store.students.key_digest(student)))
    store.students.revoke(student, "")
    deadline = time.monotonic() + _GRADING_SECONDS
    while store.db.run("forget", {"student": student, "erasing": True}) == "busy":
        if time.monotonic() > deadline:
            message = (
                "This student's work is being graded. Their key is revoked. Erase them again in a minute."
            )
            raise Refusal("still_grading", message, 409)
        time.sleep(0.1)


def finish(store: Store, student: str, reason: str) -> None:
    redis, marker = store.db.redis, key("erasing", student)
    exercises = redis.lrange(key("exercises"), 0, -1)
    _forget_keys(store, student)
    store.lms.forget(student)
    for job in (job for queue in store.grading.queues.values() for job in queue.jobs):
        if job.args[:1] in ([student], (student,)):
            job.delete()
    for exercise in exercises:
        store.transcripts.drop(exercise, [student])
        store.copies.forget_partner(exercise, store.students.ids(), student)
        fault = json.loads(redis.get(key("fault", exercise)) or "{}")
        if fault.get("session") and not redis.exists(key("session", fault["session"])):
            redis.delete(key("fault", exercise))
    store.blobs.discard(redis.smembers(marker) - {""})
    change = redis.pipeline()
    store.ledger.note(change, "erase", reason=reason)
    change.execute()
    _rewrite_ledger(store, student, exercises)
    redis.delete(marker)
    rewrite_log(store.db)


def _forget_keys(store: Store, student: str) -> None:
    """Every key that is named FAMILY:X:S. The marker takes over the names of their blobs."""
    redis, marker = store.db.redis, key("erasing", student)
    for name in redis.scan_iter(key("*"), count=1000):
        if name.split(":", 3)[3:] == [student] and _is_theirs(name):
            if name.startswith(key("blobs", "")):
                redis.sunionstore(marker, marker, name)
            redis.unlink(name, *(redis.smembers(name) if name.startswith(key("owned", "")) else ()))


def _is_theirs(name: str) -> bool:
    """A key that is named FAMILY:S looks the same, where another student's id has a colon."""
    return name.split(":")[1] not in ("erasing", "todo", "agent_todo", "flight", "behind")


def _rewrite_ledger(store: Store, student: str, exercises: list[str]) -> None:
    """A stream's entry cannot be changed, and one that is deleted keeps its bytes. So all are copied."""
    with store.db.redis.lock(key("rate", "ledger_copy"), timeout=30, thread_local=False) as lock:
        amended = {
            event.id: data
            for exercise in ("", *exercises)
            for event in store.ledger.trail(exercise, "")
            if isinstance(event, InstructorEvent) and (data := _without(student, event))
        }
        after = "stale"
        while after != "done":
            if after == "stale":
                copy, after = key("rate", "ledger_copy", secrets.token_hex(8)), "0-0"
            lock.reacquire()
            after = store.db.run("copy_ledger", {"copy": copy, "after": after, "amended": amended})


def _without(student: str, event: InstructorEvent) -> str | None:
    """The data of an event of the whole class that names the student, with their id left out."""
    details = dict(event.details)
    if event.action == "enrol":
        details["added"] = [one for one in details["added"] if one != student]
    elif event.action == "pair":
        teams = ([one for one in team if one != student] for team in details["teams"])
        details["teams"] = [team for team in teams if team]
    changed = compact(details) != compact(dict(event.details))
    return event_data({"by": event.by, "action": event.action, **details}) if changed else None

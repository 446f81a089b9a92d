"""An attempt's flags become its state and its runs, and an episode's become its faults and its ending.

An exercise notes which tasks it keeps, and an override when it was written.
"""

import json
from collections.abc import Mapping
from typing import Any

from labhour_core.inputs.jsonio import compact
from labhour_store.blobs.owned import Blobs
from labhour_store.connection import Connection

_TRIES, _FINISH_MS, _EPISODE_MS = 3, 1_800_000, 120_000
_OF_THE_LAB = ("world_failed", "replay_differs", "lab_unavailable")


def run(db: Connection, blobs: Blobs, prefix: str) -> None:
    # When the class last did anything, so that a migration which is run again gives the same.
    now = max(
        (int(one.partition("-")[0]) for one, _ in db.redis.xrevrange(f"{prefix}ledger", count=1)), default=0
    )
    for name in db.redis.scan_iter(f"{prefix}episode:*", count=1000):
        _episode(db, name, now)
    for name in db.redis.scan_iter(f"{prefix}attempt:*", count=1000):
        _attempt(db, prefix, name, now)
    for exercise in db.redis.lrange(f"{prefix}exercises", 0, -1):
        _keep_tasks(db, prefix, exercise)
        _date_overrides(db, prefix, exercise, now)
    db.redis.unlink(f"{prefix}outage_at")


def _keep_tasks(db: Connection, prefix: str, exercise: str) -> None:
    """A built-in lab changes with the upgrade. The best attempt counts, whatever tasks a lab gains."""
    name = f"{prefix}exercise:{exercise}"
    if policy := db.redis.hget(name, "policy"):
        db.redis.hset(name, "policy", compact(json.loads(policy) | {"final": False}))
    served = json.loads(db.redis.hget(f"{prefix}labs", db.redis.hget(name, "lab") or "") or "{}")
    if served.get("good") and not served.get("own"):
        db.redis.hset(name, "tasks_of", served["good"])


def _date_overrides(db: Connection, prefix: str, exercise: str, now: int) -> None:
    for student, text in db.redis.hgetall(f"{prefix}overrides:{exercise}").items():
        trail = reversed(db.redis.lrange(f"{prefix}trail:{exercise}:{student}", 0, -1))
        entries = (entry for one in trail for entry in db.redis.xrange(f"{prefix}ledger", one, one))
        written = (one for one, fields in entries if json.loads(fields["data"]).get("action") == "override")
        at = int(next(written, str(now)).partition("-")[0])
        db.redis.hset(f"{prefix}overrides:{exercise}", student, json.dumps(json.loads(text) | {"at": at}))


def _fault(place: str, blame: str, code: str, message: str) -> dict[str, str]:
    return {f"fault:{blame}": f"{place} {compact({'blame': blame, 'code': code, 'message': message})}"}


def _error(episode: Mapping[str, str]) -> Any:
    return json.loads(episode.get("grade", "{}")).get("error")


def _episode(db: Connection, name: str, now: int) -> None:
    """Each is changed in one transaction, which takes `began_at` away."""
    old = db.redis.hgetall(name)
    if "began_at" not in old:
        return
    session = name.rpartition(":")[2]
    new = {"head": f"{session}:{old.get('calls', 0)}"}
    if "ending" in old:
        answer, ours, theirs, extra = json.loads(old["ending"])
        new["end"] = compact([answer, ours or theirs, "stack" if ours else "agent", extra.get("stderr", "")])
    # When these faults came was not kept, so no `never` stands before them.
    if "fault" in old:
        new |= _fault("0 0", "lab", "world_failed", "The lab's own code failed. This is not your mistake.")
    if (error := _error(old)) and error["code"] == "episode_interrupted":
        new |= _fault("0 0", "stack", error["code"], error["message"])
    elif "grade" not in old and ("outage_at" in old or "ending" not in old):
        message = "The class's server was away during this episode."
        new |= _fault(f"{now} 999999", "stack", "episode_interrupted", message)
    change = (
        db.redis.pipeline().hdel(name, "began_at", "ending", "fault", "outage_at").hset(name, mapping=new)
    )
    change.execute()


def _attempt(db: Connection, prefix: str, name: str, now: int) -> None:
    old, attempt_id = db.redis.hgetall(name), name.rpartition(":")[2]
    if "student" not in old:
        return
    head = db.redis.hgetall(f"{prefix}submission:{attempt_id}")
    exercise = db.redis.hgetall(f"{prefix}exercise:{old['exercise']}")
    served = json.loads(db.redis.hget(f"{prefix}labs", exercise.get("lab", "")) or "{}").get("good", "")
    draws = json.loads(old.get("draws", "[]"))
    episodes = [db.redis.hgetall(f"{prefix}episode:{old.get(f'session:{n}')}") for n in range(len(draws))]
    version = next((one["lab_sha256"] for one in episodes if one), served)
    runs = {str(n): compact(_run(old, n, draw, episodes[n], version)) for n, draw in enumerate(draws)}

    phase = "running" if "open" in old else "grading" if "pending" in head else "graded"
    # One that could have been taken up again gets its time once more, unless its exercise has been closed.
    may_go_on = phase == "running" or (exercise.get("open") == "1" and head.get("verdict") in (None, "error"))
    finish_by = now + _FINISH_MS + _EPISODE_MS * len(draws) if may_go_on else int(old.get("touched_at", 1))
    state = {
        "phase": phase,
        "lab_sha256": version,
        "graded_on": None,
        "finish_by": finish_by if old["ran_on"] == "laptop" else None,
        "most_tries": _TRIES + int(old.get("extra_tries", 0)),
        "hindered": "interrupted" in old or phase == "running",
        "regrading": phase == "grading"
        and db.redis.llen(f"{prefix}gradings:{attempt_id}") > int(old.get("gradings_before", 0)),
    }
    change = db.redis.pipeline().delete(name).hset(name, mapping={"state": compact(state), **runs})
    if "summary" in head:
        summary = json.loads(head["summary"]) | {"evidence": old["ran_on"]}
        change.hset(f"{prefix}submission:{attempt_id}", "summary", compact(summary))
    change.zadd(f"{prefix}attempt_ends", {attempt_id: finish_by}, xx=True).execute()


def _run(
    old: Mapping[str, str], number: int, draw: list[str], episode: Mapping[str, str], version: str
) -> Any:
    error = _error(episode)
    state = "erred" if error else "scored" if "grade" in episode else "running"
    return {
        "task": draw[0],
        "seed": int(draw[1], 16),
        "lab_sha256": episode.get("lab_sha256", version),
        "state": "due" if not episode or f"again:{number}" in old else state,
        "session": old.get(f"session:{number}", ""),
        "tries": int(old.get(f"tries:{number}", 0)),
        "blame": error and ("lab" if error["code"] in _OF_THE_LAB else "stack"),
    }

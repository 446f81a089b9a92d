"""Removing a rehearsal, or everything. erasure.py removes one student."""

import time

from labhour_core.course.rehearsal import PREFIX, is_simulated
from labhour_store import Store
from labhour_store.connection import Connection
from labhour_store.keys import FORMAT, key


def remove_rehearsal(db: Connection) -> int:
    """Remove the simulated students and exercises, with their events. Returns how many students went."""
    students, exercises = (
        [one for one in db.redis.lrange(key(family), 0, -1) if is_simulated(one)]
        for family in ("roll", "exercises")
    )
    for student in students:
        db.run("forget", {"student": student})
    for exercise in exercises:
        db.run("forget", {"exercise": exercise})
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

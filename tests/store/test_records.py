"""The audit, backups, and removal."""

import gzip
import hashlib
import io
import json

import pytest

from labhour_core.models.offer import Usage
from labhour_store import Settlement, StoreError
from labhour_store.keys import SHORT_LIVED, key
from labhour_store.records import snapshot
from labhour_store.records.audit import audit
from labhour_store.records.backup import dump, restore
from labhour_store.records.removal import purge, remove_rehearsal
from tests.store.calls import ask, call, expire, refusal_of


def work(store, cast, student="student", exercise="ex"):
    session = cast.session(student, exercise)
    store.blobs.put(f"a file of {student}".encode(), exercise=exercise, student=student)
    # As any part of the store may keep its own: by owner, or by id.
    store.db.redis.zadd(key("marks", exercise, student), {b"\xff": 0.1, "b": float("inf")})
    store.db.redis.set(key("thing", session.session_id), "")
    store.db.redis.sadd(key("owned", exercise, student), key("thing", session.session_id))
    said = Settlement(
        "ok", Usage(150), 1.5, "Zoë said \U0001f600", [{"name": "t", "args": {"list": [], "n": 10**20}}]
    )
    call(store, session, model="live", ending=said)
    store.sessions.record_tool_call(session.session_id, "t", {}, 200, 2.5)
    for _ in range(3):
        refusal_of(cast.session, student, "stale")
    store.attempts.submit(exercise, student, bytes(range(256)))
    cast.grade(student, "pass")
    store.attempts.submit(exercise, student, student.encode())
    return session


@pytest.fixture
def session(store, cast):
    cast.exercise(live="all")
    return work(store, cast)


def contents(store):
    store.ledger.flush()
    redis = store.db.binary
    read = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"set": redis.smembers,
        b"list": lambda name: redis.lrange(name, 0, -1),
        b"zset": lambda name: redis.zrange(name, 0, -1, withscores=True),
        b"stream": redis.xrange,
    }
    names = [name for name in redis.keys(key("*")) if name.decode().split(":")[1] not in SHORT_LIVED]
    return {name: read[redis.type(name)](name) for name in names}


def backup(store):
    return b"".join(dump(store))


@pytest.mark.parametrize(
    "tamper",
    [
        lambda redis, session: redis.hincrby(key("session", session), "turns", -1),
        lambda redis, session: redis.hincrby(key("session", session), "max_turns", 100),
        lambda redis, session: redis.hincrby(key("session", session), "held_tokens", 5),
        lambda redis, session: redis.hincrby(key("account", "ex", "student"), "tokens", -1),
        lambda redis, session: redis.hincrby(key("account", "ex", "student"), "extra_turns", 9),
        lambda redis, session: redis.hset(key("account", "ex", "student"), "turns", "many"),
        lambda redis, session: redis.hincrby(key("spend", "ex"), "tokens", 1),
        lambda redis, session: redis.delete(key("session", session)),
        lambda redis, session: redis.sadd(key("slots"), "leaked"),
        lambda redis, session: redis.sadd(key("flight", "student"), "leaked"),
        lambda redis, session: redis.xdel(key("ledger"), redis.lindex(key("trail", "ex", "student"), 2)),
        lambda redis, session: redis.hset(
            key("submission", redis.lindex(key("submissions", "ex", "student"), 1)), "verdict", "pass"
        ),
    ],
)
def test_the_audit_notices_tampering(store, session, agrees, tamper):
    agrees()
    tamper(store.db.redis, session.session_id)
    assert audit(store.db, store.ledger).mismatches


def test_a_restored_backup_is_the_same_class(store, cast, session, agrees):
    running = store.calls.admit(ask(session, "live"))
    saved, before, events = backup(store), contents(store), list(store.ledger.events())
    purge(store)
    assert contents(store) == {b"lh:format": b"3"}
    assert not list(store.blobs.folder.path.glob("??/*"))
    assert restore(store, io.BytesIO(saved)) == {"students": 1, "exercises": 1, "events": len(events)}
    assert contents(store) == before
    assert (len(store.blobs.kept()), store.blobs.lost()) == (3, [])
    assert events[3].to_json()["tool_calls"] == [{"name": "t", "args": {"list": [], "n": 10**20}}]
    expire(store, running.id)
    cast.grade("student", "fail")
    call(store, session)
    agrees()


def test_a_backup_is_of_one_instant_though_the_class_goes_on(store, cast, session, agrees, monkeypatch):
    read_on = store.ledger.entries
    monkeypatch.setattr(store.ledger, "entries", lambda last: work(store, cast, "other") and read_on(last))
    saved = backup(store)
    monkeypatch.undo()
    purge(store)
    restore(store, io.BytesIO(saved))
    assert store.students.ids() == ["student"]
    agrees()


@pytest.mark.parametrize("pause_ms", [1000, 1])
def test_the_class_goes_on_while_its_keys_are_copied(store, cast, session, agrees, monkeypatch, pause_ms):
    """With a pause of 1 ms, Redis also takes writes where the backup counts on having none."""
    copy, newcomers = snapshot._copy, ["d", "c", "b", "a"][: 4 if pause_ms == 1 else 2]
    expected = ["student", *newcomers[::-1]]

    def copy_then_work(*arguments):
        copy(*arguments)
        if newcomers:
            work(store, cast, newcomers.pop())
            call(store, session, model="live")
            store.ledger.flush()

    monkeypatch.setattr(snapshot, "_PAUSE_MS", pause_ms)
    monkeypatch.setattr(snapshot, "_copy", copy_then_work)
    saved, after = backup(store), contents(store)
    purge(store)
    restore(store, io.BytesIO(saved))
    assert (store.students.ids(), contents(store)) == (expected, after)
    agrees()


def test_a_lost_file_is_named_and_stops_no_backup(store, session):
    name = store.blobs.put(b"rotted")
    next(store.blobs.folder.path.rglob(name)).write_bytes(b"rotten")
    assert store.blobs.lost() == [name]
    saved = backup(store)
    purge(store)
    restore(store, io.BytesIO(saved))
    assert store.blobs.lost() == [name]


def test_a_refused_packet_never_reaches_the_disk(store, cast):
    cast.student()
    assert refusal_of(store.attempts.submit, "never-opened", "student", b"zip") == "exercise_closed"
    assert not list(store.blobs.folder.path.glob("??/*"))


def rewritten(saved, old, new):
    body = b"".join(gzip.decompress(saved).splitlines(keepends=True)[:-1]).replace(old, new)
    return gzip.compress(body + json.dumps({"sha256": hashlib.sha256(body).hexdigest()}).encode() + b"\n")


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda saved: b"", "invalid_backup"),
        (lambda saved: b"id,name\n", "invalid_backup"),
        (lambda saved: saved[:-20], "invalid_backup"),
        (lambda saved: gzip.compress(b"[]\n"), "invalid_backup"),
        (lambda saved: gzip.compress(gzip.decompress(saved).replace(b"pass", b"fail")), "invalid_backup"),
        (gzip.decompress, "invalid_backup"),
        (lambda saved: rewritten(saved, b'"event":"', b'"event":"x'), "invalid_backup"),
        (lambda saved: rewritten(saved, b'"kind":"call"', b'"kind":[]'), "invalid_backup"),
        (lambda saved: rewritten(saved, b'"labhour_backup":3', b'"labhour_backup":4'), "data_too_new"),
    ],
)
def test_a_bad_backup_is_refused_and_leaves_nothing(store, session, damage, code):
    saved = backup(store)
    purge(store)
    assert refusal_of(restore, store, io.BytesIO(damage(saved))) == code
    assert store.db.redis.keys() == [key("format")]


def test_a_backup_too_big_for_the_store_is_not_called_damaged(store, session):
    saved = backup(store)
    purge(store)
    store.db.redis.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="maxmemory"):
        restore(store, io.BytesIO(saved))


def test_restoring_over_a_class_is_refused(store, session):
    saved, before = backup(store), contents(store)
    assert refusal_of(restore, store, io.BytesIO(saved)) == "not_empty"
    assert contents(store) == before


def test_a_full_store_can_be_read_and_backed_up(store, cast, session):
    store.db.redis.config_set("maxmemory", 1)
    with pytest.raises(StoreError):
        cast.student("other")
    assert b"student" in gzip.decompress(backup(store))
    assert len(list(store.ledger.events())) > 5


def test_removing_a_rehearsal_leaves_the_class_as_it_was(store, cast, session, agrees):
    before = contents(store)
    cast.exercise("simulated.ex", live="all")
    simulated = work(store, cast, "simulated.1", "simulated.ex")
    store.calls.admit(ask(simulated, "live"))
    assert {event.simulated for event in store.ledger.events("simulated.1")} == {True}
    assert remove_rehearsal(store.db) == 1
    assert contents(store) == before
    assert (store.blobs.collect(0), store.blobs.lost()) == (2, [])
    agrees()


def test_real_and_simulated_students_stay_in_their_own_exercises(cast):
    cast.exercise()
    cast.exercise("simulated.ex")
    assert refusal_of(cast.session, "student", "simulated.ex") == "exercise_id_mismatch"
    assert refusal_of(cast.session, "simulated.1", "ex") == "exercise_id_mismatch"

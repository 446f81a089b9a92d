"""A packet's files as blobs."""

import hashlib
import io
import random

import pytest

from labhour_core.labs.packets import pack
from labhour_store.blobs import packets
from labhour_store.keys import key
from labhour_store.records import backup, erasure, removal

FILES = {f"data/{n}": random.Random(n).randbytes(20_000) for n in range(10)} | {"é/empty": b""}


@pytest.fixture
def submit(store, cast):
    cast.exercise()

    def submit(student="student", **more):
        cast.student(student)
        return store.submissions.get(store.attempts.submit("ex", student, pack(FILES | more)))

    return submit


def on_disk(store):
    return [file.read_bytes() for file in store.blobs.folder.path.glob("??/*")]


def test_an_unchanged_file_is_stored_once_and_each_packet_comes_back_whole(store, submit):
    made = {submit(student, agent=text): text for student in ("student", "other") for text in (b"1", b"2")}
    assert sum(map(len, on_disk(store))) < 205_000
    assert store.blobs.collect(0) == 0

    saved = b"".join(backup.dump(store))
    removal.purge(store)
    assert on_disk(store) == []
    backup.restore(store, io.BytesIO(saved))
    for submission, text in made.items():
        packet = store.submissions.packet(submission)
        assert packet == pack(FILES | {"agent": text}) == pack(store.submissions.files(submission))
        assert hashlib.sha256(packet).hexdigest() == submission.packet_sha256


def test_a_large_packet_that_is_one_blob_opens_as_earlier_releases_stored_it(store, submit, monkeypatch):
    monkeypatch.setattr(packets, "_WHOLE_BYTES", 10**9)
    submission = submit()
    monkeypatch.undo()
    assert on_disk(store) == [pack(FILES)] == [store.submissions.packet(submission)]
    assert not store.db.redis.exists(key("packets", "ex", "student"))
    assert store.submissions.files(submission) == FILES


def test_erasure_takes_a_students_own_files_and_their_names_and_leaves_what_another_has(store, submit):
    submit(diary=b"only theirs")
    other = submit("other")
    erasure.begin(store, "student")
    erasure.finish(store, "student", "")
    assert not any(b"diary" in data or b"only theirs" in data for data in on_disk(store))
    assert not store.db.redis.exists(key("packets", "ex", "student"))
    assert store.submissions.files(other) == FILES and store.blobs.lost() == []


def test_a_lost_file_is_named(store, submit):
    submit()
    store.blobs.folder.remove([name := hashlib.sha256(FILES["data/3"]).hexdigest()])
    assert store.blobs.lost() == [name]


@pytest.mark.parametrize("removed", ["before", "after"])
def test_a_removal_that_began_before_redis_kept_a_file_loses_nothing(store, monkeypatch, removed):
    upload = packets.written(store.blobs, pack(FILES))
    stored = upload.__enter__()

    def kept():
        if removed == "after":
            upload.__exit__(None, None, None)
        return set()

    monkeypatch.setattr(store.blobs, "kept", kept)
    store.blobs.discard(set(stored.sizes))
    if removed == "before":
        assert on_disk(store) == []
        upload.__exit__(None, None, None)
    assert packets.read_files(store.blobs, stored.sha256, stored.parts) == FILES

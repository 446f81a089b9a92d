"""Transcripts in the store: their journals, their blobs, their limits and their removal."""

import io
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from labhour_core import limits
from labhour_core.transcripts.recording import CallStep, Recording
from labhour_store import Store
from labhour_store.blobs.transcripts import Whose
from labhour_store.records.backup import dump, restore
from labhour_store.records.removal import purge, remove_rehearsal

NOISE = random.Random(14).randbytes(3000).hex()


@pytest.fixture
def begin(cast):
    def begin(student="student", exercise="ex"):
        cast.exercise(exercise, record="full")
        return Whose(exercise, student, cast.session(student, exercise).session_id)

    return begin


def talk(store, whose, turns, start=0):
    requests = [f'{{"messages":["{NOISE}"{",1" * turn}],"tools":[]}}' for turn in range(start, start + turns)]
    return {store.transcripts.record(whose, {"reply": "Zoë"}, request): request for request in requests}


def read(store, whose, ids):
    entries = store.transcripts.entries(whose)
    steps = [CallStep(**entries[one]) if one in entries else CallStep(gap="gone") for one in ids]
    return dict(
        zip(
            ids,
            (text for _, text in Recording(labhour_recording=1, steps=steps).with_requests()),
            strict=True,
        )
    )


def on_disk(store):
    return [file for file in store.blobs.folder.path.rglob("*") if file.is_file() and file.suffix != ".lock"]


def test_a_history_is_stored_once_and_reads_the_same_before_and_after_sealing(store, begin):
    whose, neighbour = begin(), begin()
    said, other = talk(store, whose, 20), talk(store, neighbour, 1)
    assert sum(file.stat().st_size for file in on_disk(store)) < 2 * len(NOISE)
    store.transcripts.seal()
    assert (read(store, whose, said), store.blobs.kept()) == (said, set())
    store.transcripts.seal(0)
    said |= talk(store, whose, 2, start=20)
    assert (read(store, whose, said), read(store, neighbour, other), len(store.blobs.kept())) == (
        said,
        other,
        2,
    )
    assert not any(
        NOISE[:50].encode() in (store.db.binary.dump(name) or b"") for name in store.db.binary.scan_iter()
    )


def test_nothing_is_lost_while_two_services_record_and_a_third_seals(store, begin):
    whose = begin()
    services = [Store.connect(store.db.url, store.blobs.folder.path) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        talks = [pool.submit(talk, service, whose, 150) for service in services]
        while not all(one.done() for one in talks):
            store.transcripts.seal(0)
    for service, one in zip(services, talks, strict=True):
        assert len(one.result()) == 150 and read(store, whose, one.result()) == one.result()
        service.close()


def test_an_entry_cut_short_by_a_crash_costs_only_itself(store, begin):
    whose = begin()
    before, torn = talk(store, whose, 2), talk(store, whose, 1, start=2)
    [journal] = on_disk(store)
    journal.write_bytes(journal.read_bytes()[:-20])
    store.transcripts._last.clear()
    after = talk(store, whose, 2, start=3)
    for _ in ("waiting", "sealed"):
        assert read(store, whose, [*before, *torn, *after]) == before | dict.fromkeys(torn, "") | after
        store.transcripts.seal(0)


def test_a_sealing_that_is_killed_is_finished_by_the_next(store, begin, monkeypatch):
    said = talk(store, whose := begin(), 3)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "unlink", lambda *_, **__: 1 / 0)
        store.transcripts.seal(0)
    assert read(store, whose, said) == said
    store.transcripts.seal()
    assert (read(store, whose, said), len(on_disk(store))) == (said, 1)


def test_a_quota_stops_only_that_students_practice_and_a_purge_frees_it(store, begin, monkeypatch):
    monkeypatch.setattr(limits, "STORED_TRANSCRIPT_BYTES", len(NOISE))
    said = talk(store, first := begin(), 1)
    assert list(talk(store, begin(), 1)) == ["quota"]
    store.transcripts.seal(0)
    assert list(talk(store, begin(), 1)) == ["quota"]
    assert "quota" not in talk(store, begin("other"), 1) | talk(store, begin()._replace(attempt=True), 1)
    assert read(store, first, said) == said
    store.transcripts.drop("ex", ["student"])
    assert "quota" not in talk(store, begin(), 1)


def test_transcripts_stop_while_the_disk_still_has_room_for_packets(store, begin, monkeypatch):
    whose = begin()
    monkeypatch.setattr(store.blobs.folder, "free_bytes", lambda: limits.TRANSCRIPT_RESERVE_BYTES - 1)
    assert list(talk(store, whose, 1)) == ["disk"]
    assert store.attempts.submit("ex", "student", b"zip")


def test_a_backup_has_even_a_running_session_and_a_purge_leaves_nothing(store, begin):
    said = talk(store, whose := begin(), 3)
    saved = b"".join(dump(store))
    talk(store, whose, 1)
    purge(store)
    assert on_disk(store) == []
    restore(store, io.BytesIO(saved))
    assert (read(store, whose, said), store.blobs.lost()) == (said, [])


def test_a_full_disk_or_a_full_redis_stops_no_backup_and_loses_no_transcript(store, begin, monkeypatch):
    said = talk(store, whose := begin(), 1)
    with monkeypatch.context() as patch:
        patch.setattr(store.blobs.folder, "free_bytes", lambda: 0)
        assert b"".join(dump(store))
    store.db.redis.config_set("maxmemory", 1)
    assert b"".join(dump(store))
    assert read(store, whose, said) == said


def test_dropping_an_exercises_transcripts_leaves_its_packets_and_other_exercises(store, begin):
    whose, elsewhere = begin(), begin(exercise="second")
    sealed, kept = talk(store, whose, 2), talk(store, elsewhere, 2)
    store.attempts.submit("ex", "student", b"zip")
    store.transcripts.seal(0)
    talk(store, whose, 1)
    store.transcripts.drop("ex", ["student"])
    assert (store.transcripts.entries(whose), len(on_disk(store)), store.blobs.lost()) == ({}, 2, [])
    later = talk(store, whose, 1, start=5)
    assert read(store, whose, sealed | later) == dict.fromkeys(sealed, "") | later
    assert read(store, elsewhere, kept) == kept


def test_a_rehearsals_transcripts_go_with_it(store, begin):
    whose = begin("simulated.1", "simulated.ex")
    talk(store, whose, 1)
    store.transcripts.seal(0)
    talk(store, whose, 1)
    remove_rehearsal(store.db)
    store.transcripts.seal(0)
    store.blobs.collect(0)
    assert on_disk(store) == []

"""One student's data, exported and erased, in a class where they have used everything."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from labhour_console import gradebook
from labhour_console.course import Course
from labhour_console.operations.calls import spend
from labhour_console.operations.people import personal
from labhour_console.operations.records import ledger as records
from labhour_console.operations.room import rescue
from labhour_console.operations.work import exercises, marking
from labhour_core.course.lms import Delivery
from labhour_core.course.people import Principal
from labhour_core.errors import Refusal
from labhour_core.models.offer import LiveModel, Offer, Price, Usage
from labhour_core.settings import Settings
from labhour_store import Ask, Settlement
from labhour_store.blobs.transcripts import Whose
from labhour_store.keys import key
from labhour_store.records import backup, erasure
from labhour_store.work.labs import Labs

# The others' ids begin and end as the first does.
GONE, PARTNER, OTHER = "zq:41", "ana", "41"
PRICE = Price(input=1, output=1, cached_input=1, cache_write=1)
OFFER = Offer(models=(LiveModel(name="m", upstream="u", model="m", price=PRICE),), slots={"u": 4})


@pytest.fixture
def course(room, store, cast, tmp_path):
    room.open(record="full", live="all")
    cast.exercise("lab", live="all", record="full")
    course = Course(Settings(wired_offer=OFFER), store, Labs(store, tmp_path), Principal.owner())
    for student in (GONE, PARTNER, OTHER):
        cast.student(student)
    exercises.pair(course, exercise="lab", students=[GONE, PARTNER])
    for student in (GONE, OTHER):
        use_everything(course, room, cast, student)
    store.attempts.submit("lab", PARTNER, b"the partner's packet")
    cast.grade(PARTNER, "fail")
    store.copies.keep(store.submissions.of("lab", [PARTNER])[0], [GONE, PARTNER], {"a": "b"})
    return course


def words_of(student):
    return f"{student} wrote this"


def ask(session):
    return Ask(key=session.api_key, model="live", prompt_tokens=5, prompt_sha256="0" * 64, offer=OFFER)


def use_everything(course, room, cast, student):
    store, words, agent = course.store, words_of(student), room.student(student)
    practice = agent.practise()
    practice.call("get_order", order_id=words)
    practice.end(words)
    attempt = agent.hand_in()
    for run in agent.episodes(attempt):
        run.end(run.solve())
    agent.end(attempt)
    room.verdict(student)
    store.transcripts.seal(0)

    session = cast.session(student, "lab")
    store.transcripts.record(Whose("lab", student, session.session_id), {"reply": words})
    store.calls.settle(store.calls.admit(ask(session)).id, Settlement("ok", Usage(600, 400), 1, words))
    for packet in (words.encode(), b"the starter, unchanged"):
        store.attempts.submit("lab", student, packet)
        cast.grade(student, "pass")
    marking.comment(course, exercise="lab", student=student, text=words)
    marking.override(course, exercise="ex", student=student, score=0.5, reason=words)
    rescue.top_up(course, exercise="lab", student=student, turns=1, reason=words)
    store.logins.begin(store.students.key_digest(student))
    store.lms.link_students({student: f"lms-{student}"})
    store.lms.note_deliveries("lab", {student: Delivery(points=1, out_of=1, user=student, column="c", at=0)})
    store.calls.refuse(session.api_key, Refusal("invalid_request", ""))
    store.calls.refuse(session.api_key, Refusal("invalid_request", ""))


def erase(course, student=GONE):
    return personal.erase_student(course, student=student, confirm="erase", reason="Asked for it.")


def exported(course, student):
    with zipfile.ZipFile(io.BytesIO(b"".join(personal.export_student(course, student=student)))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def on_disk(store):
    """Redis keeps a log, uncompressed, as long as the test lasts. Gives all that it and the blobs hold."""
    redis = store.db.redis
    redis.config_set("rdbcompression", "no", "appendonly", "yes")
    folder = Path(redis.config_get("dir")["dir"])

    def on_disk():
        files = [path for path in folder.rglob("*") if path.is_file()]
        return b"".join(bytes(path) + path.read_bytes() for path in files)

    yield on_disk
    redis.config_set("appendonly", "no")


def test_an_export_has_all_that_is_theirs_and_nothing_of_anyone_else(course):
    files = exported(course, GONE)
    assert json.loads(files["student.json"])["lms_id"] == f"lms-{GONE}"
    events = [event.to_json() for event in course.store.ledger.events(GONE)]
    assert words_of(GONE) in [event.pop("reason", None) for event in events]
    assert [json.loads(line) for line in files["ledger.jsonl"].splitlines()] == events
    packets = {data for name, data in files.items() if name.endswith(".zip")}
    assert packets == {words_of(GONE).encode(), b"the starter, unchanged"}
    assert words_of(GONE).encode() in files["lab/standing.json"]
    sessions = [json.loads(data) for name, data in files.items() if name.startswith("ex/sessions/")]
    assert len(sessions) == len(course.store.sessions.of("ex", GONE)) > 1
    assert sessions[0]["episode"]["answer"] == sessions[0]["steps"][0]["args"]["order_id"] == words_of(GONE)
    assert f'"{words_of(OTHER)}'.encode() not in b"".join(files.values())


def test_erasing_leaves_no_trace_on_disk_and_changes_no_one_elses_record(course, store, cast, room, on_disk):
    theirs = [GONE, *store.sessions.of("ex", GONE), *(one.id for one in store.submissions.of("lab", [GONE]))]
    theirs += [store.students.key_digest(GONE)]
    blobs = store.db.redis.sunion(key("blobs", "ex", GONE), key("blobs", "lab", GONE))
    others = store.db.redis.sunion(key("blobs", "ex", OTHER), key("blobs", "lab", OTHER))
    store.calls.admit(ask(cast.session(GONE, "lab")))
    store.attempts.submit("lab", GONE, b"not graded yet")
    next(room.student(GONE).episodes(room.student(GONE).hand_in()))
    before = exported(course, OTHER)

    erase(course)

    everything = on_disk()
    assert words_of(OTHER).encode() in everything
    assert [trace for trace in [*theirs, *(blobs - others)] if trace.encode() in everything] == []
    assert not store.transcripts.entries(Whose("lab", GONE, theirs[1]))
    assert len(list(store.blobs.folder.path.glob("journals/*/*"))) == 1
    assert exported(course, OTHER) == before
    assert records.audit(course).ok
    assert spend.spend(course).course.spent_dollars > 0.002
    *_, last = store.ledger.events()
    assert (last.action, last.student, last.why) == ("erase", None, "Asked for it.")
    with pytest.raises(Refusal, match="No student has the id"):
        erase(course)

    saved = b"".join(backup.dump(store))
    records.purge(course, confirm="purge")
    backup.restore(store, io.BytesIO(saved))
    assert records.audit(course).ok and exported(course, OTHER) == before


def test_a_partner_keeps_the_score_that_rested_on_the_erased_work(course, store):
    assert erase(course).kept == [personal.KeptRecord("lab", PARTNER, 1)]
    assert gradebook.final_grade(store, store.exercises.get("lab"), PARTNER).score == 1
    assert store.submissions.team(store.submissions.of("lab", [PARTNER])[0]) == [PARTNER]


def test_an_erasure_that_was_killed_is_finished_by_running_it_again(course, store, monkeypatch):
    for _ in range(1100):
        store.room.switch("paused", False, "So that the ledger is copied in several steps.")
    run = store.db.run

    def killed_halfway(name, given, *more, **options):
        if name == "copy_ledger" and given["after"] != "0-0":
            raise KeyboardInterrupt
        return run(name, given, *more, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store.db, "run", killed_halfway)
        erase(course)
    assert records.audit(course).ok
    erase(course)
    assert records.audit(course).ok
    assert GONE not in json.dumps([event.to_json() for event in store.ledger.events()])


def test_a_grading_under_way_is_waited_for(course, store, monkeypatch):
    monkeypatch.setattr(erasure, "_GRADING_SECONDS", 0)
    store.attempts.submit("lab", GONE, b"being graded")
    store.grading.claim(GONE)
    with pytest.raises(Refusal, match="being graded"):
        erase(course)
    assert GONE in store.students.ids()

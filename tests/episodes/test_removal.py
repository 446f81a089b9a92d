"""Removing an exercise. The `room` checks at the end that audit agrees."""

import re

from labhour_console.operations.work import exercises, grades, marking
from labhour_core.course.lms import LmsColumn
from labhour_core.course.people import BASELINE_ID
from labhour_store import keys
from labhour_store.people import lms
from labhour_store.records import removal
from tests.episodes.test_attempts import hand_in
from tests.episodes.test_caps import OFFER, ask_model
from tests.store.calls import ask, refusal_of


def names(store):
    return {name for name in store.db.redis.scan_iter("lh:*") if name.split(":")[1] not in keys.SHORT_LIVED}


def test_every_key_that_is_named_by_an_exercise_is_among_those_removed():
    listed = set(re.findall(r"(\w+):X(:S)?\b", keys.__doc__ + lms.__doc__))
    assert listed == {(one, "") for one in keys.OF_AN_EXERCISE} | {(one, ":S") for one in keys.OF_AN_ACCOUNT}


def test_all_of_it_goes_but_the_money_and_its_id_can_be_used_again(room):
    store, course = room.store, room.course()
    room.open(live="all", max_attempts=1, record="full")
    room.cast.student("other")
    hand_in(room)
    room.cast.exercise("ex2")
    kept = room.cast.session("other", "ex2")
    store.attempts.submit("ex2", "other", b"zip")
    ask_model(room, room.student().practise())
    running = next(room.student("other").episodes(room.student("other").hand_in()))
    store.calls.admit(ask(running, "live", max_output=10, offer=OFFER))
    store.attempts.start("ex", BASELINE_ID, "server", "", "live", packet=b"zip", purpose="baseline")
    marking.override(course, exercise="ex", student="other", score=1, reason="why")
    store.lms.set_column("ex", LmsColumn(url="https://lms.test/1", of_link=False))
    store.lms.look_at(["ex"])

    assert refusal_of(exercises.remove_exercise, course, exercise="ex") == "exercise_has_work"
    assert store.exercises.get("ex").open
    removed = exercises.remove_exercise(course, exercise="ex", with_work=True)
    assert (removed.students, removed.in_lms) == (2, True)

    assert [one.id for one in exercises.list_exercises(course)] == ["ex2"]
    assert grades.grades(course).exercises == ["ex2"]
    assert store.spending.course().nanodollars == (100 + 110) * 10**6, "a call that ended, and one in flight"
    left = names(store)
    assert not [
        name for name in left if "ex" in name.split(":") or re.match("lh:(episode|attempt_ends|lms)", name)
    ]
    assert [name for name in left if name.startswith("lh:session:")] == [keys.key("session", kept.session_id)]
    assert store.grading.claim("other")
    assert not list(store.ledger.events(exercise="ex"))
    assert room.cast.events("instructor")[-1]["removed"] == "ex"

    room.open(max_attempts=1)
    assert hand_in(room)[0]["score"] == 1


def test_one_with_no_work_goes_unasked(room):
    assert exercises.remove_exercise(room.course(), exercise="ex").students == 0
    assert refusal_of(exercises.remove_exercise, room.course(), exercise="ex") == "unknown_exercise"


def test_a_grading_under_way_is_waited_for_and_work_in_line_goes(room, monkeypatch):
    store, course = room.store, room.course()
    room.cast.exercise("packets")
    room.cast.student()
    for _ in range(2):
        store.attempts.submit("packets", "student", b"zip")
    hold = store.grading.claim("student")
    monkeypatch.setattr(removal, "_GRADING_SECONDS", 0)
    assert (
        refusal_of(exercises.remove_exercise, course, exercise="packets", with_work=True) == "still_grading"
    )
    assert len(store.submissions.of("packets", ["student"])) == 2
    store.grading.put_off(hold, 0)
    exercises.remove_exercise(course, exercise="packets", with_work=True)
    assert store.grading.claim("student") is None
